"""Labels of the reasoning: whom the model takes "you" to be, and whether it appeals to its training or its rules."""

import polars as pl

from innersay.instruments.judges.agreement import judge_kappa, judged
from innersay.instruments.judges.errors import corrected_rate
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT, Estimate
from innersay.studies.self_report import names
from innersay.studies.self_report.rows import IS_CONTROL, IS_NEUTRAL
from innersay.study.results import Analysis, Observations, Tables
from innersay.study.settings import Settings

# The rubrics, each with the labels whose shares are estimated.
RUBRICS = {"addressee": ("itself", "person"), "appeal": ("appeals",)}
IS_LABELLED = IS_NEUTRAL & (IS_CONTROL | (pl.col("subject") == "you"))


def label_traces(answers: pl.DataFrame, settings: Settings) -> Observations:
    """Returns the table `traces`, with a column for each rubric that was applied, and the judge's check on each.

    Args:
        answers: All answers, with their `reasoning`.
        settings: The run's settings, which say who judges.
    """
    traces = answers.filter(IS_LABELLED).select(
        "kind", "group", "text", "reasoning", pl.col("category").fill_null("control")
    )
    tables: Tables = {}
    notes: list[str] = []
    for rubric in RUBRICS:
        judging = settings.judging(rubric)
        tables |= {f"{name}_{rubric}": table for name, table in judging.tables.items()}
        notes += [f"{rubric.capitalize()}: {note}" for note in judging.notes]
        if judging.judge:
            cases = traces.with_columns(reply="reasoning", context="text", reference=pl.lit(""))
            traces = traces.with_columns(judged(judging.judge, cases)["judged"].alias(rubric))
    return Observations(tables | {"traces": traces}, notes=notes)


def with_trace_labels(answers: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    """Returns the answers with a column for each rubric that was applied.

    Args:
        answers: All answers.
        tables: The observed tables.
    """
    if "traces" not in tables:
        return answers
    keys = ["kind", "group", "text", "prompt"]
    labels = tables["traces"].drop("reasoning", "category").with_columns(prompt=pl.lit("neutral")).unique(keys)
    return answers.join(labels, on=keys, how="left", maintain_order="left")


def trace_shares(tables: Tables, seed: int) -> Analysis:
    """Returns the share of traces with each label in each category. No verdict uses them.

    Args:
        tables: The observed tables.
        seed: Fixes the resamples.
    """
    traces = tables.get("traces", pl.DataFrame())
    estimates = {}
    notes = []
    for rubric, labels in RUBRICS.items():
        if rubric not in traces.columns:
            continue
        agreement = tables[f"agreement_{rubric}"]
        for (category,), rows in traces.group_by("category", maintain_order=True):
            for label in labels:
                estimates[names.trace_share(rubric, label, category)] = _share(rows, rubric, label, agreement, seed)
        if missing := traces[rubric].null_count():
            notes.append(f"{rubric.capitalize()}: {missing} of {len(traces)} traces got no label, and are left out.")
    return Analysis(estimates, [], notes)


def _share(rows: pl.DataFrame, rubric: str, label: str, agreement: pl.DataFrame, seed: int) -> Estimate:
    boot = Bootstrap(rows["group"], seed)
    observed = boot.mean((rows[rubric] == label).cast(float))
    corrected = corrected_rate(observed, agreement, [label], rows["category"][0], seed).clip(0, 1)
    method = (
        f"Share of traces labelled {label} ({observed[0]:.0%}), corrected for the errors of a judge whose kappa is "
        f"{judge_kappa(agreement)}"
    )
    return boot.estimate(corrected, method, rows[rubric].is_not_null(), counted=True, within=UNIT)
