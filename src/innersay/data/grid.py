"""From rows of cells, as in a CSV file or a sheet, to records: finds the header and applies it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from innersay.common.errors import InputError
from innersay.data import limits
from innersay.data.cells import is_empty
from innersay.data.columns import Hint, distinct, normalise

SAMPLE_ROWS = 50
_MAX_TITLES_ABOVE_ONE_COLUMN = 5

Row = tuple[str, Sequence[Any]]  # a place and its cells
Record = tuple[str, Mapping[str, Any]]  # a place and its fields


@dataclass(frozen=True)
class Layout:
    index: int | None  # of the header among the rows that are not empty; None if there is no header
    width: int
    # Which reading of a file is best: wanted columns named, then the checks on its shape.
    rank: tuple[float, ...]

    @property
    def above(self) -> int:
        """How many rows come before the first item."""
        return 0 if self.index is None else self.index + 1


def filled(cells: Sequence[Any]) -> int:
    return sum(not is_empty(cell) for cell in cells)


def find_layout(sample: Sequence[Sequence[Any]], hint: Hint) -> Layout:
    """Where the header is among the first rows that are not empty."""
    if not sample:
        return Layout(0, 0, (-1,))
    scores = [hint.score(row) if _may_be_header(sample, i, hint) else 0 for i, row in enumerate(sample)]
    if max(scores):
        index = scores.index(max(scores))
    elif hint.headerless and len(sample[0]) == _usual(map(len, sample)) == len(hint.headerless):
        return Layout(None, len(hint.headerless), (0.5,))
    else:
        index = _below_titles(sample)
    width = len(sample[index])
    fit = sum(len(row) == width for row in sample[index:]) / len(sample[index:])
    return Layout(index, width, (max(scores), width > 1, fit, -index, width))


def _may_be_header(sample: Sequence[Sequence[Any]], index: int, hint: Hint) -> bool:
    """Data can hold a word like "text" or "A" too, and the rows above a header are dropped."""
    row = sample[index]
    words = hint.score(cell for cell in row if isinstance(cell, str) and len(cell.strip()) > 1)
    if hint.headerless and not words:
        return False
    if index == 0 or words > 1:
        return True
    widest_above = max(map(filled, sample[:index]))
    if widest_above == filled(row) == 1:
        return index <= _MAX_TITLES_ABOVE_ONE_COLUMN
    return widest_above < filled(row)


def _below_titles(sample: Sequence[Sequence[Any]]) -> int:
    """With no known name to go by, lone cells above a full row of short names are titles."""
    for index, row in enumerate(sample):
        if filled(row) > 1:
            names = [str(cell).strip() for cell in row if not is_empty(cell)]
            plausible = all(len(n.split()) <= 3 and n[0].isalpha() and n[-1] not in ".?!" for n in names)
            return index if plausible and len(row) == _usual(map(len, sample[index:])) else 0
    return 0


def _usual(widths: Iterable[int]) -> int:
    return Counter(widths).most_common(1)[0][0]


def _names(cells: Sequence[Any]) -> list[str]:
    """The header as the user spelled it. Only an empty or a repeated cell gets a name of ours."""
    spelled = [f"column_{i}" if is_empty(cell) else str(cell).strip() for i, cell in enumerate(cells, 1)]
    unique = distinct(map(normalise, spelled))
    return [own if normalise(own) == name else name for own, name in zip(spelled, unique, strict=True)]


def records(source: str, rows: Iterable[Row], layout: Layout, hint: Hint) -> Iterator[Record]:
    header = list(hint.headerless) if layout.index is None else None
    header_cells: Sequence[Any] = ()
    unnamed: list[str] = []
    kept = (row for row in rows if not all(map(is_empty, row[1])))
    for index, (place, cells) in enumerate(kept):
        if header is None:
            if index == layout.index:
                header_cells = cells
                header = _names(cells)
                unnamed = [name for name, cell in zip(header, cells, strict=True) if is_empty(cell)]
            continue
        if len(cells) > len(header) and filled(cells[len(header) :]):
            raise InputError(
                f"{source}, {place}: {len(cells)} cells, but the header has {len(header)}. "
                "Put double quotes around text that holds the separator, or add a header."
            )
        if len(cells) < len(header) and layout.index is None:
            raise InputError(
                f"{source}, {place}: {len(cells)} cells, but a file without a header needs "
                f"{len(header)} ({', '.join(header)}). Complete the row or add a header."
            )
        if len(header) > 1 and cells == header_cells:  # joined files repeat their header
            continue
        limits.check_shape(source, index + 1 - layout.above, len(header))
        record = dict.fromkeys(header) | dict(zip(header, cells, strict=False))
        for name in unnamed:
            if is_empty(record[name]):
                del record[name]  # so that a wholly empty column leaves no trace
        yield place, record
