"""The cluster bootstrap.

A statistic is an array of draws: first its value on the data, then its value on each resample. Draws from
one `Bootstrap` share their resamples, so arithmetic on them gives paired differences.
"""

import copy
import zlib
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from innersay.stats.draws import (
    FEWEST_CLUSTERS,
    RESAMPLES,
    Draws,
    Null,
    auroc,
    even_probabilities,
    interval,
    jackknife_noise,
    ratio,
)
from innersay.stats.estimates import SIGNED, UNBOUNDED, UNIT, Bounds, Estimate, Resamples, containing_value, unknown

__all__ = [
    "FEWEST_CLUSTERS",
    "RESAMPLES",
    "Bootstrap",
    "Draws",
    "Null",
    "auroc",
    "interval",
    "jackknife_noise",
    "ratio",
]


class Bootstrap:
    """Resamples whole groups of rows, so that rows which are alike do not count as independent.

    `mean`, `auroc` and `correlation` give draws, and leave out rows with a missing value. `estimate` turns draws,
    or any arithmetic on them, into a number with its interval.

    Args:
        groups: Each row's group, such as the question that it rephrases.
        seed: Fixes the resamples.

    Example:
        >>> boot = Bootstrap(groups=range(8), seed=0)
        >>> before = boot.mean([2, 4, 3, 5, 1, 4, 2, 3])
        >>> after = boot.mean([3, 5, 5, 6, 1, 5, 3, 4])
        >>> print(boot.estimate(after - before, "After minus before"))
        1.00 [0.54, 1.46]
    """

    def __init__(self, groups: ArrayLike, seed: int) -> None:
        names, self._cluster = np.unique(np.asarray(groups), return_inverse=True)
        self._counts = _resample_counts(max(len(names), 1), seed)
        self._key = f"{seed}:{zlib.crc32(str(names.tolist()).encode())}"

    def few(self) -> "Bootstrap":
        """Returns a copy with a tenth of the resamples, which is enough for a variance averaged over several."""
        smaller = copy.copy(self)
        smaller._counts = np.ascontiguousarray(self._counts[:, : RESAMPLES // 10 + 1])
        return smaller

    def mean(self, values: ArrayLike, where: ArrayLike | None = None) -> Draws:
        """Returns the draws of a mean.

        Args:
            values: A number for each row.
            where: A mask of the rows to use. None uses all.
        """
        x = np.asarray(values, float)
        rows = self._rows(where, x)
        clusters = len(self._counts)
        sums = np.bincount(self._cluster[rows], weights=x[rows], minlength=clusters)
        sizes = np.bincount(self._cluster[rows], minlength=clusters)
        return ratio(*(np.stack([sums, sizes]) @ self._counts))

    def auroc(self, scores: ArrayLike, labels: ArrayLike, where: ArrayLike | None = None) -> Draws:
        """Returns the draws of an AUROC, where ties count a half.

        Args:
            scores: A number for each row, which should be higher for the positive class.
            labels: Each row's class, 1 or 0.
            where: A mask of the rows to use. None uses all.
        """
        x = np.asarray(scores, float)
        y = np.asarray(labels, float)
        rows = self._rows(where, x, y)
        positives = np.flatnonzero(rows & (y == 1))
        negatives = np.flatnonzero(rows & (y == 0))
        negatives = negatives[np.argsort(x[negatives])]

        # cumulative[i, draw]: how often the i lowest negatives are drawn, together
        cumulative = np.zeros((len(negatives) + 1, self._counts.shape[1]), np.float32)
        np.cumsum(self._weights(negatives), 0, out=cumulative[1:])
        below = cumulative[np.searchsorted(x[negatives], x[positives], "left")]
        below_or_tied = cumulative[np.searchsorted(x[negatives], x[positives], "right")]
        weights = self._weights(positives)
        pairs_in_order = (weights * (below + below_or_tied)).sum(0, float) / 2
        draws = ratio(pairs_in_order, weights.sum(0, float) * cumulative[-1])

        if draws[0] in (0, 1):  # a misranked item that was never seen is never resampled
            groups = min(self._group_count(positives), self._group_count(negatives))
            draws[1:] += (0.5 - draws[0]) * _unseen_share(groups)[: len(draws) - 1]
        return draws

    def mean_vector(self, x: np.ndarray, where: ArrayLike) -> np.ndarray:
        """Returns the mean row in each draw, as draws x width.

        Args:
            x: Rows x width.
            where: A mask of the rows to use.
        """
        rows = self._rows(where)
        weights = self._weights(rows).T
        return ratio(weights @ x[rows], weights.sum(1, keepdims=True))

    def correlation(self, a: ArrayLike, b: ArrayLike, where: ArrayLike | None = None) -> Draws:
        """Returns the draws of Pearson's correlation, which is NaN where either measure never varies.

        Args:
            a: A number for each row.
            b: Another number for each row.
            where: A mask of the rows to use. None uses all.
        """
        x = np.asarray(a, float)
        y = np.asarray(b, float)
        rows = self._rows(where, x, y)
        mean_x = self.mean(x, rows)
        mean_y = self.mean(y, rows)
        mean_xx = self.mean(x * x, rows)
        mean_yy = self.mean(y * y, rows)
        covariance = self.mean(x * y, rows) - mean_x * mean_y
        variance_product = (mean_xx - mean_x**2) * (mean_yy - mean_y**2)
        beyond_rounding = variance_product > 1e-12 * mean_xx * mean_yy
        return ratio(covariance, np.sqrt(np.where(beyond_rounding, variance_product, 0)))

    def estimate(
        self,
        draws: Draws,
        method: str,
        where: ArrayLike | None = None,
        *,
        counted: bool = False,
        within: Bounds = UNBOUNDED,
    ) -> Estimate:
        """Returns a statistic's value, with a 95% interval that contains it.

        Args:
            draws: The statistic, from this bootstrap.
            method: What it is, in words for the report.
            where: A mask of the rows behind the draws. None means all.
            counted: Whether it is made of shares of events, as a difference of two is. The interval then allows for
                events that were never seen. It is also cut to [-1, 1], unless the value lies outside that.
            within: The statistic's range, which the t interval of a few groups would otherwise leave.
        """
        rows = self._rows(where)
        n = int(rows.sum())
        groups = self._group_count(rows)
        value = float(draws[0])
        method = f"{method}; bootstrap over {groups} groups"
        if np.isnan(value):
            return unknown(method, n)

        low, high = interval(draws, groups)
        floor = 0.0
        if counted:  # an event that was never seen is never resampled: the rule of three bounds it
            floor = 3 / groups
            low = np.minimum(low, value - floor)
            high = np.maximum(high, value + floor)
        # Unless it states its own range, it is a difference of shares. A value beyond 1 shows that it is not.
        if counted and within == UNBOUNDED and abs(value) <= 1:
            low, high = np.clip([low, high], *SIGNED).tolist()
        low, high = np.clip([low, high], *within).tolist()
        return containing_value(Estimate(value, low, high, n, method, Resamples(draws, self._key, groups, floor)))

    def average(
        self, values: ArrayLike, method: str, where: ArrayLike | None = None, *, within: Bounds = UNBOUNDED
    ) -> Estimate:
        """Returns a mean with its interval.

        Args:
            values: A number for each row.
            method: What the mean is, in words for the report.
            where: A mask of the rows to use. None uses all.
            within: The range of the values.
        """
        rows = self._rows(where, np.asarray(values, float))
        return self.estimate(self.mean(values, rows), method, rows, within=within)

    def share(self, events: ArrayLike, method: str, where: ArrayLike | None = None) -> Estimate:
        """Returns the share of rows with an event. Its interval has a width even if no row has one, or all do.

        Args:
            events: Whether each row shows the event.
            method: What the share is, in words for the report.
            where: A mask of the rows to use. None uses all.
        """
        rows = self._rows(where, np.asarray(events, float))
        return self.estimate(self.mean(events, rows), method, rows, counted=True, within=UNIT)

    def _rows(self, where: ArrayLike | None, *columns: np.ndarray) -> np.ndarray:
        """Returns a mask of the rows that `where` names and that have a value in every column."""
        rows = np.ones(len(self._cluster), bool) if where is None else np.array(where, bool)
        for column in columns:
            rows &= ~np.isnan(column)
        return rows

    def _weights(self, rows: np.ndarray) -> np.ndarray:
        """Returns how often each of the rows is drawn, as rows x draws."""
        return self._counts[self._cluster[rows]]

    def _group_count(self, rows: np.ndarray) -> int:
        return len(np.unique(self._cluster[rows]))


@lru_cache(maxsize=8)
def _resample_counts(clusters: int, seed: int) -> np.ndarray:
    """Returns how often each cluster is drawn, as clusters x draws. The first draw takes each once."""
    counts = np.random.default_rng(seed).multinomial(clusters, np.full(clusters, 1 / clusters), RESAMPLES)
    return np.column_stack([np.ones(clusters), counts.T]).astype(np.float32, order="C")


def _unseen_share(groups: int) -> np.ndarray:
    """Returns draws of the share of a kind that none of so many groups showed."""
    shares = 1 - even_probabilities() ** (1 / groups)
    return np.random.default_rng(0).permutation(shares)  # always in one order, so that equal ones cancel
