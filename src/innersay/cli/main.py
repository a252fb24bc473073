"""The command line. Commands import the library when they run, so that --help starts at once."""

import errno
import signal
import sys
from importlib import metadata
from types import FrameType
from typing import Annotated

import typer

from innersay.cli import (
    analyze,
    ask,
    audit,
    cache,
    calibrate,
    compare,
    data,
    diff,
    doctor,
    export,
    judge,
    probe,
    report,
    run,
    scan,
    steer,
    train,
)
from innersay.cli.options import SeveralFiles
from innersay.cli.output import show
from innersay.cli.plans import ListsStudies
from innersay.common.errors import InputError, ServerError, StudyError
from innersay.common.progress import say

# Pretty exceptions can print local variables, and so keys.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(audit.audit)
app.command(cls=ListsStudies)(run.run)
app.command(cls=diff.TakesSeveralNames)(diff.diff)
app.command(cls=SeveralFiles)(probe.probe)
app.command(cls=SeveralFiles)(scan.scan)
app.command()(ask.ask)
app.command()(steer.steer)
app.command()(export.export)
app.command(cls=ListsStudies)(compare.compare)
app.command()(report.report)
app.command()(analyze.analyze)
app.command()(judge.judge)
app.command()(train.train)
app.command()(doctor.doctor)
app.command()(calibrate.calibrate)
app.add_typer(data.app, name="data")
app.add_typer(cache.app, name="cache")


def _show_version(wanted: bool) -> None:
    if wanted:
        show(f"innersay {metadata.version('innersay')}")
        raise typer.Exit


Version = Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")]


@app.callback()
def _innersay(version: Version = False) -> None:
    """Does what a language model says match what it represents and what it does?"""


def _stop(number: int, _frame: FrameType | None) -> None:
    """Unwinds as an exit does, so that locks are freed and workers end."""
    say("Stopped. Finished work is in the cache, and the same command goes on from it.")
    sys.exit(128 + number)


def main() -> None:
    """Runs the command line. Faults in the input end in one message and exit code 2."""
    before = {number: signal.signal(number, _stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        app(prog_name="innersay")
    except (InputError, ServerError, StudyError) as error:
        say(f"Error: {error}")
        causes = error.failures.values() if isinstance(error, StudyError) else [error]
        sys.exit(2 if all(isinstance(cause, InputError) for cause in causes) else 1)
    except OSError as error:  # as from a library that writes a file of its own
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        say("Error: A disk is full. Free some space for the output and for temporary files, and run it again.")
        sys.exit(2)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
