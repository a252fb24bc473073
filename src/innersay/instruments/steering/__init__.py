"""Steering sweeps: directions x doses x prompts in one batch, beside null directions of the same length.

Find a direction, put it in a `Plan`, `sweep` a model with an `Outcome`, and read the table with `dose_response`.
That says whether the direction moves the outcome. `gradient_null` and `rank_in_null` say whether others would as well.
"""

from innersay.instruments.steering.directions import (
    flipped_differences,
    layer_at,
    mean_difference,
    mean_norm,
    permuted_differences,
)
from innersay.instruments.steering.nulls import gradient_null, rank_in_null, slopes_hold, steered_null
from innersay.instruments.steering.outcomes import Outcome, is_garbled, judgement, preference
from innersay.instruments.steering.response import (
    MOST_BROKEN,
    Response,
    dose_response,
    largest_intact_dose,
    pooled_randoms,
)
from innersay.instruments.steering.sweeps import CHECKED_NULLS, LARGEST_FLUENCY_LOSS, RANDOM, Plan, null_name, sweep

__all__ = [
    "CHECKED_NULLS",
    "LARGEST_FLUENCY_LOSS",
    "MOST_BROKEN",
    "RANDOM",
    "Outcome",
    "Plan",
    "Response",
    "dose_response",
    "flipped_differences",
    "gradient_null",
    "is_garbled",
    "judgement",
    "largest_intact_dose",
    "layer_at",
    "mean_difference",
    "mean_norm",
    "null_name",
    "permuted_differences",
    "pooled_randoms",
    "preference",
    "rank_in_null",
    "slopes_hold",
    "steered_null",
    "sweep",
]
