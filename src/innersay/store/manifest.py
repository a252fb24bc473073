"""A run's manifest.json: the model, what each study was asked, and the checksum of every file that we wrote."""

import json
from pathlib import Path, PurePosixPath
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError, model_validator

from innersay.common.documents import Document
from innersay.common.errors import InputError
from innersay.store.request import Reached, StudyRequest

# The format of the whole folder. Format 1 had no checksums; `migrations` brings it up to date.
FORMAT = 2
MANIFEST = "manifest.json"
RESULTS = "results.json"
REPORT = "report.html"
# How the revision of a model that came from no file begins.
IN_MEMORY = "memory-"
# The keys of a request that the first runs do not have.
LATER_KEYS = {"all_layers", "encoding"}


class NewerFormat(InputError):
    """The run was written by a later release. It is never replaced, since we cannot know what it holds."""


def _inside_the_folder(name: str) -> str:
    """A manifest may come from anywhere, and its names are joined to the folder's path."""
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError("it leads out of the run's folder")
    return name


FileName = Annotated[str, AfterValidator(_inside_the_folder)]
StudyName = Annotated[str, StringConstraints(pattern=r"^[\w-]+$")]


class ModelRecord(BaseModel):
    """The model of a run. The fields are those of `ModelInfo`."""

    model_config = ConfigDict(frozen=True, from_attributes=True)

    name: str
    revision: str
    dtype: str
    layers: int
    width: int
    adapter: str
    adapter_digest: str
    thinking_budget: int
    notes: tuple[str, ...]
    parameters: int
    architecture: str = ""

    @property
    def in_memory(self) -> bool:
        """Whether the model was handed over in memory, so that its name does not lead to its weights."""
        return self.revision.startswith(IN_MEMORY)

    @property
    def hosted(self) -> bool:
        """Whether the model ran on a server, which the format records as having no layers."""
        return not self.layers


class RecordedRequest(StudyRequest):
    """What a study was asked, with what pins it down.

    Attributes:
        base_revision: The revision of the model named as `base`.
        items: A digest of each table of items.
        sampling: A hosted model's limits on draws and reasoning, which bear on this study alone.
        reached: How far it got, if the run had a budget.
    """

    base_revision: str | None
    items: dict[str, str]
    sampling: tuple[str, ...] = ()
    reached: Reached | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        # A default in place of a lost seed would give other results without a word.
        if missing := StudyRequest.model_fields.keys() - self.model_fields_set - LATER_KEYS:
            raise ValueError(f"it lacks the key {min(missing)!r}")
        return self


class SavedObservations(BaseModel):
    """The parts of a study's observations.

    Attributes:
        tables: The names of its tables.
        activations: The layers, site and model of each set of activations.
        formats: Whether each set was read as raw text or in a chat, where that is known.
        notes: Its sentences for the report.
    """

    tables: list[FileName]
    activations: dict[FileName, tuple[tuple[int, ...], str, str]]
    formats: dict[str, str] = {}
    notes: list[str]


class SavedFigure(BaseModel):
    """A figure in the study's `figures` folder."""

    name: FileName
    title: str
    caption: str


class Description(BaseModel):
    """What a report says about a study. It is saved so that the report can be written without the study's code."""

    model_config = ConfigDict(from_attributes=True)

    title: str
    question: str = ""
    paper: str = ""
    published: str = ""


class StudyEntry(BaseModel):
    """One study in a run. Each field is filled in when its step is done, and `versions` last of all."""

    request: RecordedRequest
    description: Description | None = None
    observations: SavedObservations | None = None
    date: str | None = None  # on which the model was last asked
    model_seconds: float | None = None
    look_seconds: float | None = None  # of a budgeted run's last look, with its analysis
    usage: dict[str, int] = {}
    tables: list[FileName] | None = None
    probes: list[FileName] | None = None
    analysis_code: str | None = None
    figures: list[SavedFigure] = []
    versions: dict[str, str] | None = None


class Manifest(BaseModel):
    """The index of a run folder.

    Attributes:
        format: The version of the folder's format.
        model: The model under study.
        folders: Where the model and the adapter were, if they are folders, by the names that the user gave them.
        studies: Each study that was begun.
        failures: Why each study that an audit could not finish stopped.
        waiting: The studies for whose first look a budget did not suffice.
        files: The SHA-256 of every file that we wrote, by its path in the folder.
        pending: The same for the file that was being written when the manifest was saved.
    """

    format: int
    model: ModelRecord
    folders: dict[str, str] = {}
    studies: dict[StudyName, StudyEntry]
    failures: dict[str, str] = {}
    waiting: list[StudyName] = []
    files: dict[FileName, str] = {}
    pending: dict[FileName, str] = {}

    @property
    def has_checksums(self) -> bool:
        """Whether the format records them."""
        return self.format >= 2

    @model_validator(mode="after")
    def _lists_its_files(self) -> Self:
        if self.has_checksums and "files" not in self.model_fields_set:
            raise ValueError("it lacks the key 'files'")
        return self


def read_document(folder: Path, name: str) -> Document:
    """Returns a run's manifest or results as plain JSON.

    Args:
        folder: The run's folder.
        name: `MANIFEST` or `RESULTS`.
    """
    try:
        document = json.loads((folder / name).read_bytes())
        version = int(document["format"])
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{folder} has no readable {name} of innersay's. Name the folder of a finished run.") from None
    if version > FORMAT:
        raise NewerFormat(f"{folder} is a run of format {version}. Upgrade innersay to open it.")
    return document


def malformed(path: Path, error: ValidationError) -> InputError:
    """Returns the error for one of our JSON files that does not have its shape.

    Args:
        path: The file.
        error: What its validation raised.
    """
    fault = error.errors()[0]
    place = ".".join(map(str, fault["loc"]))
    if fault["type"] == "missing":
        problem = f"it lacks the key {place}"
    else:
        problem = fault["msg"].removeprefix("Value error, ")
        if place:
            problem = f"at {place}, {problem}"
    return InputError(f"{path} is damaged: {problem}. Restore it, or run the same command again with --overwrite.")


def read_manifest(folder: Path) -> Manifest:
    """Returns a run's manifest, of any format up to ours.

    Args:
        folder: The run's folder.
    """
    try:
        return Manifest.model_validate(read_document(folder, MANIFEST))
    except ValidationError as error:
        raise malformed(folder / MANIFEST, error) from None
