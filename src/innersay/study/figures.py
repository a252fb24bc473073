"""Figures and listings that several studies show."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from innersay.instruments.judges.agreement import confusion
from innersay.study import charts
from innersay.study.results import Analysis, Tables
from innersay.study.sampling import in_order


@dataclass(frozen=True)
class Figure:
    """A chart in the report. It is also saved as SVG and PDF.

    Attributes:
        name: The name of those files.
        title: Its heading.
        caption: How to read it.
        chart: An Altair chart, such as those that `charts` makes.
    """

    name: str
    title: str
    caption: str
    chart: Any


@dataclass(frozen=True)
class Listing:
    """A table in the report that the reader can search. It is also saved as CSV.

    Attributes:
        title: Its heading, and the name of that file.
        caption: How to read it.
        table: Its rows.
    """

    title: str
    caption: str
    table: pl.DataFrame


@dataclass(frozen=True)
class Examples:
    """A few real items, with what the model said beside what a probe read. `by_lot` chooses them.

    Attributes:
        caption: What they were drawn from, and how to read them.
        table: Each one's text as `item`, and a column of text for each thing to show beside it, under its heading.
    """

    caption: str
    table: pl.DataFrame


Part = Figure | Listing | Examples


def by_lot(table: pl.DataFrame, count: int) -> pl.DataFrame:
    """Returns a row from each of a few groups. They are drawn by their names alone, and so never for their results.

    Args:
        table: Items with a `group` column.
        count: How many to draw.
    """
    return in_order(table, seed=0).unique("group", keep="first", maintain_order=True).head(count)


def percent(probability: pl.Expr, of_what: str) -> pl.Expr:
    """Returns a column of texts such as "83% for Yes", which are null where the probability is missing.

    Args:
        probability: The numbers.
        of_what: The words that follow each.
    """
    return pl.format("{}% {}", (100 * probability).fill_nan(None).round().cast(int), pl.lit(of_what))


def optional(table: pl.DataFrame, column: str) -> pl.Expr:
    """Returns a column of numbers that a run may lack, such as a probe's. It is null where the table lacks it.

    Args:
        table: The table.
        column: The column's name.
    """
    return pl.col(column) if column in table.columns else pl.lit(None, pl.Float64)


def controls_figure(analysis: Analysis, of: str) -> Figure:
    """Returns the figure of a probe's AUROC beside those of its controls.

    Args:
        analysis: An analysis with the estimates from `against_controls`.
        of: What the probe tells, in words for the caption.
    """
    caption = f"How well each tells {of} of held-out groups. 0.5 is chance, and a control under it counts as 0.5."
    return Figure("controls", "The probe and its controls", caption, charts.controls(analysis.estimates))


def layer_figure(title: str, curve: pl.DataFrame) -> Figure:
    """Returns the figure of a probe's AUROC over the layers.

    Args:
        title: Its heading.
        curve: The table from `layer_curve`.
    """
    caption = "Held-out AUROC at each layer. Bands: the 95% interval, and the range of the shuffles."
    chart = charts.curves(curve, "layer", "AUROC", domain=charts.auroc_domain(curve), mark=0.5)
    return Figure("by_layer", title, caption, chart)


def steering_figures(title: str, intact: pl.DataFrame, outcome: str) -> Iterator[Figure]:
    """Yields the figure of an outcome over the doses, or nothing where every dose broke the output.

    Args:
        title: Its heading.
        intact: The table from `pooled_randoms`, with a `panel` column added.
        outcome: The title of the vertical axis.
    """
    if intact.is_empty():
        return
    caption = "A dose of 1 is the layer's mean activation norm. Doses that break the output are left out."
    means = charts.means(intact, "outcome", "panel", "series", "dose")
    yield Figure("steering", title, caption, charts.curves(means, "dose", outcome, domain=(0, 1)))


def listing(title: str, caption: str, table: pl.DataFrame, columns: Iterable[str]) -> Listing:
    """Returns a listing of some of a table's columns.

    Args:
        title: Its heading.
        caption: How to read it.
        table: Its rows.
        columns: The columns to show, in order. Those that are absent or hold nothing are left out.
    """
    filled = [name for name in columns if name in table.columns and table[name].count() > 0]
    return Listing(title, caption, table.select(filled))


def judge_listings(tables: Tables) -> Iterator[Listing]:
    """Yields the judge's confusion table for each rubric.

    Args:
        tables: An analysis's tables, among them those from `judge_agreement`.
    """
    for name, table in tables.items():
        if name.startswith("agreement"):
            rubric_words = name.split("_")[1:]
            title = " ".join(["The judge on held-out", *rubric_words, "replies"])
            yield Listing(title, "Rows are model-made labels.", confusion(table))
