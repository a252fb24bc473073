"""The rows of the picture that sets each estimate and its interval against its smallest effect of interest."""

from dataclasses import dataclass

import numpy as np

from innersay.stats.estimates import Estimate


@dataclass(frozen=True)
class Axis:
    """The horizontal axis, in units of each row's own smallest effect, so that unlike estimates can share it.

    Attributes:
        start: Its left end.
        end: Its right end.
        marks: Where an effect begins to matter.
    """

    start: float
    end: float
    marks: tuple[float, ...]

    def place(self, multiple: float) -> float:
        """Returns how far along the axis a value lies, in percent. One beyond an end is put at that end.

        Args:
            multiple: The value, in smallest effects.
        """
        return round(100 * (float(np.clip(multiple, self.start, self.end)) - self.start) / (self.end - self.start), 1)


EFFECTS = Axis(start=-3, end=7, marks=(1,))
CHANGES = Axis(start=-5, end=5, marks=(-1, 1))


@dataclass(frozen=True)
class Bar:
    """One estimate on an axis, with all three places in percent."""

    value: float
    low: float
    high: float


def bar(estimate: Estimate, smallest: float, axis: Axis) -> Bar | None:
    """Returns where an estimate is drawn, or None if it has no interval.

    Args:
        estimate: The estimate.
        smallest: Its smallest effect of interest.
        axis: The picture's axis.
    """
    if not estimate.known or smallest <= 0:
        return None
    return Bar(*(axis.place(number / smallest) for number in (estimate.value, estimate.low, estimate.high)))
