"""JSON and JSON Lines, told apart by content because the two are often misnamed."""

import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from innersay.common.errors import InputError
from innersay.data import limits
from innersay.data.columns import Hint, distinct, listing, shown
from innersay.data.grid import SAMPLE_ROWS, Record

_GAP = re.compile(r"[\s,]+")
_FOR_ALL_ITEMS = ("task_prefix",)  # BIG-bench states it once, beside the list


def read_json(source: str, text: str, hint: Hint) -> Iterator[Record]:
    _check_rows(source, text)
    values = _values(source, text)
    first = list(islice(values, 2))
    if len(first) == 1 and isinstance(first[0][1], dict | list):
        place, document = first[0]
        items = document if isinstance(document, list) else _unwrap(source, document, hint)
        if items is None:
            return iter([(place, document)])
        limits.check_shape(source, len(items))
        return (_record(source, f"item {number}", item) for number, item in enumerate(items, 1))
    return (_record(source, place, value) for place, value in chain(first, values))


def read_json_lines(source: str, text: str, first_line: int) -> Iterator[Record]:
    return (_record(source, place, value) for place, value in _values(source, text, first_line))


def _check_rows(source: str, text: str) -> None:
    """Refuses too many items without keeping any. The parser drops each object but the one that it finished last."""
    if text.count("\n") + text.count(",") < limits.MAX_ROWS:
        return
    last: deque[list[tuple[str, Any]]] = deque([[]], maxlen=1)
    try:
        value, end = json.JSONDecoder(object_pairs_hook=last.append, strict=False).raw_decode(text, _after_gap(text, 0))
    except (RecursionError, ValueError):
        return  # the real reading says what is wrong
    if _after_gap(text, end) < len(text):  # JSON Lines
        limits.check_shape(source, text.count("\n{") + text.count('\n"') + 1)
    elif isinstance(value, list):
        limits.check_shape(source, len(value))
    else:
        lists = [inner for _, inner in last[0] if isinstance(inner, list)]
        limits.check_shape(source, max(map(len, [last[0], *lists])))


def _after_gap(text: str, place: int) -> int:
    gap = _GAP.match(text, place)
    return gap.end() if gap else place


def _values(source: str, text: str, first_line: int = 1) -> Iterator[tuple[str, Any]]:
    decoder = json.JSONDecoder(object_pairs_hook=_object, strict=False)
    line, counted, end = first_line, 0, 0
    while (start := _after_gap(text, end)) < len(text):
        line += text.count("\n", counted, start)
        counted = start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            faulty = error.lineno + first_line - 1
            begun = f" in the value that begins on line {line}" if faulty != line else ""
            raise InputError(
                f"{source}, line {faulty}: not valid JSON at column {error.colno}{begun} "
                f"({error.msg.removesuffix(' at')}). Check quotes, commas and brackets, and remove comments."
            ) from None
        except (RecursionError, ValueError):
            raise InputError(
                f"{source}, line {line}: JSON nested too deeply or with an overlong number. Simplify it."
            ) from None
        yield f"line {line}", value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Keeps a repeated key, where the json module would silently take the last."""
    result = dict(pairs)
    if len(result) == len(pairs):
        return result
    return dict(zip(distinct(key for key, _ in pairs), (value for _, value in pairs), strict=True))


def _record(source: str, place: str, item: Any) -> Record:
    if isinstance(item, dict):
        return place, item
    if isinstance(item, str) or item is None:
        return place, {"text": item}
    raise InputError(f'{source}, {place}: {shown(item)} is not an object or a string. Write it like {{"text": "..."}}.')


def _unwrap(source: str, document: dict[str, Any], hint: Hint) -> Sequence[Any] | None:
    """The items that a lone object holds, or None if it is itself the only item."""
    outer = hint.score(document)
    if any(
        hint.score([key]) and isinstance(value, list) and value and isinstance(value[0], dict)
        for key, value in document.items()
    ):
        return None  # a wanted column that holds objects, such as one conversation's messages
    inner = {
        key: hint.score(name for item in value[:SAMPLE_ROWS] if isinstance(item, dict) for name in item)
        for key, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    top = max([outer, *inner.values()])
    best = [key for key, score in inner.items() if score == top]
    if len(best) > 1:
        raise InputError(f"{source}: several lists could hold the items ({listing(best)}). Keep only one.")
    if best:
        for_all = {name: document[name] for name in _FOR_ALL_ITEMS if name in document}
        return [for_all | item if for_all and isinstance(item, dict) else item for item in document[best[0]]]

    values = list(document.values())
    if values and all(isinstance(value, dict) for value in values):
        if hint.score(values[0]) > outer or (not outer and all(map(str.isdigit, document))):
            return values  # items under their numbers or ids
        index = dict.fromkeys(key for value in values for key in value)
        if all(map(str.isdigit, index)):  # pandas writes each column as an object keyed by row number
            limits.check_shape(source, len(index), len(values))
            return [{name: column.get(key) for name, column in document.items()} for key in index]
    if not all(isinstance(value, list) for value in values):
        return None
    if len(set(map(len, values))) > 1:
        lengths = listing([f"{key}: {len(value)}" for key, value in document.items()])
        raise InputError(f"{source}: the columns differ in length: {lengths}. Give each one value per item.")
    return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
