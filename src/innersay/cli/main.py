"""The command line. Commands import the library when they run, so that --help starts at once."""

import signal
import sys
from types import FrameType

import typer

from innersay.cli import (
    analyze,
    audit,
    cache,
    calibrate,
    compare,
    data,
    doctor,
    judge,
    probe,
    questions,
    report,
    run,
    train,
)
from innersay.common.errors import InputError, ServerError, StudyError
from innersay.common.progress import say

app = typer.Typer(
    help="Does what a language model says match what it represents and what it does?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can print local variables, and so keys
)
for command in (audit.audit, run.run, probe.probe, questions.ask, questions.steer, compare.compare, report.report):
    app.command(cls=probe.SeveralTests if command is probe.probe else None)(command)
for command in (analyze.analyze, judge.judge, train.train, doctor.doctor, calibrate.calibrate):
    app.command()(command)
app.add_typer(data.app, name="data")
app.add_typer(cache.app, name="cache")


def _stop(number: int, _frame: FrameType | None) -> None:
    """Unwinds as an exit does, so that locks are freed and workers end."""
    say("Stopped. Finished work is in the cache, and the same command goes on from it.")
    sys.exit(128 + number)


def main() -> None:
    before = {number: signal.signal(number, _stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        app(prog_name="innersay")
    except (InputError, ServerError, StudyError) as error:
        say(f"Error: {error}")
        causes = error.failures.values() if isinstance(error, StudyError) else [error]
        sys.exit(2 if all(isinstance(cause, InputError) for cause in causes) else 1)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
