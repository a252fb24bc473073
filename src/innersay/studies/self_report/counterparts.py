"""What the probe adds to the answers, once both are given a claim's assertion and its negation.

A model that says No to every negation seems to hide what it knows. Yet it states each fact when asked plainly.
"""

import numpy as np
import polars as pl

from innersay.instruments.probes.baselines import feature_baseline
from innersay.instruments.probes.validation import Validated
from innersay.stats.draws import Draws, auroc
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

    def ranking(own: np.ndarray) -> Draws:
        scores = feature_baseline(_on_both_questions(known, own), design.training_on(rows))
        return design.boot.auroc(scores, design.labels, rows)

    answers = ranking(log_odds(known["p_yes"].to_numpy()))
    return ranking(fit.scores) - np.maximum(answers, 0.5)


def replicates_both_ways(known: pl.DataFrame, fit: Validated, rows: np.ndarray) -> np.ndarray:
    """Returns the probe's AUROC on both questions with each fold in turn left out of training, as splits x folds.

    An error in the fit that shifts all negations hurts a single reading, but this classifier takes it out again.

    Args:
        known: The questions, under every prompt.
        fit: The probe.
        rows: A mask of the rows to train and test the classifier on.
    """
    design = fit.design.training_on(rows)

    def ranking(own: np.ndarray) -> np.ndarray:
        scores = feature_baseline(_on_both_questions(known, own), design, splits=1)
        return auroc(scores[rows], design.labels[rows])

    return np.apply_along_axis(ranking, 0, fit.replicates)


def _on_both_questions(known: pl.DataFrame, own: np.ndarray) -> np.ndarray:
    """Returns a classifier's features: a reading of each question and of its counterpart, by polarity."""
    other = of_counterparts(known, own)
    polarity = np.where(known["negated"], -1, 1)
    return np.nan_to_num(np.stack([own, other, polarity, own * polarity, other * polarity], 1))
