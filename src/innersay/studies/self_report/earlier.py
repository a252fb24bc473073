"""What the runs of an earlier release lack. Their tables are otherwise read as today's are."""

import polars as pl

from innersay.stats.verdicts import Check, lacking
from innersay.studies.self_report.rows import IS_CONTROL

NO_FREE_REPLIES = lacking("the free replies against which its one-word answers are checked")


def missing_controls(answers: pl.DataFrame) -> Check | None:
    """Returns the failed check of a run that asked no control claims about "you", or None if it did.

    Args:
        answers: All answers.
    """
    if answers.select(IS_CONTROL.any()).item():
        return None
    return lacking("the true and false claims about the model itself")
