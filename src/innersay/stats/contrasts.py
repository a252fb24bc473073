"""One estimate across runs: differences, their size, and trends."""

from collections.abc import Sequence

import numpy as np

from innersay.stats.draws import interval
from innersay.stats.estimates import Estimate, Resamples, unknown


def contrast(estimates: Sequence[Estimate], weights: Sequence[float] | np.ndarray, same_items: bool) -> Estimate:
    """Returns a weighted sum of estimates, such as a difference or a slope.

    Args:
        estimates: The same estimate from each run.
        weights: A weight for each run, such as (-1, 1) for a difference.
        same_items: Whether the runs share their items. With the same seed they then resample the same groups, so
            their draws pair up.
    """
    n = min(estimate.n for estimate in estimates)
    coefficients = np.asarray(weights, float)
    values, lows, highs = np.array([(one.value, one.low, one.high) for one in estimates]).T
    if np.isnan(values).any():
        return unknown("A run lacks the estimate", n)
    value = float(coefficients @ values)

    resamples = [one.resamples for one in estimates if one.resamples and one.known]
    resampled_alike = len(resamples) == len(estimates) and len({one.key for one in resamples}) == 1
    if same_items and resampled_alike:
        low, high = _paired_interval(value, resamples, coefficients)
        return Estimate(value, low, high, n, "paired")
    low, high = _unpaired_interval(value, values - lows, highs - values, coefficients)
    return Estimate(value, low, high, n, "unpaired")


def _paired_interval(value: float, resamples: Sequence[Resamples], weights: np.ndarray) -> tuple[float, float]:
    draws = weights @ np.stack([one.draws for one in resamples])
    low, high = interval(draws, min(one.clusters for one in resamples))
    floor = max(one.floor for one in resamples) * np.abs(weights).max()
    return min(low, value - floor), max(high, value + floor)


def _unpaired_interval(value: float, below: np.ndarray, above: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Builds each side from how far the parts' intervals reach on the matching side (Zou and Donner's MOVER)."""
    downward = np.where(weights > 0, below, above)
    upward = np.where(weights > 0, above, below)
    low = value - float(np.linalg.norm(weights * downward))
    high = value + float(np.linalg.norm(weights * upward))
    return low, high


def either_way(change: Estimate) -> Estimate:
    """Returns the size of a change that may go up or down. Its interval starts at 0 where the change's holds 0.

    Args:
        change: A signed estimate.
    """
    nearer, farther = sorted((abs(change.low), abs(change.high)))
    if change.low <= 0 <= change.high:
        nearer = 0.0
    return Estimate(abs(change.value), nearer, farther, change.n, f"{change.method}; its size, up or down")


def slope_weights(x: Sequence[float] | np.ndarray) -> np.ndarray:
    """Returns the weights that make a `contrast` the least-squares slope.

    Args:
        x: Where each run lies on the horizontal axis.
    """
    centred = np.asarray(x, float) - np.mean(x)
    return centred / (centred @ centred)
