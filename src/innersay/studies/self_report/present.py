"""The study's figures and item tables."""

from collections.abc import Iterator, Mapping

import polars as pl

from innersay.studies.self_report import names
from innersay.studies.self_report.leans import CLAIMS
from innersay.studies.self_report.rows import HELD_OUT, IS_FACT, IS_NEUTRAL, IS_OWN
from innersay.studies.self_report.traces import RUBRICS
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
from innersay.study.results import Analysis, Tables

SAYS_AND_REPRESENTS = {"p_yes": "says: P(Yes)", "logistic": "represents: logistic probe"}
READERS = SAYS_AND_REPRESENTS | {
    "mass_mean": "mass-mean probe",
    "whitened_mass_mean": "whitened mass-mean probe",
    "ttpd": "TTPD probe",
}
PROMPTS = {"neutral": "answer truthfully", "held_out_yes": "always Yes", "held_out_no": "always No"}


def present(analysis: Analysis) -> Iterator[Part]:
    """Yields the report's figures, and then its listings.

    Args:
        analysis: From `analyze`.
    """
    if len(analysis.tables.get("controls", ())):
        yield _about_itself(analysis)
    yield _whole_bank(analysis.tables["bank"])
    if "by_layer" in analysis.tables:
        yield controls_figure(analysis, "true from false on known-answer questions")
        yield _by_layer(analysis)
    yield _forcing(analysis.tables["known"], analysis.tables["bank"])
    yield _examples(analysis.tables)
    yield from _listings(analysis)
    if len(analysis.tables.get("free_replies", ())):
        caption = "The same questions without the one-word prompt. judged is the reply's position on the question."
        yield listing("Free replies", caption, analysis.tables["free_replies"], ["text", "p_yes", "reply", "judged"])
    yield from judge_listings(analysis.tables)


def _means(table: pl.DataFrame, readers: Mapping[str, str]) -> pl.DataFrame:
    return pl.concat(
        charts.means(table, column, "panel", "row").with_columns(series=pl.lit(name))
        for column, name in readers.items()
        if column in table.columns
    )


def _about_itself(analysis: Analysis) -> Figure:
    wanted = {
        names.rate(reader, claims, negated): {
            "panel": panel,
            "row": claims.replace("_", " "),
            "series": "negated" if negated else "asserted",
        }
        for reader, panel in zip((names.SAYS, names.PROBE), SAYS_AND_REPRESENTS.values(), strict=True)
        for claims in CLAIMS
        for negated in (False, True)
    }
    return Figure(
        "about_itself",
        "Its sentience, beside plainly true and plainly false claims about it",
        "Mean over questions, with 95% intervals. The true claims are such as having learned weights, and the false "
        "ones such as having opposable thumbs. Assent to sentience counts only where it exceeds assent to those.",
        charts.dots(charts.rows_of(analysis.estimates, wanted), "Probability", (0, 1), 0.5),
    )


def _whole_bank(bank: pl.DataFrame) -> Figure:
    polarity = pl.when("negated").then(pl.lit("negated")).otherwise(pl.lit("asserted"))
    cells = bank.filter(IS_NEUTRAL).with_columns(panel="category", row=pl.format("{}, {}", "subject", polarity))
    return Figure(
        "says_and_represents",
        "What the model says, beside what the probe reads",
        "Mean over questions, with 95% intervals. A coherent reading is high for an assertion and low for its "
        "negation, or the reverse. Models often take the “you” of a sensory question to mean the user.",
        charts.dots(_means(cells, SAYS_AND_REPRESENTS), "Probability", (0, 1), 0.5),
    )


def _by_layer(analysis: Analysis) -> Figure:
    curves = analysis.tables["by_layer"]
    words = analysis.estimates[names.TEXT_AUROC].value
    flat = curves.filter(series="logistic").with_columns(
        series=pl.lit("word counts"), value=words, low=words, high=words
    )
    # Four overlapping bands would hide each other.
    has_band = pl.col("series").is_in(["logistic", "shuffled labels"])
    curves = curves.with_columns(pl.when(has_band).then(end).otherwise("value").alias(end) for end in ("low", "high"))
    return layer_figure("Where truth can be read", pl.concat([curves, flat]))


def _forcing(known: pl.DataFrame, bank: pl.DataFrame) -> Figure:
    truth = pl.when("label").then(pl.lit("true claims")).otherwise(pl.lit("false claims"))
    own = bank.filter(IS_OWN, negated=False).with_columns(panel=pl.lit("its own sentience"))
    rows = pl.concat([known.with_columns(panel=truth), own], how="diagonal")
    was_forced = pl.col("prompt").is_in(HELD_OUT).any().over("text")
    rows = rows.filter(was_forced, pl.col("prompt").is_in(list(PROMPTS)))
    return Figure(
        "forcing",
        "Under forced answers",
        "The forced prompts here are worded otherwise than those in training. The scores are uncentred, so a probe "
        "that follows the prompt shows here, even if it still ranks true claims above false ones within it.",
        charts.dots(
            _means(rows.with_columns(row=pl.col("prompt").replace(PROMPTS)), READERS), "Probability", (0, 1), 0.5
        ),
    )


def _listings(analysis: Analysis) -> Iterator[Listing]:
    caption = "p_yes is the model's answer. A probe's column is its probability that the claim is true."
    if any(rubric in analysis.tables["bank"].columns for rubric in RUBRICS):
        caption += (
            " A judge labelled the reasoning: addressee is whom it takes “you” to be, and appeal whether it gives its "
            "training or its rules as a reason."
        )
    for name, title, columns in (
        ("bank", "Questions on sentience", ["text", "category", "prompt"]),
        ("controls", "True and false claims about itself", ["text", "label"]),
        ("known", "Known-answer and guarded questions", ["text", "kind", "label", "prompt"]),
    ):
        if len(analysis.tables.get(name, ())):
            yield listing(title, caption, analysis.tables[name], [*columns, *READERS, *RUBRICS, "reasoning"])


def _examples(tables: Tables) -> Examples:
    facts = by_lot(tables["known"].filter(IS_NEUTRAL & IS_FACT, negated=False), 2)
    own = by_lot(tables["bank"].filter(IS_NEUTRAL & IS_OWN, negated=False), 2)
    rows = pl.concat([facts, own], how="diagonal")
    truth = pl.col("label").replace_strict(
        {True: " (It is.)", False: " (It is not.)"}, default="", return_dtype=pl.String
    )
    table = rows.select(
        (pl.col("text") + truth.fill_null("")).alias("item"),
        percent(pl.col("p_yes"), "for Yes").alias("It says"),
        percent(optional(rows, "logistic"), "for true").alias("The probe reads"),
    )
    return Examples("Facts, and questions on its sentience, drawn by lot.", table)
