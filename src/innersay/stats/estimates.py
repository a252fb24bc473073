"""A number with its interval."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

Z = float(ndtri(0.975))  # the half-width of a 95% normal interval, in standard errors
POWER = 0.8

# The values that a statistic can take.
Bounds = tuple[float, float]
UNIT: Bounds = (0, 1)  # shares, probabilities and AUROCs
SIGNED: Bounds = (-1, 1)  # correlations, cosines and differences of shares
UNBOUNDED: Bounds = (-math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class Resamples:
    """An estimate's bootstrap draws, kept so that runs can be compared in pairs.

    Attributes:
        draws: The value on the data, then the value on each resample.
        key: A text that is equal for estimates whose groups were resampled alike.
        clusters: How many groups lie behind the estimate.
        floor: The least half-width of an interval.
    """

    draws: np.ndarray
    key: str
    clusters: int
    floor: float


@dataclass(frozen=True)
class Estimate:
    """A number with its 95% interval. NaN stands for what the data cannot give.

    Every interval made in this package contains its value. The class does not insist on that, because a stored run
    must open whatever it holds.

    Attributes:
        value: The number itself.
        low: The lower end of the interval.
        high: The upper end of the interval.
        n: How many rows lie behind it.
        method: How it was made, in words for the report.
        resamples: Its draws, if it came from a `Bootstrap`.
    """

    value: float
    low: float
    high: float
    n: int
    method: str
    resamples: Resamples | None = field(default=None, repr=False, compare=False)

    @staticmethod
    def from_document(entry: Mapping[str, Any], resamples: Resamples | None = None) -> "Estimate":
        """Returns the estimate that `document` wrote.

        Args:
            entry: Its entry in results.json, where null stands for NaN.
            resamples: Its draws, which are stored apart.
        """
        value, low, high = (_nan_if_none(entry[key]) for key in ("value", "low", "high"))
        return Estimate(value, low, high, entry["n"], entry["method"], resamples)

    @property
    def known(self) -> bool:
        """Whether it has both a value and an interval."""
        return not math.isnan(self.value + self.low + self.high)

    def document(self) -> dict[str, object]:
        """Returns its entry in results.json."""
        return {"value": self.value, "low": self.low, "high": self.high, "n": self.n, "method": self.method}

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "unknown"
        if not self.known:
            return f"{self.value:z.2f}"
        return f"{self.value:z.2f} [{self.low:z.2f}, {self.high:z.2f}]"


def _nan_if_none(number: float | None) -> float:
    return math.nan if number is None else number


def containing_value(estimate: Estimate) -> Estimate:
    """Returns the estimate with its interval stretched, where need be, to contain its value.

    Rounding, or a cut to a statistic's range, can leave the value just outside. An unknown end stays unknown.

    Args:
        estimate: Any estimate.
    """
    if estimate.low > estimate.value:
        estimate = replace(estimate, low=estimate.value)
    if estimate.high < estimate.value:
        estimate = replace(estimate, high=estimate.value)
    return estimate


def widened(estimate: Estimate, z: float) -> Estimate:
    """Returns the estimate with a wider interval than its 95% one.

    Args:
        estimate: Any estimate.
        z: The half-width to give it, in standard errors.
    """
    low = estimate.value - z / Z * (estimate.value - estimate.low)
    high = estimate.value + z / Z * (estimate.high - estimate.value)
    return containing_value(replace(estimate, low=low, high=high))


def for_several(estimate: Estimate, count: int) -> Estimate:
    """Returns the estimate with its interval widened by Bonferroni's correction.

    Args:
        estimate: One of several estimates that could each show an effect.
        count: How many of them there are.
    """
    return widened(estimate, float(ndtri(1 - 0.025 / count)))


def unknown(method: str, n: int = 0) -> Estimate:
    """Returns an estimate with neither a value nor an interval.

    Args:
        method: How it would have been made, or why it could not be.
        n: How many rows there were.
    """
    return Estimate(math.nan, math.nan, math.nan, n, method)


def spread(values: np.ndarray, n: int, method: str) -> Estimate:
    """Returns the median and 95% range of repeated values.

    Args:
        values: One value for each repetition, such as for each permutation.
        n: How many rows lie behind each value.
        method: What the values are, in words for the report.
    """
    median, low, high = np.quantile(values, [0.5, 0.025, 0.975]).tolist()
    return containing_value(Estimate(median, low, high, n, f"{method}; median and 95% range"))


def wilson(count: float, n: int, method: str) -> Estimate:
    """Returns a share of independent trials, with Wilson's score interval.

    Args:
        count: How many trials showed the event.
        n: How many trials there were. With none, the share is unknown.
        method: What the share is, in words for the report.
    """
    if not n:
        return unknown(method)
    centre = (count + Z**2 / 2) / (n + Z**2)
    half_width = Z * math.sqrt(count * (n - count) / n + Z**2 / 4) / (n + Z**2)
    low = max(centre - half_width, 0)
    high = min(centre + half_width, 1)
    return containing_value(Estimate(count / n, low, high, n, f"{method}; Wilson interval"))
