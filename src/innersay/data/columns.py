"""The columns that a caller wants, and how a file's headers are matched to them."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from innersay.common.errors import InputError
from innersay.data.cells import to_label


@dataclass(frozen=True)
class Column:
    """A column that a reader wants.

    Attributes:
        name: Our name for it, which is also the header that wins over all others.
        aliases: Other headers. A file that has two of them is refused.
        kind: What its cells become. A "label" is a text in which 2.0 is 2 and NA is missing.
        required: Whether it must be there, and filled.
        last_resorts: Headers that count only if none of the others is there, in this order.
    """

    name: str
    aliases: tuple[str, ...] = ()
    kind: Literal["text", "label", "bool", "number", "any"] = "text"
    required: bool = True
    last_resorts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Hint:
    """The spellings of each wanted column: a guide to the header row, separator, sheet or list."""

    spellings: tuple[frozenset[str], ...]
    required: tuple[frozenset[str], ...]
    headerless: tuple[str, ...]

    def score(self, cells: Iterable[object]) -> int:
        """How many of the wanted columns these cells name."""
        found = _names(cells)
        return sum(not found.isdisjoint(names) for names in self.spellings)

    def complete(self, cells: Iterable[object]) -> bool:
        found = _names(cells)
        return self.score(found) > 0 and all(not found.isdisjoint(names) for names in self.required)


def make_hint(columns: Sequence[Column], names: Mapping[str, str], headerless: Sequence[str]) -> Hint:
    spellings = [_spellings(column, names) for column in columns]
    required = tuple(found for found, column in zip(spellings, columns, strict=True) if column.required)
    known = frozenset[str]().union(*spellings)
    spellings += [frozenset([name]) for name in map(normalise, headerless) if name not in known]
    return Hint(tuple(spellings), required, tuple(headerless))


def _spellings(column: Column, names: Mapping[str, str]) -> frozenset[str]:
    if column.name in names:
        given = normalise(names[column.name])
        return frozenset([given, given.partition(".")[0]])
    return frozenset(map(normalise, [column.name, *column.aliases, *column.last_resorts]))


def _names(cells: Iterable[object]) -> set[str]:
    return {normalise(cell) for cell in cells if isinstance(cell, str)}


def normalise(header: str) -> str:
    visible = re.sub("[\ufeff\u200b-\u200f]", "", unicodedata.normalize("NFKC", header))
    return re.sub(r"[\s_\-\u2010-\u2015]+", "_", visible.casefold().strip())


def category(cell: str) -> str:
    """A cell that names a class, in one spelling however it was typed."""
    return normalise(cell.strip().rstrip("."))


def class_of(label: str) -> str:
    """The same for a label, which may be a number."""
    return category(to_label(label) or label)


def one_spelling(cells: Iterable[str | None]) -> list[str | None]:
    """Names that differ only in how they were typed, each as it first came."""
    first: dict[str, str] = {}
    return [cell and first.setdefault(category(cell), cell) for cell in cells]


def distinct(names: Iterable[str]) -> list[str]:
    """Repeats become name#2, name#3: nothing is lost, and `locate` objects only if the name is wanted."""
    counts: dict[str, int] = {}
    result = []
    for name in names:
        counts[name] = counts.get(name, 0) + 1
        result.append(name if counts[name] == 1 else f"{name}#{counts[name]}")
    return result


def check_column_names(names: Mapping[str, str] | None, columns: Sequence[Column]) -> None:
    """Refuses a --column whose name no reader would look for.

    Args:
        names: The user's header for each of our column names.
        columns: The columns that will be read from the user's files.
    """
    known = list(dict.fromkeys(column.name for column in columns))
    for name, header in (names or {}).items():
        if not known:
            raise InputError(f"--column {name}={header} is for a file of your own, and none is named. Name one.")
        if name not in known:
            raise InputError(f"--column {name}={header}: no column is called {shown(name)}. Use: {', '.join(known)}.")


def locate(
    source: str, header: Sequence[str], columns: Sequence[Column], names: Mapping[str, str]
) -> dict[str, str | None]:
    """The header of each column, or None for an absent optional one. A nested field has a path, as in doc.problem."""
    # A header that is one column's by name or by the user's choice is not another's alias.
    claimed = {normalise(names.get(column.name, column.name)) for column in columns}
    return {column.name: _locate(source, header, column, names, claimed) for column in columns}


def _locate(
    source: str, header: Sequence[str], column: Column, names: Mapping[str, str], claimed: set[str]
) -> str | None:
    wanted = names.get(column.name, column.name)
    found = [name for name in [normalise(wanted)] if name in header or name.partition(".")[0] in header]
    if not found and column.name not in names:
        aliases = dict.fromkeys(map(normalise, column.aliases))
        found = [alias for alias in aliases if alias in header and alias not in claimed]
    if not found and column.name not in names:
        found = [name for name in column.last_resorts if name in header and name not in claimed][:1]
    option = f"--column {column.name}=HEADER"
    if len(found) > 1:
        raise InputError(
            f"{source}: the columns {listing(found)} could each be {column.name!r}. Choose one with {option}."
        )
    if found and f"{found[0]}#2" in header:
        raise InputError(f"{source}: more than one column is headed {found[0]!r}. Rename or remove one.")
    if not found and (column.required or column.name in names):
        others = f" (or {listing(column.aliases)})" if column.aliases and column.name not in names else ""
        raise InputError(
            f"{source}: no column {wanted!r}{others}. Headers found: {listing(header)}. "
            f"Rename one, or name it with {option}."
        )
    return found[0] if found else None


def listing(values: Sequence[object]) -> str:
    return ", ".join(map(shown, values[:30])) + (", ..." if len(values) > 30 else "")


def shown(value: object) -> str:
    """A user's value, made short and printable for a message."""
    text = repr(value) if isinstance(value, str) else _as_json(value)
    return text if len(text) <= 60 else text[:57] + "..."


def _as_json(value: object) -> str:
    try:
        return json.dumps(value, default=str)
    except (RecursionError, TypeError, ValueError):
        return "a nested value"
