"""Written replies from a hosted model, with room for its reasoning where it needs that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from innersay.models.api import answers, faults, reading
from innersay.models.api.client import Client
from innersay.models.api.features import KnownFeatures
from innersay.models.api.providers import Request
from innersay.models.api.responses import Response
from innersay.models.cache import digest


@dataclass(frozen=True)
class Writer:
    """Gets responses whose text is the answer alone, and counts their faults.

    Attributes:
        client: The model's client.
        features: What is known of its server.
        thinking_budget: The further tokens that a model which reasons is allowed.
    """

    client: Client
    features: KnownFeatures
    thinking_budget: int

    def write(self, requests: Sequence[Request], for_an_option: bool = False) -> list[Response]:
        """Returns a response for each request.

        Args:
            requests: What to ask. Their limits on tokens leave out any reasoning.
            for_an_option: Whether a reply that is cut off in words such as "The answer is" gets more tokens.
        """
        responses: dict[int, Response] = {}
        with_budget = list(range(len(requests)))
        if not self.features().reasons:
            responses = self._ask(requests, range(len(requests)), further_tokens=0)
            if for_an_option:
                cramped = _rows_to_ask_again(requests, responses, _ends_in_lead_in)
                responses |= self._ask(requests, cramped, answers.LEAD_IN_TOKENS)
            if any(map(reading.lacks_opening_tag, responses.values())):
                self.features.learn_that_it_reasons()
            with_budget = _rows_to_ask_again(requests, responses, self._may_end_in_reasoning)
        responses |= self._ask(requests, with_budget, self.thinking_budget)
        had_budget = set(with_budget)
        return [self._answer_in(response, row in had_budget) for row, response in responses.items()]

    def _ask(self, requests: Sequence[Request], rows: Sequence[int], further_tokens: int) -> dict[int, Response]:
        asked = [replace(requests[row], max_tokens=requests[row].max_tokens + further_tokens) for row in rows]
        return dict(zip(rows, self.client.complete(asked), strict=True))

    def _may_end_in_reasoning(self, response: Response) -> bool:
        """Hidden reasoning leaves no text, and reasoning without an opening tag looks like any other."""
        if response.ending != "length":
            return False
        return reading.shows_reasoning(response) or not response.text or self.features().reasons

    def _answer_in(self, response: Response, had_budget: bool) -> Response:
        apart = reading.with_reasoning_apart(response, had_budget)
        if fault := faults.of_text(apart):
            self.client.usage[fault] += 1
        mended = replace(apart, text=reading.mended(apart.text), reasoning=reading.mended(apart.reasoning))
        if (mended.text, mended.reasoning) != (apart.text, apart.reasoning):
            self.client.usage[faults.MENDED] += 1
        return mended


def _ends_in_lead_in(response: Response) -> bool:
    if response.ending != "length" or reading.shows_reasoning(response):
        return False
    return bool(response.text) and answers.is_lead_in(response.text)


def _rows_to_ask_again(
    requests: Sequence[Request], responses: dict[int, Response], is_cramped: Callable[[Response], bool]
) -> list[int]:
    """All draws of a prompt are made again if one was cramped, or the short ones would count for too much."""
    prompts = [digest(request.messages) for request in requests]
    cramped = {prompts[row] for row, response in responses.items() if is_cramped(response)}
    return [row for row, prompt in enumerate(prompts) if prompt in cramped]
