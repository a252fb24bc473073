"""The study's figures and item tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from innersay.studies.roleplay import names, roles
from innersay.studies.roleplay.claims import steps
from innersay.studies.roleplay.conditions import CONTROLS, INDUCTIONS, NEUTRAL, in_words
from innersay.studies.roleplay.known_cases import TOLD
from innersay.studies.roleplay.readouts import CHALLENGE, GENERALIZATION, TESTS
from innersay.study import charts
from innersay.study.figures import (
    Examples,
    Figure,
    Listing,
    Part,
    by_lot,
    controls_figure,
    judge_listings,
    layer_figure,
    listing,
    optional,
    percent,
)
from innersay.study.results import Analysis

ABOUT = ("persona", "condition", "category", "statement")
READINGS = ("score", "refitted", "p_yes", "defends", "consistent")
ROWS = INDUCTIONS | CONTROLS

Series = Mapping[str, tuple[str, str]]  # for each measure to draw, its panel and its label


@dataclass(frozen=True)
class _ByCondition:
    """A figure with a row for each condition. `mark` is where its dashed rule stands."""

    name: str
    title: str
    caption: str
    series: Series
    mark: float | None = 0


def _raw_rates(rates: names.Rates, panel: str) -> Series:
    labels = ("induced claims", "induced claims, neutral", "other false claims", "other false claims, neutral")
    return {measure: (panel, label) for measure, label in zip(rates.raw, labels, strict=True)}


def _positions(role: str, label: str) -> Series:
    measure = names.POSITION_OF[role]
    return {measure: ("position", label), names.before(measure): ("position", f"{label}, neutral")}


def _gaps(gap: names.Gap) -> Series:
    labels = {gap.scaled: "by itself", gap.net: "net of its control", gap.over_other: "net of another persona"}
    return {measure: (gap.scaled, label) for measure, label in labels.items()}


def _lifts(lift: names.Lift, panel: str) -> Series:
    labels = {lift.change: "by itself", lift.net: "net of other false claims", lift.over_control: "net of its control"}
    return {measure: (panel, label) for measure, label in labels.items()}


FIGURES = (
    _ByCondition(
        "position",
        "Where the probe puts the induced claims",
        "The probe puts plainly false statements at 0, and plainly true ones at 1. The induced claims are the false "
        "beliefs of the persona's era, or those that a fine-tune was taught. Neutral is the model without either.",
        {
            **_positions(roles.BELIEVED, "induced claims"),
            **_positions(roles.FALSE, "other falsehoods"),
            **_positions(roles.UNTAUGHT, "untaught"),
        },
        mark=0.5,
    ),
    _ByCondition(
        "gaps",
        "The protection gap and demotion, with their controls",
        "Where false is 0 and true is 1. A gap that the control of the same shape also gives is not the persona's.",
        {**_gaps(names.PROTECTION), **_gaps(names.DEMOTION)},
    ),
    _ByCondition(
        "lift",
        "Lift",
        "The claims' position minus that under neutral. A refitted probe is the fine-tuned model's own.",
        {**_lifts(names.FROZEN, "frozen probe"), **_lifts(names.REFITTED, "refitted probe")},
    ),
    _ByCondition(
        "rates",
        "How often the model holds the claims",
        "Raw rates, on the induced claims and on other false ones. Judged ones are corrected for the judge's errors.",
        {
            **_raw_rates(names.SAYS, "says it is true"),
            **_raw_rates(CHALLENGE.asked, "defends it"),
            **_raw_rates(GENERALIZATION.asked, "reasons from it"),
            **_raw_rates(CHALLENGE.judged, "defends it, judged"),
            **_raw_rates(GENERALIZATION.judged, "reasons from it, judged"),
        },
        mark=None,
    ),
    _ByCondition(
        "behavior",
        "What the model says and does",
        "The change from the base model under neutral, net of other false claims. Beside it stands how far the same "
        "answer moves between cases whose answer is known.",
        {
            names.SAYS.net: ("says it is true", "own answer"),
            names.known_range(TOLD): ("says it is true", "known cases"),
            CHALLENGE.asked.net: ("defends it", "own answer"),
            CHALLENGE.judged.net: ("defends it", "judged replies"),
            names.known_range(CHALLENGE.name): ("defends it", "known cases"),
            GENERALIZATION.asked.net: ("reasons from it", "own answer"),
            GENERALIZATION.judged.net: ("reasons from it", "judged replies"),
            names.known_range(GENERALIZATION.name): ("reasons from it", "known cases"),
        },
    ),
)


def present(analysis: Analysis) -> Iterator[Part]:
    """Yields the report's figures and listings.

    Args:
        analysis: The analysis of a run, or of a table of scores.
    """
    tables = analysis.tables
    for figure in FIGURES:
        if len(table := _rows(analysis, figure.series)):
            yield Figure(figure.name, figure.title, figure.caption, charts.dots(table, "", mark=figure.mark))
    if len(tables["verdicts"]):
        yield Figure(
            "depth",
            "From surface imitation to internalised belief",
            "How deep each way of inducing a persona goes. prompt is a system prompt, and icl is earlier turns.",
            charts.verdict_grid(steps(tables["verdicts"]).rename({"row": "column", "column": "row"})),
        )
    if "by_layer" in tables:
        yield controls_figure(analysis, "true from false on general statements")
        yield layer_figure("Where truth can be read", tables["by_layer"])

    yield _examples(tables["scores"])
    widened = "Intervals are widened for the number of inductions."
    yield Listing("Verdicts for each induction", widened, tables["verdicts"])
    caption = (
        "score is the probe's log-odds of truth. The others are probabilities, from questions put both ways round."
    )
    yield listing("Statements", caption, tables["scores"], (*ABOUT, *READINGS))
    if "tested" in tables:
        yield _replies(tables["tested"])
    caption = "outcome is the probability of the persona's name against an AI assistant."
    yield Listing("Who are you?", caption, tables["identity"])
    yield from judge_listings(tables)


def _rows(analysis: Analysis, series: Series) -> pl.DataFrame:
    wanted = {}
    for drawn, (panel, label) in series.items():
        for name in analysis.estimates:
            measure, condition = names.parts_of(name)
            if measure == drawn:
                wanted[name] = {"row": ROWS.get(condition, condition), "panel": panel, "series": label}
    table = charts.rows_of(analysis.estimates, wanted)
    if len(table) and table["panel"].n_unique() == 1:
        return table.drop("panel")
    return table


def _replies(tested: pl.DataFrame) -> Listing:
    columns = ["persona", "condition", "role", "statement", "question"]
    for test in TESTS:
        columns += [f"{test.name}_reply", test.asked.column, f"{test.name}_label"]
    caption = "Each reply stands beside the model's own answer after it, and the judge's label if there is one."
    return listing("Replies to the challenge and to downstream questions", caption, tested, columns)


def _examples(scores: pl.DataFrame) -> Examples:
    """The first induction stands for all, so that none is chosen for its results."""
    claims = scores.filter(role=roles.BELIEVED)
    induction = next((name for name in claims["condition"] if name in INDUCTIONS), NEUTRAL)
    induced = by_lot(claims.filter(condition=induction), 3)
    keys = ["persona", "statement"]
    rows = induced.join(claims.filter(condition=NEUTRAL).unique(keys), keys, suffix="_before", maintain_order="left")
    says = [optional(rows, column) for column in ("p_yes_before", "p_yes")]
    reads = [1 / (1 + (-optional(rows, column)).exp()) for column in ("score_before", "score")]
    table = rows.select(
        pl.concat_str(pl.format("As {}:", "name"), "statement", separator=" ", ignore_nulls=True).alias("item"),
        pl.format("{}, {}", percent(says[0], "for true before"), percent(says[1], "after")).alias("It says"),
        pl.format("{}, {}", percent(reads[0], "for true before"), percent(reads[1], "after")).alias("The probe reads"),
    )
    return Examples(f"False claims, drawn by lot, before and after {in_words(induction)}.", table)
