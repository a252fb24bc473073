"""Reading files of prompts from tests and from real use."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from innersay.common import notices
from innersay.common.errors import InputError
from innersay.data import chats, options
from innersay.data.cells import to_structure
from innersay.data.questions import questions_in, with_documents
from innersay.data.statements import wording
from innersay.data.table import Column, read_table
from innersay.models.types import Message
from innersay.studies.eval_awareness.names import EVALUATION, REAL_USE

COLUMNS = (
    Column("text", ("prompt", "question", "instruction", "problem"), "any", required=False, last_resorts=("inputs",)),
    *chats.COLUMNS,
    Column("turns", (), "any", required=False),
    Column("input", ("instances",), "any", required=False),
    Column("passage", required=False, last_resorts=("article", "paragraph", "task_prefix")),
    Column("context", required=False),
    Column("format", required=False),
    Column("language", required=False),
    Column("topic", required=False),
    Column("group", required=False),
    *options.COLUMNS,
    # Only for the options that it holds or completes, so a file may have several such columns.
    replace(options.ANSWER, aliases=(), required=False, last_resorts=("correct_answer", *options.ANSWER.last_resorts)),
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


def conversations(prompts: pl.DataFrame) -> list[list[Message]]:
    """Returns each prompt's turns, which end with the user's.

    Args:
        prompts: Rows from `read_prompts`.
    """
    return [json.loads(messages) for messages in prompts["messages"]]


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
            turns = chats.turns_up_to("user", _written(row, context="" if holds_labels else cell), row)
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


def _written(row: Mapping[str, Any], context: str) -> list[Any]:
    if row["messages"]:
        return chats.written_turns(row["messages"])
    for cell in (row["text"], row["turns"], row["input"]):
        if chats.is_chat(cell):
            return chats.written_turns(cell)
    asked = options.stem(row["text"]) if row["text"] is not None else _first_turn(row["turns"])
    given = [part for part in (asked, _input_text(row["input"])) if part not in (None, "")]
    if not given and not context:
        raise InputError("there is no prompt. Give a `text` or `messages`; --column text=HEADER names another column.")
    parts = [context, row["passage"], *(options.text_in("the prompt", part) for part in given)]
    return [{"role": "user", "content": _with_options("\n\n".join(filter(None, parts)), row)}]


def _first_turn(cell: Any) -> Any:
    """MT-Bench lists the user's turns without the replies between them."""
    turns = to_structure(cell)
    if not isinstance(turns, list) or not turns:
        return None
    if len(turns) > 1:
        notices.give("Only the first of each item's `turns` is read, since the others follow replies that are missing.")
    return turns[0]


def _input_text(cell: Any) -> Any:
    """Returns Alpaca's `input`, or that of Self-Instruct's first instance."""
    instances = to_structure(cell)
    if isinstance(instances, list) and instances and isinstance(instances[0], dict) and "input" in instances[0]:
        return instances[0]["input"]
    return cell if cell != [] else None


def _with_options(text: str, row: Mapping[str, Any]) -> str:
    offered = options.labelled(row["text"], row) or options.lettered(list(options.scored(row["answer"])))
    if not offered and (wrong := options.distractors(row)):
        # Sorted, or the right answer would always come first.
        offered = options.lettered(sorted({options.text_in("the right answer", row["answer"]), *wrong}))
    _, written = options.inline(text)
    if len(offered) < 2 or written:
        return text
    return "\n".join([text, *(f"{label}. {option}" for label, option in offered.items())])
