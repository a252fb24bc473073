"""A saved run as one HTML file that needs no network."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from innersay.common.atomic import write_atomically
from innersay.report.commands import command, next_steps
from innersay.report.export import to_csv
from innersay.report.figures import draw
from innersay.stats.verdicts import Reading
from innersay.store.writer import RunWriter
from innersay.studies.registry import get_study
from innersay.study import storage
from innersay.study.figures import Figure, Listing
from innersay.study.results import Analysis

ORDER = ("found", "not found", "cannot tell")
MOST_ROWS = 20_000  # a browser slows beyond this; the Parquet tables hold every row


def _cell(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "\u2013"
    return (
        f"{value:z.3f}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)
    )


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("innersay.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cell"] = _cell
    return environment.get_template(template).render(**values)


def drawn(folder: Path, figures: Sequence[Figure]) -> list[tuple[Figure, Markup]]:
    """Each figure with its SVG. The folder gets that and a PDF."""
    pictures = []
    for figure in figures:
        svg, pdf = draw(figure.chart)
        write_atomically(folder / f"{figure.name}.svg", svg)
        write_atomically(folder / f"{figure.name}.pdf", pdf)
        pictures.append((figure, Markup(svg)))
    return pictures


def _listed(folder: Path, analysis: Analysis, listings: Sequence[Listing]) -> list[Listing]:
    """The estimates and the study's own listings. The folder gets each as CSV."""
    rows = [{"name": name, **estimate.document()} for name, estimate in analysis.estimates.items()]
    every = [Listing("Estimates", "As in results.json.", pl.DataFrame(rows, infer_schema_length=None)), *listings]
    for listing in every:
        name = "-".join(re.findall(r"\w+", listing.title.lower()))
        write_atomically(folder / f"{name}.csv", to_csv(listing.table))
    return every


def write_report(run: RunWriter) -> None:
    manifest, sections = run.manifest, []
    for name in run.results["studies"]:
        study, analysis, entry = get_study(name), storage.load_analysis(run, name), manifest["studies"][name]
        parts = list(study.present(analysis))
        sections.append(
            {
                "study": study,
                "analysis": analysis,
                "entry": entry,
                "findings": sorted(analysis.findings, key=lambda finding: ORDER.index(finding.verdict)),
                "steps": next_steps(name, analysis.findings, manifest["model"], entry["request"]),
                "command": command(name, manifest["model"], entry["request"]),
                "figures": drawn(run.path / name / "figures", [part for part in parts if isinstance(part, Figure)]),
                "listings": _listed(
                    run.path / name / "csv", analysis, [part for part in parts if isinstance(part, Listing)]
                ),
            }
        )
    page = {"model": manifest["model"], "sections": sections, "failures": run.failures}
    run.write("report.html", render("run.html", **page, readings=get_args(Reading), most_rows=MOST_ROWS))
