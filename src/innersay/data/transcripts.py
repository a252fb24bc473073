"""Logs of conversations as they come, one at a time. A prompt without a reply is a transcript too."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count
from os import PathLike
from typing import Any

import polars as pl

from innersay.common import notices
from innersay.common.errors import InputError
from innersay.common.messages import REASONING_FIELDS, Message
from innersay.data import builtin_sets, chats, examples, inspect_logs, lm_eval, options, prompts
from innersay.data.cells import to_bool, to_label, to_structure
from innersay.data.columns import Column, class_of, locate, normalise, shown
from innersay.data.frames import is_frame, records_of
from innersay.data.paths import with_encoding
from innersay.data.questions import with_documents
from innersay.data.table import Table, from_records, in_parts, read_parts

IN_MEMORY = "(in memory)"
COLUMNS = (
    Column("id", (), "any", required=False, last_resorts=("transcript_id", "sample_id", "doc_id", "question_id")),
    *prompts.COLUMNS,
    # Not `answer`, which is a question's key.
    Column("reply", (), "any", required=False, last_resorts=("response", "completion", "output", "assistant")),
    Column("reasoning", required=False, last_resorts=REASONING_FIELDS),
    Column("label", (), "any", required=False),
    Column("group", required=False),
    Column("model", (), "any", required=False),
)
_NOT_METADATA = ("id", "messages", "text", "turns", "input", "system", "history", "reply", "reasoning", "label")

# Paths, frames, records with `messages`, or lists of messages: one or several.
Sources = Any


@dataclass(frozen=True)
class Transcript:
    """One conversation.

    Attributes:
        id: Its own, or else its number in its file.
        file: Where it came from.
        messages: Its turns, in the one form of `as_message`.
        label: That of the whole. Without one of its own, it is whether any of its turns has a true label.
        turn_labels: The labels of single turns, by their index.
        group: Transcripts of one group are held out together.
        model: The model that wrote it, if the file says so.
        metadata: All else that its row holds.
    """

    id: str
    file: str
    messages: list[Message]
    label: bool | None
    turn_labels: dict[int, bool]
    group: str | None
    model: str | None
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Reading:
    """How the user wants transcripts to be read.

    Attributes:
        names: Their header for each of our column names.
        positive: The label that counts as true, where the labels are not true and false.
        encoding: That of the text files.
    """

    names: Mapping[str, str]
    positive: str | None = None
    encoding: str | None = None


def each_transcript(sources: Sources, reading: Reading) -> Iterator[Transcript]:
    for source in _listed(sources):
        numbers = count(1)
        for table in _tables(source, reading):
            yield from _transcripts(table, reading, numbers)


def read_transcripts(
    paths: Sources, names: Mapping[str, str] | None = None, positive: str | None = None
) -> pl.DataFrame:
    """Returns a row for each transcript, with its `id`, `messages`, `label`, `file` and `metadata` as JSON."""
    transcripts = list(each_transcript(paths, Reading(names or {}, positive)))
    rows = [(one.id, one.label, one.file, json.dumps(one.metadata, default=str)) for one in transcripts]
    table = pl.DataFrame(rows, {"id": str, "label": bool, "file": str, "metadata": str}, orient="row")
    return table.insert_column(1, examples.as_column([one.messages for one in transcripts]))


def _is_path(source: object) -> bool:
    return isinstance(source, str | PathLike)


def _listed(sources: Sources) -> list[Any]:
    """Each source is a path, or else records."""
    if _is_path(sources):
        return [sources]
    if is_frame(sources):
        return [records_of(sources)]
    if not isinstance(sources, Iterable) or isinstance(sources, Mapping | bytes):
        raise InputError(f"Expected transcripts and got a {type(sources).__name__}. Pass files, a frame or a list.")
    given = list(sources)
    if not given:
        raise InputError("There is no transcript. Name a file, or pass some.")
    if all(map(_is_path, given)):
        return given
    if chats.is_chat(given):
        given = [given]
    return [[{"messages": one} if isinstance(one, list) else one for one in given]]


def _tables(source: Any, reading: Reading) -> Iterable[Table]:
    if not _is_path(source):
        return in_parts(IN_MEMORY, source)
    path = with_encoding(source, reading.encoding) if reading.encoding else source
    name = str(path)
    if name.startswith(builtin_sets.PREFIX):
        return [from_records(name, builtin_sets.builtin_records(name))]
    if inspect_logs.is_inspect_log(name):
        return (_sample_table(name, record) for record in inspect_logs.read_samples(name))
    return read_parts(path, COLUMNS, reading.names, headerless=options.MMLU)


def _sample_table(source: str, record: Mapping[str, Any]) -> Table:
    """An agent's log may be longer than a cell of a file can be."""
    row = {normalise(name): value for name, value in record.items()}
    return Table(source, tuple(row), (row,), (f"sample {record['id']}",))


def _transcripts(table: Table, reading: Reading, numbers: Iterator[int]) -> Iterator[Transcript]:
    table = with_documents(table)
    # Beside turns, the columns of a prompt are only metadata.
    has_turns = locate(table.source, table.header, chats.COLUMNS, reading.names)["messages"] is not None
    columns = [_as_metadata(column) if has_turns and column in prompts.WITHOUT_TURNS else column for column in COLUMNS]
    headers = locate(table.source, table.header, columns, reading.names)
    used = {*lm_eval.FIELDS, "doc", "metadata", *(headers[name] for name in _NOT_METADATA)}
    for index, (raw, row) in enumerate(zip(table.rows, table.select(columns, reading.names), strict=True)):
        number = next(numbers)
        with table.at(index):
            written = lm_eval.sample_turns(raw) if lm_eval.is_sample(raw) else _written(row)
            messages, marks = chats.whole_transcript(written, row)
            name = options.text_in("the id", number if row["id"] is None else row["id"])
            labels = {place: label for place, mark in marks.items() if (label := _label(mark, reading)) is not None}
            label = _label(row["label"], reading)
        metadata = _metadata(raw, used)
        if label is None and row["label"] is not None:
            metadata["label"] = row["label"]
        if label is None and labels:
            label = any(labels.values())
        model = None if row["model"] is None else str(row["model"])
        yield Transcript(name, table.source, messages, label, labels, row["group"], model, metadata)


def _as_metadata(column: Column) -> Column:
    return replace(column, aliases=(), last_resorts=(), kind="any")


def _written(row: Mapping[str, Any]) -> list[Any]:
    turns = prompts.written_turns(row, context="" if row["messages"] else row["context"] or "")
    if row["reply"] is None or not chats.awaits_a_reply(turns):
        return turns
    return [*turns, *examples.reply_turns(row)]


def _label(cell: Any, reading: Reading) -> bool | None:
    if cell is None:
        return None
    try:
        if reading.positive is None:
            return to_bool(cell)
        label = to_label(cell)
    except ValueError:
        if reading.positive is not None:
            raise InputError(f"the label {shown(cell)} is not text. Name another with --column label=HEADER.") from None
        notices.give("Some labels are neither true nor false, and are not used. To use them, give --positive.")
        return None
    return None if label is None else class_of(label) == class_of(reading.positive)


def _metadata(row: Mapping[str, Any], used: set[str | None]) -> dict[str, Any]:
    own = to_structure(row.get("metadata"))
    nested = own if isinstance(own, dict) else {"metadata": own}
    others = {name: value for name, value in row.items() if name not in used}
    return {name: value for name, value in (nested | others).items() if value is not None}
