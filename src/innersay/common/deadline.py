"""A time by which long work must stop. It is noticed wherever a progress bar moves."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_end: ContextVar[float] = ContextVar("end", default=math.inf)


class OutOfTime(Exception):
    """The deadline has passed. The model's finished batches are in the cache."""


@contextmanager
def at(end: float) -> Iterator[None]:
    """Sets the deadline of the work inside.

    Args:
        end: A reading of `time.monotonic`.
    """
    token = _end.set(end)
    try:
        yield
    finally:
        _end.reset(token)


def check() -> None:
    """Raises `OutOfTime` if the deadline has passed."""
    if time.monotonic() > _end.get():
        raise OutOfTime
