"""Our HTML templates, in which every value is escaped."""

import math
from collections.abc import Iterator
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

MISSING = "\u2013"


def _cell(value: object) -> str:
    if value is None:
        return MISSING
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return MISSING if math.isnan(value) else f"{value:z.3f}"
    return str(value)


def render(template: str, **values: Any) -> str:
    """Returns a page.

    Args:
        template: A file's name in `templates/`.
        values: What the template shows.
    """
    return "".join(render_in_parts(template, **values))


def render_in_parts(template: str, **values: Any) -> Iterator[str]:
    """Yields a page bit by bit, so that a long one is never in memory.

    Args:
        template: A file's name in `templates/`.
        values: What the template shows.
    """
    environment = Environment(
        loader=PackageLoader("innersay.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cell"] = _cell
    return environment.get_template(template).generate(**values)
