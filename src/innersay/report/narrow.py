"""A chart's layout for a phone, where a wide one would shrink until its labels could not be read."""

from typing import Any

from innersay.common.documents import Document

WIDTH = 300  # of the plot, in pixels, where it has the whole line
WIDTH_BESIDE_LABELS = 185
LEAST_ROW_HEIGHT = 42  # for a label of three lines
# Breaks a label into lines of about 18 characters.
WRAPPED = r"split(trim(replace(datum.label, regexp('(.{1,18})(\\s+|$)', 'g'), '$1\n')), '\n')"


def for_a_phone(chart: Document) -> Document:
    """Returns a chart with its panels in one column, its legend in another, and its labels on several lines.

    Args:
        chart: A Vega-Lite specification. One that is not laid out as ours are may come back as wide as it was.
    """
    narrow = _with_wrapped_labels(chart)
    if "facet" in narrow:
        narrow["columns"] = 1
    plot = narrow.get("spec", narrow)
    encodings = [layer.get("encoding", {}) for layer in plot.get("layer", [plot])]
    rows = next((one["y"] for one in encodings if one.get("y", {}).get("type") == "nominal"), None)
    if isinstance(plot.get("width"), int):
        plot["width"] = WIDTH_BESIDE_LABELS if rows else WIDTH
    if rows and isinstance(plot.get("height"), int):
        plot["height"] = max(plot["height"], LEAST_ROW_HEIGHT * len(rows.get("sort") or ()))
    return narrow


def _with_wrapped_labels(part: Any) -> Any:
    if isinstance(part, list):
        return [_with_wrapped_labels(one) for one in part]
    if not isinstance(part, dict):
        return part
    copy = {key: one if key in ("data", "datasets") else _with_wrapped_labels(one) for key, one in part.items()}
    if copy.get("legend"):
        copy["legend"]["columns"] = 1
    if copy.get("type") == "nominal" and copy.get("axis") and "orient" not in copy["axis"]:
        copy["axis"] |= {"labelExpr": WRAPPED, "labelLineHeight": 12, "labelOffset": -6}
    return copy
