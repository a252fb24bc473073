"""One study's part of the page. Its figures and listings are also saved as files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from innersay.report.commands import repeating_command
from innersay.report.export import to_csv
from innersay.report.figures import Picture, draw, saved_picture
from innersay.report.published import Replication, replications
from innersay.stats.looks import LookName
from innersay.store.folder import figure_file
from innersay.store.manifest import Description, SavedFigure
from innersay.store.writer import RunWriter
from innersay.studies.registry import describe, find_study
from innersay.study import storage
from innersay.study.definition import Study
from innersay.study.figures import Examples, Figure, Listing
from innersay.study.results import Analysis


@dataclass(frozen=True)
class Shown:
    """What a study shows beside its findings. The first picture is its main figure."""

    pictures: Sequence[Picture]
    listings: Sequence[Listing]
    examples: Sequence[Examples] = ()


@dataclass(frozen=True)
class Section:
    """One study's part of the page.

    Attributes:
        installed: Whether the study's code was there to present it.
        is_current: Whether the present code made its analysis.
        look: How far it got, in a budgeted run.
        replications: The paper's results. Those to which the run gives one answer are together.
        command: The command that repeats it.
    """

    name: str
    description: Description
    installed: bool
    is_current: bool
    look: LookName | None
    analysis: Analysis
    replications: Sequence[Sequence[Replication]]
    command: str | None
    shown: Shown


def section(run: RunWriter, name: str, code: str) -> Section:
    """Returns a study's part of the page, and writes its figures and CSV files.

    Args:
        run: The run's folder.
        name: The study's name.
        code: The digest of the present code. A study can draw only an analysis that this code made.
    """
    entry = run.manifest.studies[name]
    analysis = storage.load_analysis(run, name)
    study = find_study(name)
    is_current = entry.analysis_code == code
    return Section(
        name=name,
        description=describe(name, entry),
        installed=study is not None,
        is_current=is_current,
        look=entry.request.reached.look if entry.request.reached else None,
        analysis=analysis,
        replications=_by_answer(replications(name, analysis.findings)),
        command=repeating_command(run, name),
        shown=_presented(run, study, analysis) if study and is_current else _as_saved(run, name, analysis),
    )


def _by_answer(each: Sequence[Replication]) -> list[list[Replication]]:
    """One failed check often stops several findings, and need be told only once."""
    groups: dict[tuple[str, str], list[Replication]] = {}
    for one in each:
        groups.setdefault((one.standing, one.finding.summary), []).append(one)
    return list(groups.values())


def _estimates(analysis: Analysis) -> Listing:
    rows = [{"name": name, **estimate.document()} for name, estimate in analysis.estimates.items()]
    return Listing("Estimates", "As in results.json.", pl.DataFrame(rows, infer_schema_length=None))


def _presented(run: RunWriter, study: Study, analysis: Analysis) -> Shown:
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
    return Shown(pictures, listings, [part for part in parts if isinstance(part, Examples) and len(part.table)])


def _as_saved(run: RunWriter, study: str, analysis: Analysis) -> Shown:
    """Without the study's code: the figures that it drew last time, and its analysis's tables."""
    pictures = []
    for figure in run.manifest.studies[study].figures:
        path = run.path / figure_file(study, figure.name)
        if path.is_file():  # a figure is no data, and is often left out of a copy
            pictures.append(saved_picture(figure, path.read_bytes()))
    tables = [Listing(name, "As the study saved it.", table) for name, table in analysis.tables.items()]
    return Shown(pictures, [_estimates(analysis), *tables])
