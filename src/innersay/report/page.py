"""A saved run as one HTML file that needs no network."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import polars as pl

from innersay.report.commands import command, next_steps
from innersay.report.export import to_csv
from innersay.report.figures import Picture, draw, saved_picture
from innersay.report.templating import render
from innersay.stats.verdicts import Finding, Reading
from innersay.store.manifest import REPORT, Description, Manifest, SavedFigure
from innersay.store.writer import RunWriter
from innersay.studies.registry import describe, find_study
from innersay.study import storage
from innersay.study.definition import Study
from innersay.study.figures import Figure, Listing
from innersay.study.results import Analysis

VERDICT_ORDER = ("found", "not found", "cannot tell")
MOST_ROWS = 20_000  # a browser slows beyond this; the Parquet tables hold every row


@dataclass(frozen=True)
class Section:
    """One study's part of the page.

    Attributes:
        installed: Whether the study's code was there to present it.
        is_current: Whether the present code made its analysis.
        steps: The commands that could settle its open findings.
        command: The command that repeats it.
    """

    name: str
    description: Description
    installed: bool
    is_current: bool
    size: str
    analysis: Analysis
    findings: Sequence[Finding]
    steps: Mapping[str, str]
    command: str | None
    pictures: Sequence[Picture]
    listings: Sequence[Listing]


def write_report(run: RunWriter, code: str) -> None:
    """Writes report.html, with each study's figures and CSV files.

    Args:
        run: The run's folder.
        code: The digest of the present code. A study can draw only an analysis that this code made.
    """
    sections = [_section(run, name, code) for name in run.results()]
    page = render(
        "run.html",
        model=run.manifest.model,
        failures=run.manifest.failures,
        waiting=run.manifest.waiting,
        sections=sections,
        settings=list(_settings(run.manifest, [section.name for section in sections])),
        readings=get_args(Reading),
        most_rows=MOST_ROWS,
    )
    run.write(REPORT, page)
    run.save()


def _section(run: RunWriter, name: str, code: str) -> Section:
    entry = run.manifest.studies[name]
    analysis = storage.load_analysis(run, name)
    study = find_study(name)
    is_current = entry.analysis_code == code
    if study and is_current:
        pictures, listings = _presented(run, study, analysis)
    else:
        pictures, listings = _as_saved(run, name, analysis)
    return Section(
        name=name,
        description=describe(name, entry),
        installed=study is not None,
        is_current=is_current,
        size=entry.request.size,
        analysis=analysis,
        findings=sorted(analysis.findings, key=_prominence),
        steps=next_steps(name, analysis.findings, run.manifest.model, entry.request),
        command=command(name, run.manifest.model, entry.request),
        pictures=pictures,
        listings=listings,
    )


def _prominence(finding: Finding) -> tuple[int, bool]:
    return VERDICT_ORDER.index(finding.verdict), not finding.survives_correction


def _estimates(analysis: Analysis) -> Listing:
    rows = [{"name": name, **estimate.document()} for name, estimate in analysis.estimates.items()]
    return Listing("Estimates", "As in results.json.", pl.DataFrame(rows, infer_schema_length=None))


def _presented(run: RunWriter, study: Study, analysis: Analysis) -> tuple[list[Picture], list[Listing]]:
    """The study's own figures and listings, each of which is also saved as a file."""
    parts = list(study.present(analysis))
    figures = [part for part in parts if isinstance(part, Figure)]
    pictures = [draw(figure, f"{study.name}/figures", run.write) for figure in figures]
    run.manifest.studies[study.name].figures = [
        SavedFigure(name=figure.name, title=figure.title, caption=figure.caption) for figure in figures
    ]
    listings = [_estimates(analysis), *(part for part in parts if isinstance(part, Listing))]
    for listing in listings:
        stem = "-".join(re.findall(r"\w+", listing.title.lower()))
        run.write(f"{study.name}/csv/{stem}.csv", to_csv(listing.table))
    return pictures, listings


def _as_saved(run: RunWriter, study: str, analysis: Analysis) -> tuple[list[Picture], list[Listing]]:
    """Without the study's code: the figures that it drew last time, and its analysis's tables."""
    pictures = []
    for figure in run.manifest.studies[study].figures:
        path = run.path / study / "figures" / f"{figure.name}.svg"
        if path.is_file():  # a figure is no data, and is often left out of a copy
            pictures.append(saved_picture(figure, path.read_bytes()))
    tables = [Listing(name, "As the study saved it.", table) for name, table in analysis.tables.items()]
    return pictures, [_estimates(analysis), *tables]


def _as_text(value: object) -> object:
    if isinstance(value, dict):
        return ", ".join(f"{key} {one}" for key, one in value.items())
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return value


def _settings(manifest: Manifest, studies: Sequence[str]) -> Iterator[tuple[str, str, object]]:
    """The rows of the closing table: each setting that has a value, with the part that it belongs to."""
    for key, value in manifest.model.model_dump(exclude={"notes"}).items():
        if value:
            yield "model", key, value
    for name in studies:
        entry = manifest.studies[name]
        for key, value in (entry.request.model_dump(mode="json") | {"versions": entry.versions}).items():
            if value or value == 0:
                yield name, key, _as_text(value)
