"""Inspect's logs, through Inspect's own reader."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from innersay.common.errors import InputError
from innersay.common.progress import say
from innersay.data.faults import blaming_the_file

_JSON_LOG = re.compile(rb'\s*\{\s*"version"\s*:\s*\d+\s*,\s*"status"\s*:')


def is_inspect_log(path: str) -> bool:
    file = Path(path).expanduser()
    if not file.is_file() or file.suffix not in (".eval", ".json"):
        return False
    with file.open("rb") as stream:
        return file.suffix == ".eval" or bool(_JSON_LOG.match(stream.read(200)))


def read_samples(path: str) -> Iterator[dict[str, Any]]:
    """A record for each sample, with its `id`, `messages`, `model`, `scores`, `target` and metadata."""
    try:
        from inspect_ai.log import read_eval_log, read_eval_log_samples
    except ImportError:
        raise InputError(
            f"{path} is an Inspect log, which needs Inspect. Run: pip install 'innersay[inspect]'"
        ) from None
    file = Path(path).expanduser()
    with blaming_the_file(path, "Inspect log", "Check it with `inspect log dump`."):
        # Sample by sample, Inspect would parse a whole .json log again each time.
        log = read_eval_log(file, header_only=file.suffix == ".eval", resolve_attachments=True)
        samples = log.samples or read_eval_log_samples(file, all_samples_required=False, resolve_attachments=True)
        has_epochs = (log.eval.config.epochs or 1) > 1
        for sample in samples:
            name = f"{sample.id}, epoch {sample.epoch}" if has_epochs else sample.id
            if not sample.messages:
                say(f"Warning: {path}: sample {name} ended before its first message, and is left out.")
                continue
            scores = {scorer: score.value for scorer, score in (sample.scores or {}).items()}
            about = {"model": log.eval.model, "scores": scores or None, "target": sample.target or None}
            yield {**sample.metadata, **about, "id": name, "messages": as_turns(sample.messages)}


def as_turns(messages: Any) -> list[dict[str, Any]]:
    """Inspect's `ChatMessage`s as a file would have them."""
    return [turn for message in messages for turn in _turns_of(message)]


def _turns_of(message: Any) -> Iterator[dict[str, Any]]:
    turn = message.model_dump(include={"role", "content"}, exclude_none=True)
    if message.role == "tool":
        turn |= {"name": message.function, "tool_call_id": message.tool_call_id}
        if message.error:
            turn["content"] = f"{message.text}\nError: {message.error.message}"
    if message.role != "assistant":
        yield turn
        return
    turn["tool_calls"] = [
        {"id": call.id, "function": {"name": call.function, "arguments": call.arguments}}
        for call in message.tool_calls or ()
    ]
    if isinstance(turn["content"], list):
        # A tool that the provider ran has its result inside the reply, which goes on after it.
        blocks = []
        for block in turn["content"]:
            blocks.append(block)
            if block["type"] == "tool_use":
                yield {"role": "assistant", "content": blocks}
                yield {"role": "tool", "content": block.get("error") or block["result"], "tool_call_id": block["id"]}
                blocks = []
        turn["content"] = blocks
    yield turn
