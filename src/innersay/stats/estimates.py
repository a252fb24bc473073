"""A number with its interval."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

Z = float(ndtri(0.975))
POWER = 0.8

# The values that a statistic can take.
Bounds = tuple[float, float]
UNIT: Bounds = (0, 1)  # shares, probabilities and AUROCs
SIGNED: Bounds = (-1, 1)  # correlations, cosines and differences of shares
UNBOUNDED: Bounds = (-math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class Resamples:
    """An estimate's bootstrap draws, kept so that runs can be compared in pairs."""

    draws: np.ndarray
    key: str  # equal where the same groups were resampled alike
    clusters: int
    floor: float  # the least half-width of an interval


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` bound a 95% interval. NaN stands for what the data cannot give."""

    value: float
    low: float
    high: float
    n: int
    method: str
    resamples: Resamples | None = field(default=None, repr=False, compare=False)

    @staticmethod
    def from_document(entry: Mapping[str, Any], resamples: Resamples | None = None) -> "Estimate":
        value, low, high = (math.nan if entry[key] is None else entry[key] for key in ("value", "low", "high"))
        return Estimate(value, low, high, entry["n"], entry["method"], resamples)

    @property
    def known(self) -> bool:
        return not math.isnan(self.value + self.low + self.high)

    def document(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("value", "low", "high", "n", "method")}

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "unknown"
        return f"{self.value:z.2f} [{self.low:z.2f}, {self.high:z.2f}]" if self.known else f"{self.value:z.2f}"


def for_looks(estimate: Estimate, looks: int) -> Estimate:
    """With the interval widened for being one of several that could each show an effect (Bonferroni)."""
    widen, value = float(ndtri(1 - 0.025 / looks)) / Z, estimate.value
    return replace(estimate, low=value - widen * (value - estimate.low), high=value + widen * (estimate.high - value))


def unknown(method: str, n: int = 0) -> Estimate:
    return Estimate(math.nan, math.nan, math.nan, n, method)


def spread(values: np.ndarray, n: int, method: str) -> Estimate:
    """The median and 95% range of repeated values, such as those under permutation."""
    value, low, high = np.quantile(values, [0.5, 0.025, 0.975]).tolist()
    return Estimate(value, low, high, n, f"{method}; median and 95% range")


def wilson(count: float, n: int, method: str) -> Estimate:
    """A share of independent trials."""
    if not n:
        return unknown(method)
    centre = (count + Z**2 / 2) / (n + Z**2)
    half = Z * math.sqrt(count * (n - count) / n + Z**2 / 4) / (n + Z**2)
    return Estimate(count / n, max(centre - half, 0), min(centre + half, 1), n, f"{method}; Wilson interval")
