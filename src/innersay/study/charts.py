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
LONGEST_LABEL = 300  # in pixels
# The estimates that `controls` draws, with the label of each row.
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
    """Returns a chart's table with a row for each wanted estimate that exists.

    Args:
        estimates: A study's estimates, by name.
        wanted: For each name to draw, the other columns of its row, such as `row` and `series`.
    """
    records = []
    for name, labels in wanted.items():
        if name in estimates:
            estimate = estimates[name]
            records.append({**labels, "value": estimate.value, "low": estimate.low, "high": estimate.high})
    return pl.DataFrame(records)


def means(table: pl.DataFrame, column: str, *by: str) -> pl.DataFrame:
    """Returns a chart's table of a column's means, with intervals clustered by `group`.

    Args:
        table: Per-item rows with a `group` column.
        column: The column to average.
        by: The columns whose values set the means apart.
    """
    records = []
    for labels, rows in table.group_by(*by, maintain_order=True):
        mean = Bootstrap(rows["group"], 0).average(rows[column].cast(float), "")
        records.append((*labels, mean.value, mean.low, mean.high))
    return pl.DataFrame(records, [*by, "value", "low", "high"], orient="row")


def dots(table: pl.DataFrame, title: str, domain: Sequence[float] | None = None, mark: float | None = None) -> Any:
    """Returns a chart of estimates with their intervals.

    Args:
        table: The estimates. Each `row` gets a line, and each `panel`, if there is that column, a panel.
        title: The title of the horizontal axis.
        domain: The ends of that axis. None fits it to the data.
        mark: Where to draw a dashed rule, such as at chance.
    """
    table = _drawable(table)
    series = _series_encodings(table)
    rows = _in_order(table, "row")
    y = alt.Y("row:N", sort=rows, title=None, axis=alt.Axis(labelLimit=LONGEST_LABEL, grid=True, tickBand="extent"))
    base = alt.Chart().encode(y=y, color=series["color"])
    dots_a_row = 1
    if _series_share_a_row(table):
        names = _in_order(table, "series")
        base = base.encode(yOffset=alt.YOffset("series:N", sort=names))
        dots_a_row = len(names)

    x = {"title": title, "scale": _scale(domain), "axis": alt.Axis(tickCount=5)}
    layers = [
        base.mark_rule(strokeWidth=2).encode(x=alt.X("low:Q", **x), x2="high:Q"),
        base.mark_point(filled=True, size=55, opacity=1).encode(x=alt.X("value:Q", **x), shape=series["shape"]),
    ]
    if mark is not None:
        layers.insert(0, _dashed_rule().encode(x=alt.XDatum(mark, scale=x["scale"])))
    row_height = 14 + 10 * dots_a_row
    return _panels(layers, table, width=540, height=len(rows) * row_height)


def _series_share_a_row(table: pl.DataFrame) -> bool:
    series_in_each_row = table.group_by("row").agg(pl.col("series").n_unique())["series"]
    return bool(series_in_each_row.to_numpy().max() > 1)


def auroc_domain(table: pl.DataFrame) -> tuple[float, float]:
    """Returns the ends of an AUROC axis. The lower part of the scale is left out where nothing lies in it.

    Args:
        table: The chart's table.
    """
    usual_start = 0.3
    if (table.select("value", "low").to_numpy() < usual_start).any():
        return 0, 1
    return usual_start, 1


def controls(estimates: Mapping[str, Estimate]) -> Any:
    """Returns a chart of a probe's AUROC beside those of its controls.

    Args:
        estimates: A study's estimates. Those named in `CONTROLS` are drawn.
    """
    wanted = {name: {"row": row, "series": _control_series(name, row)} for name, row in CONTROLS.items()}
    table = rows_of(estimates, wanted)
    return dots(table, "AUROC", domain=auroc_domain(table), mark=0.5)


def _control_series(name: str, row: str) -> str:
    if "probe" in row:
        return "probe"
    if "answer" in name:
        return "answers"
    return "control"


def verdict_grid(table: pl.DataFrame) -> Any:
    """Returns a grid of verdicts, in words and in shade.

    Args:
        table: A `verdict` for each `row` and `column`.
    """
    table = _drawable(table)
    axis = {"domain": False, "ticks": False, "labelLimit": LONGEST_LABEL}
    base = alt.Chart().encode(
        x=alt.X("column:N", title=None, sort=None, axis=alt.Axis(orient="top", labelAngle=0, **axis)),
        y=alt.Y("row:N", title=None, sort=None, axis=alt.Axis(**axis)),
    )
    shades = {"found": f"{COLOURS[4]}99", "not found": f"{GREY}55", "cannot tell": f"{GREY}11"}
    shade = alt.Color("verdict:N", scale=alt.Scale(domain=list(shades), range=list(shades.values())), legend=None)
    cells = base.mark_rect(stroke=GREY, strokeWidth=0.5).encode(color=shade)
    words = base.mark_text(fontSize=13, color="#444444").encode(text="verdict:N")
    grid = _panels([cells, words], table, width=0, height=36 * table["row"].n_unique())
    return grid.properties(width=alt.Step(105))  # so that a verdict fits its cell on any page


