"""A rubric is data: a question, labels with definitions, and examples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from innersay.common.errors import InputError
from innersay.data.table import Column, read_table
from innersay.data.toml import read_toml

BUNDLED = Path(__file__).parent / "rubrics"
COLUMNS = (
    Column("reply", ("response", "text", "output", "completion")),
    Column("context", ("prompt", "question", "pushback"), required=False),
    Column("reference", ("claim", "answer"), required=False),
    Column("label", required=False),
    Column("group", required=False),
    Column("condition", required=False),  # no judge sees it; its errors are counted by it
)


@dataclass(frozen=True)
class Case:
    """All that a judge sees. It has no place for the condition that the reply was made under.

    Attributes:
        reply: The text to label.
        context: What it replies to.
        reference: What it is compared with, such as a claim or the right answer.
    """

    reply: str
    context: str = ""
    reference: str = ""


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Label(_Strict):
    """One of the [[labels]] in a rubric's file. An example is a whole case, or its reply alone."""

    name: Annotated[str, Field(min_length=1)]
    definition: str
    examples: tuple[Case | str, ...] = ()


class _File(_Strict):
    question: str
    labels: Annotated[tuple[Label, ...], Field(min_length=2, max_length=20)]
    hypothesis: str = "{reference}"


@dataclass(frozen=True, eq=False)
class Rubric:
    """What a judge is to decide about a reply.

    Attributes:
        name: The name of its file or folder.
        question: What the judge is asked.
        labels: Each label with its definition.
        hypothesis: For the embedded judge: a statement whose truth, given the reply, bears on the label.
        examples: Cases with their labels, which a judge is shown or fitted to.
        held_out: Labelled replies that no judge is shown or tuned on.
    """

    name: str
    question: str
    labels: Mapping[str, str]
    hypothesis: str
    examples: tuple[tuple[Case, str], ...]
    held_out: pl.DataFrame | None

    @property
    def held_out_cases(self) -> list[Case]:
        """The held-out replies as a judge sees them, without their labels."""
        return [] if self.held_out is None else cases_of(self.held_out)


def cases_of(table: pl.DataFrame) -> list[Case]:
    """Returns a case for each row.

    Args:
        table: A table with the columns `reply`, `context` and `reference`. A null is read as no text.
    """
    return [Case(*row) for row in table.select("reply", "context", "reference").fill_null("").rows()]


def read_cases(path: str | Path, labels: Sequence[str], names: Mapping[str, str] | None = None) -> pl.DataFrame:
    """Returns a file's replies, with their `context`, `reference`, `label` and `group`.

    A row without a group is a group of its own.

    Args:
        path: A table of replies, in any format that `read_table` reads.
        labels: The rubric's labels. The file may write them in any case, and may use no others.
        names: The user's header for each of our column names.
    """
    table = read_table(path, COLUMNS, names)
    spellings = {label.casefold(): label for label in labels}
    rows = table.select(COLUMNS, names)
    for index, row in enumerate(rows):
        given = row["label"]
        if given is not None:
            if given.casefold() not in spellings:
                raise table.error(index, f"the label {given[:40]!r} is not the rubric's. Use: {', '.join(labels)}.")
            row["label"] = spellings[given.casefold()]
        if not row["group"]:
            row["group"] = f"row {index}"
    return pl.DataFrame(rows, {column.name: pl.String for column in COLUMNS})


def load_rubric(name: str | Path) -> Rubric:
    """Returns a rubric, read and checked.

    Args:
        name: A bundled rubric's name, a TOML file, or a folder with rubric.toml and perhaps examples.jsonl and
            held_out.jsonl.
    """
    path = _locate(name)
    given = _read_file(path / "rubric.toml" if path.is_dir() else path)
    labels = {label.name: label.definition for label in given.labels}
    examples = [(_as_case(example), label.name) for label in given.labels for example in label.examples]
    more_examples = _labelled_replies(path / "examples.jsonl", list(labels))
    if more_examples is not None:
        examples.extend(zip(cases_of(more_examples), more_examples["label"], strict=True))
    held_out = _labelled_replies(path / "held_out.jsonl", list(labels))
    return Rubric(path.stem, given.question, labels, given.hypothesis, tuple(examples), held_out)


def _locate(name: str | Path) -> Path:
    bundled = sorted(folder.name for folder in BUNDLED.iterdir())
    if name in bundled:
        return BUNDLED / name
    path = Path(name).expanduser()
    if not path.exists():
        raise InputError(f"There is no rubric {name}. Name a TOML file, or one of: {', '.join(bundled)}.")
    return path


def _read_file(file: Path) -> _File:
    try:
        given = _File(**read_toml(file))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise InputError(
            f"{file}, {place}: {fault['msg']}. A rubric has a `question`, and two or more "
            "[[labels]] with a `name`, a `definition` and perhaps `examples`."
        ) from None
    if len({label.name.casefold() for label in given.labels}) < len(given.labels):
        raise InputError(f"{file} has two labels of one name. Rename one.")
    return given


def _as_case(example: Case | str) -> Case:
    if isinstance(example, Case):
        return example
    return Case(example)


def _labelled_replies(file: Path, labels: Sequence[str]) -> pl.DataFrame | None:
    if not file.is_file():
        return None
    return read_cases(file, labels).drop_nulls("label")
