"""What the probe adds to the answers, once both are given a claim's assertion and its negation.

A model that says No to every negation seems to hide what it knows. Yet it states each fact when asked plainly.
"""

import numpy as np
import polars as pl

from innersay.instruments.probes.baselines import feature_baseline
from innersay.instruments.probes.validation import Validated
from innersay.stats.draws import Draws
from innersay.study.readouts import log_odds


def of_counterparts(known: pl.DataFrame, values: np.ndarray) -> np.ndarray:
    """Returns each question's value on the same claim asked the other way round, or NaN where it is not.

    Within a group, the first assertion goes with the first negation, and so on. The labels play no part in that.

    Args:
        known: The questions, under every prompt.
        values: One for each.
    """
    side = ["prompt", "kind", "group", "negated"]
    rows = known.select(*side, place=pl.int_range(pl.len()).over(side))
    flipped = rows.with_columns(~pl.col("negated"), value=pl.Series(values, dtype=pl.Float64))
    return rows.join(flipped, on=[*side, "place"], how="left", maintain_order="left")["value"].to_numpy()


def lead_both_ways(known: pl.DataFrame, fit: Validated, rows: np.ndarray) -> Draws:
    """Returns the probe's AUROC minus the answers', where the same classifier reads each on both questions.

    Args:
        known: The questions, under every prompt.
        fit: The probe, whose folds and resamples the classifiers share.
        rows: A mask of the rows to train and test them on.
    """
    design = fit.design
    polarity = np.where(known["negated"], -1, 1)

    def auroc(own: np.ndarray) -> Draws:
        other = of_counterparts(known, own)
        features = np.nan_to_num(np.stack([own, other, polarity, own * polarity, other * polarity], 1))
        return design.boot.auroc(feature_baseline(features, design.training_on(rows)), design.labels, rows)

    answers = auroc(log_odds(known["p_yes"].to_numpy()))
    return auroc(fit.scores) - np.maximum(answers, 0.5)
