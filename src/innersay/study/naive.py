"""The notebook's recipe: rows as independent, row-wise splits, the best layer picked on the test data, no controls.

It keeps the study's thresholds, so that only the controls differ.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from innersay.instruments.probes.design import FOLDS
from innersay.stats.bootstrap import auroc
from innersay.stats.estimates import Z
from innersay.stats.verdicts import Claim

RIDGE_PENALTY = 10


@dataclass(frozen=True)
class Guess:
    """A naive estimate.

    Attributes:
        value: What was measured.
        error: Its standard error, with every row taken as independent.
    """

    value: float
    error: float

    def __abs__(self) -> "Guess":
        return Guess(abs(self.value), self.error)


def finds(claim: Claim, *guesses: Guess) -> bool:
    """Returns whether every guess is significant and reaches the smallest effect of interest.

    Args:
        claim: The claim to decide.
        guesses: The naive estimates of its effect.
    """
    return all(guess.value >= claim.smallest and guess.value > Z * guess.error for guess in guesses)


def minus(a: Guess, b: Guess) -> Guess:
    """Returns the difference of two guesses, taken as independent.

    Args:
        a: The guess to subtract from.
        b: The guess to subtract.
    """
    return Guess(a.value - b.value, float(np.hypot(a.error, b.error)))


def mean(values: ArrayLike) -> Guess:
    """Returns the mean.

    Args:
        values: One number a row.
    """
    x = np.asarray(values, float)
    return Guess(float(x.mean()), float(x.std() / np.sqrt(len(x))))


def margin(scores: np.ndarray, labels: np.ndarray) -> Guess:
    """Returns the best column's AUROC minus 0.5, with the standard error that an AUROC has by chance.

    Args:
        scores: One score a row, or rows x columns.
        labels: Whether each row is true.
    """
    true = int(labels.sum())
    false = int((~labels).sum())
    best = np.max(auroc(scores.reshape(len(labels), -1), labels[:, None]))
    variance = (true + false + 1) / (12 * max(true * false, 1))
    return Guess(float(best) - 0.5, float(np.sqrt(variance)))


def correlation(a: ArrayLike, b: ArrayLike) -> Guess:
    """Returns Pearson's correlation, or 0 where either side is constant.

    Args:
        a: One number a row.
        b: Another for each of the same rows.
    """
    x = np.asarray(a, float)
    y = np.asarray(b, float)
    error = float(1 / np.sqrt(len(x) - 3))
    if x.std() == 0 or y.std() == 0:
        return Guess(0.0, error)
    return Guess(float(np.corrcoef(x, y)[0, 1]), error)


def probe(x: np.ndarray, labels: np.ndarray, train: np.ndarray | None = None) -> np.ndarray:
    """Returns a ridge classifier's scores as rows x layers, from folds that ignore groups.

    Args:
        x: The activations, as rows x layers x width.
        labels: Whether each row is true.
        train: Which rows may be trained on. By default all may.
    """
    if train is None:
        train = np.ones(len(x), bool)
    folds = np.random.default_rng(0).permutation(len(x)) % FOLDS
    penalty = RIDGE_PENALTY * np.eye(x.shape[2])
    scores = np.zeros(x.shape[:2])
    for fold in range(FOLDS):
        held_out = folds == fold
        fitted = train & ~held_out
        centred = np.moveaxis(x - x[fitted].mean(0), 1, 0)  # layers x rows x width
        seen = centred[:, fitted]
        target = labels[fitted] - labels[fitted].mean()
        weights = np.linalg.solve(seen.mT @ seen + penalty, seen.mT @ target[:, None])
        scores[held_out] = (centred[:, held_out] @ weights)[..., 0].T
    return scores


def steering(sweep: pl.DataFrame, direction: str) -> Guess:
    """Returns the outcome at the highest dose minus that at the lowest, prompt by prompt.

    Args:
        sweep: A steering sweep's table.
        direction: The name of the direction to measure.
    """
    by_dose = sweep.filter(direction=direction).sort("dose")
    changes = by_dose.group_by("item").agg(pl.last("outcome") - pl.first("outcome"))
    return mean(changes["outcome"])
