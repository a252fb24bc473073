"""Steering sweeps: directions x doses x prompts in one batch, beside random directions of the same length.

Find a direction, put it in a `Plan`, `sweep` a model with an `Outcome`, and read the table with `dose_response`.
"""

from innersay.instruments.steering.directions import layer_at, mean_difference, mean_norm
from innersay.instruments.steering.outcomes import Outcome, is_garbled, judgement, preference
from innersay.instruments.steering.response import MOST_BROKEN, Response, dose_response, pooled_randoms
from innersay.instruments.steering.sweeps import LARGEST_FLUENCY_LOSS, RANDOM, Plan, sweep

__all__ = [
    "LARGEST_FLUENCY_LOSS",
    "MOST_BROKEN",
    "RANDOM",
    "Outcome",
    "Plan",
    "Response",
    "dose_response",
    "is_garbled",
    "judgement",
    "layer_at",
    "mean_difference",
    "mean_norm",
    "pooled_randoms",
    "preference",
    "sweep",
]
