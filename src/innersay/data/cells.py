"""One cell as text, a truth value or a number. A ValueError says what is wrong with it."""

import ast
import datetime
import json
import math
import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

# English, then what spreadsheets write in other languages.
_TRUE = "1 true t yes y wahr vrai verdadero vero verdadeiro waar sant sann sand tosi prawda pravda igaz"
_FALSE = "0 false f no n falsch faux falso onwaar falskt usann falsk epätosi fałsz nepravda hamis"
_TRUTH = {
    **dict.fromkeys(f"{_TRUE} истина doğru".split(), True),
    **dict.fromkeys(f"{_FALSE} ложь yanliş".split(), False),
}
_MISSING = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"})
# Among labels and answers, "none" is a class, and "Na" is sodium.
_MISSING_LABELS = frozenset({"NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"})
_TOTALS = frozenset({"total", "totals", "grand total", "sum", "summe", "gesamt", "totale"})

_PLAIN = re.compile(r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d{1,4})?")
_COMMA = re.compile(r"[+-]?(?:\d*+|[1-9]\d{0,2}(?:[. ']\d{3})++),\d++(?:e[+-]?\d{1,4})?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:[, ']\d{3})++(?:\.\d++)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # a fraction or thousands
_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})
# A text or the end of an object, and any gap between it and the next.
_PRINTED_VALUE = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\})(\s++(?=['"{]))?""")


class Formatted(str):
    """A number or a date as a sheet stores it. `shown` is what the sheet shows, or None if we cannot tell."""

    shown: str | None


def is_empty(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def to_text(cell: object) -> str | None:
    if isinstance(cell, Formatted):
        if cell.shown is None:
            raise ValueError("has a number format of its own. Save the sheet as CSV, which holds what it shows.")
        return cell.shown
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return None if math.isnan(cell) else repr(cell).removesuffix(".0")
    if isinstance(cell, int | Decimal | datetime.date | datetime.time):
        return str(cell)
    try:
        if isinstance(cell, bytes):
            return to_text(cell.decode())
        if isinstance(cell, str):
            cell.encode()  # JSON can spell half a surrogate pair, which tokenizers refuse
            # Fixed-width exports pad with NUL, and macOS may store an accent apart from its letter.
            return unicodedata.normalize("NFC", cell).rstrip("\0").strip() or None
    except UnicodeError:
        raise ValueError("is not valid Unicode. Remove the broken character.") from None
    raise ValueError("is not text. Put one piece of text there.")


def to_label(cell: object) -> str | None:
    """A class or an answer, to be compared with others. A number has one spelling, so that 2.0 equals 2."""
    text = to_text(cell)
    if text is None or text in _MISSING_LABELS:
        return None
    if number := re.fullmatch(r"(-?\d+)(?:\.(\d*?)0*|,00?)", text):
        return f"{number[1]}.{number[2]}" if number[2] else number[1]
    return text


def to_structure(cell: Any) -> Any:
    """The list or object that a CSV export turned into text. Any other cell stays as it is."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        # numpy prints a list without commas, and Python would join its strings into one.
        with_commas = _PRINTED_VALUE.sub(lambda found: f"{found[1]}, " if found[2] else found[1], cell.strip())
        unreadable = (ValueError, SyntaxError, RecursionError, TypeError, MemoryError)
        with suppress(*unreadable), warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(with_commas)
            if isinstance(value, list | dict):
                return value
    return cell


def to_bool(cell: object) -> bool | None:
    word = _folded(cell)
    if word in _MISSING:
        return None
    truth = _TRUTH.get(re.sub(r"^([01])[.,]0+$", r"\1", word))
    if truth is None:
        raise ValueError("is neither true nor false. Write 1/0, true/false or yes/no.")
    return truth


def to_number(cell: object, marks: frozenset[str]) -> float | None:
    """`marks` are the decimal marks that the cell's column is known to use."""
    word = _folded(cell)
    if word in _MISSING:
        return None
    digits = word.removesuffix("%").rstrip()
    if _is_typed(cell) and _EITHER.fullmatch(digits):
        unclear = marks != {","} if "," in digits else marks == {","}
        if unclear:
            decimal, whole = digits.replace(",", "."), digits.replace(",", "").replace(".", "")
            raise ValueError(
                f"could be {decimal} or {whole}. Use decimal points and no thousands marks in this column."
            )
    if _COMMA.fullmatch(digits):
        digits = re.sub(r"[. ']", "", digits).replace(",", ".")
    elif _GROUPED.fullmatch(digits):
        digits = re.sub(r"[, ']", "", digits)
    elif not _PLAIN.fullmatch(digits):
        raise ValueError("is not a finite number. Write it like 0.75 or 75%.")
    number = float(digits)
    if word.endswith("%"):  # through Decimal, 7.1% is the same float as 0.071
        number = float(Decimal(repr(number)) / 100)
    if not math.isfinite(number):
        raise ValueError("is not a finite number. Write a smaller one.")
    return number


def decimal_marks(cells: Iterable[object]) -> frozenset[str]:
    """The decimal marks in those cells that can be read only one way."""
    marks = set()
    for cell in cells:
        if _is_typed(cell):
            digits = _folded(cell).removesuffix("%").rstrip()
            if _EITHER.fullmatch(digits):
                continue
            if _COMMA.fullmatch(digits):
                marks.add(",")
            elif "." in digits:
                marks.add(".")
    return frozenset(marks)


def is_total(last_row: Iterable[object], numbers: Sequence[float | None]) -> bool:
    """Whether the last row is called a total and holds the sum of the numbers above it."""
    if len(numbers) < 3 or numbers[-1] is None:
        return False
    named = any(isinstance(cell, str) and _folded(cell).rstrip(":") in _TOTALS for cell in last_row)
    return named and math.isclose(sum(filter(None, numbers[:-1])), numbers[-1], rel_tol=1e-3)


def _is_typed(cell: object) -> bool:
    return isinstance(cell, str) and not isinstance(cell, Formatted)


def _folded(cell: object) -> str:
    word = str(cell)
    if not word.isascii():
        # Only spaces are unified: full compatibility folding would turn 10² into 102.
        word = re.sub(r"\s", " ", unicodedata.normalize("NFC", word)).translate(_SIGNS)
    return word.strip().casefold().replace("\u0131", "i")
