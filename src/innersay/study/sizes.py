"""How many items a run uses, by its size and by how far a budgeted run has got."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from innersay.stats.findings import Claim
from innersay.stats.looks import LOOKS
from innersay.store.request import Reached, Size

T = TypeVar("T")


@dataclass(frozen=True)
class BySize(Generic[T]):
    """One value for each size, looked up as `table[settings.size]`.

    Attributes:
        smoke: For a run that only shows that the study works.
        quick: For the default run.
        full: For a run to publish from.
    """

    smoke: T
    quick: T
    full: T

    def __getitem__(self, size: Size) -> T:
        return {"smoke": self.smoke, "quick": self.quick, "full": self.full}[size]


def one_protocol(protocol: T, smoke: T) -> BySize[T]:
    """Returns a table in which the size changes nothing of how the items are asked, unless it is a smoke run.

    Args:
        protocol: How they are asked.
        smoke: The same cut short, for a run that concludes nothing.
    """
    return BySize(smoke, protocol, protocol)


@dataclass(frozen=True)
class Count(BySize[int | None]):
    """How many items of one kind a run uses, where None is all of them. `Settings.count` gives the number.

    In a budgeted run the count grows from look to look, for as long as a finding that it serves is unsettled.

    Attributes:
        fewest: The fewest at any look. None is as many as the size has, for a count that must not change.
        serves: The claims that more of these items could settle. None is all of the study's.

    Example:
        >>> Count(smoke=4, quick=50, full=None).at("full", Reached(look="1/4"), available=200)
        50
    """

    fewest: int | None = 1
    serves: Sequence[Claim] | None = None

    def at(self, size: Size, reached: Reached | None, available: int) -> int:
        """Returns the number of items.

        Args:
            size: The run's size.
            reached: How far a budgeted run has got. None is a run of a fixed size.
            available: How many items there are.
        """
        wanted = self[size]
        if wanted is None:
            wanted = available
        if reached and self.fewest is not None:
            wanted = min(max(round(self._share(reached) * wanted), self.fewest), wanted)
        return min(wanted, available)

    def _share(self, reached: Reached) -> float:
        if self.serves is None:
            return LOOKS[reached.look].share
        looks = [reached.stopped.get(claim.id, reached.look) for claim in self.serves]
        return max((LOOKS[look].share for look in looks), default=0)

    def unless_given(self, number: int | None) -> "Count":
        """Returns the count with the user's number at every size, if they gave one.

        Args:
            number: The value of an option.
        """
        return replace(self, smoke=number, quick=number, full=number) if number else self


# The most draws for one answer, where a server gives no logprobs.
SAMPLES = BySize(smoke=3, quick=30, full=1000)
