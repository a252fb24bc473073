"""The one reader for users' files: any supported format in, checked rows out."""

import codecs
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

from innersay.common.errors import InputError
from innersay.data import cells, limits
from innersay.data.columns import Column, Hint, distinct, locate, make_hint, normalise, shown
from innersay.data.datasets import read_dataset
from innersay.data.delimited import read_delimited
from innersay.data.documents import read_json, read_json_lines
from innersay.data.encoding import decode, read_bytes, read_text
from innersay.data.frames import A_FRAME, is_saved_frame
from innersay.data.grid import Record
from innersay.data.paths import as_path

__all__ = ["Column", "Table", "from_records", "read_table", "read_text"]

BYTES_A_PART = 2**22
RECORDS_A_PART = 1000
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_FENCE = re.compile(r"```\w*(?=\n)")
_JSON_START = re.compile(r'\s*+(?:(?:\[\s*+)?\{\s*+"|\[\s*+"[^\n]*?"\s*[,\]])')


@dataclass(frozen=True)
class Table:
    source: str  # the path as given, for messages
    header: tuple[str, ...]  # normalised
    rows: tuple[dict[str, Any], ...]  # keyed by header; an empty cell is None
    places: tuple[str, ...]  # where the user finds each row, such as "line 7"
    spellings: Mapping[str, str] = field(default_factory=dict)  # the user's own, for each header

    def as_written(self, header: str) -> str:
        return self.spellings.get(header, header)

    def select(self, columns: Sequence[Column], names: Mapping[str, str] | None = None) -> list[dict[str, Any]]:
        """One dict per row, keyed by column name and converted by kind.

        `names` maps a column's name to the user's header for it.
        """
        headers = locate(self.source, self.header, columns, names or {})
        selected: list[dict[str, Any]] = [dict.fromkeys(headers) for _ in self.rows]
        marks = {
            column.name: cells.decimal_marks(self._cells(header))
            for column in columns
            if column.kind == "number" and (header := headers[column.name]) is not None
        }
        pooled = frozenset[str]().union(*marks.values())  # for a column that gives no sign of its own
        for column in columns:
            if (header := headers[column.name]) is None:
                continue
            for index, cell in enumerate(self._cells(header)):
                try:
                    value = _convert(cell, column, marks.get(column.name) or pooled)
                except ValueError as problem:
                    raise self.error(index, f"{shown(cell)} in column {header!r} {problem}") from None
                if value is None and column.required:
                    state = "is empty" if cell is None else f"has no value ({shown(cell)})"
                    raise self.error(index, f"column {header!r} {state}. Fill it in or remove the row.")
                selected[index][column.name] = value
        if any(cells.is_total(self.rows[-1].values(), [row[name] for row in selected]) for name in marks):
            raise self.error(len(selected) - 1, "this row is a total, not an item. Remove it.")
        return selected

    def _cells(self, header: str) -> list[Any]:
        if header in self.header:
            return [row[header] for row in self.rows]
        outer, *path = header.split(".")
        found = [reduce(_field, path, row[outer]) for row in self.rows]
        if all(cell is None for cell in found):
            raise InputError(
                f"{self.source}: no row has a field {header!r}. In the first, {outer!r} is "
                f"{shown(self.rows[0][outer])}. Correct --column."
            )
        return found

    def with_fields_of(self, header: str) -> "Table":
        """The same table, with a column for each field of the objects in one of its columns. The fields win."""
        records = (row | _fields(row[header]) for row in self.rows)
        return _build(self.source, zip(self.places, records, strict=True))

    @contextmanager
    def at(self, index: int) -> Iterator[None]:
        """Adds the place of `rows[index]` to an `InputError` that is raised inside."""
        try:
            yield
        except InputError as error:
            raise self.error(index, str(error)) from None

    def error(self, index: int, problem: str) -> InputError:
        """The error to raise for a fault in `rows[index]`."""
        return InputError(f"{self.source}, {self.places[index]}: {problem}")


def read_table(
    path: str | Path,
    columns: Sequence[Column] = (),
    names: Mapping[str, str] | None = None,
    *,
    headerless: Sequence[str] | None = None,
    to_train_on: bool = False,
) -> Table:
    """Read a CSV, TSV, JSON, JSON Lines, Parquet, xlsx or text file, or the data set hf:NAME[:CONFIG[:SPLIT]].

    `columns` and `names` help to find the header row, separator and sheet; `Table.select` checks them.
    `headerless` names the fields of a file that has no header and exactly that many fields.
    """
    if is_saved_frame(path):
        return from_records(A_FRAME, map(json.loads, read_bytes(path).splitlines()))
    if as_path(path).startswith("hf:"):
        return from_records(str(path), read_dataset(str(path), to_train_on))
    hint = make_hint(columns, names or {}, headerless or ())
    return _build(str(path), _parse(as_path(path), hint))


