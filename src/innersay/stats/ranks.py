"""Where a direction stands among null directions, which were made in the same way from permuted labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from innersay.stats.bootstrap import Bootstrap
from innersay.stats.draws import ratio
from innersay.stats.estimates import Estimate
from innersay.stats.findings import Rival

NULL_DIRECTIONS = 999
# The fewest among which one direction can lie in the top 5%.
FEWEST_NULL_DIRECTIONS = 19
PERCENTILE = 0.95


@dataclass(frozen=True)
class Standing:
    """A direction's statistic beside those of its null directions.

    Attributes:
        lead: How far it lies above their 95th percentile, in their standard deviations. Its interval is over items.
        rank: The share of all directions, itself among them, that do at least as well. That is a permutation p-value.
    """

    lead: Estimate
    rank: Estimate


def standing(draws: np.ndarray, boot: Bootstrap, where: ArrayLike | None = None) -> Standing:
    """Returns where the first direction stands among the others.

    Args:
        draws: A statistic for which higher is better, as draws x directions. The real direction comes first.
        boot: The bootstrap that gave the draws.
        where: A mask of the rows behind them. None means all.
    """
    own = draws[:, 0]
    nulls = draws[:, 1:]
    count = nulls.shape[1]
    threshold = np.quantile(nulls, PERCENTILE, axis=1, method="higher")
    method = f"Standard deviations above the 95th percentile of {count} null directions"
    # Where no null direction changes any reply, they have no spread, and that of all directions is the unit.
    deviation = np.where(nulls.std(1) > 0, nulls.std(1), draws.std(1))
    lead = boot.estimate(ratio(own - threshold, deviation), method, where)
    share = float(np.mean(draws[0] >= own[0]))
    return Standing(lead, Estimate(share, np.nan, np.nan, count, "Share of all directions that do at least as well"))


def any_direction(lead: str) -> Rival:
    """Returns the rival explanation that a direction made from permuted labels would do as well.

    It only explains an effect that is shown. With few items the best null directions owe their figures to luck, and
    then even a real effect lies clearly below them.

    Args:
        lead: The name of the estimate that is the direction's `Standing.lead`.
    """
    explanation = "the best twentieth of the directions made from permuted labels, in their standard deviations"
    return Rival("not any direction", explanation, lead, least=0, rules_out=False)
