"""CSV, TSV and plain lines of text."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from innersay.common.errors import InputError
from innersay.data import grid, limits
from innersay.data.columns import Hint

_SEPARATORS = ",\t;|"
_SAMPLE_CHARS = 2**18
_SEP_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t ]*\n', re.IGNORECASE)
_QUOTED = r' *+"((?:[^"]++|"")*+)" *+'
_LINE = re.compile(r"\S.*")
_ROW = re.compile(r'(?=[^\s,;|])(?:[^"\n]++|(?<![^\n,;|\t "])"[^"]*+"?|")++')
_LABEL = re.compile(r"-?[\d.]+|true|false|yes|no", re.IGNORECASE)
_QUOTED_LINE = re.compile(_QUOTED + r"(?:\n|\Z)")


def read_delimited(source: str, text: str, suffix: str, hint: Hint) -> Iterator[grid.Record]:
    # The limit is global to the process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_CHARS))
    separators = _SEPARATORS
    if declared := _SEP_LINE.match(text):
        separators, text = declared[1], text[declared.end() - 1 :]  # the line stays, for numbering
    samples = {separator: _sample(text, separator) for separator in separators}
    layouts = {separator: grid.find_layout(samples[separator], hint) for separator in separators}
    separator = max(layouts, key=lambda candidate: layouts[candidate].rank)
    layout = layouts[separator]

    if suffix == ".txt" and not declared and not _has_header(text, layout, samples[separator], hint):
        _check_shape(source, text, _LINE, above=0, width=1)
        lines = enumerate(_lines(text), 1)
        return ((f"line {number}", {"text": line.removesuffix("\n")}) for number, line in lines)
    _check_shape(source, text, _ROW, layout.above, layout.width)
    has_row_names = _has_row_names(samples[separator], layout, separator)
    if layout.width == 1 and not has_row_names:
        return grid.records(source, _one_column(source, text), layout, hint)
    rows = _rows(source, text, separator, layout.width)
    if has_row_names:
        rows = ((place, cells[-layout.width :] if len(cells) == layout.width + 1 else cells) for place, cells in rows)
    return grid.records(source, rows, layout, hint)


def _has_row_names(sample: list[list[str]], layout: grid.Layout, separator: str) -> bool:
    """R's write.table numbers the rows, and gives that column no header. With commas, "1,5" may be one number."""
    below = sample[layout.above :]
    if not below or separator == "," or any(len(row) != layout.width + 1 for row in below):
        return False
    return len({row[0] for row in below if row[0].isdigit()}) == len(below)


def _has_header(text: str, layout: grid.Layout, sample: list[list[str]], hint: Hint) -> bool:
    """In a .txt file, a line of prose or a word list may hold a column's name by chance."""
    if layout.index is None or not sample:
        return False
    header = sample[layout.index]
    if (score := hint.score(header)) != 1:
        return score > 1
    if layout.width == 1:
        return layout.index == 0
    prose = ", ".join(header) in text[:_SAMPLE_CHARS] and any(" " in cell for cell in header)
    return not prose and all(len(row) == layout.width for row in sample[layout.index :])


def _check_shape(source: str, text: str, row: re.Pattern[str], above: int, width: int) -> None:
    """Refuses too many rows or cells without parsing them. `above` counts the header and any titles."""
    most = min(limits.MAX_ROWS, limits.MAX_CELLS // max(width, 1))
    if text.count("\n") >= most:
        count = sum(1 for _ in islice(row.finditer(text), above + most + 1))
        limits.check_shape(source, count - above, width)


def _lines(text: str) -> Iterator[str]:
    # Not splitlines: it also breaks at form feeds and U+2028, which are text here.
    return (match[0] for match in re.finditer(r".+\n?|\n", text))


def _sample(text: str, separator: str) -> list[list[str]]:
    reader = csv.reader(_lines(text[:_SAMPLE_CHARS]), delimiter=separator, skipinitialspace=True)
    return list(islice(filter(grid.filled, reader), grid.SAMPLE_ROWS))


def _rows(source: str, text: str, separator: str, width: int) -> Iterator[grid.Row]:
    pending: list[str] = []

    def feed() -> Iterator[str]:
        for line in _lines(text):
            pending.append(line)
            yield line

    # Strict, because otherwise one stray quote silently swallows the rows up to the next.
    reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        pending.clear()
        place = f"line {reader.line_num + 1}"
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if "field limit" in str(error):
                raise limits.long_cell(source, place) from None
            cells = _loose_row(source, place, "".join(pending).removesuffix("\n"), separator)
        if len(pending) > 1 and _are_rows(pending, separator, width):
            raise InputError(
                f"{source}, {place}: a quote makes one cell of {len(pending)} lines that each look like a row. "
                'If the quote is text, put its cell in quotes and write it as "". Or save the data as JSON Lines.'
            )
        yield place, cells


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Two stray quotes pair up and swallow the rows between them. Commas occur in prose, so they prove less."""
    rows = [line.rstrip("\n").split(separator) for line in lines if line.strip()]
    if len(rows) < 2 or any(len(row) != width for row in rows):
        return False
    return separator == "\t" or any(all(map(_LABEL.fullmatch, column)) for column in zip(*rows, strict=True))


def _loose_row(source: str, place: str, row: str, separator: str) -> list[str]:
    """Allows spaces after a closing quote and, between tabs, unescaped text such as "Go," she said."""
    mark = re.escape(separator)
    cells = []
    for match in re.finditer(f"(?:{_QUOTED}|([^{mark}]*+)){mark}", row + separator):
        quoted, bare = match.groups()
        stray = bare and bare.lstrip().startswith('"') and (separator != "\t" or bare.count('"') % 2)
        if stray or "\n" in (bare or ""):
            raise _open_quote(source, place)
        cells.append(bare if quoted is None else quoted.replace('""', '"'))
    return cells


def _one_column(source: str, text: str) -> Iterator[grid.Row]:
    """With one column nothing needs separating, so commas are text whether quoted or not."""
    start, number = 0, 1
    while start < len(text):
        if quoted := _QUOTED_LINE.match(text, start):
            cell, end = quoted[1].replace('""', '"'), quoted.end()
        else:
            end = text.find("\n", start) + 1 or len(text)
            cell = text[start:end].removesuffix("\n")
            if cell.lstrip().startswith('"') and cell.count('"') % 2:
                raise _open_quote(source, f"line {number}")
        yield f"line {number}", [cell]
        number += text.count("\n", start, end)
        start = end


def _open_quote(source: str, place: str) -> InputError:
    return InputError(
        f"{source}, {place}: a quote is not closed at the end of its cell. "
        'Close it, and write a quote inside a quoted cell as "".'
    )
