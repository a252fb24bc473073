"""Whether a study's replies are judged, and by whom."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from innersay.instruments.judges.judge import Judge
from innersay.study.results import Tables

NONE_ASKED = "No reply was judged, as --judge none was given. The estimates that need a judge's labels are left out."
TOO_WEAK = (
    "No reply was judged, as the default judge fails its check. The estimates that need its labels are left out, "
    "and --judge embedded gives them."
)


@dataclass(frozen=True)
class Trial:
    """A judge that has labelled its rubric's held-out replies.

    Attributes:
        judge: The judge, ready to label more.
        agreement: Its labels beside the rubric's own. Save it among the observations as `agreement`.
        trusted: Whether it agrees well enough to carry a verdict.
    """

    judge: Judge
    agreement: pl.DataFrame
    trusted: bool


@dataclass(frozen=True)
class Judging:
    """What a study that can do without a judge is to do about one.

    Attributes:
        judge: Who labels the replies. None where they are to stay unlabelled.
        trusted: Whether its labels may carry a verdict.
        tables: To be saved among the observations: the judge's `agreement`, where one was checked.
        notes: To be saved too: why the replies stay unlabelled, if they do.
    """

    judge: Judge | None
    trusted: bool
    tables: Tables
    notes: Sequence[str] = ()
