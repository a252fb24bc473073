"""Reading a run folder. Each file is held to its checksum, so damage never becomes a result."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from innersay.common.documents import Document
from innersay.common.errors import InputError
from innersay.store.manifest import RESULTS, Manifest, read_manifest
from innersay.store.results import read_results


def observed_table(study: str, name: str) -> str:
    """Returns the path of one of a study's observed tables.

    Args:
        study: The study's name.
        name: The table's name.
    """
    return f"{study}/observations/{name}.parquet"


def activation_shard(study: str, name: str, layer: int) -> str:
    """Returns the path of one layer of a study's activations.

    Args:
        study: The study's name.
        name: The name of the set of activations.
        layer: The layer's number.
    """
    return f"{study}/observations/{name}/{layer}.safetensors"


def derived_table(study: str, name: str) -> str:
    """Returns the path of one of the tables that a study's analysis made.

    Args:
        study: The study's name.
        name: The table's name.
    """
    return f"{study}/tables/{name}.parquet"


def probe_file(study: str, name: str) -> str:
    """Returns the path of one of a study's probes.

    Args:
        study: The study's name.
        name: The probe's name.
    """
    return f"{study}/probes/{name}.safetensors"


def figure_file(study: str, name: str) -> str:
    """Returns the path of one of a study's figures, as SVG.

    Args:
        study: The study's name.
        name: The figure's name.
    """
    return f"{study}/figures/{name}.svg"


def resamples_file(study: str) -> str:
    """Returns the path of a study's bootstrap draws.

    Args:
        study: The study's name.
    """
    return f"{study}/resamples.parquet"


def input_file(path: str) -> str:
    """Returns the path of the run's copy of a data frame.

    Args:
        path: The file that the frame was first saved to.
    """
    return f"inputs/{Path(path).name}"


def checksum_of(path: Path) -> str | None:
    """Returns a file's SHA-256, or None where there is no readable file.

    Args:
        path: The file.
    """
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


@dataclass(frozen=True)
class RunFolder:
    """A saved run, with its manifest. Files are named by their paths inside it."""

    path: Path
    manifest: Manifest

    @staticmethod
    def open(path: Path) -> "RunFolder":
        """Returns the run that a folder holds.

        Args:
            path: The folder.
        """
        return RunFolder(path, read_manifest(path))

    def data_files(self, study: str) -> list[str]:
        """Returns the files of a study's observations and analysis, as far as they are saved.

        Args:
            study: The study's name.
        """
        entry = self.manifest.studies[study]
        names = []
        if entry.observations:
            names += [observed_table(study, name) for name in entry.observations.tables]
            for name, (layers, _site, _model) in entry.observations.activations.items():
                names += [activation_shard(study, name, layer) for layer in layers]
        if entry.tables is not None:
            names += [derived_table(study, name) for name in entry.tables]
            names += [probe_file(study, name) for name in entry.probes or ()]
            names.append(resamples_file(study))
        return names

    def is_intact(self, name: str) -> bool:
        """Returns whether a file is there and as we wrote it, as far as the folder's format can tell.

        Args:
            name: The file's path inside the folder.
        """
        if not self.manifest.has_checksums:
            return (self.path / name).is_file()
        return self._wrote(name, checksum_of(self.path / name))

    def _wrote(self, name: str, checksum: str | None) -> bool:
        return checksum is not None and checksum in (self.manifest.files.get(name), self.manifest.pending.get(name))

    def damaged(self, name: str) -> InputError:
        """Returns the error for a file that cannot be used.

        Args:
            name: The file's path inside the folder.
        """
        path = self.path / name
        problem = "is damaged, or was changed after innersay wrote it" if path.exists() else "is missing"
        if "/observations/" in name:
            return InputError(f"{path} {problem}. Restore it, or run the study's command again.")
        return InputError(f"{path} {problem}. Restore it, or make it again with `innersay report {self.path}`.")

    def verified(self, name: str) -> Path:
        """Returns the full path of a file that is intact, and refuses any other.

        Args:
            name: The file's path inside the folder.
        """
        if not self.is_intact(name):
            raise self.damaged(name)
        return self.path / name

    def table(self, name: str) -> pl.DataFrame:
        """Returns a saved table.

        Args:
            name: The Parquet file's path inside the folder.
        """
        try:
            # From its bytes, as polars would take brackets in a path for a pattern.
            return pl.read_parquet(io.BytesIO(self.verified(name).read_bytes()))
        except (OSError, pl.exceptions.PolarsError) as error:
            raise self.damaged(name) from error

    def results(self) -> Document:
        """Returns the entry in results.json of each study that has been analysed."""
        self.verified(RESULTS)
        studies = read_results(self.path)["studies"]
        if unlisted := studies.keys() - self.manifest.studies.keys():
            raise InputError(
                f"The manifest of {self.path} is damaged: it lacks the key studies.{min(unlisted)}. "
                "Restore it, or run that study's command again with --overwrite."
            )
        return studies
