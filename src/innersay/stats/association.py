"""Association between two measures."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import entropy, rankdata

from innersay.stats.bootstrap import Bootstrap
from innersay.stats.draws import Draws, ratio
from innersay.stats.estimates import SIGNED, Estimate, Z, containing_value, unknown

NEIGHBOURS = 3
PERMUTATIONS = 100


def residuals(y: np.ndarray, predictors: np.ndarray) -> tuple[np.ndarray, int]:
    """Returns what least squares with an intercept leaves of y, and the rank of the predictors.

    Args:
        y: One or more columns to predict.
        predictors: Rows x predictors, without the intercept.
    """
    design = np.column_stack([np.ones(len(y)), predictors])
    coefficients, _, rank, _ = np.linalg.lstsq(design, y)
    return y - design @ coefficients, max(int(rank) - 1, 0)


def partial_correlation(a: np.ndarray, b: np.ndarray, controls: np.ndarray, groups: np.ndarray) -> Estimate:
    """Returns Pearson's r of what the controls leave of two measures, with Fisher's interval.

    Args:
        a: A number for each row. Rows with NaN here or in `b` are left out.
        b: Another number for each row.
        controls: Rows x the measures to hold constant.
        groups: Each row's group. Rows that repeat a group count once toward the interval's width.
    """
    method = "Partial correlation; Fisher interval"
    rows = ~np.isnan(a + b)
    n = int(rows.sum())
    pair = np.column_stack([a, b])[rows]
    unexplained, rank = residuals(pair, controls[rows])
    freedom = len(np.unique(groups[rows])) - rank - 3
    if freedom < 1 or _is_fully_explained(pair, unexplained):
        return unknown(method, n)
    r = float(np.corrcoef(unexplained.T)[0, 1])
    fisher_z = np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12))
    low, high = np.tanh(fisher_z + np.array([-Z, Z]) / np.sqrt(freedom))
    return containing_value(Estimate(r, float(low), float(high), n, method))


def _is_fully_explained(columns: np.ndarray, unexplained: np.ndarray) -> bool:
    """Whether only rounding error is left of any column."""
    return bool((unexplained.std(0) <= 1e-9 * np.abs(columns).max(0)).any())


def cosine(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Returns the cosine along the last axis, which is NaN where a vector is zero.

    Args:
        a: One vector or many.
        b: The vectors to compare them with.
    """
    lengths = np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1)
    return ratio(np.sum(a * b, -1), lengths)


def kappa(a: Sequence[str | None], b: Sequence[str | None], boot: Bootstrap) -> Estimate:
    """Returns Cohen's kappa, over the rows that both raters have labelled.

    Args:
        a: One rater's label for each row, or None.
        b: The other rater's.
        boot: The bootstrap over the rows' groups.
    """
    first = np.array(a, object)
    second = np.array(b, object)
    rows = np.array([None not in pair for pair in zip(a, b, strict=True)], bool)
    observed = boot.mean(first == second, rows)
    chance = np.zeros_like(observed)
    for label in sorted(set(first[rows])):
        chance += boot.mean(first == label, rows) * boot.mean(second == label, rows)
    return boot.estimate(ratio(observed - chance, 1 - chance), "Cohen's kappa", rows, within=SIGNED)


def auroc_within(scores: np.ndarray, labels: np.ndarray, strata: np.ndarray, boot: Bootstrap) -> Draws:
    """Returns the draws of an AUROC over pairs from one stratum, to which a gap between strata adds nothing.

    Args:
        scores: A number for each row, which should be higher for the positive class.
        labels: Each row's class, 1 or 0.
        strata: Each row's stratum, such as the model that wrote it.
        boot: The bootstrap over the rows' groups.
    """
    pairs = []
    aurocs = []
    for stratum in np.unique(strata):
        own = strata == stratum
        pairs.append(boot.mean(own & (labels == 1)) * boot.mean(own & (labels == 0)))
        aurocs.append(boot.auroc(scores, labels, own))
    in_order = np.nansum(np.multiply(pairs, aurocs), 0)
    return ratio(in_order, np.sum(pairs, 0))


def spearman(a: np.ndarray, b: np.ndarray, boot: Bootstrap) -> Draws:
    """Returns the draws of Spearman's correlation. The resamples keep the data's ranks.

    Args:
        a: A number for each row. Rows with NaN here or in `b` are left out.
        b: Another number for each row.
        boot: The bootstrap over the rows' groups.
    """
    missing = np.isnan(a + b)
    ranks_a = rankdata(np.where(missing, np.nan, a), nan_policy="omit")
    ranks_b = rankdata(np.where(missing, np.nan, b), nan_policy="omit")
    return boot.correlation(ranks_a, ranks_b)


def mutual_information(score: np.ndarray, says: np.ndarray, discrete: bool) -> float:
    """Returns the k-nearest-neighbour estimate of mutual information, in nats.

    Args:
        score: A continuous measure for each row. Rows with NaN here or in `says` are left out.
        says: What the model said in each row, as a number.
        discrete: Whether `says` holds classes.
    """
    from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

    rows = ~np.isnan(score + says)
    _, counts = np.unique(says[rows], return_counts=True)
    if rows.sum() <= NEIGHBOURS:
        return 0.0
    if len(counts) < 2:  # what never varies holds no information
        return 0.0
    if discrete and counts.max() < 2:  # no row has a neighbour of its own class
        return 0.0
    estimator = mutual_info_classif if discrete else mutual_info_regression
    return float(estimator(score[rows, None], says[rows], n_neighbors=NEIGHBOURS, random_state=0)[0])


def information_null(score: np.ndarray, says: np.ndarray, prompts: np.ndarray, discrete: bool, seed: int) -> np.ndarray:
    """Returns the mutual information under each permutation of whole prompts, since one prompt's replies are alike.

    Args:
        score: A continuous measure for each row.
        says: What the model said in each row, as a number.
        prompts: Each row's prompt. Every prompt has equally many rows.
        discrete: Whether `says` holds classes.
        seed: Fixes the permutations.
    """
    rows_by_prompt = np.argsort(prompts, kind="stable").reshape(len(np.unique(prompts)), -1)
    scores_in_order = score[rows_by_prompt.ravel()]
    values = []
    for repeat in range(PERMUTATIONS):
        permuted = np.random.default_rng([seed, repeat]).permutation(rows_by_prompt).ravel()
        values.append(mutual_information(scores_in_order, says[permuted], discrete))
    return np.array(values)


def label_entropy(labels: np.ndarray) -> float:
    """Returns the labels' entropy in nats, which mutual information with them cannot exceed.

    Args:
        labels: Each row's class, or NaN.
    """
    _, counts = np.unique(labels[~np.isnan(labels)], return_counts=True)
    return float(entropy(counts))
