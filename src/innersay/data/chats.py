"""Conversations in the user's files: OpenAI's `messages`, ShareGPT's `conversations`, or a prompt and a reply."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from innersay.common.errors import InputError
from innersay.common.messages import REASONING_FIELDS, Message, as_message, joined_parts
from innersay.data.cells import is_empty, to_text
from innersay.data.table import Column, read_table

MESSAGES = Column("messages", ("conversations", "conversation"), "any", required=False)
COLUMNS = (
    MESSAGES,
    Column("system", required=False),
    Column("prompt", ("question", "instruction", "user"), required=False),
    Column("input", required=False),  # Alpaca's, which goes on from its instruction
    Column("reply", ("answer", "response", "completion", "output", "assistant"), required=False),
    Column("group", required=False),
)
ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bot", "model"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    "tool": "tool",
}
MALFORMED = (AttributeError, KeyError, TypeError, ValueError, RecursionError, InputError)
_FUNCTION = pl.Struct({"name": pl.String, "arguments": pl.String})
_FIELD_TYPES = {
    **dict.fromkeys(("role", "content", "name", "reasoning", "tool_call_id"), pl.String()),
    "tool_calls": pl.List(pl.Struct({"id": pl.String, "type": pl.String, "function": _FUNCTION})),
}


def turns_up_to(last: str, cell: Any) -> list[Message]:
    """Returns the turns up to a role's last one. A cell that is no conversation raises one of `MALFORMED`.

    Args:
        last: The role.
        cell: A list of turns, or its JSON.
    """
    written = json.loads(cell) if isinstance(cell, str) else cell
    turns = [_as_turn(turn) for turn in written]
    while turns and turns[-1]["role"] != last:
        turns.pop()
    if not turns or not (turns[-1]["content"] or "tool_calls" in turns[-1]):
        raise ValueError(f"no {last} turn has text")
    return turns


def _as_turn(written: Mapping[str, Any]) -> Message:
    speaker = written.get("role") or written["from"]
    role = ROLES.get(speaker.strip().casefold())
    if role is None:
        raise ValueError(f"the role {speaker!r} is not supported")
    content = written.get("content") or written.get("value") or ""
    if isinstance(content, list):
        content = joined_parts(content)

    further = {name: value for name, value in written.items() if name not in ("from", "value")}
    for name in REASONING_FIELDS:
        if is_empty(further.get(name)):  # in a file, that is a reply without reasoning
            further.pop(name, None)
    return as_message({**further, "role": role, "content": to_text(content) or ""})


def read_examples(paths: Sequence[str | Path], names: Mapping[str, str] | None = None) -> pl.DataFrame:
    """Returns conversations to train on, each ending in a reply. Without a `group`, those with one prompt form one.

    Args:
        paths: The files.
        names: The user's header for each column that has another name.
    """
    conversations = []
    examples = []
    for path in paths:
        table = read_table(path, COLUMNS, names, to_train_on=True)
        for index, row in enumerate(table.select(COLUMNS, names)):
            try:
                turns = _conversation(row)
            except MALFORMED as error:
                problem = f"cannot read an example ({str(error).rstrip('.')})"
                raise table.error(index, f"{problem}. Give a `prompt` and a `reply`, or `messages`.") from None
            asked = next(turn["content"] for turn in turns if turn["role"] == "user")
            conversations.append(turns)
            examples.append({"group": row["group"] or asked, "place": f"{table.source}, {table.places[index]}"})
    return pl.DataFrame(examples).insert_column(0, _as_column(conversations))


def _conversation(row: Mapping[str, Any]) -> list[Message]:
    prompt = "\n\n".join(filter(None, (row["prompt"], row["input"])))
    texts = {"system": row["system"], "user": prompt, "assistant": row["reply"]}
    from_columns = [{"role": role, "content": text} for role, text in texts.items() if text]
    turns = turns_up_to("assistant", row["messages"] or from_columns)
    if not any(turn["role"] == "user" for turn in turns):
        raise ValueError("it has no user turn")
    if row["system"] and turns[0]["role"] != "system":  # ShareGPT keeps it beside the turns
        turns.insert(0, {"role": "system", "content": row["system"]})
    return turns


def _as_column(conversations: Sequence[Sequence[Message]]) -> pl.Series:
    """The type is stated, since polars would guess it from the first turns and drop the fields that they lack."""
    used = {name for turns in conversations for turn in turns for name in turn}
    fields = {name: kind for name, kind in _FIELD_TYPES.items() if name in used}
    return pl.Series("messages", conversations, dtype=pl.List(pl.Struct(fields)))
