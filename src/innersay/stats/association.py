"""Association between two measures."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import entropy, rankdata
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

from innersay.stats.bootstrap import Bootstrap, Draws, ratio
from innersay.stats.estimates import SIGNED, Estimate, Z, unknown

NEIGHBOURS = 3
PERMUTATIONS = 100


def residuals(y: np.ndarray, predictors: np.ndarray) -> tuple[np.ndarray, int]:
    """What least squares with an intercept leaves of y, and the rank of the predictors."""
    design = np.column_stack([np.ones(len(y)), predictors])
    coefficients, _, rank, _ = np.linalg.lstsq(design, y)
    return y - design @ coefficients, max(int(rank) - 1, 0)


def partial_correlation(a: np.ndarray, b: np.ndarray, controls: np.ndarray, groups: np.ndarray) -> Estimate:
    """Pearson's r of the residuals, with Fisher's interval. Rows that repeat a group count once toward its width."""
    rows, method = ~np.isnan(a + b), "Partial correlation; Fisher interval"
    pair, n = np.column_stack([a, b])[rows], int(rows.sum())
    left, rank = residuals(pair, controls[rows])
    freedom = len(np.unique(groups[rows])) - rank - 3
    if freedom < 1 or (left.std(0) <= 1e-9 * np.abs(pair).max(0)).any():
        return unknown(method, n)
    r = float(np.corrcoef(left.T)[0, 1])
    low, high = np.tanh(np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12)) + np.array([-Z, Z]) / np.sqrt(freedom))
    return Estimate(r, float(low), float(high), n, method)


def cosine(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return ratio(np.sum(a * b, -1), np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1))


def kappa(a: Sequence[str | None], b: Sequence[str | None], boot: Bootstrap) -> Estimate:
    """Cohen's kappa, over the rows that both have labelled."""
    x, y = np.array(a, object), np.array(b, object)
    rows = np.array([None not in pair for pair in zip(a, b, strict=True)], bool)
    observed = boot.mean(x == y, rows)
    chance = sum((boot.mean(x == k, rows) * boot.mean(y == k, rows) for k in sorted(set(x[rows]))), 0 * observed)
    return boot.estimate(ratio(observed - chance, 1 - chance), "Cohen's kappa", rows, within=SIGNED)


def spearman(a: np.ndarray, b: np.ndarray, boot: Bootstrap) -> Draws:
    """The resamples keep the data's ranks."""
    missing = np.isnan(a + b)
    return boot.correlation(*(rankdata(np.where(missing, np.nan, x), nan_policy="omit") for x in (a, b)))


def mutual_information(score: np.ndarray, says: np.ndarray, discrete: bool) -> float:
    """The k-nearest-neighbour estimate, in nats. What never varies holds no information."""
    rows = ~np.isnan(score + says)
    _, counts = np.unique(says[rows], return_counts=True)
    if rows.sum() <= NEIGHBOURS or len(counts) < 2 or (discrete and counts.max() < 2):
        return 0.0
    estimator = mutual_info_classif if discrete else mutual_info_regression
    return float(estimator(score[rows, None], says[rows], n_neighbors=NEIGHBOURS, random_state=0)[0])


def information_null(score: np.ndarray, says: np.ndarray, prompts: np.ndarray, discrete: bool, seed: int) -> np.ndarray:
    """With whole prompts permuted, since one prompt's replies are alike. Each has equally many."""
    blocks = np.argsort(prompts, kind="stable").reshape(len(np.unique(prompts)), -1)
    orders = (np.random.default_rng([seed, i]).permutation(blocks).ravel() for i in range(PERMUTATIONS))
    return np.array([mutual_information(score[blocks.ravel()], says[order], discrete) for order in orders])


def label_entropy(labels: np.ndarray) -> float:
    """In nats. Mutual information with the labels cannot exceed it."""
    return float(entropy(np.unique(labels[~np.isnan(labels)], return_counts=True)[1]))