def from_records(source: str, records: Iterable[Mapping[str, Any]]) -> Table:
    """A table of records that are already in memory. `source` names them in messages."""
    return _build(source, _numbered(records))


def _numbered(records: Iterable[Mapping[str, Any]]) -> Iterator[Record]:
    return ((f"item {number}", record) for number, record in enumerate(records, 1))


def read_parts(
    path: str | Path, columns: Sequence[Column], names: Mapping[str, str], *, headerless: Sequence[str] | None = None
) -> Iterator[Table]:
    """The same as `read_table`, but JSON Lines come in parts, so that a file of any size takes little memory."""
    file = Path(path).expanduser()
    if is_saved_frame(path) or not _has_an_object_a_line(file):
        yield read_table(path, columns, names, headerless=headerless)
        return
    with file.open("rb") as stream:
        first_line = 1
        while lines := stream.readlines(BYTES_A_PART):
            if (text := decode(path, b"".join(lines))).strip():
                yield _build(str(path), read_json_lines(str(path), text, first_line))
            first_line += len(lines)


def _has_an_object_a_line(file: Path) -> bool:
    if not file.is_file() or not os.access(file, os.R_OK):
        return False
    with file.open("rb") as stream:
        lines = [stream.readline(limits.MAX_FILE_BYTES).removeprefix(codecs.BOM_UTF8).strip() for _ in range(2)]
    return all(line.startswith(b'{"') and line.endswith(b"}") for line in lines)


def in_parts(source: str, records: Iterable[Mapping[str, Any]]) -> Iterator[Table]:
    """The same as `from_records`, in parts."""
    placed = _numbered(records)
    while part := list(islice(placed, RECORDS_A_PART)):
        yield _build(source, part)


def _parse(source: str, hint: Hint) -> Iterable[Record]:
    data = read_bytes(source)
    # Content counts for more than the name, which is often wrong.
    suffix = Path(source).suffix.lower()
    if data.startswith(b"PAR1") and (suffix == ".parquet" or data.endswith(b"PAR1")):
        from innersay.data.parquet import read_parquet  # its library is slow to load

        return read_parquet(source, data)
    if data.startswith(b"PK\x03\x04"):
        from innersay.data.workbook import read_workbook

        return read_workbook(source, data, hint)
    text = _unfenced(decode(source, data))
    del data  # as large as the text
    if suffix in _JSON_SUFFIXES or _JSON_START.match(text, 0, 2**16):
        return read_json(source, text, hint)
    return read_delimited(source, text, suffix, hint)


def _unfenced(text: str) -> str:
    """Data copied from a chat often keeps its Markdown fence. Line numbers stay as they are."""
    opening = _FENCE.match(text)
    if opening and (body := text.rstrip()).endswith("\n```"):
        return body[opening.end() : -3]
    return text


def _build(source: str, records: Iterable[Record]) -> Table:
    header: dict[str, None] = {}
    spelled: dict[tuple[str, ...], list[str]] = {}  # rows mostly share their keys: normalise them once
    spellings: dict[str, str] = {}
    rows, places = [], []
    for place, record in records:
        if not isinstance(record, Mapping):
            raise InputError(f"{source}, {place}: {shown(record)} has no named fields. Pass dictionaries.")
        values = list(record.values())
        for index, value in enumerate(values):
            if isinstance(value, str):
                if len(value) > limits.MAX_CELL_CHARS:
                    raise limits.long_cell(source, place)
                if not value or value.isspace():
                    values[index] = None
            elif isinstance(value, list | dict | bytes):
                limits.check_nested(source, place, value)
        if all(value is None for value in values):
            continue
        keys = tuple(record)
        if keys not in spelled:
            spelled[keys] = distinct(normalise(str(key)) for key in keys)
            header.update(dict.fromkeys(spelled[keys]))
            spellings.update(zip(spelled[keys], map(str, keys), strict=True))
        rows.append(dict(zip(spelled[keys], values, strict=True)))
        places.append(place)
        limits.check_shape(source, len(rows), len(header))
    if not rows:
        raise InputError(f"{source}: no rows of data. Add at least one item (below the header, in a table).")
    whole = tuple(row if len(row) == len(header) else header | row for row in rows)
    return Table(source, tuple(header), whole, tuple(places), spellings)


def _fields(cell: Any) -> dict[str, Any]:
    """Those of an object by their names, and those of a list by their places from 0."""
    value = cells.to_structure(cell)
    if isinstance(value, list):
        value = dict(enumerate(value))
    return {normalise(str(name)): inner for name, inner in value.items()} if isinstance(value, dict) else {}


def _field(cell: Any, name: str) -> Any:
    return _fields(cell).get(name)


def _convert(cell: Any, column: Column, marks: frozenset[str]) -> Any:
    if cell is None or column.kind == "any":
        return cell
    if column.kind == "label":
        return cells.to_label(cell)
    if column.kind == "bool":
        return cells.to_bool(cell)
    if column.kind == "number":
        return cells.to_number(cell, marks)
    return cells.to_text(cell)
