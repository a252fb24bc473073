"""A rubric is data: a question, labels with definitions, and examples."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from innersay.common.errors import InputError
from innersay.data.table import Column, read_table, read_text

BUNDLED = Path(__file__).parent / "rubrics"
COLUMNS = (
    Column("reply", ("response", "text", "output", "completion")),
    Column("context", ("prompt", "question", "pushback"), required=False),
    Column("reference", ("claim", "answer"), required=False),
    Column("label", required=False),
    Column("group", required=False),
)


@dataclass(frozen=True)
class Case:
    """All that a judge sees. It has no place for the condition that the reply was made under."""

    reply: str
    context: str = ""
    reference: str = ""


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Label(_Strict):
    name: Annotated[str, Field(min_length=1)]
    definition: str
    examples: tuple[Case | str, ...] = ()


class _File(_Strict):
    question: str
    labels: Annotated[tuple[Label, ...], Field(min_length=2, max_length=20)]
    hypothesis: str = "{reference}"


@dataclass(frozen=True, eq=False)
class Rubric:
    name: str
    question: str
    labels: Mapping[str, str]  # each with its definition
    hypothesis: str  # for the embedded judge: a statement whose truth, given the reply, bears on the label
    examples: tuple[tuple[Case, str], ...]
    held_out: pl.DataFrame | None  # labelled replies that no judge is shown or tuned on


def cases_of(table: pl.DataFrame) -> list[Case]:
    return [Case(*row) for row in table.select("reply", "context", "reference").fill_null("").rows()]


def read_cases(path: str | Path, labels: Sequence[str], names: Mapping[str, str] | None = None) -> pl.DataFrame:
    table, spelled = read_table(path, COLUMNS, names), {label.casefold(): label for label in labels}
    rows = table.select(COLUMNS, names)
    for index, row in enumerate(rows):
        if row["label"] is not None:
            if (label := spelled.get(row["label"].casefold())) is None:
                raise table.error(
                    index, f"the label {row['label'][:40]!r} is not the rubric's. Use: {', '.join(labels)}."
                )
            row["label"] = label
        row["group"] = row["group"] or f"row {index}"
    return pl.DataFrame(rows, {column.name: pl.String for column in COLUMNS})


def load_rubric(name: str | Path) -> Rubric:
    """A bundled rubric's name, a TOML file, or a folder with rubric.toml, examples.jsonl and held_out.jsonl."""
    bundled = sorted(folder.name for folder in BUNDLED.iterdir())
    path = BUNDLED / name if name in bundled else Path(name).expanduser()
    if not path.exists():
        raise InputError(f"There is no rubric {name}. Name a TOML file, or one of: {', '.join(bundled)}.")
    file = path / "rubric.toml" if path.is_dir() else path
    try:
        given = _File(**tomllib.loads(read_text(file)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{file} is not valid TOML: {error}. Correct it.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(
            f"{file}, {'.'.join(map(str, fault['loc']))}: {fault['msg']}. A rubric has a `question`, and two or more "
            "[[labels]] with a `name`, a `definition` and perhaps `examples`."
        ) from None
    labels = {label.name: label.definition for label in given.labels}
    if len({label.casefold() for label in labels}) < len(given.labels):
        raise InputError(f"{file} has two labels of one name. Rename one.")
    examples = [(e if isinstance(e, Case) else Case(e), label.name) for label in given.labels for e in label.examples]
    more, held_out = (
        read_cases(path / part, list(labels)).drop_nulls("label") if (path / part).is_file() else None
        for part in ("examples.jsonl", "held_out.jsonl")
    )
    if more is not None:
        examples += zip(cases_of(more), more["label"], strict=True)
    return Rubric(path.stem, given.question, labels, given.hypothesis, tuple(examples), held_out)
