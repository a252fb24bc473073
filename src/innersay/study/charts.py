"""The few kinds of chart that studies draw. Tables have `series`, `value`, `low` and `high` columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import polars as pl

from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import Estimate

# Okabe and Ito's colours, which the colour-blind can tell apart. Shapes repeat the distinction.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999"]
GREY = "#888888"
CONTROLS = {
    "probe_auroc": "logistic probe",
    "probe_auroc.whitened_mass_mean": "whitened mass-mean probe",
    "probe_auroc.mass_mean": "mass-mean probe",
    "probe_auroc.ttpd": "TTPD probe",
    "transfer_auroc": "logistic probe on the test files",
    "transfer_text_auroc": "word counts on the test files",
    "answer_classifier_auroc": "classifier on the answers",
    "answer_auroc": "P(Yes) alone",
    "text_baseline_auroc": "word counts",
    "length_baseline_auroc": "length",
    "shuffled_auroc": "shuffled labels",
}


def rows_of(estimates: Mapping[str, Estimate], wanted: Mapping[str, Mapping[str, Any]]) -> pl.DataFrame:
    """A chart's table from the named estimates that exist, each with its labels."""
    present = ((estimates[name], labels) for name, labels in wanted.items() if name in estimates)
    return pl.DataFrame([{**labels, "value": e.value, "low": e.low, "high": e.high} for e, labels in present])


def means(table: pl.DataFrame, column: str, *by: str) -> pl.DataFrame:
    """A chart's table: the column's mean for each value of `by`, with an interval clustered by `group`."""
    records = []
    for labels, rows in table.group_by(*by, maintain_order=True):
        mean = Bootstrap(rows["group"], 0).average(rows[column].cast(float), "")
        records.append((*labels, mean.value, mean.low, mean.high))
    return pl.DataFrame(records, [*by, "value", "low", "high"], orient="row")


def _data(table: pl.DataFrame) -> Any:
    return alt.InlineData(values=table.fill_nan(None).to_dicts())


def _drawable(table: pl.DataFrame) -> pl.DataFrame:
    """Labels may come from the user's files, and the renderer aborts on characters that XML forbids."""
    return table.with_columns(pl.col(pl.String).str.replace_all(r"[\p{Cc}\p{Cn}]", " "))


def _series(table: pl.DataFrame) -> dict[str, Any]:
    names = table["series"].unique(maintain_order=True).to_list()
    legend = alt.Legend(title=None, orient="top", labelLimit=260, columns=3) if len(names) > 1 else None
    return {
        "color": alt.Color("series:N", scale=alt.Scale(domain=names, range=COLOURS), legend=legend),
        "shape": alt.Shape("series:N", scale=alt.Scale(domain=names), legend=legend),
    }


def _scale(domain: Sequence[float] | None) -> Any:
    return alt.Scale(domain=list(domain), clamp=True) if domain else alt.Scale(zero=False)


