"""Progress on standard error: a bar on a terminal, a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

SECONDS_BETWEEN_LINES = 10

_stage: ContextVar[str] = ContextVar("stage", default="")
_quiet: ContextVar[bool] = ContextVar("quiet", default=False)


def printable(text: str) -> str:
    """Text with its control characters made visible, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else c.encode("unicode_escape").decode() for c in text)


def say(text: str) -> None:
    if not _quiet.get():
        print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def quiet() -> Iterator[None]:
    """For small steps inside work that has a bar of its own."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


@contextmanager
def stage(label: str) -> Iterator[None]:
    """Names the work done inside, for the bars that the model and the instruments draw."""
    token = _stage.set(label)
    try:
        yield
    finally:
        _stage.reset(token)


@contextmanager
def bar(total: int, label: str) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar. `label` serves where no stage is named."""
    label = printable(_stage.get() or label)
    console = Console(stderr=True)
    if console.is_terminal and not _quiet.get():
        columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
        remaining = TimeRemainingColumn(elapsed_when_finished=True)
        with Progress(*columns, remaining, console=console, redirect_stdout=False) as display:
            task = display.add_task(label, total=total)
            yield lambda steps: display.advance(task, steps)
        return

    done, started = 0, time.monotonic()
    shown = started

    def advance(steps: int) -> None:
        nonlocal done, shown
        done += steps
        now = time.monotonic()
        if now - shown >= SECONDS_BETWEEN_LINES or (done == total and now - started >= 1):
            shown = now
            say(f"{label} [{'#' * (20 * done // max(total, 1)):-<20}] {done}/{total}, {now - started:.0f} s")

    yield advance
