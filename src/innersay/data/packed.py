"""Parquet and xlsx. Their libraries load on first use, which keeps start-up quick."""

import io
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from innersay.common.errors import InputError
from innersay.data import grid, limits
from innersay.data.columns import Hint, listing

_CELL_WITH_CONTENT = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,9})(\d{1,12})"[^<>]*+(?<!/)>')

# A damaged length in a Parquet file can make polars abort the process, so another one reads it first.
_MEASURE_PARQUET = """
import io, sys
import polars as pl

max_rows, max_cells, max_bytes = map(int, sys.argv[1:])
scan = pl.scan_parquet(io.BytesIO(sys.stdin.buffer.read()))
rows, columns, size = scan.select(pl.len()).collect().item(), len(scan.collect_schema()), 0
if rows <= max_rows and rows * columns <= max_cells:
    for start in range(0, rows, 100_000):
        size += scan.slice(start, 100_000).collect().estimated_size()
        if size > max_bytes:
            break
print(rows, columns, int(size))
"""


@contextmanager
def _blaming_the_file(source: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, ImportError):
        raise
    except BaseException as error:  # a panic in a Rust library is not an Exception
        raise InputError(f"{source}: not a readable {kind}. Save it again, or as CSV.") from error


def read_parquet(source: str, data: bytes) -> list[grid.Record]:
    import polars as pl

    with _blaming_the_file(source, "Parquet file"):
        bounds = map(str, (limits.MAX_ROWS, limits.MAX_CELLS, limits.MAX_FILE_BYTES))
        command = [sys.executable, "-P", "-c", _MEASURE_PARQUET, *bounds]
        trial = subprocess.run(command, input=data, capture_output=True, check=True)
        rows, columns, size = map(int, trial.stdout.split()[-3:])
        limits.check_shape(source, rows, columns)
        limits.check_bytes(source, size, unpacked=True)
        frame = pl.read_parquet(io.BytesIO(data))
        return [(f"row {number}", row) for number, row in enumerate(frame.iter_rows(named=True), 1)]


def read_workbook(source: str, data: bytes, hint: Hint) -> Iterator[grid.Record]:
    import fastexcel

    with _blaming_the_file(source, ".xlsx workbook (if it is a zip archive, unpack it)"):
        _check_unpacked(source, data)
        book = fastexcel.read_excel(data)
        sheets = {name: _cells(book, name) for name in book.sheet_names}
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


def _check_unpacked(source: str, data: bytes) -> None:
    """The reader allocates each sheet's whole rectangle, and running out of memory there is fatal."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_bytes(source, sum(member.file_size for member in archive.infolist()), unpacked=True)
        for member in archive.infolist():
            rows, letters = 0, {b""}
            with archive.open(member) as stream:
                for cell in _CELL_WITH_CONTENT.finditer(stream.read(member.file_size)):
                    letters.add(cell[1])
                    rows = max(rows, int(cell[2]))
            columns = max(sum((c - 64) * 26**i for i, c in enumerate(reversed(name))) for name in letters)
            limits.check_shape(source, rows, columns)


def _cells(book: Any, name: str) -> list[list[Any]]:
    def load(dtype: str) -> Any:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars().iter_rows()

    # As text a number is rounded to nine decimals, so the sheet is read as numbers too.
    pairs = zip(load("string"), load("float"), strict=True)
    return [list(map(_exact, texts, numbers)) for texts, numbers in pairs]


def _exact(text: str | None, number: float | None) -> str | float | None:
    if text is None or number is None:
        return text and text.replace("_x000D_", "").replace("\r\n", "\n")
    try:
        return text if float(text) == number else number
    except ValueError:
        return text
