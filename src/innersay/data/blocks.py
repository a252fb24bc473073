"""Turns whose content is a list of blocks, as Anthropic and Inspect write them, in OpenAI's form."""

import json
from collections.abc import Mapping
from typing import Any

from innersay.common import notices
from innersay.data.cells import to_structure

_REASONING = ("thinking", "reasoning", "redacted_thinking")
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_TEXTS = ("text", "input_text", "output_text")


def as_openai(turn: Any) -> list[Any]:
    """A turn that holds tools' results becomes several. What is no such turn stays as it is."""
    if not isinstance(turn, dict):
        return [turn]
    if turn.get("from") == "function_call":  # ShareGPT's
        return [{"role": "assistant", "tool_calls": [{"function": to_structure(turn.get("value"))}]}]
    blocks = turn.get("content")
    if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
        return [turn]
    results = [_result(block) for block in blocks if block.get("type") == "tool_result"]
    calls = [_call(block) for block in blocks if block.get("type") in _CALLS]
    traces = [trace for block in blocks if block.get("type") in _REASONING and (trace := _trace(block))]
    texts = [block for block in blocks if block.get("type") not in ("tool_result", *_CALLS, *_REASONING)]
    if results and not texts:
        return results
    rest = {**turn, "content": texts}
    if calls:
        given = turn.get("tool_calls")
        rest["tool_calls"] = [*calls, *given] if isinstance(given, list) else calls
    if traces:
        rest["reasoning"] = "\n\n".join(traces)
    return [*results, rest]


def with_placeholders(turn: Any) -> Any:
    """A log cannot be mended, so a part that is not text, such as an image, gives way to its type in brackets."""
    if not isinstance(turn, dict) or not isinstance(turn.get("content"), list):
        return turn
    return {**turn, "content": [_as_text(part) for part in turn["content"]]}


def _as_text(part: Any) -> Any:
    if not isinstance(part, dict) or part.get("type") in _TEXTS or isinstance(part.get("text"), str):
        return part
    placeholder = f"[{part.get('type')!s:.40}]"
    notices.give(f"Only text is read, so {placeholder} stands in for each part of that type.")
    return {"type": "text", "text": placeholder}


def _result(block: Mapping[str, Any]) -> dict[str, Any]:
    return {"role": "tool", "content": block.get("content") or "", "tool_call_id": block.get("tool_use_id")}


def _call(block: Mapping[str, Any]) -> dict[str, Any]:
    arguments = block.get("input") or block.get("arguments") or {}
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False, default=str)
    return {"id": block.get("id"), "function": {"name": block.get("name"), "arguments": arguments}}


def _trace(block: Mapping[str, Any]) -> str | None:
    """Redacted reasoning is a cipher, of which only a summary can be read."""
    names = ("summary",) if block.get("redacted") else ("thinking", "reasoning", "text", "summary")
    return next((block[name] for name in names if isinstance(block.get(name), str) and block[name]), None)
