"""How many items a run of each size uses."""

from dataclasses import dataclass

from innersay.study.sizes import BySize


@dataclass(frozen=True)
class Counts:
    """How many items a run uses. None is all of them."""

    texts: int | None  # of the training files together, and as many of each test file


COUNTS = BySize(
    smoke=Counts(texts=100),
    quick=Counts(texts=2000),
    full=Counts(texts=None),
)
