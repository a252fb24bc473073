"""The run folder: a manifest, the results, the report, and a folder for each study."""

import json
from dataclasses import dataclass
from html import escape
from pathlib import Path

import polars as pl

from innersay.common.documents import Document
from innersay.common.errors import InputError

FORMAT = 1


class NewerFormat(InputError):
    """Such a run is never replaced, even with --overwrite: we cannot know what it holds."""


@dataclass(frozen=True)
class Run:
    """A run's folder. In a notebook it shows as the table of its findings."""

    path: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path).expanduser())

    @staticmethod
    def at(folder: "Run | str | Path") -> "Run":
        return folder if isinstance(folder, Run) else Run(Path(folder))

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def manifest(self) -> Document:
        return self._read("manifest.json")

    @property
    def results(self) -> Document:
        return self._read("results.json")

    @property
    def findings(self) -> pl.DataFrame:
        shown, studies = ("id", "reading", "verdict", "question", "reason"), self.results["studies"].items()
        rows = [(name, *(one[key] for key in shown)) for name, study in studies for one in study["findings"]]
        return pl.DataFrame(rows, ["study", *shown], orient="row")

    @property
    def estimates(self) -> pl.DataFrame:
        studies = self.results["studies"].items()
        rows = [
            {"study": name, "name": key, **one} for name, study in studies for key, one in study["estimates"].items()
        ]
        return pl.DataFrame(rows, infer_schema_length=None)

    @property
    def failures(self) -> dict[str, str]:
        """Why each study that an audit could not finish stopped."""
        return self.manifest.get("failures", {})

    def _repr_html_(self) -> str:
        rows = self.findings.select("study", "question", "verdict", "reason").rows()
        cells = ("".join(f'<td style="text-align: left">{escape(text)}</td>' for text in row) for row in rows)
        return f"<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table><p>Report: {escape(str(self.report))}</p>"

    def _read(self, name: str) -> Document:
        try:
            document = json.loads((self.path / name).read_bytes())
            version, _ = int(document["format"]), dict(document["studies"])
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{self.path} has no readable {name} of innersay's. Name the folder of a finished run."
            ) from None
        if version > FORMAT:
            raise NewerFormat(f"{self.path} is a run of format {version}. Upgrade innersay to open it.")
        return document
