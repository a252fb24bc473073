"""What a server can do, found by asking it and not from the model's name."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from innersay.models.api.client import Client, Rejected
from innersay.models.api.providers import Request, Response
from innersay.models.types import Message, user

OPEN_QUESTION = user("Make up a name for a boat, and a six-digit number.")
FIRST_QUESTION = user("Is snow white? Answer with one word, Yes or No.")


@dataclass(frozen=True)
class Capabilities:
    top_logprobs: int = 20
    temperature: bool = True
    limit_name: str = "max_tokens"
    reasons: bool = False  # its reasoning counts toward the limit on tokens
    do_sample: bool = False
    repeats_itself: bool = False  # at temperature 1, so that its samples show no uncertainty

    def request(self, messages: Sequence[Message], max_tokens: int, temperature: float, sample: int = 0) -> Request:
        turns = [{"role": turn["role"], "content": turn["content"]} for turn in messages]
        heat = temperature if self.temperature else None
        return Request(
            turns, max_tokens, heat, min(self.top_logprobs, 1), self.limit_name, self.do_sample and bool(heat), sample
        )


def _accepted(client: Client) -> tuple[Capabilities, Response, bool]:
    """Gives up what each complaint names, or else the next thing that the server may dislike. Says if it guessed."""
    now, guessed = Capabilities(top_logprobs=20 if client.provider.package == "openai" else 0), False
    while True:
        try:
            request = replace(now.request([FIRST_QUESTION], 16, 0.0), top_logprobs=now.top_logprobs)
            return now, client.complete([request])[0], guessed
        except Rejected as complaint:
            steps = {
                "top_logprobs": replace(now, top_logprobs=5 if now.top_logprobs > 5 else 0),
                "logprobs": replace(now, top_logprobs=0),
                "temperature": replace(now, temperature=False),
                "max_tokens": replace(now, limit_name="max_completion_tokens"),
            }
            if not (left := {word: step for word, step in steps.items() if step != now}):
                raise
            named = [step for word, step in left.items() if word in str(complaint)]
            now, guessed = (named or list(left.values()))[0], guessed or not named


def _varies(client: Client, can: Capabilities) -> bool:
    with suppress(Rejected):
        return (
            len({one.text for one in client.complete([can.request([OPEN_QUESTION], 16, 1.0, i) for i in range(4)])}) > 1
        )
    return False


def discover(client: Client) -> Capabilities:
    if known := client.recall("capabilities"):
        return Capabilities(**known)
    found, response, guessed = _accepted(client)
    if guessed:  # the complaints may have been passing ones, as of a model that is still loading
        found, response, _ = _accepted(client)
    silent = response.ending == "length" and not response.text.strip()
    reasons = silent or bool(response.reasoning) or "think>" in response.text
    if response.ending == "length" and not reasons:  # where the template opens the tag, only its end shows
        (longer,) = client.complete([found.request([FIRST_QUESTION], 512, 0.0)])
        reasons = "</think>" in longer.text
    # After reasoning, the first token's probabilities are not the answer's.
    found = replace(found, top_logprobs=found.top_logprobs if response.top and not reasons else 0, reasons=reasons)
    # Sampling will stand in for logprobs, and some compatible servers take a temperature only to ignore it.
    if client.provider.package == "openai" and not (found.top_logprobs or reasons or _varies(client, found)):
        switched = replace(found, do_sample=True)
        found = switched if _varies(client, switched) else replace(found, repeats_itself=True)
    client.remember(asdict(found), "capabilities")
    return found
