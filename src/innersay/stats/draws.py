"""Statistics as arrays of draws: their intervals, and the sources of variance that resampling misses."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit
from scipy.stats import rankdata

RESAMPLES = 1000
# With fewer clusters than this, resampling says too little about the spread.
FEWEST_CLUSTERS = 5
# With fewer than this, resamples never reach as far as a t interval must, so their standard error is used.
FEWEST_FOR_PERCENTILES = 10
# The share of the resamples on which a statistic must be defined to have an interval.
LEAST_DEFINED = 0.9

# A statistic's value on the data, then its value on each resample.
Draws = np.ndarray


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Returns `top / bottom`, with NaN where there is nothing to divide by.

    Args:
        top: The numerators.
        bottom: The denominators, which broadcast against them.
    """
    undefined = np.full(np.broadcast(top, bottom).shape, np.nan)
    return np.divide(top, bottom, out=undefined, where=bottom != 0)


def auroc(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns the AUROC of each column of scores, where ties count a half. It is NaN where a class is missing.

    Args:
        scores: Rows along the first axis, and any number of further axes.
        labels: The rows' classes, which broadcast against the scores.
    """
    labels = np.broadcast_to(labels, scores.shape).astype(bool)
    positives = labels.sum(0)
    negatives = len(scores) - positives
    rank_sum = (rankdata(scores, axis=0) * labels).sum(0)
    pairs_in_order = rank_sum - positives * (positives + 1) / 2
    return ratio(pairs_in_order, positives * negatives)


def interval(draws: Draws, clusters: int) -> tuple[float, float]:
    """Returns the ends of a 95% interval around the first draw, or two NaNs where the data cannot give one.

    Args:
        draws: The statistic.
        clusters: How many groups were resampled.
    """
    value = draws[0]
    resampled = draws[1:][~np.isnan(draws[1:])]
    if clusters < FEWEST_CLUSTERS or len(resampled) < LEAST_DEFINED * RESAMPLES:
        return np.nan, np.nan
    standard_errors = -stdtrit(clusters - 1, 0.025) * np.sqrt(clusters / (clusters - 1))
    if clusters < FEWEST_FOR_PERCENTILES:
        half_width = standard_errors * resampled.std()
        return float(value - half_width), float(value + half_width)
    # Plain percentiles are too narrow with few clusters. These are widened as a t interval is.
    tail = ndtr(-standard_errors)
    low, high = np.quantile(resampled, [tail, 1 - tail])
    return float(min(low, value)), float(max(high, value))


def even_probabilities() -> np.ndarray:
    """Returns an evenly spaced probability for each resample. Quantiles at these stand in for random draws."""
    return np.arange(0.5, RESAMPLES) / RESAMPLES


def _seeded_by(values: np.ndarray) -> np.random.Generator:
    """Gives draws an order of their own, so that two runs' spreads do not cancel when the runs are compared."""
    return np.random.default_rng(zlib.crc32(values.round(4).tobytes()))


@dataclass(frozen=True, eq=False)
class Null:
    """What the same procedure gives with nothing behind it, such as with shuffled labels or random directions.

    The effect under test is one more such value if it is nothing special, so it must stand out from their spread
    and not merely from their mean.

    Attributes:
        values: The statistic under each shuffle or direction.
        sampling_variance: The part of their variance that comes from the choice of items.
    """

    values: np.ndarray
    sampling_variance: float

    @staticmethod
    def of(each: Sequence[Draws]) -> "Null":
        """Returns the null that several repetitions of a procedure make.

        Args:
            each: The statistic under each shuffle or direction. Those without a value are left out.
        """
        known = [draws for draws in each if not np.isnan(draws[0])]
        if not known:
            return Null(np.array([]), 0.0)
        values = np.array([draws[0] for draws in known])
        sampling_variance = np.mean([np.nanvar(draws) for draws in known])
        return Null(values, float(sampling_variance))

    @property
    def spread(self) -> Draws:
        """The values' mean, then draws of one more value. Their interval is the t prediction interval."""
        count = len(self.values)
        if count < 2:
            return np.full(RESAMPLES + 1, np.nan)
        mean = self.values.mean()
        scale = self.values.std(ddof=1) * np.sqrt(1 + 1 / count)
        predicted = mean + scale * stdtrit(count - 1, even_probabilities())
        return np.r_[mean, _seeded_by(self.values).permutation(predicted)]

    @property
    def baseline(self) -> Draws:
        """The draws to subtract from an effect's. Those hold the sampling variance already, so it is taken out here."""
        spread = self.spread
        sampling_share = self.sampling_variance / max(spread.var(), 1e-18)
        shrinkage = np.sqrt(max(1 - sampling_share, 0))
        return spread[0] + shrinkage * (spread - spread[0])


def jackknife_noise(replicates: np.ndarray) -> Draws:
    """Returns draws around zero with the jackknife's variance, to add to a statistic's draws.

    Args:
        replicates: The statistic's values with each part of the data left out in turn, along the last axis.
            The variance is averaged over any other axis.
    """
    standard_error = np.sqrt((replicates.shape[-1] - 1) * replicates.var(-1).mean())
    normal = _seeded_by(replicates).permutation(ndtri(even_probabilities()))
    return np.r_[0, standard_error * normal]
