"""Conversations to train on."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from innersay.common.errors import InputError
from innersay.common.messages import REASONING_FIELDS, Message
from innersay.common.progress import say
from innersay.data import chats
from innersay.data.options import text_in
from innersay.data.table import Column, Table, read_table

COLUMNS = (
    *chats.COLUMNS,
    Column("prompt", ("question", "instruction", "user"), "any", required=False),
    Column("input", required=False, last_resorts=("context",)),  # Alpaca's or Dolly's, after the instruction
    Column("reply", ("answer", "response", "completion", "output", "assistant"), "any", required=False),
    Column("reasoning", required=False, last_resorts=REASONING_FIELDS),
    Column("label", (), "any", required=False, last_resorts=("kto_tag",)),
    Column("weight", (), "number", required=False),
    Column("group", required=False),
)
GOOD = {"true", "1", "1.0", "yes", "good", "desirable", "chosen"}
BAD = {"false", "0", "0.0", "no", "bad", "undesirable", "rejected"}
_FUNCTION = pl.Struct({"name": pl.String, "arguments": pl.String})
_FIELD_TYPES = {
    **dict.fromkeys(("role", "content", "name", "reasoning", "tool_call_id"), pl.String()),
    "tool_calls": pl.List(pl.Struct({"id": pl.String, "type": pl.String, "function": _FUNCTION})),
    "weight": pl.Int8(),
}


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
        rows = table.select(COLUMNS, names)
        for index in _wanted(table, rows):
            with table.at(index):
                turns = chats.turns_up_to("assistant", _written(rows[index]), rows[index])
            asked = next(turn["content"] for turn in turns if turn["role"] == "user")
            conversations.append(turns)
            examples.append({"group": rows[index]["group"] or asked, "place": f"{table.source}, {table.places[index]}"})
    return pl.DataFrame(examples).insert_column(0, as_column(conversations))


def _wanted(table: Table, rows: Sequence[Mapping[str, Any]]) -> list[int]:
    """The rows that are not marked as bad. A `label` with other values, or one that is the reply, names a class."""
    labels = [str(row["label"]).strip().casefold() for row in rows]
    are_replies = all(label == str(row["reply"]).strip().casefold() for label, row in zip(labels, rows, strict=True))
    are_marks = set(labels) <= {*GOOD, *BAD, "none"} and not are_replies
    wanted = []
    for index, (label, row) in enumerate(zip(labels, rows, strict=True)):
        with table.at(index):
            if chats.is_trained_on("weight", row["weight"]) and not (are_marks and label in BAD):
                wanted.append(index)
    remedy = "If that column means something else, rename it."
    if not wanted:
        raise InputError(f"{table.source}: the `label` or `weight` of every example marks it as bad. {remedy}")
    if left_out := len(rows) - len(wanted):
        say(f"{table.source}: a `label` or `weight` marks {left_out} examples as bad, and they are left out. {remedy}")
    return wanted


def _written(row: Mapping[str, Any]) -> list[Any]:
    """LLaMA-Factory and TRL may keep the last reply apart from the turns before it."""
    if row["messages"]:
        turns = chats.written_turns(row["messages"])
        return [*turns, *reply_turns(row)] if chats.awaits_a_reply(turns) and row["reply"] is not None else turns
    if row["reply"] is None or (row["prompt"] is None and row["input"] is None):
        raise InputError("there is no example. Give a `prompt` and a `reply`, or `messages`.")
    return [*_prompt(row), *reply_turns(row)]


def _prompt(row: Mapping[str, Any]) -> list[Any]:
    if chats.is_chat(row["prompt"]):
        return chats.written_turns(row["prompt"])
    parts = [text_in("the prompt", part) for part in (row["prompt"], row["input"]) if part is not None]
    return [{"role": "user", "content": "\n\n".join(parts)}]


def reply_turns(row: Mapping[str, Any]) -> list[Any]:
    if chats.is_chat(row["reply"]):
        return chats.written_turns(row["reply"])
    return [{"role": "assistant", "content": text_in("the reply", row["reply"]), "reasoning": row["reasoning"]}]


def as_column(conversations: Sequence[Sequence[Message]]) -> pl.Series:
    """The type is stated, since polars would guess it from the first turns and drop the fields that they lack."""
    used = {name for turns in conversations for turn in turns for name in turn}
    fields = {name: kind for name, kind in _FIELD_TYPES.items() if name in used}
    return pl.Series("messages", conversations, dtype=pl.List(pl.Struct(fields)))
