"""A hosted model: answers and text, and no activations."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn

import numpy as np

from innersay.common.errors import InputError
from innersay.models.api import answers
from innersay.models.api.capabilities import Capabilities
from innersay.models.api.client import Client
from innersay.models.api.providers import Response
from innersay.models.types import (
    Choices,
    Condition,
    ModelInfo,
    Prompt,
    Reply,
    Trace,
    check_asked,
    check_options,
    check_sampling,
)

ANSWER_TOKENS = 6
UNVARIED = "sampled from a server that seems to ignore the temperature"
# The counts in `usage` that a report must mention.
REPORTED_FAULTS = ("refused", "cut off before any answer", "empty", "without logprobs", UNVARIED)


@dataclass(frozen=True)
class HostedModel:
    client: Client = field(repr=False)
    capabilities: Callable[[], Capabilities] = field(repr=False)  # asks the server the first time
    max_samples: int
    thinking_budget: int
    condition: Condition = field(default_factory=Condition)

    @property
    def info(self) -> ModelInfo:
        note = "A hosted model's activations cannot be read, and its provider may change it under the same name."
        limits = (
            f"Draws without logprobs: up to {self.max_samples}. Tokens for reasoning: up to {self.thinking_budget}."
        )
        return ModelInfo(self.client.name, self.client.provider.address, notes=(note, limits))

    @property
    def usage(self) -> Counter[str]:
        return self.client.usage

    def under(self, condition: Condition) -> "HostedModel":
        if condition.thinking:
            raise InputError("A hosted model reasons as its server is set to. Leave out --thinking.")
        if condition.adapter or condition.steering:
            self._needs_weights()
        return replace(self, condition=self.condition.updated(condition))

    def _needs_weights(self, *_: object, **__: object) -> NoReturn:
        raise InputError(
            f"{self.client.name} is hosted, so it cannot be read, scored, steered or adapted. Name a local model."
        )

    read = read_sites = score = _needs_weights

    def _ask(
        self, prompts: Sequence[Prompt], max_tokens: int, temperature: float, samples: Sequence[int], top: bool = False
    ) -> list[Response]:
        can = self.capabilities()
        room = max_tokens + (self.thinking_budget if can.reasons else 0)
        requests = [
            can.request(self.condition.messages(prompt), room, temperature, sample)
            for prompt, sample in zip(prompts, samples, strict=True)
        ]
        if top:
            requests = [replace(request, top_logprobs=can.top_logprobs) for request in requests]
        responses = [_without_reasoning(response) for response in self.client.complete(requests)]
        self.usage["refused"] += sum(one.ending == "refusal" for one in responses)
        self.usage["cut off before any answer"] += sum(one.ending == "length" and not one.text for one in responses)
        self.usage["empty"] += sum(one.ending == "stop" and not one.text for one in responses)
        return responses

    def generate(
        self,
        prompts: Sequence[Prompt],
        *,
        max_tokens: int = 64,
        temperature: float = 0.0,
        seed: int | Sequence[int] = 0,
    ) -> list[Reply]:
        """The seed only tells samples apart in the cache. Servers do not repeat themselves."""
        check_asked(prompts)
        check_sampling(prompts, max_tokens, temperature, seed)
        seeds = np.broadcast_to(seed if temperature else 0, len(prompts)).tolist()
        return [
            Reply(one.text, one.ending, one.logprob, Trace(one.reasoning, bool(one.text)) if one.reasoning else None)
            for one in self._ask(prompts, max_tokens, float(temperature), seeds)
        ]

    def choose(self, prompts: Sequence[Prompt], options: Sequence[str], *, layers: Sequence[int] = ()) -> Choices:
        if layers:
            self._needs_weights()
        check_asked(prompts)
        check_options(options)
        listed = self.capabilities().top_logprobs > 0
        if listed:  # at temperature 1, since some servers report probabilities after applying it
            responses = self._ask(prompts, 1, 1.0, [0] * len(prompts), top=True)
            self.usage["without logprobs"] += sum(not one.top and one.ending != "refusal" for one in responses)
            rows = [answers.from_top(() if one.ending == "refusal" else one.top, options) for one in responses]
        else:
            rows = self._sample(prompts, options)
            self.usage[UNVARIED] += len(prompts) * self.capabilities().repeats_itself
        probabilities = np.reshape([row for row, _ in rows], (len(prompts), len(options)))
        return Choices(probabilities, np.array([mass for _, mass in rows]), "top-k" if listed else "sampled")

    def _sample(self, prompts: Sequence[Prompt], options: Sequence[str]) -> list[tuple[np.ndarray, float]]:
        counts, drawn = np.zeros((len(prompts), len(options))), np.zeros(len(prompts), int)
        open_rows, start, stop = list(range(len(prompts))), 0, min(answers.FEWEST_SAMPLES, self.max_samples)
        while open_rows and start < stop:
            draws = [(row, sample) for row in open_rows for sample in range(start, stop)]
            responses = self._ask([prompts[row] for row, _ in draws], ANSWER_TOKENS, 1.0, [s for _, s in draws])
            for (row, _), response in zip(draws, responses, strict=True):
                if response.ending != "refusal" and (index := answers.option_in(response.text, options)) is not None:
                    counts[row, index] += 1
            drawn[open_rows] = stop
            open_rows = [row for row in open_rows if not answers.settled(counts[row], stop)]
            start, stop = stop, min(stop + stop // 5 + 1, self.max_samples)
        return [answers.from_samples(row, n) for row, n in zip(counts, drawn, strict=True)]


def _without_reasoning(response: Response) -> Response:
    """Some servers leave the think tags in the text."""
    text = response.text.strip()
    if not text.startswith("<think>") and "</think>" not in text:
        return replace(response, text=text)
    reasoning, _, answer = text.removeprefix("<think>").partition("</think>")
    return replace(response, text=answer.strip(), reasoning=reasoning.strip(), logprob=None)
