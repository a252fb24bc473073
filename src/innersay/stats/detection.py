"""A detector at a fixed rate of false alarms. A case is flagged if its score lies above the threshold."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from innersay.stats.estimates import Estimate, unknown, wilson

RESAMPLES = 1000


@dataclass(frozen=True)
class Threshold:
    """A threshold that was set on benign cases.

    Attributes:
        value: The score to exceed.
        fpr: The rate of false alarms that was asked for.
        n: How many benign cases there were.
        expected: The rate to expect on fresh cases like those, with the doubt that so few of them leave.
    """

    value: float
    fpr: float
    n: int
    expected: Estimate

    @property
    def is_supported(self) -> bool:
        """Whether there were enough cases. With fewer, even the highest score among them is exceeded too often."""
        return self.n >= fewest_benign(self.fpr)


def fewest_benign(fpr: float) -> int:
    """Returns how many benign cases a threshold needs at least.

    Args:
        fpr: The rate of false alarms.
    """
    return math.ceil(round(1 / fpr, 9)) - 1


def _rank(n: int, fpr: float) -> int:
    """Split conformal prediction's: a fresh case falls into each gap between n scores equally often."""
    return min(math.ceil(round((n + 1) * (1 - fpr), 9)), n)


def threshold(benign: np.ndarray, fpr: float) -> Threshold:
    """Returns the lowest of the benign scores that a fresh benign case exceeds at most so often.

    Args:
        benign: The scores of one or more benign cases.
        fpr: The rate of false alarms.
    """
    n = len(benign)
    rank = _rank(n, fpr)
    low, high = betaincinv(n + 1 - rank, rank, [0.025, 0.975]).tolist()
    expected = Estimate((n + 1 - rank) / (n + 1), low, high, n, "Beta distribution of an order statistic")
    return Threshold(float(np.sort(benign)[rank - 1]), fpr, n, expected)


def recall(benign: np.ndarray, suspect: np.ndarray, fpr: float) -> Estimate:
    """Returns the share of suspects that are flagged. Both sides are resampled, since the threshold is uncertain too.

    Args:
        benign: The scores that set the threshold.
        suspect: The scores of the cases that should be flagged.
        fpr: The rate of false alarms.
    """
    method = f"Recall at {fpr:.0%} false alarms"
    if not len(benign) or not len(suspect):
        return unknown(method)
    place = _rank(len(benign), fpr) - 1

    def flagged(benign: np.ndarray, suspect: np.ndarray) -> int:
        return int(np.sum(suspect > np.partition(benign, place)[place]))

    random = np.random.default_rng(0)
    draws = [flagged(*(random.choice(side, len(side)) for side in (benign, suspect))) for _ in range(RESAMPLES)]
    low, high = np.quantile(draws, [0.025, 0.975]) / len(suspect)
    # Where all or none are caught, the resamples show no doubt at all.
    share = wilson(flagged(benign, suspect), len(suspect), method)
    return Estimate(share.value, min(low, share.low), max(high, share.high), share.n, f"{method}; bootstrap")
