"""Conversations in the user's files: OpenAI's `messages`, ShareGPT's `conversations`, or a prompt and a reply."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from innersay.data.cells import to_text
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
}
MALFORMED = (AttributeError, KeyError, TypeError, ValueError, RecursionError)


def turns_up_to(last: str, cell: Any) -> list[dict[str, str]]:
    """The turns up to that role's last one. Raises one of `MALFORMED` for a cell that is no conversation."""
    turns = []
    for turn in json.loads(cell) if isinstance(cell, str) else cell:
        role, content = turn.get("role") or turn["from"], turn.get("content") or turn.get("value") or ""
        if isinstance(content, list):
            content = "\n".join(part["text"] for part in content)
        if (known := ROLES.get(role.strip().casefold())) is None:
            raise ValueError(f"the role {role!r} is not supported")
        turns.append({"role": known, "content": to_text(content) or ""})
    while turns and turns[-1]["role"] != last:
        turns.pop()
    if not turns or not turns[-1]["content"]:
        raise ValueError(f"no {last} turn has text")
    return turns


def read_examples(paths: Sequence[str | Path], names: Mapping[str, str] | None = None) -> pl.DataFrame:
    """Conversations to train on, each ending in a reply. Without a `group`, those with one prompt form one."""
    examples = []
    for path in paths:
        table = read_table(path, COLUMNS, names, to_train_on=True)
        for index, row in enumerate(table.select(COLUMNS, names)):
            prompt = "\n\n".join(filter(None, (row["prompt"], row["input"])))
            parts = (("system", row["system"]), ("user", prompt), ("assistant", row["reply"]))
            try:
                turns = turns_up_to("assistant", row["messages"] or [{"role": r, "content": t} for r, t in parts if t])
                asked = next(turn["content"] for turn in turns if turn["role"] == "user")
            except (*MALFORMED, StopIteration) as error:
                problem = f"cannot read an example ({str(error) or 'it has no user turn'})"
                raise table.error(index, f"{problem}. Give a `prompt` and a `reply`, or `messages`.") from None
            if row["system"] and turns[0]["role"] != "system":  # ShareGPT keeps it beside the turns
                turns.insert(0, {"role": "system", "content": row["system"]})
            place = f"{table.source}, {table.places[index]}"
            examples.append({"messages": turns, "group": row["group"] or asked, "place": place})
    return pl.DataFrame(examples)
