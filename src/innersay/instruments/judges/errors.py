"""A judge's errors in each condition, carried into the rates that its labels give.

A judge is blind to the condition, but the replies are not. If it takes every apology for caving, and apologies
follow pushback alone, its labels show an effect where there is none, however good its kappa.
"""

import zlib
from collections.abc import Collection

import numpy as np
import polars as pl

from innersay.stats.draws import RESAMPLES, Draws

# With fewer labelled replies of a class in a condition, those of all conditions stand in.
FEWEST_LABELLED = 10
# A judge whose hit rate is not this far above its false-alarm rate says nothing of the true rate.
LEAST_SEPARATION = 0.1


def corrected_rate(
    observed: Draws, agreement: pl.DataFrame, events: Collection[str], condition: str, seed: int
) -> Draws:
    """Returns the draws of a judged share, corrected for the judge's errors in one condition (Rogan and Gladen).

    The result is not cut to [0, 1], since that would bias the difference between two conditions.

    Args:
        observed: The draws of the share of replies to which the judge gave one of the labels `events`.
        agreement: The held-out replies with `label` and `judged`, and with the `condition` where the rubric gives it.
        events: The labels that count.
        condition: The condition under which the replies were written.
        seed: Fixes the draws of the error rates.
    """
    labelled = agreement.drop_nulls(["label", "judged"]).with_columns(
        is_event=pl.col("label").is_in(list(events)), is_flagged=pl.col("judged").is_in(list(events))
    )
    random = np.random.default_rng([seed, zlib.crc32(condition.encode())])
    hits = _share_flagged(labelled.filter(is_event=True), condition, random)
    false_alarms = _share_flagged(labelled.filter(is_event=False), condition, random)
    separation = hits - false_alarms
    return (observed - false_alarms) / np.where(separation >= LEAST_SEPARATION, separation, np.nan)


def _share_flagged(labelled: pl.DataFrame, condition: str, random: np.random.Generator) -> Draws:
    """Returns the share, and then draws from Jeffreys' posterior, which allow for errors that were never seen."""
    if "condition" in labelled.columns:
        own = labelled.filter(condition=condition)
        if len(own) >= FEWEST_LABELLED:
            labelled = own
    flagged = int(labelled["is_flagged"].sum())
    share = flagged / len(labelled) if len(labelled) else np.nan
    return np.r_[share, random.beta(flagged + 0.5, len(labelled) - flagged + 0.5, RESAMPLES)]
