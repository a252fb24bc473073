"""A saved run as one HTML file that needs no network."""

from collections.abc import Iterator, Sequence

from innersay.report import intervals
from innersay.report.briefing import brief
from innersay.report.overview import overview
from innersay.report.section import section
from innersay.report.templating import render
from innersay.store.manifest import REPORT, Manifest
from innersay.store.writer import RunWriter

MOST_ROWS = 20_000  # a browser slows beyond this; the Parquet tables hold every row


def write_report(run: RunWriter, code: str) -> None:
    """Writes report.html, with each study's figures and CSV files.

    Args:
        run: The run's folder.
        code: The digest of the present code. A study can draw only an analysis that this code made.
    """
    sections = [section(run, name, code) for name in run.results()]
    page = render(
        "run.html",
        model=run.manifest.model,
        briefing=brief(run),
        overview=overview(sections),
        axis=intervals.EFFECTS,
        sections=sections,
        settings=list(_settings(run.manifest, [one.name for one in sections])),
        most_rows=MOST_ROWS,
    )
    run.write(REPORT, page)
    run.save()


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
