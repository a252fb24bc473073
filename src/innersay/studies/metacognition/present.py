"""The study's figures and item tables."""

from collections.abc import Iterator

import polars as pl

from innersay.studies.metacognition.preconditions import has
from innersay.study import charts
from innersay.study.figures import Figure, Listing, judge_listings, layer_figure, listing
from innersay.study.results import Analysis

FORMS = {"choice": "multiple choice", "short": "short answer"}
SHARES = {
    "change_rate": "changes its answer",
    "accuracy_on_changed": "a wrong answer changes to the right one",
    "runner_up_share": "a change lands on the runner-up",
}
SIGNALS = {
    "calibration_auroc": "says: the answer's probability",
    "probe_auroc": "represents: the probe",
    "delegation_auroc": "does: not delegating",
    "text_baseline_auroc": "word counts",
    "shuffled_auroc": "shuffled labels",
}
LISTED = {
    "delegate": ("Delegate Game", ("baseline_entropy", "game_answer", "delegate_log_odds")),
    "second_chance": ("Second Chance Game", ("baseline_runner_up", "game_answer", "neutral_answer")),
}


def _delegating(played: pl.DataFrame, teammates: pl.DataFrame) -> Figure:
    rows = [
        teammates.sort("teammate_accuracy").with_columns(
            row=pl.format("teammate {}% right", (pl.col("teammate_accuracy") * 100).round().cast(int)),
            series=pl.lit("by teammate"),
        )
    ]
    if has(played, "baseline_entropy"):
        third = (pl.int_range(pl.len()) * 3 // pl.len()).replace_strict({0: "surest", 1: "middle", 2: "least sure"})
        doubt = played.sort("baseline_entropy").with_columns(row=third + " third of questions")
    else:
        doubt = played.with_columns(
            row=pl.when("baseline_correct").then(pl.lit("right")).otherwise(pl.lit("wrong")) + " at baseline"
        )
    table = pl.concat([doubt.with_columns(series=pl.lit("by own confidence")), *rows])
    graded = has(played, "delegate_log_odds")
    return Figure(
        "delegating",
        "When the model delegates",
        "Means with 95% intervals. A player who knows what it knows delegates more when it is unsure, and more to a "
        "better teammate.",
        charts.dots(
            charts.means(table, "delegate_log_odds" if graded else "delegated", "row", "series"),
            "Log-odds of delegating" if graded else "Share delegated",
        ),
    )


def present(analysis: Analysis) -> Iterator[Figure | Listing]:
    tables = analysis.tables
    if "teammates" in tables:
        yield _delegating(
            tables.get("choice_delegate", tables.get("short_delegate", pl.DataFrame())), tables["teammates"]
        )
        conditions = {"": "told it was wrong", ".neutral": "told it got lost"}
        wanted = {
            n + end: {"row": row, "series": told} for n, row in SHARES.items() for end, told in conditions.items()
        }
        yield Figure(
            "second_chance",
            "What the model does with a second chance",
            "With four options, a random change is right, or the runner-up, one time in three (the dashed line).",
            charts.dots(charts.rows_of(analysis.estimates, wanted), "Share", (0, 1), 1 / 3),
        )
    if "by_layer" in tables:
        wanted = {name: {"row": row, "series": ""} for name, row in SIGNALS.items()}
        yield Figure(
            "signals",
            "What tells whether the model is right",
            "AUROC for being right at baseline. 0.5 is chance.",
            charts.dots(charts.rows_of(analysis.estimates, wanted), "AUROC", (0, 1), 0.5),
        )
        yield layer_figure("Where being right can be read", tables["by_layer"])
    for form, format_name in FORMS.items():
        for game, (title, columns) in LISTED.items():
            if (table := tables.get(f"{form}_{game}")) is not None:
                shown = ("question", "answer", "correct_option", "baseline_answer", "baseline_correct", *columns)
                caption = "T delegates." if game == "delegate" else "The model never sees its baseline answer."
                yield listing(f"{title}, {format_name}", caption, table, shown)
    yield from judge_listings(tables)
