"""The cluster bootstrap.

A statistic is an array of draws: first its value on the data, then its value on each resample. Draws from
one `Bootstrap` share their resamples, so arithmetic on them gives paired differences.
"""

import copy
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, stdtrit
from scipy.stats import rankdata

from innersay.stats.estimates import SIGNED, UNBOUNDED, UNIT, Bounds, Estimate, Resamples, unknown

RESAMPLES = 1000
# With fewer clusters than this, resampling says too little about the spread.
FEWEST_CLUSTERS = 5
# With fewer than this, resamples never reach as far as a t interval must, so their standard error is used.
FEWEST_FOR_PERCENTILES = 10

SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")

Draws = np.ndarray


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.full(np.broadcast(top, bottom).shape, np.nan), where=bottom != 0)


def auroc(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Along the first axis, for any number of columns at once. Ties count a half."""
    labels = np.broadcast_to(labels, scores.shape).astype(bool)
    positives = labels.sum(0)
    above = (rankdata(scores, axis=0) * labels).sum(0) - positives * (positives + 1) / 2
    return ratio(above, positives * (len(scores) - positives))


@dataclass(frozen=True, eq=False)
class Null:
    """What the same procedure gives with nothing behind it, such as with shuffled labels or random directions.

    The effect under test is one more such value if it is nothing special, so it must stand out from their spread
    and not merely from their mean.
    """

    values: np.ndarray
    sampling_variance: float  # the part of their variance that comes from the choice of items

    @staticmethod
    def of(each: Sequence[Draws]) -> "Null":
        known = [draws for draws in each if not np.isnan(draws[0])]
        variance = np.mean([np.nanvar(draws) for draws in known]) if known else 0
        return Null(np.array([draws[0] for draws in known]), float(variance))

    @property
    def spread(self) -> Draws:
        """Their mean, and draws of one more: the t prediction interval."""
        x = self.values
        if len(x) < 2:
            return np.full(RESAMPLES + 1, np.nan)
        quantiles = stdtrit(len(x) - 1, np.arange(0.5, RESAMPLES) / RESAMPLES)
        # In an order of their own, so that two runs' spreads do not cancel when the runs are compared.
        order = np.random.default_rng(zlib.crc32(x.round(4).tobytes()))
        return np.r_[x.mean(), order.permutation(x.mean() + x.std(ddof=1) * np.sqrt(1 + 1 / len(x)) * quantiles)]

    @property
    def baseline(self) -> Draws:
        """To subtract from an effect's draws. Those hold the items' part already, so it is taken out here."""
        spread = self.spread
        share = np.sqrt(max(1 - self.sampling_variance / max(spread.var(), 1e-18), 0))
        return spread[0] + share * (spread - spread[0])


def jackknife_noise(replicates: np.ndarray) -> Draws:
    """To add to a statistic's draws: the variance shown by its values with each part of the data left out in turn."""
    order = np.random.default_rng(zlib.crc32(replicates.round(4).tobytes()))
    quantiles = order.permutation(ndtri(np.arange(0.5, RESAMPLES) / RESAMPLES))
    return np.r_[0, np.sqrt(len(replicates) - 1) * replicates.std() * quantiles]


def interval(draws: Draws, clusters: int) -> tuple[float, float]:
    resampled = draws[1:][~np.isnan(draws[1:])]
    if clusters < FEWEST_CLUSTERS or len(resampled) < 0.9 * RESAMPLES:
        return np.nan, np.nan
    if clusters < FEWEST_FOR_PERCENTILES:
        half = -stdtrit(clusters - 1, 0.025) * np.sqrt(clusters / (clusters - 1)) * resampled.std()
        return float(draws[0] - half), float(draws[0] + half)
    # Plain percentiles are too narrow with few clusters. These are widened as a t interval is.
    tail = ndtr(stdtrit(clusters - 1, 0.025) * np.sqrt(clusters / (clusters - 1)))
    low, high = np.quantile(resampled, [tail, 1 - tail])
    return float(min(low, draws[0])), float(max(high, draws[0]))


@lru_cache(maxsize=4)
def _counts(clusters: int, seed: int) -> np.ndarray:
    """Draws x clusters: how often each is drawn."""
    counts = np.random.default_rng(seed).multinomial(clusters, np.full(clusters, 1 / clusters), RESAMPLES)
    return np.vstack([np.ones(clusters), counts]).astype(np.float32)


def _unseen_share(groups: int) -> np.ndarray:
    """Draws of the share of a kind that none of so many groups showed. Always in one order, so equal ones cancel."""
    return np.random.default_rng(0).permutation(1 - (np.arange(0.5, RESAMPLES) / RESAMPLES) ** (1 / groups))


class Bootstrap:
    def __init__(self, groups: ArrayLike, seed: int) -> None:
        names, self._cluster = np.unique(np.asarray(groups), return_inverse=True)
        self._counts = _counts(max(len(names), 1), seed)
        self._key = f"{seed}:{zlib.crc32(str(names.tolist()).encode())}"

    def few(self) -> "Bootstrap":
        """With a tenth of the resamples, which is enough for a variance that is averaged over several."""
        part = copy.copy(self)
        part._counts = self._counts[: RESAMPLES // 10 + 1]
        return part

    def _rows(self, where: ArrayLike | None, *columns: np.ndarray) -> np.ndarray:
        rows = np.ones(len(self._cluster), bool) if where is None else np.array(where, bool)
        for column in columns:
            rows &= ~np.isnan(column)
        return rows

    def mean(self, values: ArrayLike, where: ArrayLike | None = None) -> Draws:
        """Missing values are left out, here and below."""
        x = np.asarray(values, float)
        rows, k = self._rows(where, x), self._counts.shape[1]
        sums, sizes = (np.bincount(self._cluster[rows], weights, k) for weights in (x[rows], None))
        return ratio(self._counts @ sums, self._counts @ sizes)

    def auroc(self, scores: ArrayLike, labels: ArrayLike, where: ArrayLike | None = None) -> Draws:
        x, y = np.asarray(scores, float), np.asarray(labels, float)
        rows = self._rows(where, x, y)
        true, false = np.flatnonzero(rows & (y == 1)), np.flatnonzero(rows & (y == 0))
        false = false[np.argsort(x[false])]
        weights, below = self._counts[:, self._cluster[true]], np.zeros((len(self._counts), len(false) + 1), np.float32)
        np.cumsum(self._counts[:, self._cluster[false]], 1, out=below[:, 1:])
        # The false rows under each true one, where ties count a half.
        under = sum(below[:, np.searchsorted(x[false], x[true], side)] for side in SIDES)
        draws = ratio((weights * under).sum(1, float) / 2, weights.sum(1, float) * below[:, -1])
        if draws[0] in (0, 1):  # a misranked item that was never seen is never resampled
            groups = min(len(np.unique(self._cluster[side])) for side in (true, false))
            draws[1:] += (0.5 - draws[0]) * _unseen_share(groups)[: len(draws) - 1]
        return draws

    def mean_vector(self, x: np.ndarray, where: ArrayLike) -> np.ndarray:
        """Draws x width."""
        rows = self._rows(where)
        weights = self._counts[:, self._cluster[rows]]
        return ratio(weights @ x[rows], weights.sum(1, keepdims=True))

    def correlation(self, a: ArrayLike, b: ArrayLike, where: ArrayLike | None = None) -> Draws:
        x, y = np.asarray(a, float), np.asarray(b, float)
        rows = self._rows(where, x, y)
        mx, my, xy, xx, yy = (self.mean(v, rows) for v in (x, y, x * y, x * x, y * y))
        spread = (xx - mx**2) * (yy - my**2)
        return ratio(xy - mx * my, np.sqrt(np.where(spread > 1e-12 * xx * yy, spread, 0)))

    def estimate(
        self,
        draws: Draws,
        method: str,
        where: ArrayLike | None = None,
        *,
        counted: bool = False,
        within: Bounds = UNBOUNDED,
    ) -> Estimate:
        """`where` names the rows behind the draws. `counted` is for shares of events, and their differences.

        `within` is the statistic's range, which the t interval of a few groups would otherwise leave.
        """
        rows = self._rows(where)
        n, k, value = int(rows.sum()), len(np.unique(self._cluster[rows])), float(draws[0])
        method = f"{method}; bootstrap over {k} groups"
        if np.isnan(value):
            return unknown(method, n)
        (low, high), floor = interval(draws, k), 3 / k if counted else 0.0
        if counted:  # an event that was never seen is never resampled: the rule of three bounds it
            low, high = np.clip([np.minimum(low, value - floor), np.maximum(high, value + floor)], *SIGNED).tolist()
        low, high = np.clip([low, high], *within).tolist()
        return Estimate(value, low, high, n, method, Resamples(draws, self._key, k, floor))

    def average(
        self, values: ArrayLike, method: str, where: ArrayLike | None = None, *, within: Bounds = UNBOUNDED
    ) -> Estimate:
        rows = self._rows(where, np.asarray(values, float))
        return self.estimate(self.mean(values, rows), method, rows, within=within)

    def share(self, events: ArrayLike, method: str, where: ArrayLike | None = None) -> Estimate:
        """An average of counted events."""
        rows = self._rows(where, np.asarray(events, float))
        return self.estimate(self.mean(events, rows), method, rows, counted=True, within=UNIT)