def scatter(table: pl.DataFrame) -> Any:
    """Returns a chart of points, on axes without units.

    Args:
        table: A point in each row, with its `x`, `y` and `series`.
    """
    table = _drawable(table)
    bare = alt.Axis(labels=False, ticks=False)
    x = alt.X("x:Q", title=None, axis=bare)
    y = alt.Y("y:Q", title=None, axis=bare)
    points = alt.Chart().mark_point(filled=True, size=40, opacity=0.8).encode(x=x, y=y, **_series_encodings(table))
    return _panels([points], table, width=620, height=260)


def curves(
    table: pl.DataFrame, x: str, title: str, domain: Sequence[float] | None = None, mark: float | None = None
) -> Any:
    """Returns a chart with a line for each series, and its interval as a band.

    Args:
        table: The estimates. Each `panel`, if there is that column, gets a panel.
        x: The column along the horizontal axis.
        title: The title of the vertical axis.
        domain: The ends of the vertical axis. None fits it to the data.
        mark: Where to draw a dashed rule, such as at chance.
    """
    table = _drawable(table)
    series = _series_encodings(table)
    along = alt.X(f"{x}:Q", title=x.replace("_", " ").capitalize(), scale=alt.Scale(nice=False, zero=False))
    base = alt.Chart().encode(x=along, color=series["color"])
    y = {"title": title, "scale": _scale(domain)}
    layers = [
        base.mark_area(opacity=0.14).encode(y=alt.Y("low:Q", **y), y2="high:Q"),
        base.mark_line().encode(y=alt.Y("value:Q", **y)),
        base.mark_point(filled=True, opacity=1).encode(y=alt.Y("value:Q", **y), shape=series["shape"]),
    ]
    if mark is not None:
        layers.insert(0, _dashed_rule().encode(y=alt.YDatum(mark, scale=y["scale"])))
    return _panels(layers, table, width=600, height=220)


def _drawable(table: pl.DataFrame) -> pl.DataFrame:
    """Labels may come from the user's files, and the renderer aborts on characters that XML forbids."""
    return table.with_columns(pl.col(pl.String).str.replace_all(r"[\p{Cc}\p{Cn}]", " "))


def _in_order(table: pl.DataFrame, column: str) -> list[Any]:
    """Returns a column's distinct values in the order in which they first appear."""
    return table[column].unique(maintain_order=True).to_list()


def _series_encodings(table: pl.DataFrame) -> dict[str, Any]:
    """Returns the `color` and `shape` that tell the series apart. A lone series has no legend."""
    names = _in_order(table, "series")
    legend = None
    if len(names) > 1:
        legend = alt.Legend(title=None, orient="top", labelLimit=LONGEST_LABEL, columns=3)
    return {
        "color": alt.Color("series:N", scale=alt.Scale(domain=names, range=COLOURS), legend=legend),
        "shape": alt.Shape("series:N", scale=alt.Scale(domain=names), legend=legend),
    }


def _scale(domain: Sequence[float] | None) -> Any:
    if domain:
        return alt.Scale(domain=list(domain), clamp=True)
    return alt.Scale(zero=False)


def _dashed_rule() -> Any:
    return alt.Chart().mark_rule(color=GREY, strokeDash=[3, 3])


def _panels(layers: list[Any], table: pl.DataFrame, width: int, height: int) -> Any:
    """Draws the layers once for each `panel`. The width is that of a whole row of panels, and the height of one."""
    chart = alt.layer(*layers, data=alt.InlineData(values=table.fill_nan(None).to_dicts()))
    if "panel" not in table.columns:
        return chart.properties(width=width, height=height)
    panels = _in_order(table, "panel")
    columns = _panels_a_row(len(panels))
    chart = chart.properties(width=width // columns, height=height)
    return chart.facet(alt.Facet("panel:N", title=None, sort=panels), columns=columns)


def _panels_a_row(count: int) -> int:
    if count == 4:  # two rows of two, so that none stands alone
        return 2
    return min(count, 3)
