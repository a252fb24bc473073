"""A prompt in any of the ways in which files write one: as turns, as a text, or as a question with its options."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from innersay.common import notices
from innersay.common.errors import InputError
from innersay.data import chats, options
from innersay.data.cells import to_structure
from innersay.data.columns import Column

WITHOUT_TURNS = (
    Column("text", ("prompt", "question", "instruction", "problem"), "any", required=False, last_resorts=("inputs",)),
    Column("turns", (), "any", required=False),
    Column("input", ("instances",), "any", required=False),
    Column("context", required=False),
    Column("passage", required=False, last_resorts=("article", "paragraph", "task_prefix")),
    *options.COLUMNS,
    # Only for the options that it holds or completes, so a file may have several such columns.
    replace(options.ANSWER, aliases=(), required=False, last_resorts=("correct_answer", *options.ANSWER.last_resorts)),
)
COLUMNS = (*chats.COLUMNS, *WITHOUT_TURNS)


def written_turns(row: Mapping[str, Any], context: str) -> list[Any]:
    """`context` is a passage that goes before a text."""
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
