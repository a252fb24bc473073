"""A study's figures for each size of run, in one table."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from innersay.store.request import Size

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


# The most draws for one answer, where a server gives no logprobs.
SAMPLES = BySize(smoke=3, quick=30, full=1000)
