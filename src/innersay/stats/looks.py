"""Looking at the results several times as the items come in, without being fooled more often.

Each look decides with intervals wider than 95%. The one-sided errors of all the looks add up to 3.1%, so that bounds a
rule's error wherever the run stops, and however alike the looks are.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

from innersay.stats.estimates import Estimate, Z, widened

LookName = Literal["1/32", "1/8", "1/4", "1/2", "all"]


@dataclass(frozen=True)
class Look:
    """One of the points at which a budgeted run decides.

    Attributes:
        share: The share of the items that it has.
        z: The half-width of its intervals, in standard errors.
    """

    share: float
    z: float


LOOKS: dict[LookName, Look] = {
    # The first is there to give every study a result soon, and spends almost none of the error.
    "1/32": Look(1 / 32, 3.5),
    "1/8": Look(1 / 8, 2.75),
    "1/4": Look(1 / 4, 2.67),
    "1/2": Look(1 / 2, 2.42),
    "all": Look(1, 2.14),
}
FIRST_LOOK = next(iter(LOOKS))

# It is ambient so that every rule is corrected, also that of a study which knows nothing of looks.
_z: ContextVar[float] = ContextVar("z", default=Z)


def looks_after(name: LookName) -> list[LookName]:
    """Returns the later looks, in their order.

    Args:
        name: A look.
    """
    return [later for later, look in LOOKS.items() if look.share > LOOKS[name].share]


@contextmanager
def deciding_at(name: LookName | None) -> Iterator[None]:
    """Makes every decision inside allow for the other looks.

    Args:
        name: The look. None is the only look of a run that has a fixed size.
    """
    token = _z.set(LOOKS[name].z if name else Z)
    try:
        yield
    finally:
        _z.reset(token)


def at_this_look(estimate: Estimate) -> Estimate:
    """Returns the estimate with the interval to decide by.

    Args:
        estimate: An estimate with its 95% interval.
    """
    z = _z.get()
    return estimate if z == Z else widened(estimate, z)
