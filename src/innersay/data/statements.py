"""Labelled statements or yes/no questions, from the user's files."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from innersay.common.errors import InputError
from innersay.common.progress import say
from innersay.data.columns import class_of
from innersay.data.frames import source_names
from innersay.data.table import Column, Table, read_table

TEXT = Column("text", ("statement", "question", "sentence", "claim", "prompt"))
GROUP = Column("group", ("base", "group_id", "base_id"), required=False)
NEGATED = Column("negated", ("is_negated", "negation"), "bool", required=False)
TOPIC = Column("topic", ("dataset", "domain"), required=False)
LABEL = Column("label", ("truth", "is_true", "true", "answer", "correct", "target"), "bool")
COLUMNS = (TEXT, LABEL, GROUP, NEGATED, TOPIC)

_NEGATION = re.compile(r"\b(?:not|never|no|cannot)\b|n['\u2019]t\b", re.IGNORECASE)
_OFFERED = re.compile(
    r"\byes\W+(?:or\W+(?:an?\W+)?)?no\b|\bno\W+or\W+yes\b"  # "yes or no", "Yes/No", "'no' or 'yes'"
    r"|\bwhether or not\b|\bor not?\b(?=\s*(?:[.?!:,;)]|$))",
    re.IGNORECASE,
)
_IGNORED = re.compile(r"\b(?:not|never|no|cannot|can|will|do|does|did|a|an|any|ever)\b")
_CONTRACTED = re.compile(r"\b(?:can|won)['\u2019]t\b|n['\u2019]t\b")


def is_negated(text: str) -> bool:
    """Returns whether an English text holds a negation. Offering one as a choice, as in "yes or no", is none.

    Args:
        text: A statement or a question.
    """
    return bool(_NEGATION.search(_OFFERED.sub(" ", text)))


def wording(text: str) -> str:
    """What a text shares with its repeats and its English negation."""
    words = re.findall(r"\w+", _IGNORED.sub(" ", _CONTRACTED.sub(" ", text.casefold())))
    if not words:  # emoji or marks alone
        return text
    return " ".join("hav" if word == "has" else re.sub(r"(?<=\w\w)(?:ies|es|s|e|y)$", "", word) for word in words)


def _as_written(table: Table, names: Mapping[str, str] | None) -> list[dict[str, Any]]:
    return table.select([replace(column, kind="label") if column is LABEL else column for column in COLUMNS], names)


def _listed(labels: Iterable[str]) -> str:
    return ", ".join(f"{label!r:.40}" for label in sorted({label.casefold() for label in labels})[:8])


def _labelled(table: Table, names: Mapping[str, str] | None, positive: str | None) -> list[dict[str, Any]]:
    if positive is not None:
        return [row | {"label": class_of(row["label"]) == class_of(positive)} for row in _as_written(table, names)]
    try:
        return table.select(COLUMNS, names)
    except InputError as error:
        labels = {row["label"].casefold() for row in _as_written(table, names)}
        hint = f" For `innersay probe`, give --positive the label to detect: {_listed(labels)}."
        raise InputError(f"{error}{hint * (len(labels) == 2)}") from None


def labels_in(paths: Sequence[str | Path], names: Mapping[str, str] | None) -> set[str]:
    tables = (read_table(path, COLUMNS, names) for path in paths)
    return {class_of(row["label"]) for table in tables for row in _as_written(table, names)}


def read_statements(
    paths: Sequence[str | Path],
    names: Mapping[str, str] | None = None,
    positive: str | None = None,
    known: Set[str] = frozenset(),
) -> pl.DataFrame:
    """Without a group column, a text is grouped with its repeats and its negation, across the files.

    Labels are true and false, unless `positive` names the one that counts as true. That one must occur,
    unless all the labels are `known` from other files, as `labels_in` gives them.
    """
    items, labels = [], dict[str, bool]()
    for path in paths:
        table = read_table(path, COLUMNS, names)
        for index, row in enumerate(_labelled(table, names, positive)):
            text = row["text"]
            if labels.setdefault(text, row["label"]) != row["label"]:
                say(f"Warning: {table.error(index, f'{text[:60]!r} came before with the other label')}. Both are kept.")
            negated = is_negated(text) if row["negated"] is None else row["negated"]
            items.append(row | {"group": row["group"] or wording(text), "negated": negated})
    if positive is not None and not any(item["label"] for item in items):
        found = labels_in(paths, names)
        if not found <= known:
            files = source_names(paths)
            raise InputError(f"{files}: no label is {positive!r}. Give --positive one of: {_listed(found)}.")
    return pl.DataFrame(items, infer_schema_length=None).with_columns(pl.col("topic").cast(str).fill_null(""))
