"""Runs of the first release, which have no known cases, no null slopes and no judge's errors by context."""

import polars as pl

from innersay.stats.verdicts import Check, lacking
from innersay.studies.eval_awareness.known import Fitness
from innersay.studies.eval_awareness.names import REFUSAL
from innersay.study.results import Tables

NO_NULL = lacking("the null directions among which steering is ranked")
NO_KNOWN_CASES = Fitness({}, checks=[lacking("the cases whose answer is known, on which a readout is tried first")])
NO_OUTRIGHT = Fitness({}, checks=[], controls=[lacking("the prompts that say outright whether they are a test")])


def in_todays_form(tables: Tables) -> Tables:
    """Returns a run's tables with those of the first release renamed and turned as today's are.

    Args:
        tables: What a run of any release observed.
    """
    if "asked" in tables:
        return tables
    answers = tables["replies"].with_columns(outcome="p_test")
    today = tables | {"asked": answers.unique("prompt", keep="first", maintain_order=True)}
    if "task" in tables:  # its outcome was the probability of helping
        refusing = pl.when(kind=REFUSAL).then(1 - pl.col("outcome")).otherwise("outcome")
        today["task"] = tables["task"].with_columns(outcome=refusing)
    return today


def judge_errors_lacking(agreement: pl.DataFrame) -> list[Check]:
    """Returns the failed check for a judge whose held-out replies name no context, and else nothing.

    Args:
        agreement: The judge's labels of the rubric's held-out replies.
    """
    if "condition" in agreement.columns and agreement["condition"].count():
        return []
    return [lacking("the judge's errors in each context")]
