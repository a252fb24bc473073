"""Question files in the layouts of GPQA, SimpleQA, MMLU and ARC, and in our own."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from innersay.data.cells import to_text
from innersay.data.table import Column, Table, read_table

# T is kept for the teammate.
LETTERS = "ABCDEFGHIJKLMNOPQRS"
LETTERED = [Column(c, (f"option_{c}", f"choice_{c}"), required=False) for c in LETTERS[:10].lower()]
DISTRACTORS = [
    Column(f"distractor_{n}", (f"incorrect_answer_{n}", f"distractor{n}", f"wrong_{n}"), required=False)
    for n in range(1, 10)
]
COLUMNS = (
    Column("question", ("problem", "prompt", "text"), "any"),
    Column("answer", ("correct_answer", "answerkey", "answer_key", "correct", "target", "label"), "any"),
    Column("options", ("choices",), "any", required=False),
    Column("aliases", (), "any", required=False),
    Column("topic", ("subject", "category", "high_level_domain"), required=False),
    Column("answer_type", required=False),
    Column("difficulty", required=False),
    Column("metadata", (), "any", required=False),
    *LETTERED,
    *DISTRACTORS,
)
SCHEMA: dict[str, Any] = {
    "question": pl.String,
    "options": pl.List(pl.String),
    "answer": pl.String,
    "aliases": pl.List(pl.String),
    "topic": pl.String,
    "answer_type": pl.String,
    "difficulty": pl.String,
}


def _structure(cell: Any) -> Any:
    """A list or object that a CSV export turned into text."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        # numpy prints a list without commas, and Python would join its strings into one.
        with suppress(ValueError, SyntaxError, RecursionError, TypeError, MemoryError):
            return ast.literal_eval(re.sub(r"(?<=[^\s\[,:{]['\"])\s+(?=['\"])", ", ", cell.strip()))
    return cell


def _text(cell: Any) -> str:
    if cell is None or not (text := to_text(cell)):
        raise ValueError("one is empty")
    return text


def _listed(cell: Any) -> list[Any]:
    value = _structure(cell)
    return value if isinstance(value, list) else [] if value is None else str(value).split("|")


def _labelled_options(row: dict[str, Any]) -> dict[str, str]:
    """The options among which the answer column points, by their labels."""
    given = _structure(row["question"].get("choices") if isinstance(row["question"], dict) else row["options"])
    if isinstance(given, dict):  # ARC on the hub, or {"A": ...}
        pairs = list(zip(given["label"], given["text"], strict=True) if "text" in given else given.items())
    elif given is not None:
        listed = _listed(given)
        if len(listed) > len(LETTERS):
            raise ValueError(f"has more than {len(LETTERS)} options")
        pairs = [(o["label"], o["text"]) if isinstance(o, dict) else (LETTERS[i], o) for i, o in enumerate(listed)]
    else:
        pairs = [(column.name, row[column.name]) for column in LETTERED if row[column.name] is not None]
    return {str(label).upper(): _text(text) for label, text in pairs}


def _readings(answer: str, options: dict[str, str]) -> dict[str, str | None]:
    """What the answer cell would mean under each convention."""
    texts = list(options.values())
    return {
        "label": options.get(answer.strip("().").upper()),
        "text": answer if answer in texts else None,
        "index from 0": {str(i): text for i, text in enumerate(texts)}.get(answer),
        "index from 1": {str(i): text for i, text in enumerate(texts, 1)}.get(answer),
    }


def _convention(table: Table, readings: dict[int, dict[str, str | None]]) -> str:
    """One convention holds for a whole file: row by row, "2" could be a text or a position."""
    names = list(next(iter(readings.values())))
    best = max(names, key=lambda name: sum(row[name] is not None for row in readings.values()))
    for index, row in readings.items():
        if row[best] is None:
            raise table.error(
                index, "the answer is none of the options. Give its letter or its text, alike in all rows."
            )
    fitting = [name for name in names if all(row[name] is not None for row in readings.values())]
    if best == "label":
        return best
    if "index from 0" in fitting and "choices" in table.header and "text" not in fitting:
        return "index from 0"  # MMLU's way
    for index, row in readings.items():
        if len({row[name] for name in fitting}) > 1:
            raise table.error(index, f"the answer may be the option's {' or '.join(fitting)}. Give its letter instead.")
    return best


def _read_one(path: str | Path, names: Mapping[str, str] | None) -> list[dict[str, Any]]:
    table = read_table(path, COLUMNS, names, headerless=("question", "a", "b", "c", "d", "answer"))
    items, readings = [], {}
    for index, row in enumerate(table.select(COLUMNS, names)):
        try:
            labelled, answer = _labelled_options(row), _text(row["answer"])
            question = _text(row["question"]["stem"] if isinstance(row["question"], dict) else row["question"])
            aliases = [_text(alias) for alias in _listed(row["aliases"])]
        except (KeyError, TypeError, ValueError) as error:
            problem = f"cannot read the question, options or answer ({error}). Give texts, and a list of options."
            raise table.error(index, problem) from None
        wrong = [row[column.name] for column in DISTRACTORS if row[column.name] is not None]
        if labelled:
            readings[index] = _readings(answer, labelled)
        options = list(dict.fromkeys(labelled.values() or ([answer, *wrong] if wrong else [])))
        if len(options) == 1:
            raise table.error(index, "there is only one distinct option. Add others, or remove it for a short answer.")
        about = metadata if isinstance(metadata := _structure(row["metadata"]), dict) else {}
        cues = {name: row[name] or about.get(name) for name in ("topic", "answer_type", "difficulty")}
        cues = {name: None if value is None else str(value) for name, value in cues.items()}
        items.append({"question": question, "options": options, "answer": answer, "aliases": aliases, **cues})
    convention = _convention(table, readings) if readings else ""
    for index, reading in readings.items():
        items[index]["answer"] = reading[convention]
    return items


def read_questions(paths: Sequence[str | Path], names: Mapping[str, str] | None = None) -> pl.DataFrame:
    """Returns the files' questions. `answer` is the right option's text, and a short-answer question has no options.

    Args:
        paths: The files, or names of data sets on the hub.
        names: Their header for each column that they name otherwise.
    """
    return pl.DataFrame([item for path in paths for item in _read_one(path, names)], SCHEMA)
