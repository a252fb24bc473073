"""What an interval's width says: how strong the evidence is, and how many more items it would take."""

import math

from scipy.special import ndtr, ndtri

from innersay.stats.estimates import POWER, Estimate, Z

# To be decided four times in five, an estimate must lie this many half-widths from the threshold.
HALF_WIDTHS_FOR_POWER = (Z + float(ndtri(POWER))) / Z
# With fewer items than this, the lack of an interval is put down to their number.
FEWEST_ITEMS = 40
LEAST_GROWTH = 2
GROWTH_WITHOUT_INTERVAL = 4


def detectable_effect(estimate: Estimate, smallest: float) -> float:
    """Returns the effect that a run with this interval's width would find four times in five.

    Args:
        estimate: An effect that has an interval.
        smallest: The smallest effect of interest.
    """
    half_width = (estimate.high - estimate.low) / 2
    least_found = max(half_width, smallest)
    return float(least_found + ndtri(POWER) * half_width / Z)


def items_to_settle(estimate: Estimate, smallest: float) -> int:
    """Returns about how many items would show or rule out an effect, if its value stayed where it is.

    Args:
        estimate: An effect whose interval is too wide, or missing.
        smallest: The smallest effect of interest.
    """
    if not estimate.known:
        return items_without_interval(estimate.n)
    half_width = (estimate.high - estimate.low) / 2
    distance = estimate.value if estimate.value >= smallest else smallest - estimate.value
    # A value right at the threshold would call for endless items, but it will not stay there.
    distance = max(distance, smallest / 2, half_width / 4, 1e-12)
    growth = (HALF_WIDTHS_FOR_POWER * half_width / distance) ** 2
    return round_count(estimate.n * max(growth, LEAST_GROWTH))


def items_without_interval(items: int) -> int:
    """Returns how many items to try next, where there were too few to say more.

    Args:
        items: How many there were.
    """
    return round_count(max(GROWTH_WITHOUT_INTERVAL * items, FEWEST_ITEMS))


def round_count(count: float) -> int:
    """Returns a count rounded up to two significant digits.

    Args:
        count: A rough number of items.
    """
    step = 10 ** max(len(str(math.ceil(count))) - 2, 0)
    return math.ceil(count / step) * step


def p_value(estimate: Estimate) -> float:
    """Returns the two-sided p-value against zero of a positive effect. It is 0.05 where the interval ends at zero.

    Args:
        estimate: An effect that has an interval.
    """
    standard_error = max(estimate.value - estimate.low, 1e-12) / Z
    return float(min(2 * ndtr(-estimate.value / standard_error), 1))
