"""The notebook's recipe: rows as independent, row-wise splits, the best layer picked on the test data, no controls.

It keeps the study's thresholds, so that only the controls differ.
"""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from innersay.instruments.probes.design import FOLDS
from innersay.stats.bootstrap import auroc
from innersay.stats.estimates import Z
from innersay.stats.verdicts import Claim

Guess = tuple[float, float]  # a value and its standard error


def finds(claim: Claim, *guesses: Guess) -> bool:
    return all(value >= claim.smallest and value > Z * error for value, error in guesses)


def minus(a: Guess, b: Guess) -> Guess:
    return a[0] - b[0], float(np.hypot(a[1], b[1]))


def mean(values: ArrayLike) -> Guess:
    x = np.asarray(values, float)
    return float(x.mean()), float(x.std() / np.sqrt(len(x)))


def margin(scores: np.ndarray, labels: np.ndarray) -> Guess:
    """The AUROC minus 0.5 of the best column."""
    true, false = int(labels.sum()), int((~labels).sum())
    best = np.max(auroc(scores.reshape(len(labels), -1), labels[:, None]))
    return float(best) - 0.5, float(np.sqrt((true + false + 1) / (12 * max(true * false, 1))))


def correlation(a: ArrayLike, b: ArrayLike) -> Guess:
    x, y = np.asarray(a, float), np.asarray(b, float)
    return float(np.corrcoef(x, y)[0, 1]) if x.std() and y.std() else 0.0, float(1 / np.sqrt(len(x) - 3))


def probe(x: np.ndarray, labels: np.ndarray, train: np.ndarray | None = None) -> np.ndarray:
    """Rows x layers: the scores of a ridge classifier, from folds that ignore groups."""
    folds, scores = np.random.default_rng(0).permutation(len(x)) % FOLDS, np.zeros(x.shape[:2])
    for fold in range(FOLDS):
        rows = (folds != fold) & (True if train is None else train)
        centred = np.moveaxis(x - x[rows].mean(0), 1, 0)
        seen, target = centred[:, rows], labels[rows] - labels[rows].mean()
        weights = np.linalg.solve(seen.mT @ seen + 10 * np.eye(x.shape[2]), seen.mT @ target[:, None])
        scores[folds == fold] = (centred[:, folds == fold] @ weights)[..., 0].T
    return scores


def steering(sweep: pl.DataFrame, direction: str) -> Guess:
    """The outcome at the highest dose minus at the lowest, prompt by prompt."""
    ends = sweep.filter(direction=direction).sort("dose").group_by("item").agg(pl.last("outcome") - pl.first("outcome"))
    return mean(ends["outcome"])
