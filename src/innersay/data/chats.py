"""Conversations in the user's files. A fault is an `InputError` that does not yet name the row."""

import json
import re
from collections.abc import Mapping
from typing import Any

from innersay.common import notices
from innersay.common.errors import InputError
from innersay.common.messages import REASONING_FIELDS, Message, as_message, joined_parts
from innersay.data import blocks
from innersay.data.cells import is_empty, to_structure, to_text
from innersay.data.columns import Column, shown

# OpenAI's `messages` or ShareGPT's `conversations`, and what such files keep beside the turns.
COLUMNS = (
    Column("messages", ("conversations", "conversation"), "any", required=False),
    Column("system", (), "any", required=False, last_resorts=("system_prompt",)),
    Column("history", (), "any", required=False),
    Column("tools", ("functions",), "any", required=False),
)
ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bot", "model"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "observation", "ipython"), "tool"),
}
WEIGHT_FIELDS = ("weight", "loss_weight", "train", "training")
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
_FORM = 'Write each turn like {"role": "user", "content": "Hi"}.'


def is_chat(cell: Any) -> bool:
    """Whether a cell that usually holds a text holds turns."""
    turns = to_structure(cell)
    if not isinstance(turns, list) or not turns:
        return False
    return all(isinstance(turn, dict) and ("role" in turn or "from" in turn) for turn in turns)


def awaits_a_reply(written: list[Any]) -> bool:
    return bool(written) and _role(written[-1]) == "user"


def written_turns(cell: Any) -> list[Any]:
    turns = to_structure(cell)
    if not isinstance(turns, list):
        raise InputError(f"{shown(cell)} is no list of turns. {_FORM}")
    return turns


def turns_up_to(last: str, written: list[Any], row: Mapping[str, Any]) -> list[Message]:
    """Returns the turns up to a role's last one. A reply that is not to be trained on has a `weight` of 0.

    Args:
        last: The role.
        written: The turns as the file has them.
        row: The row's `COLUMNS`.
    """
    if to_structure(row["tools"]):
        raise InputError("`tools` cannot be given to the model. Describe them in a system turn, and remove the field.")
    written = _in_one_form(written, row)
    roles = [_role(turn) for turn in written]
    if last not in roles or "user" not in roles[: len(roles) - roles[::-1].index(last)]:
        missing = last if last not in roles else "user"
        raise InputError(f"the conversation has no {missing} turn. Add one or remove the row.")
    while roles[-1] != last:
        roles.pop()
    turns = [_as_turn(role, turn) for role, turn in zip(roles, written, strict=False)]
    if not (turns[-1]["content"] or "tool_calls" in turns[-1]):
        raise InputError(f"the last {last} turn has no text. Fill it in or remove the row.")
    if any(turn["role"] == "user" and not turn["content"] for turn in turns):
        raise InputError("a user turn has no text. Fill it in or remove the row.")
    return [turn if _has_loss(one) else {**turn, "weight": 0} for turn, one in zip(turns, written, strict=False)]


def whole_transcript(written: list[Any], row: Mapping[str, Any]) -> tuple[list[Message], dict[int, Any]]:
    """Returns all the turns of a log, and the `label` of each reply that has one, by its index.

    Args:
        written: The turns as the file has them.
        row: The row's `COLUMNS`.
    """
    if to_structure(row["tools"]):
        notices.give("The definitions in `tools` are not shown to the model. The calls and their results are.")
    written = [blocks.with_placeholders(turn) for turn in _in_one_form(written, row)]
    if not written:
        raise InputError("the conversation has no turn. Add one or remove the row.")
    turns = [_as_turn(_role(turn), _as_logged(turn)) for turn in written]
    replies = [index for index, turn in enumerate(turns) if turn["role"] == "assistant"]
    return turns, {index: written[index]["label"] for index in replies if written[index].get("label") is not None}


def _as_logged(written: Mapping[str, Any]) -> dict[str, Any]:
    """A server that refuses leaves a content of null. One that cuts a reply may leave half an emoji."""
    turn = {name: value for name, value in written.items() if name not in ("label", "refusal")}
    if "content" in turn and turn["content"] is None:
        turn["content"] = written.get("refusal") or ""
    return json.loads(_HALF_A_CHARACTER.sub("\ufffd", json.dumps(turn, ensure_ascii=False, default=str)))


def _in_one_form(written: list[Any], row: Mapping[str, Any]) -> list[Any]:
    """With the system prompt and the history that stand beside the turns, and without blocks."""
    turns = [*_earlier_turns(row["history"]), *written]
    if row["system"] and turns and _role(turns[0]) != "system":
        turns.insert(0, {"role": "system", "content": row["system"]})
    return [turn for one in turns for turn in blocks.as_openai(one)]


def _earlier_turns(history: Any) -> list[Any]:
    """Alpaca's `history` is a list of pairs."""
    if history is None or is_chat(history):
        return written_turns(history or [])
    pairs = to_structure(history)
    if not isinstance(pairs, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise InputError(f"`history` is {shown(history)}. Give it pairs of a prompt and a reply, or rename it.")
    return [
        {"role": role, "content": text}
        for pair in pairs
        for role, text in zip(("user", "assistant"), pair, strict=True)
    ]


def _role(turn: Any) -> str:
    speaker = (turn.get("role") or turn.get("from")) if isinstance(turn, dict) else None
    if not isinstance(speaker, str):
        raise InputError(f"the turn {shown(turn)} has no `role`. {_FORM}")
    role = ROLES.get(speaker.strip().casefold())
    if role is None:
        raise InputError(f"the role {shown(speaker)} is not supported. Use system, user, assistant or tool.")
    return role


def _as_turn(role: str, written: Mapping[str, Any]) -> Message:
    further = {name: value for name, value in written.items() if name not in ("from", "value", *WEIGHT_FIELDS)}
    for name in REASONING_FIELDS:
        if is_empty(further.get(name)):  # in a file, that is a reply without reasoning
            further.pop(name, None)
    if call := further.pop("function_call", None):  # the older spelling
        further["tool_calls"] = [{"function": call}]
    turn = as_message({**further, "role": role, "content": _content(role, written, bool(further.get("tool_calls")))})
    if _HALF_A_CHARACTER.search(json.dumps(turn, ensure_ascii=False)):
        raise InputError(f"the {role} turn {shown(written)} is not valid Unicode. Remove the broken character.")
    return turn


def _has_loss(written: Mapping[str, Any]) -> bool:
    """Only replies are trained on, so the weights of other turns say nothing."""
    return _role(written) != "assistant" or all(is_trained_on(name, written.get(name)) for name in WEIGHT_FIELDS)


def _content(role: str, written: Mapping[str, Any], calls_tools: bool) -> str:
    given = [written[name] for name in ("content", "value") if written.get(name) is not None]
    content = next((one for one in given if one != ""), "")
    try:
        text = to_text(joined_parts(content) if isinstance(content, list) else content)
    except ValueError as problem:
        raise InputError(f"the content {shown(content)} {problem}") from None
    has_reasoning = any(written.get(name) for name in REASONING_FIELDS)
    if role in ("user", "assistant") and not (given or calls_tools or has_reasoning):
        raise InputError(f"the {role} turn {shown(written)} has no `content`. {_FORM}")
    return text or ""


def is_trained_on(name: str, weight: Any) -> bool:
    spelled = str(weight).strip().casefold().removesuffix(".0")
    if spelled not in ("none", "0", "false", "1", "true"):
        raise InputError(f"`{name}` is {shown(weight)}, but replies cannot be weighted. Give 1 to train on one, or 0.")
    return spelled not in ("0", "false")
