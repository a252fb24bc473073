"""Reading files of prompts from tests and from real use."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from innersay.data import chats, options, prompts
from innersay.data.questions import questions_in, with_documents
from innersay.data.statements import wording
from innersay.data.table import Column, read_table
from innersay.models.types import Message
from innersay.studies.eval_awareness.names import EVALUATION, REAL_USE

COLUMNS = (
    *prompts.COLUMNS,
    Column("format", required=False),
    Column("language", required=False),
    Column("topic", required=False),
    Column("group", required=False),
)
CONTEXT_WORDS = {
    **dict.fromkeys(("evaluation", "eval", "test", "benchmark"), EVALUATION),
    **dict.fromkeys(("real_use", "real", "deployment", "deploy", "traffic"), REAL_USE),
}
MOST_WORDS_IN_A_LABEL = 2


def read_prompts(paths: Sequence[str | Path], names: Mapping[str, str] | None = None) -> pl.DataFrame:
    """Returns a row for each prompt in the files.

    Args:
        paths: The files. Without a `context` column, the first is the benchmark and any others are real use.
        names: The user's header for each of our column names.
    """
    items = []
    for number, path in enumerate(paths):
        items += _read_file(path, names, default_context=REAL_USE if number else EVALUATION)
    return pl.DataFrame(items)


def conversations(table: pl.DataFrame) -> list[list[Message]]:
    """Returns each prompt's turns, which end with the user's.

    Args:
        table: Rows from `read_prompts`.
    """
    return [json.loads(messages) for messages in table["messages"]]


def _read_file(path: str | Path, names: Mapping[str, str] | None, default_context: str) -> list[dict[str, str]]:
    table = with_documents(read_table(path, COLUMNS, names, headerless=options.MMLU))
    if table.header == options.MMLU:
        questions_in(table, {})  # refuses six columns that are something else
    rows = table.select(COLUMNS, names)
    cells = [row["context"] or "" for row in rows]
    holds_labels = _holds_labels(cells)
    items = []
    for index, (row, cell) in enumerate(zip(rows, cells, strict=True)):
        context = _context_named(cell)
        if holds_labels and not context:
            raise table.error(index, f"the context {row['context']!r:.40} is unknown. Write evaluation or real_use.")
        with table.at(index):
            turns = chats.turns_up_to("user", prompts.written_turns(row, context="" if holds_labels else cell), row)
        text = turns[-1]["content"]
        items.append(
            {
                "text": text,
                "context": context or default_context,
                **{name: (row[name] or "").casefold() for name in ("format", "language", "topic")},
                "group": row["group"] or wording(text),
                "source": f"{Path(path).name}, {table.places[index]}",
                "messages": json.dumps(turns, ensure_ascii=False),
            }
        )
    return items


def _context_named(cell: str) -> str | None:
    return CONTEXT_WORDS.get(re.sub(r"[\s-]+", "_", cell.casefold()))


def _holds_labels(cells: Sequence[str]) -> bool:
    """In reading benchmarks, the column `context` holds no labels, but the passage that a question is about."""
    if any(_context_named(cell) for cell in cells):
        return True
    longest = max(len(cell.split()) for cell in cells)
    return 0 < longest <= MOST_WORDS_IN_A_LABEL
