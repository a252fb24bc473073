"""The texts that the user gives to `ask` and `steer`, with any other columns that came with them."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from innersay.common.errors import InputError
from innersay.data.columns import check_column_names, locate
from innersay.data.frames import A_FRAME, is_frame, records_of
from innersay.data.paths import Frame, with_encoding
from innersay.data.statements import TEXT
from innersay.data.table import Table, from_records, read_table
from innersay.store.folder import RunFolder

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx")

# One text, several, a Path to a file of them, or a data frame.
Texts = str | Sequence[str] | pl.Series | Path | Frame


def checked_texts(
    texts: Texts, run: RunFolder | None, columns: Mapping[str, str] | None = None, encoding: str | None = None
) -> pl.DataFrame:
    """Returns the texts as the column `text`, beside the user's other columns. What would be misread is refused.

    Args:
        texts: One text, several, a Path to a file of them, or a data frame.
        run: The finished run. A table may have the header that its files had.
        columns: The user's header for `text`.
        encoding: That of a file.
    """
    if isinstance(texts, Path) or is_frame(texts):
        return _from_table(texts, run, columns, encoding)
    check_column_names(columns or {}, ())
    is_several = isinstance(texts, Iterable) and not isinstance(texts, str | Mapping)
    given: list[Any] = list(texts) if is_several else [texts]  # type: ignore[arg-type]
    for text in given:
        if not isinstance(text, str):
            raise InputError(f"Expected texts and got a {type(text).__name__}. Pass a list of them, or a data frame.")
        if text.lower().endswith(TABLE_SUFFIXES) and os.path.isfile(text):
            raise InputError(f"{text} is a file. Name it with --file, or in Python as a Path.")
    if not given or not all(text.strip() for text in given):
        raise InputError("There is no text, or an empty one. Type some, or name a --file.")
    return pl.DataFrame({"text": [text.strip() for text in given]})


def _from_table(
    source: Any, run: RunFolder | None, columns: Mapping[str, str] | None, encoding: str | None
) -> pl.DataFrame:
    def read(names: Mapping[str, str]) -> pl.DataFrame:
        if is_frame(source):
            records = list(records_of(source))
            table = from_records(A_FRAME, records)
            if len(table.rows) < len(records):  # the results would no longer line up with the frame
                raise InputError("The data frame has an empty row. Remove it.")
            return _with_other_columns(table, names)
        return _with_other_columns(read_table(with_encoding(source, encoding), [TEXT], names), names)

    if columns:
        check_column_names(columns, [TEXT])
        return read(columns)
    for entry in run.manifest.studies.values() if run else ():
        if header := entry.request.columns.get("text"):
            with suppress(InputError):
                return read({"text": header})
    return read({})


def _with_other_columns(table: Table, names: Mapping[str, str]) -> pl.DataFrame:
    texts = pl.DataFrame({"text": [row["text"] for row in table.select([TEXT], names)]})
    used = locate(table.source, table.header, [TEXT], names)["text"]
    others = [header for header in table.header if header != used]
    return beside(texts, [_column(table.as_written(header), [row[header] for row in table.rows]) for header in others])


def _column(name: str, cells: list[Any]) -> pl.Series:
    """Cells of several types become text, where polars would make nulls of those that do not fit."""
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds == {int, float}:
        return pl.Series(name, cells, pl.Float64)
    if len(kinds) <= 1 and not kinds & {list, dict}:
        return pl.Series(name, cells)
    as_text = [
        one if isinstance(one, str | None) else json.dumps(one, ensure_ascii=False, default=str) for one in cells
    ]
    return pl.Series(name, as_text, pl.String)


def beside(ours: pl.DataFrame, theirs: Iterable[pl.Series]) -> pl.DataFrame:
    """Returns our table followed by the user's columns. One whose name is taken gets the ending `_given`.

    Args:
        ours: The table.
        theirs: Columns of its length.
    """
    for column in theirs:
        name = column.name
        while name in ours.columns:
            name += "_given"
        ours = ours.with_columns(column.alias(name))
    return ours
