"""Figures and listings that several studies show."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from innersay.instruments.judges.agreement import confusion
from innersay.study import charts
from innersay.study.results import Analysis, Tables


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


def controls_figure(analysis: Analysis, of: str) -> Figure:
    caption = f"How well each tells {of} of held-out groups. 0.5 is chance, and a control under it counts as 0.5."
    return Figure("controls", "The probe and its controls", caption, charts.controls(analysis.estimates))


def layer_figure(title: str, curve: pl.DataFrame) -> Figure:
    caption = "Held-out AUROC at each layer. Bands: the 95% interval, and the range of the shuffles."
    return Figure("by_layer", title, caption, charts.curves(curve, "layer", "AUROC", charts.auroc_domain(curve), 0.5))


def steering_figures(title: str, intact: pl.DataFrame, outcome: str) -> Iterator[Figure]:
    """From `pooled_randoms`, with a `panel`. None where every dose broke the output."""
    if len(intact):
        caption = "A dose of 1 is the layer's mean activation norm. Doses that break the output are left out."
        means = charts.means(intact, "outcome", "panel", "series", "dose")
        yield Figure("steering", title, caption, charts.curves(means, "dose", outcome, (0, 1)))


def listing(title: str, caption: str, table: pl.DataFrame, columns: Iterable[str]) -> Listing:
    """With those of the columns that hold anything."""
    return Listing(title, caption, table.select(c for c in columns if c in table.columns and table[c].count()))


def judge_listings(tables: Tables) -> Iterator[Listing]:
    for name in (name for name in tables if name.startswith("agreement")):
        title = " ".join(["The judge on held-out", *name.split("_")[1:], "replies"])
        yield Listing(title, "Rows are model-made labels.", confusion(tables[name]))
