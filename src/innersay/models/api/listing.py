"""Answers from a server that lists its likeliest tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from innersay.models.api import answers, faults, logprobs
from innersay.models.api.answers import Answer
from innersay.models.api.client import Client
from innersay.models.api.providers import Request
from innersay.models.api.reading import shows_reasoning
from innersay.models.api.responses import Response


@dataclass(frozen=True)
class _Reading:
    """What one reply shows."""

    answer: Answer | None  # None where the model reasons first
    fault: str | None = None
    is_put_off: bool = False


def listed_answers(client: Client, options: Sequence[str], requests: Sequence[Request]) -> list[Answer | None]:
    """Returns the answer to each request, or None where the model reasons first, and counts their faults.

    The first token decides, as it does for a local model. Only where it shows next to nothing and opens a lead-in is
    a longer reply asked for.

    Args:
        client: The model's client.
        options: The answers to choose among.
        requests: Each asks for one token, with its alternatives.
    """
    readings = [_at_first_token(response, options) for response in client.complete(requests)]
    rows = [row for row, reading in enumerate(readings) if reading.is_put_off]
    longer = client.complete([replace(requests[row], max_tokens=answers.LEAD_IN_TOKENS) for row in rows])
    for row, response in zip(rows, longer, strict=True):
        readings[row] = _after_lead_in(response, options) or readings[row]
    client.usage.update(reading.fault for reading in readings if reading.fault)
    return [reading.answer for reading in readings]


def _at_first_token(response: Response, options: Sequence[str]) -> _Reading:
    fault = faults.of_top(response)
    if fault == faults.CUT_OFF or (shows_reasoning(response) and fault != faults.REFUSED):
        return _Reading(None, faults.REASONED)
    if fault:
        return _Reading(answers.unknown(len(options)), fault)
    top = logprobs.usable(response.top)
    answer = answers.from_top(top, options)
    fault = faults.UNLISTED if answer.is_unknown else None
    return _Reading(answer, fault, is_put_off=bool(top) and answers.is_put_off(top, answer))


def _after_lead_in(response: Response, options: Sequence[str]) -> _Reading | None:
    """Returns None where the longer reply shows no more than the first token did."""
    if shows_reasoning(response):
        return _Reading(None, faults.REASONED)
    if faults.of_top(replace(response, top=response.top_after_lead_in)):
        return None
    answer = answers.from_top(logprobs.usable(response.top_after_lead_in), options)
    if answer.is_unknown or answer.mass < answers.LEAST_LATER_MASS:
        return None
    return _Reading(answer, faults.AFTER_LEAD_IN)
