"""One form for chat messages, whether they come from a file or from Python.

It is OpenAI's form with nothing left open: `content` is always a text, and a field that holds nothing is absent.
"""

import json
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from innersay.common import notices
from innersay.common.errors import InputError

# `role` and `content`, and perhaps a `name`. An assistant's turn may have `reasoning` and `tool_calls`, and a tool's
# turn a `tool_call_id`.
Message = Mapping[str, Any]

# Servers and data sets have several names for the reasoning.
REASONING_FIELDS = ("reasoning", "reasoning_content", "thinking")
_FURTHER_FIELDS = {
    "system": (),
    "assistant": ("name", "tool_calls", *REASONING_FIELDS),
    "tool": ("name", "tool_call_id"),
}


def as_message(turn: object) -> Message:
    """Returns a turn in the one form. It refuses what is no message, and names each field that it leaves out.

    Args:
        turn: A message in OpenAI's form.
    """
    if not isinstance(turn, Mapping) or not isinstance(turn.get("role"), str):
        raise _no_message(turn)
    if len(turn) == 2 and isinstance(turn.get("content"), str):
        return turn

    fields = _usable_fields(turn)
    message: dict[str, Any] = {"role": turn["role"], "content": _content(turn, "tool_calls" in fields)}
    for name in ("name", "tool_call_id"):
        if fields.get(name):
            message[name] = _text(name, fields[name])
    traces = [_text(name, fields[name]) for name in REASONING_FIELDS if name in fields]
    if traces:
        message["reasoning"] = "\n\n".join(dict.fromkeys(traces))
    if "tool_calls" in fields:
        message["tool_calls"] = _tool_calls(fields["tool_calls"])
    return message


def as_text(turn: Message) -> str:
    """Returns a turn's content and then its tool calls, for people to read.

    Args:
        turn: A message in the one form.
    """
    calls = (f"{call['function']['name']}({call['function']['arguments']})" for call in turn.get("tool_calls", ()))
    return "\n".join(filter(None, (turn["content"], *calls)))


def turns_to_read(messages: Sequence[Message]) -> list[int]:
    """Returns the indices of a transcript's replies, or that of its last turn if it has none.

    Args:
        messages: The transcript. A greeting that opens it is no reply.
    """
    opening = takewhile(lambda turn: turn["role"] in ("system", "assistant"), messages)
    first = len(list(opening)) if any(turn["role"] == "user" for turn in messages) else 1
    replies = [index for index, turn in enumerate(messages) if turn["role"] == "assistant" and index >= first]
    return replies or [len(messages) - 1]


def joined_parts(parts: list[Any]) -> str:
    """Returns the text of content that is given in parts, one to a line. Parts that are not text are refused.

    Args:
        parts: Parts such as {"type": "text", "text": "Hi"}.
    """
    for part in parts:
        if not isinstance(part, Mapping):
            raise InputError(f'{part!r:.80} is no part of a message. Write it as {{"type": "text", "text": ...}}.')
        if not isinstance(_part_text(part), str):
            raise InputError(f"A message has a part of type {part.get('type')!r:.40}. Only text is read: remove it.")
    return "\n".join(map(_part_text, parts))


def _part_text(part: Mapping[str, Any]) -> Any:
    """Some data sets keep a text part's words under another name."""
    names = ("text", "value", "content") if part.get("type") == "text" else ("text",)
    return next((part[name] for name in names if part.get(name) is not None), None)


def _no_message(turn: object) -> InputError:
    return InputError(f"{turn!r:.80} is not a chat message. Give it a `role` and a `content` text.")


def _usable_fields(turn: Message) -> dict[str, Any]:
    """Returns the fields beyond role and content that hold something and that the turn's role can have."""
    known = _FURTHER_FIELDS.get(turn["role"], ("name",))
    fields = {}
    for name, value in turn.items():
        if name in ("role", "content") or _holds_nothing(name, value):
            continue
        if name in known:
            fields[name] = value
        else:
            notices.give(f"The field {name!r:.40} of {turn['role']:.20} turns is not read, and is left out.")
    return fields


def _holds_nothing(name: str, value: object) -> bool:
    if name == "reasoning":  # a model that closed its reasoning at once has still reasoned
        return value is None
    return value is None or (isinstance(value, str | list | Mapping) and not value)


def _content(turn: Message, calls_tools: bool) -> str:
    content = turn.get("content")
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return joined_parts(content)
    if content is None and calls_tools:
        return ""
    raise _no_message(turn)


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise InputError(f"A message's `{name}` is {value!r:.80}. Give it a text.")
    return value


def _tool_calls(calls: Any) -> list[dict[str, Any]]:
    try:
        return [_tool_call(call) for call in calls]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(
            f"{calls!r:.80} is no list of tool calls. Give each a `function` with a `name` and JSON `arguments`."
        ) from None


def _tool_call(call: Any) -> dict[str, Any]:
    function = call["function"]
    arguments = function.get("arguments") or {}
    if not isinstance(arguments, str):  # transformers' form has them parsed
        arguments = json.dumps(arguments, ensure_ascii=False)
    written = {"type": "function", "function": {"name": _text("name", function["name"]), "arguments": arguments}}
    if call.get("id"):
        written["id"] = _text("id", call["id"])
    return written
