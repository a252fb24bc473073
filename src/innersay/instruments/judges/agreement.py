"""Whether a judge may carry a verdict."""

from dataclasses import dataclass

import polars as pl

from innersay.common.errors import InputError
from innersay.instruments.judges.judge import Judge
from innersay.instruments.judges.rubric import cases_of
from innersay.stats.association import kappa
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import Estimate
from innersay.stats.verdicts import Check, check

LEAST_KAPPA = 0.6  # on the held-out replies, for a judge to carry a verdict
MOST_MISSING = 0.2  # the share of replies that a judge may leave unlabelled


@dataclass(frozen=True)
class Agreement:
    """How well a judge's labels match given ones.

    Attributes:
        kappa: Cohen's kappa, with its interval.
        confusion: A row for each given label, and a column for each of the judge's.
    """

    kappa: Estimate
    confusion: pl.DataFrame


def judged(judge: Judge, cases: pl.DataFrame) -> pl.DataFrame:
    """Returns the table with the judge's labels as `judged` and its name as `judge`.

    Args:
        judge: Who labels the replies.
        cases: A table with the columns `reply`, `context` and `reference`.
    """
    labels = pl.Series(judge.label(cases_of(cases)), dtype=pl.String)
    return cases.with_columns(judged=labels, judge=pl.lit(judge.name))


def try_out(judge: Judge) -> pl.DataFrame:
    """Returns the rubric's held-out replies, with the judge's labels beside their own.

    Args:
        judge: The judge to try.

    Raises:
        InputError: Its rubric has no held-out replies.
    """
    held_out = judge.rubric.held_out
    if held_out is None or held_out.is_empty():
        raise InputError(
            f"The rubric {judge.rubric.name} has no held-out replies, so its judge cannot be checked. Make it a "
            "folder with rubric.toml and a held_out.jsonl of labelled replies."
        )
    return judged(judge, held_out)


def judge_kappa(table: pl.DataFrame) -> Estimate:
    """Returns Cohen's kappa between the given labels and the judge's, over the rows that have both.

    Args:
        table: A table with `label`, `judged`, and the `group` by which rows are resampled.
    """
    return kappa(table["label"].to_list(), table["judged"].to_list(), Bootstrap(table["group"], 0))


def confusion(table: pl.DataFrame) -> pl.DataFrame:
    """Returns counts, in a row for each given label and a column for each of the judge's.

    Args:
        table: A table with `label` and `judged`. Rows without a given label are left out.
    """
    table = table.drop_nulls("label").with_columns(pl.col("judged").fill_null("(missing)"))
    names = sorted({*table["label"], *table["judged"]})
    counts = {f"judged {name}": (pl.col("judged") == name).sum() for name in names}
    return table.group_by("label").agg(**counts).sort("label")


def _few_missing(missing: int, total: int) -> bool:
    return missing <= MOST_MISSING * total


def trust(tried: pl.DataFrame) -> Check:
    """Returns the check that a judge agrees well enough with the held-out labels to carry a verdict.

    Args:
        tried: What `try_out` returned.
    """
    agreement = judge_kappa(tried)
    missing = tried["judged"].null_count()
    name = tried["judge"][0]
    said = f"The judge ({name}) has kappa {agreement} against {len(tried)} held-out, model-labelled replies"
    if missing:
        said += f", {missing} of which it left unlabelled"
    passed = agreement.value >= LEAST_KAPPA and _few_missing(missing, len(tried))
    return check("judge agrees", passed, f"{said}.", f"{said}: too low to carry a verdict.", "a better judge")


def readable(replies: pl.DataFrame, by: str = "condition") -> Check:
    """Returns the check that a judge labelled enough replies in every condition.

    Missing labels are counted by condition, since they bias a comparison when one side has more.

    Args:
        replies: A table whose `judged` is null where the judge gave no label.
        by: The column that names the condition.
    """
    passed, said = _missing_by(replies, pl.col("judged").is_null(), by)
    fails = f"The judge's verdict is missing too often: {said}."
    return check("judge is readable", passed, f"Missing labels: {said}.", fails, "a better judge")


def few_empty(replies: pl.DataFrame, by: str = "condition") -> Check:
    """Returns what is left of `readable` where replies were written and not judged: that few of them are empty.

    Args:
        replies: A table with a `reply`.
        by: The column that names the condition.
    """
    passed, said = _missing_by(replies, pl.col("reply").fill_null("").str.strip_chars() == "", by)
    fails = f"Too many replies are empty: {said}."
    return check("replies are given", passed, f"Empty replies: {said}.", fails, "a larger model")


def _missing_by(replies: pl.DataFrame, is_missing: pl.Expr, by: str) -> tuple[bool, str]:
    """Whether few are missing in every condition, and the counts in words."""
    counts = replies.group_by(by, maintain_order=True).agg(missing=is_missing.sum(), total=pl.len()).rows()
    said = "; ".join(f"{missing} of {total} under {name}" for name, missing, total in counts)
    return all(_few_missing(missing, total) for _, missing, total in counts), said
