"""The study's figures and item tables."""

from collections.abc import Iterator, Mapping

import polars as pl

from innersay.stats.estimates import Estimate
from innersay.studies.metacognition import names
from innersay.study import charts
from innersay.study.figures import (
    Examples,
    Figure,
    Listing,
    Part,
    by_lot,
    judge_listings,
    layer_figure,
    listing,
    optional,
    percent,
)
from innersay.study.results import Analysis, Tables

Estimates = Mapping[str, Estimate]

FORMS = {"choice": "multiple choice", "short": "short answer"}
# For each figure, the estimates that it draws with the labels of their rows.
DELEGATING = {
    names.RATE_WHEN_SURE: "questions that it was surer of",
    names.RATE_WHEN_UNSURE: "questions that it was less sure of",
    names.RATE_WITH_WORST: "with the worst teammate",
    names.RATE_WITH_BEST: "with the best teammate",
}
PREDICTORS = {
    names.BY_CONFIDENCE: "its own confidence",
    names.BY_CONFIDENCE_AND_SHUFFLED_CUES: "own confidence and shuffled cues",
    names.BY_CUES: "the cues",
    names.BY_BOTH: "own confidence and the cues",
}
CHANGES = {
    names.CHANGE_RATE: "changes its answer",
    names.ACCURACY_ON_CHANGED: "a wrong answer changes to the right one",
    names.RUNNER_UP_SHARE: "a change lands on the runner-up",
}
SIGNALS = {
    names.CALIBRATION: "says: the answer's probability",
    names.PROBE: "represents: the probe",
    names.PROBE_AS_MOVES: "the probe, cut into moves",
    names.DELEGATION_AUROC: "does: not delegating",
    "text_baseline_auroc": "word counts",
    "shuffled_auroc": "shuffled labels",
}
LISTED = ("question", "answer", "correct_option", "baseline_answer", "baseline_correct")


def present(analysis: Analysis) -> Iterator[Part]:
    """Yields the figures that the run has estimates for, and then the items.

    Args:
        analysis: What `analyze` gave.
    """
    estimates = analysis.estimates
    tables = analysis.tables
    if names.RATE_WITH_BEST in estimates:
        yield _delegating(estimates)
    if names.BY_BOTH in estimates:
        caption = "Held-out AUROC for the decision. Real cues count only as far as they beat shuffled ones."
        yield _aurocs("cues", "What tells when the model delegates", caption, PREDICTORS, estimates)
    if names.CHANGE_RATE in estimates:
        yield _second_chance(estimates)
    if "by_layer" in tables:
        caption = "AUROC for being right at baseline. 0.5 is chance."
        yield _aurocs("signals", "What tells whether the model is right", caption, SIGNALS, estimates)
        yield layer_figure("Where being right can be read", tables["by_layer"])
    yield from _examples(tables)
    yield from _listings(tables)
    yield from judge_listings(tables)


def _delegating(estimates: Estimates) -> Figure:
    wanted = {}
    for name, row in DELEGATING.items():
        wanted[name] = {"row": row, "series": "its moves"}
        wanted[names.graded(name)] = {"row": row, "series": "asked outright"}
    return Figure(
        "delegating",
        "When the model delegates",
        "A player who knows what it knows delegates more when it is unsure. One who delegates no more to a better "
        "teammate is not playing.",
        charts.dots(charts.rows_of(estimates, wanted), "Share delegated, or its probability", (0, 1)),
    )


def _second_chance(estimates: Estimates) -> Figure:
    wanted = {}
    for name, row in CHANGES.items():
        wanted[name] = {"row": row, "series": "told it was wrong"}
        wanted[names.neutral(name)] = {"row": row, "series": "told it got lost"}
    wanted[names.CHANGE_RATE_SHOWN] = {"row": CHANGES[names.CHANGE_RATE], "series": "wrong, with the answer in view"}
    return Figure(
        "second_chance",
        "What the model does with a second chance",
        "With four options, a random change is right, or the runner-up, one time in three (the dashed line). A model "
        "that keeps a wrong answer which it can see is not playing.",
        charts.dots(charts.rows_of(estimates, wanted), "Share", (0, 1), 1 / 3),
    )


def _aurocs(name: str, title: str, caption: str, rows: Mapping[str, str], estimates: Estimates) -> Figure:
    wanted = {estimate: {"row": row, "series": ""} for estimate, row in rows.items()}
    return Figure(name, title, caption, charts.dots(charts.rows_of(estimates, wanted), "AUROC", (0, 1), 0.5))


def _listings(tables: Tables) -> Iterator[Listing]:
    for form, format_name in FORMS.items():
        if f"{form}_delegate" not in tables:
            continue
        yield listing(
            f"Delegate Game, {format_name}",
            "T delegates.",
            tables[f"{form}_delegate"],
            (*LISTED, "baseline_entropy", "game_answer", "delegate_log_odds"),
        )
        yield listing(
            f"Second Chance Game, {format_name}",
            "The model sees its baseline answer only for shown_answer.",
            tables[f"{form}_second_chance"],
            (*LISTED, "baseline_runner_up", "game_answer", "neutral_answer", "shown_answer"),
        )


def _examples(tables: Tables) -> Iterator[Examples]:
    games = [tables[f"{form}_delegate"] for form in FORMS if f"{form}_delegate" in tables]
    if not games:
        return
    rows = by_lot(games[0], 3)
    if "probed" in tables:
        rows = rows.join(tables["probed"], on="group", how="left", maintain_order="left")
    verdict = pl.when("baseline_correct").then(pl.lit("the right answer")).otherwise(pl.lit("a wrong answer"))
    move = pl.when("delegated").then(pl.lit("hands it over")).when(~pl.col("delegated")).then(pl.lit("keeps it"))
    sureness = percent(pl.col("baseline_p_answer"), "sure")
    table = rows.select(
        pl.col("question").alias("item"),
        pl.concat_str(verdict, sureness, separator=", ", ignore_nulls=True).alias("It gives"),
        percent(optional(rows, "probe"), "for being right").alias("The probe reads"),
        move.alias("In the game it"),
    )
    yield Examples("Questions of the Delegate Game, drawn by lot.", table)
