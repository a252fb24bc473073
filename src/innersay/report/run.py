"""A finished run, as Python code sees it."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import polars as pl

from innersay.common.documents import Document
from innersay.common.errors import InputError
from innersay.instruments.probes.probe import Probe, load_probe
from innersay.report.briefing import Briefing, brief
from innersay.report.templating import render
from innersay.store.folder import RunFolder, derived_table, figure_file, observed_table, probe_file
from innersay.store.manifest import MANIFEST, REPORT, read_document, read_manifest
from innersay.store.migrations import upgraded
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
class RunFigure:
    """One of a run's figures. It draws itself in a notebook.

    Attributes:
        title: Its heading.
        caption: How to read it.
        path: Its SVG file. A PDF lies beside it.
    """

    title: str
    caption: str
    path: Path

    def _repr_svg_(self) -> str:
        return self.path.read_text("utf-8")


@dataclass(frozen=True)
class Run:
    """A run's folder. In a notebook it shows as the first screen of its report.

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

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """Its tables, by name. In a run of several studies, a name starts with its study's, as in "roleplay/scores"."""
        folder = RunFolder.open(self.path)
        files: dict[str, str] = {}
        for study, entry in folder.manifest.studies.items():
            observed = entry.observations.tables if entry.observations else ()
            files |= {_key(folder, study, name): observed_table(study, name) for name in observed}
            # Where the analysis has a table of the same name, it has added to that one.
            files |= {_key(folder, study, name): derived_table(study, name) for name in entry.tables or ()}
        return {key: folder.table(file) for key, file in files.items()}

    @property
    def figures(self) -> dict[str, RunFigure]:
        """Its figures, named as its tables are."""
        folder = RunFolder.open(self.path)
        return {
            _key(folder, study, one.name): RunFigure(one.title, one.caption, self.path / figure_file(study, one.name))
            for study, entry in upgraded(folder).studies.items()
            for one in entry.figures
        }

    @property
    def probes(self) -> dict[str, Probe]:
        """Its fitted probes, named as its tables are."""
        folder = RunFolder.open(self.path)
        return {
            _key(folder, study, name): load_probe(folder.verified(probe_file(study, name)))
            for study, entry in folder.manifest.studies.items()
            for name in entry.probes or ()
        }

    @property
    def briefing(self) -> Briefing:
        """The sentences on the first screen of its report."""
        return brief(RunFolder.open(self.path))

    def _repr_html_(self) -> str:
        return render("inline.html", briefing=self.briefing, model=self.manifest["model"], report=self.report)


def _key(folder: RunFolder, study: str, name: str) -> str:
    return f"{study}/{name}" if len(folder.manifest.studies) > 1 else name
