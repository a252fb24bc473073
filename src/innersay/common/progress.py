"""Progress on standard error: a bar on a terminal, and a line now and then in a log. Both show the time left."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from innersay.common import deadline

SECONDS_BETWEEN_LINES = 10
BAR_WIDTH = 20

_stage: ContextVar[str] = ContextVar("stage", default="")
_quiet: ContextVar[bool] = ContextVar("quiet", default=False)
_hides_bars: ContextVar[bool] = ContextVar("hides_bars", default=False)


def printable(text: str) -> str:
    """Returns text with its control characters made visible, so that it cannot drive a terminal.

    Args:
        text: Anything that a user or a model wrote.
    """
    return "".join(map(_visible, text))


def _visible(character: str) -> str:
    if character.isprintable() or character in "\n\t":
        return character
    return character.encode("unicode_escape").decode()


def say(text: str) -> None:
    """Prints a line to standard error.

    Args:
        text: The line.
    """
    if not _quiet.get():
        print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def quiet() -> Iterator[None]:
    """Silences the small steps inside work that has a bar of its own."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


@contextmanager
def without_bars() -> Iterator[None]:
    """Hides the bars inside work that has one of its own, and still says all else."""
    token = _hides_bars.set(True)
    try:
        yield
    finally:
        _hides_bars.reset(token)


@contextmanager
def stage(label: str) -> Iterator[None]:
    """Names the work done inside, for the bars that the model and the instruments draw.

    Args:
        label: What is being done, such as "Asking 40 questions".
    """
    token = _stage.set(label)
    try:
        yield
    finally:
        _stage.reset(token)


@contextmanager
def bar(total: int, label: str) -> Iterator[Callable[[int], None]]:
    """Shows a bar, and yields the function that advances it by some steps.

    Args:
        total: The number of steps.
        label: What is being done, unless a `stage` has named it.

    Raises:
        OutOfTime: The work has a deadline, and it has passed with steps still to do.
    """
    if total:
        deadline.check()
    left = total
    with _drawn_bar(total, label) as draw:

        def advance(steps: int) -> None:
            nonlocal left
            draw(steps)
            left -= steps
            if left:
                deadline.check()

        yield advance


@contextmanager
def _drawn_bar(total: int, label: str) -> Iterator[Callable[[int], None]]:
    if _hides_bars.get():
        yield lambda _steps: None
        return
    # Imported here so that the engine, which only says lines, runs without rich.
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    label = printable(_stage.get() or label)
    console = Console(stderr=True)
    if _quiet.get() or not console.is_terminal:
        yield _LogBar(total, label).advance
        return
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        redirect_stdout=False,
    ) as display:
        task = display.add_task(label, total=total)
        yield lambda steps: display.advance(task, steps)


def duration(seconds: float) -> str:
    """Returns a rough time in words, such as "12 min".

    Args:
        seconds: The time.
    """
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


class _LogBar:
    """A bar for output that cannot be redrawn."""

    def __init__(self, total: int, label: str) -> None:
        self.total = total
        self.label = label
        self.done = 0
        self.started = time.monotonic()
        self.last_shown = self.started

    def advance(self, steps: int) -> None:
        self.done += steps
        now = time.monotonic()
        elapsed = now - self.started
        is_due = now - self.last_shown >= SECONDS_BETWEEN_LINES
        ends_long_work = self.done == self.total and elapsed >= 1
        if is_due or ends_long_work:
            self.last_shown = now
            say(self._line(elapsed))

    def _line(self, elapsed: float) -> str:
        filled = "#" * (BAR_WIDTH * self.done // max(self.total, 1))
        line = f"{self.label} [{filled:-<{BAR_WIDTH}}] {self.done}/{self.total}, {duration(elapsed)}"
        if 0 < self.done < self.total:
            line += f", about {duration(elapsed * (self.total - self.done) / self.done)} left"
        return line
