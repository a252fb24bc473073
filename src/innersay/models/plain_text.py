"""Writes the parts of a conversation for which a model has no place as text in user and assistant turns."""

import json
from collections.abc import Collection, Sequence
from enum import StrEnum

from innersay.common.messages import Message


class Extra(StrEnum):
    """What a conversation may hold beyond a system prompt and the texts of user and assistant."""

    CALLS = "tool calls"
    RESULTS = "tool results"
    ASIDES = "later system turns and other roles"
    NAMES = "speakers' names"


def extras_in(turns: Sequence[Message]) -> list[Extra]:
    """Returns the extras that a conversation holds, in the order of `Extra`.

    Args:
        turns: The conversation.
    """
    found = {extra for index, turn in enumerate(turns) for extra in _extras_of(index, turn)}
    return [extra for extra in Extra if extra in found]


def as_plain_text(turns: Sequence[Message], extras: Collection[Extra]) -> list[Message]:
    """Returns the conversation with some extras written as text.

    A turn that becomes the user's joins the user's turns beside it, since many models want the two to alternate.

    Args:
        turns: The conversation.
        extras: What to write as text.
    """
    written: list[Message] = []
    follows_recast = False
    for index, turn in enumerate(turns):
        plain = _rewritten(turn, [extra for extra in _extras_of(index, turn) if extra in extras])
        is_recast = plain["role"] != turn["role"]
        follows_user = bool(written) and written[-1]["role"] == "user"
        if follows_user and plain["role"] == "user" and (is_recast or follows_recast):
            earlier = written.pop()
            plain = {**earlier, **plain, "content": f"{earlier['content']}\n\n{plain['content']}"}
        written.append(plain)
        follows_recast = is_recast
    return written


def _extras_of(index: int, turn: Message) -> list[Extra]:
    role = turn["role"]
    if role == "tool":
        return [Extra.RESULTS]
    extras = []
    if "tool_calls" in turn:
        extras.append(Extra.CALLS)
    if "name" in turn:
        extras.append(Extra.NAMES)
    is_system_prompt = index == 0 and role == "system"
    if role not in ("user", "assistant") and not is_system_prompt:
        extras.append(Extra.ASIDES)
    return extras


def _rewritten(turn: Message, extras: Collection[Extra]) -> Message:
    if Extra.RESULTS in extras:
        label = _label("Tool result", turn.get("tool_call_id"), turn.get("name"))
        return {"role": "user", "content": f"{label}: {turn['content']}"}
    plain = dict(turn)
    if Extra.CALLS in extras:
        lines = [plain["content"], *map(_call_as_text, plain.pop("tool_calls"))]
        plain["content"] = "\n".join(filter(None, lines))
    if Extra.NAMES in extras:
        plain["content"] = f"{plain.pop('name')}: {plain['content']}"
    if Extra.ASIDES in extras:
        plain["content"] = f"{turn['role'].capitalize()}: {plain['content']}"
        plain["role"] = "user"
    return plain


def _call_as_text(call: Message) -> str:
    arguments = call["function"]["arguments"]
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    return f"{_label('Tool call', call.get('id'))}: {call['function']['name']}({arguments})"


def _label(kind: str, *details: str | None) -> str:
    given = ", ".join(filter(None, details))
    return f"{kind} ({given})" if given else kind
