"""What was said in one of lm-eval's samples: the prompt as it was sent, and the reply."""

from collections.abc import Mapping
from typing import Any

from innersay.common.errors import InputError
from innersay.data import chats

FIELDS = ("arguments", "resps", "filtered_resps", "doc_hash", "prompt_hash", "target_hash")


def is_sample(row: Mapping[str, Any]) -> bool:
    return row.get("arguments") is not None and row.get("resps") is not None


def sample_turns(row: Mapping[str, Any]) -> list[Any]:
    """In a task of multiple choice the model wrote nothing, so its reply is the likeliest continuation."""
    try:
        requests = [_values(request) for request in _values(row["arguments"])]
        responses = [response[0] for response in row["resps"]]
        if isinstance(responses[0], str):
            prompt, reply = requests[0][0], responses[0]
        else:
            logprobs = [float(response[0]) for response in responses]
            prompt, reply, *_ = requests[logprobs.index(max(logprobs))]
    except (IndexError, KeyError, TypeError, ValueError):
        raise InputError("`arguments` and `resps` are not as lm-eval writes them. Give `messages` instead.") from None
    if isinstance(prompt, list) and len(prompt) == 1:  # a chat for an API, as JSON
        [prompt] = prompt
    asked = chats.written_turns(prompt) if chats.is_chat(prompt) else [{"role": "user", "content": prompt}]
    return [*asked, {"role": "assistant", "content": reply}]


def _values(given: Any) -> list[Any]:
    """Older versions wrote lists, and newer ones objects."""
    return list(given.values() if isinstance(given, dict) else given)
