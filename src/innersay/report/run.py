"""A finished run, as Python code sees it."""

from dataclasses import dataclass
from html import escape
from os import PathLike
from pathlib import Path

import polars as pl

from innersay.common.documents import Document
from innersay.common.errors import InputError
from innersay.store.manifest import MANIFEST, REPORT, read_document, read_manifest
from innersay.store.results import read_results

FINDING_COLUMNS = (
    "id",
    "reading",
    "verdict",
    "question",
    "reason",
    "outcome",
    "summary",
    "items_needed",
    "survives_correction",
)


@dataclass(frozen=True)
class Run:
    """A run's folder. In a notebook it shows as the table of its findings.

    Attributes:
        path: The folder.

    Example:
        >>> innersay.Run("runs/glad").findings
    """

    path: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path).expanduser())

    @staticmethod
    def at(folder: "Run | str | Path | None") -> "Run":
        """Returns the run in a folder.

        Args:
            folder: Its path, or the run itself.
        """
        if not isinstance(folder, Run | str | PathLike):
            raise InputError(f"Expected a run and got a {type(folder).__name__}. Pass a `Run`, or its folder.")
        return folder if isinstance(folder, Run) else Run(Path(folder))

    @property
    def report(self) -> Path:
        """The path of its report.html."""
        return self.path / REPORT

    @property
    def manifest(self) -> Document:
        """Its manifest.json: the model, each study's settings, and the files' checksums."""
        return read_document(self.path, MANIFEST)

    @property
    def results(self) -> Document:
        """Its results.json: each study's estimates, findings and notes."""
        return read_results(self.path)

    @property
    def findings(self) -> pl.DataFrame:
        """A row for each finding of each study, with its verdict, outcome and reason."""
        rows = []
        for study, entry in self.results["studies"].items():
            rows += [(study, *(finding[key] for key in FINDING_COLUMNS)) for finding in entry["findings"]]
        return pl.DataFrame(rows, ["study", *FINDING_COLUMNS], orient="row", infer_schema_length=None)

    @property
    def estimates(self) -> pl.DataFrame:
        """A row for each estimate of each study, with its 95% interval."""
        rows = []
        for study, entry in self.results["studies"].items():
            rows += [{"study": study, "name": name, **estimate} for name, estimate in entry["estimates"].items()]
        return pl.DataFrame(rows, infer_schema_length=None)

    @property
    def failures(self) -> dict[str, str]:
        """Why each study that an audit could not finish stopped."""
        return read_manifest(self.path).failures

    def _repr_html_(self) -> str:
        rows = []
        for finding in self.findings.select("study", "question", "outcome", "summary").rows():
            cells = "".join(f'<td style="text-align: left">{escape(text)}</td>' for text in finding)
            rows.append(f"<tr>{cells}</tr>")
        return f"<table>{''.join(rows)}</table><p>Report: {escape(str(self.report))}</p>"