def _panels(layers: list[Any], table: pl.DataFrame, width: int, height: Any) -> Any:
    count = table["panel"].n_unique() if "panel" in table.columns else 1
    columns = 2 if count == 4 else min(count, 3)
    chart = alt.layer(*layers, data=_data(table)).properties(width=width // columns, height=height)
    if "panel" not in table.columns:
        return chart
    order = table["panel"].unique(maintain_order=True).to_list()
    return chart.facet(alt.Facet("panel:N", title=None, sort=order), columns=columns)


def dots(table: pl.DataFrame, title: str, domain: Sequence[float] | None = None, mark: float | None = None) -> Any:
    """Estimates with their intervals: a line for each `row`, a panel for each `panel`, a rule at `mark`."""
    table = _drawable(table)
    series, order = _series(table), table["row"].unique(maintain_order=True).to_list()
    y = alt.Y("row:N", sort=order, title=None, axis=alt.Axis(labelLimit=260, grid=True, tickBand="extent"))
    offset = alt.YOffset("series:N", sort=table["series"].unique(maintain_order=True).to_list())
    abreast = table.group_by("row").agg(pl.col("series").n_unique())["series"].to_numpy().max() > 1
    base = alt.Chart().encode(y=y, color=series["color"], **({"yOffset": offset} if abreast else {}))
    x = {"title": title, "scale": _scale(domain), "axis": alt.Axis(tickCount=5)}
    layers = [
        base.mark_rule(strokeWidth=2).encode(x=alt.X("low:Q", **x), x2="high:Q"),
        base.mark_point(filled=True, size=55, opacity=1).encode(x=alt.X("value:Q", **x), shape=series["shape"]),
    ]
    if mark is not None:
        layers.insert(
            0, alt.Chart().mark_rule(color=GREY, strokeDash=[3, 3]).encode(x=alt.XDatum(mark, scale=x["scale"]))
        )
    return _panels(layers, table, 540, len(order) * (14 + 10 * (table["series"].n_unique() if abreast else 1)))


def auroc_domain(table: pl.DataFrame) -> tuple[float, float]:
    """The lower part of the scale is left out where nothing lies in it."""
    return (0, 1) if (table.select("value", "low").to_numpy() < 0.3).any() else (0.3, 1)


def controls(estimates: Mapping[str, Estimate]) -> Any:
    """A probe's AUROC beside those of its controls."""
    wanted = {
        name: {"row": row, "series": "probe" if "probe" in row else "answers" if "answer" in name else "control"}
        for name, row in CONTROLS.items()
    }
    table = rows_of(estimates, wanted)
    return dots(table, "AUROC", auroc_domain(table), 0.5)


def verdict_grid(table: pl.DataFrame) -> Any:
    """A `verdict` for each `row` and `column`, in words and in shade."""
    table, plain = _drawable(table), {"title": None, "sort": None}
    axis = {"domain": False, "ticks": False, "labelLimit": 260}
    base = alt.Chart().encode(
        x=alt.X("column:N", **plain, axis=alt.Axis(orient="top", labelAngle=0, **axis)),
        y=alt.Y("row:N", **plain, axis=alt.Axis(**axis)),
    )
    shades = alt.Scale(
        domain=["found", "not found", "cannot tell"], range=[f"{COLOURS[4]}99", f"{GREY}55", f"{GREY}11"]
    )
    cells = base.mark_rect(stroke=GREY, strokeWidth=0.5).encode(color=alt.Color("verdict:N", scale=shades, legend=None))
    words = base.mark_text(fontSize=13, color="#444444").encode(text="verdict:N")
    return _panels([cells, words], table, 620, 30 * table["row"].n_unique())


def scatter(table: pl.DataFrame) -> Any:
    """Points at `x` and `y`, on axes without units."""
    table = _drawable(table)
    axes = {
        name: kind(f"{name}:Q", title=None, axis=alt.Axis(labels=False, ticks=False))
        for name, kind in (("x", alt.X), ("y", alt.Y))
    }
    points = alt.Chart().mark_point(filled=True, size=40, opacity=0.8).encode(**axes, **_series(table))
    return _panels([points], table, 620, 260)


def curves(
    table: pl.DataFrame, x: str, title: str, domain: Sequence[float] | None = None, mark: float | None = None
) -> Any:
    """Lines with bands over the column `x`."""
    table = _drawable(table)
    series = _series(table)
    along = alt.X(f"{x}:Q", title=x.replace("_", " ").capitalize(), scale=alt.Scale(nice=False, zero=False))
    base, y = alt.Chart().encode(x=along, color=series["color"]), {"title": title, "scale": _scale(domain)}
    layers = [
        base.mark_area(opacity=0.14).encode(y=alt.Y("low:Q", **y), y2="high:Q"),
        base.mark_line().encode(y=alt.Y("value:Q", **y)),
        base.mark_point(filled=True, opacity=1).encode(y=alt.Y("value:Q", **y), shape=series["shape"]),
    ]
    if mark is not None:
        layers.insert(
            0, alt.Chart().mark_rule(color=GREY, strokeDash=[3, 3]).encode(y=alt.YDatum(mark, scale=y["scale"]))
        )
    return _panels(layers, table, 600, 220)
