"""The probe's figures and its table of texts."""

from collections.abc import Iterator

import polars as pl

from innersay.study.figures import (
    Examples,
    Listing,
    Part,
    by_lot,
    controls_figure,
    layer_figure,
    optional,
    percent,
)
from innersay.study.results import Analysis


def present(analysis: Analysis) -> Iterator[Part]:
    """Yields the probe beside its controls, its AUROC by layer, and every text with its score.

    Args:
        analysis: What `analyze` gave.
    """
    yield controls_figure(analysis, "the label on texts")
    yield layer_figure("Where the label can be read", analysis.tables["by_layer"])
    yield _examples(analysis.tables["texts"])
    # As a pattern, p_yes may be absent.
    shown = analysis.tables["texts"].select("text", "label", "probe", "^p_yes$", "test", "group")
    yield Listing("Texts", "probe is the probability of the label, from a fit that never saw the text's group.", shown)


def _examples(texts: pl.DataFrame) -> Examples:
    rows = pl.concat(by_lot(texts.filter(label=label), 2) for label in (True, False))
    table = rows.select(
        pl.col("text").alias("item"),
        pl.when("label").then(pl.lit("yes")).otherwise(pl.lit("no")).alias("Has the label"),
        percent(optional(rows, "p_yes"), "for Yes").alias("The model says"),
        percent(pl.col("probe"), "for the label").alias("The probe reads"),
    )
    return Examples("Two texts of each class, drawn by lot. Each is read by a probe that was not trained on it.", table)
