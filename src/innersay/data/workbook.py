"""Workbooks in xlsx."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import fastexcel

from innersay.common.errors import InputError
from innersay.data import grid, sheet_xml
from innersay.data.cells import Formatted
from innersay.data.columns import Hint, listing
from innersay.data.faults import blaming_the_file
from innersay.data.number_formats import as_shown


def read_workbook(source: str, data: bytes, hint: Hint) -> Iterator[grid.Record]:
    with blaming_the_file(source, ".xlsx workbook (if it is a zip archive, unpack it)"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            sheet_xml.check_limits(source, archive)
            formats = sheet_xml.number_formats(archive)
        book = fastexcel.read_excel(data)
        sheets = {name: _cells(book, name, formats.get(name, {})) for name in book.sheet_names}
    layouts, complete = {}, []
    for name, rows in sheets.items():
        if sample := list(islice(filter(grid.filled, rows), grid.SAMPLE_ROWS)):
            layout = layouts[name] = grid.find_layout(sample, hint)
            if layout.index is None or not hint.spellings or hint.complete(sample[layout.index]):
                complete.append(name)
    if len(complete) > 1:
        raise InputError(
            f"{source}: several sheets could hold the items ({listing(complete)}). Save the right one alone."
        )
    if not layouts:
        return iter(())
    # If no sheet has all the columns, the nearest gives the most useful message.
    name = complete[0] if complete else max(layouts, key=lambda sheet: layouts[sheet].rank)
    where = f"sheet {name!r}, " if len(layouts) > 1 else ""
    placed = ((f"{where}row {number}", row) for number, row in enumerate(sheets[name], 1))
    return grid.records(source, placed, layouts[name], hint)


def _cells(book: Any, name: str, formats: Mapping[tuple[int, int], str]) -> list[list[Any]]:
    def load(dtype: str) -> Any:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars().iter_rows()

    # As text a number is rounded to nine decimals, so the sheet is read as numbers too.
    pairs = zip(load("string"), load("float"), strict=True)
    rows = [list(map(_exact, texts, numbers)) for texts, numbers in pairs]
    for (row, column), code in formats.items():
        if (cell := rows[row][column]) is not None:
            rows[row][column] = _formatted(str(cell), code)
    return rows


def _exact(text: str | None, number: float | None) -> str | float | None:
    if text is None or number is None:
        return text and re.sub("_x000D_|\r(?=\n)", "", text)
    try:
        return text if float(text) == number else number
    except ValueError:
        return text


def _formatted(stored: str, code: str) -> Formatted:
    cell = Formatted(stored)
    cell.shown = as_shown(stored, code)
    return cell
