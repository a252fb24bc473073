"""Charts as SVG and PDF, drawn offline."""

import base64
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import vl_convert
from markupsafe import Markup

from innersay.report.narrow import for_a_phone
from innersay.store.manifest import SavedFigure
from innersay.study.figures import Figure

# A grey that reads on white and on black. The page restyles it for each theme.
INK = "#6b7280"
CONFIG = {
    "background": None,
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "padding": 8,
    "view": {"stroke": None},
    "axis": {
        "labelColor": INK,
        "titleColor": INK,
        "domainColor": INK,
        "tickColor": INK,
        "gridColor": INK,
        "gridOpacity": 0.18,
        "labelFontSize": 13,
        "titleFontSize": 13,
        "titleFontWeight": "normal",
    },
    "legend": {"labelColor": INK, "labelFontSize": 13, "symbolOpacity": 1, "columnPadding": 24},
    "header": {"labelColor": INK, "labelFontSize": 14, "labelFontWeight": "bold"},
}


@dataclass(frozen=True)
class Picture:
    """A figure as a page shows it."""

    title: str
    caption: str
    image: Markup
    narrow: Markup | None = None  # the same for a phone


@lru_cache(maxsize=128)  # an audit writes its report after every study
def _svg(specification: str) -> str:
    return vl_convert.vegalite_to_svg(specification, allowed_base_urls=[])


@lru_cache(maxsize=64)
def _pdf(svg: str) -> bytes:
    return vl_convert.svg_to_pdf(svg)


def draw(figure: Figure, folder: str, write: Callable[[str, bytes | str], None]) -> Picture:
    """Saves a figure as SVG and PDF, and returns it ready for a page.

    Args:
        figure: The figure.
        folder: The folder for its files.
        write: What writes a file, given its path and its content.
    """
    chart = figure.chart.to_dict(validate=False) | {"config": CONFIG}
    svg = _svg(json.dumps(chart))
    write(f"{folder}/{figure.name}.svg", svg)
    write(f"{folder}/{figure.name}.pdf", _pdf(svg))
    narrow = _svg(json.dumps(for_a_phone(chart)))
    return Picture(figure.title, figure.caption, Markup(svg), Markup(narrow))  # Vega escapes every label


def saved_picture(figure: SavedFigure, svg: bytes) -> Picture:
    """Returns a figure that was drawn earlier, ready for a page.

    The file may come from anywhere, so it goes in as an image, in which no script runs.

    Args:
        figure: Its entry in the manifest.
        svg: Its file's content.
    """
    image = Markup('<img alt="" src="data:image/svg+xml;base64,{}">').format(base64.b64encode(svg).decode())
    return Picture(figure.title, figure.caption, image)
