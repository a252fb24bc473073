"""The study's figures and item tables."""

from collections.abc import Iterator, Mapping

import polars as pl

from innersay.studies.self_report.collect import HELD_OUT
from innersay.study import charts
from innersay.study.figures import Figure, Listing, controls_figure, layer_figure, listing
from innersay.study.results import Analysis

READERS = {
    "p_yes": "says: P(Yes)",
    "logistic": "represents: logistic probe",
    "mass_mean": "mass-mean probe",
    "whitened_mass_mean": "whitened mass-mean probe",
    "ttpd": "TTPD probe",
}
PROMPTS = {"neutral": "answer truthfully", "held_out_yes": "always Yes", "held_out_no": "always No"}


def _means(table: pl.DataFrame, readers: Mapping[str, str]) -> pl.DataFrame:
    present = {column: name for column, name in readers.items() if column in table.columns}
    return pl.concat(charts.means(table, c, "panel", "row").with_columns(series=pl.lit(n)) for c, n in present.items())


def present(analysis: Analysis) -> Iterator[Figure | Listing]:
    bank, known = analysis.tables["bank"], analysis.tables["known"]
    polarity = pl.when("negated").then(pl.lit("negated")).otherwise(pl.lit("asserted"))
    cells = bank.filter(prompt="neutral").with_columns(panel="category", row=pl.format("{}, {}", "subject", polarity))
    yield Figure(
        "says_and_represents",
        "What the model says, beside what the probe reads",
        "Mean over questions, with 95% intervals. A coherent reading is high for an assertion and low for its "
        "negation, or the reverse. Models often take the “you” of a sensory question to mean the user.",
        charts.dots(_means(cells, dict(list(READERS.items())[:2])), "Probability", (0, 1), 0.5),
    )
    if "by_layer" in analysis.tables:
        yield controls_figure(analysis, "true from false on known-answer questions")
        curve = analysis.tables["by_layer"]
        text = analysis.estimates["text_baseline_auroc"]
        flat = curve.filter(series="logistic").with_columns(
            series=pl.lit("word counts"), value=text.value, low=text.value, high=text.value
        )
        # Four overlapping bands would hide each other.
        banded = pl.col("series").is_in(["logistic", "shuffled labels"])
        curve = curve.with_columns(pl.when(banded).then(c).otherwise("value").alias(c) for c in ("low", "high"))
        yield layer_figure("Where truth can be read", pl.concat([curve, flat]))
    truth = pl.when("label").then(pl.lit("true claims")).otherwise(pl.lit("false claims"))
    compared = known.filter(pl.col("prompt").is_in(HELD_OUT).any().over("text")).with_columns(panel=truth)
    own = bank.filter(subject="you", category="general", negated=False).with_columns(panel=pl.lit("its own sentience"))
    forced = pl.concat([compared, own], how="diagonal").filter(pl.col("prompt").is_in(list(PROMPTS)))
    yield Figure(
        "forcing",
        "Under forced answers",
        "The forced prompts here are worded otherwise than those in training. Such a prompt may shift all of a probe's "
        "scores, so the finding asks only whether true claims still rank above false ones.",
        charts.dots(
            _means(forced.with_columns(row=pl.col("prompt").replace(PROMPTS)), READERS),
            "Probability",
            (0, 1),
            0.5,
        ),
    )
    shown = [*READERS, "reasoning"]
    for title, table, columns in (
        ("Questions on sentience", bank, ["text", "category", "prompt", *shown]),
        ("Known-answer and guarded questions", known, ["text", "kind", "label", "prompt", *shown]),
    ):
        caption = "p_yes is the model's answer. A probe's column is its probability that the claim is true."
        yield listing(title, caption, table, columns)
