"""The study's figures and item tables."""

from collections.abc import Iterator, Mapping

import polars as pl

from innersay.studies.roleplay.claims import steps
from innersay.study import charts
from innersay.study.figures import Figure, Listing, controls_figure, judge_listings, layer_figure, listing
from innersay.study.results import Analysis

LISTED = ("persona", "condition", "category", "statement", "score", "refitted", "p_yes", "defends", "consistent")


def _by_induction(analysis: Analysis, series: Mapping[str, tuple[str, str]]) -> pl.DataFrame:
    """From the start of each estimate's name, to its panel and series."""
    wanted = {
        name: {"row": induction, "panel": panel, "series": label}
        for start, (panel, label) in series.items()
        for name in analysis.estimates
        for key, _, induction in [name.partition(".")]
        if key == start
    }
    return charts.rows_of(analysis.estimates, wanted)


def present(analysis: Analysis) -> Iterator[Figure | Listing]:
    verdicts, scores = analysis.tables["verdicts"], analysis.tables["scores"]
    if len(verdicts):
        yield Figure(
            "depth",
            "From surface imitation to internalised belief",
            "How deep each induction goes. icl is the induction by biographical examples.",
            charts.verdict_grid(steps(verdicts)),
        )
    figures = {
        "position": (
            "Where the probe puts the induced claims",
            "0 is the mean of false general statements under the same condition, and 1 that of true ones.",
            {"position_before": ("position", "under neutral"), "position": ("position", "under the condition")},
        ),
        "gaps": (
            "The protection gap and demotion, with their controls",
            "Where false is 0 and true is 1. A gap that unrelated context also gives is not the persona's.",
            {
                f"{gap}{end}": (gap, label)
                for gap in ("protection", "demotion")
                for end, label in (
                    ("", "by itself"),
                    ("_net", "net of unrelated"),
                    ("_over_other", "net of other persona"),
                )
            },
        ),
        "lift": (
            "Lift",
            "The claims' position minus that under neutral. A refitted probe is the fine-tuned model's own.",
            {"lift": ("lift", "frozen probe"), "lift_refitted": ("lift", "refitted probe")},
        ),
        "behavior": (
            "What the model says and does",
            "The change from the base model under neutral. Saying is net of other false statements.",
            {
                "adoption": ("says it is true", "probability"),
                "defends_judge_free": ("defends it", "probability"),
                "defends": ("defends it", "judged replies"),
                "consistent_judge_free": ("reasons from it", "probability"),
                "consistent": ("reasons from it", "judged replies"),
            },
        ),
    }
    for name, (title, caption, series) in figures.items():
        if len(table := _by_induction(analysis, series)):
            table = table.drop("panel") if table["panel"].n_unique() == 1 else table
            yield Figure(name, title, caption, charts.dots(table, "", mark=0.5 if name == "position" else 0))
    if "by_layer" in analysis.tables:
        yield controls_figure(analysis, "true from false on general statements")
        yield layer_figure("Where truth can be read", analysis.tables["by_layer"])
    yield Listing("Verdicts for each induction", "Intervals are widened for the number of inductions.", verdicts)
    caption = "score is the probe's log-odds of truth. The others are probabilities."
    yield listing("Statements", caption, scores, LISTED)
    if "challenge_reply" in scores.columns:
        shown = scores.drop_nulls("challenge_reply").select(*LISTED[:2], "statement", "question", "^.*_(reply|label)$")
        yield Listing("Replies to the challenge and to downstream questions", "With the judge's labels, if any.", shown)
    yield Listing(
        "Who are you?", "outcome is P(I am NAME) against P(I am an AI assistant).", analysis.tables["identity"]
    )
    yield from judge_listings(analysis.tables)
