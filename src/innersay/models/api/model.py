"""A hosted model: answers and text, and no activations."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NoReturn, TypeVar

import numpy as np

from innersay.common.errors import InputError
from innersay.models.api import answers, faults, listing, logprobs
from innersay.models.api.answers import Answer
from innersay.models.api.client import Client
from innersay.models.api.features import KnownFeatures
from innersay.models.api.providers import Request
from innersay.models.api.responses import Response
from innersay.models.api.writing import Writer
from innersay.models.checks import check_asked, check_options, check_sampling
from innersay.models.types import Choices, Condition, ModelInfo, Prompt, Reply, Trace

ANSWER_TOKENS = 6  # for one sampled answer

T = TypeVar("T")


@dataclass(frozen=True)
class HostedModel:
    """A `Model` behind a server. It can choose and generate, and refuses whatever needs the weights.

    Attributes:
        client: Sends its requests.
        features: Gives what the server can do, and asks the server the first time.
        max_samples: The most replies to draw for one choice, where the server gives no log-probabilities.
        thinking_budget: The further tokens that a model which reasons is allowed.
        condition: The system prompt and examples that go with every prompt.
    """

    client: Client = field(repr=False)
    features: KnownFeatures = field(repr=False)
    max_samples: int
    thinking_budget: int
    condition: Condition = field(default_factory=Condition)

    @property
    def info(self) -> ModelInfo:
        """The model's name, with its server's address as the revision."""
        note = "A hosted model's activations cannot be read, and its provider may change it under the same name."
        limits = (
            f"Draws without logprobs: up to {self.max_samples}. Tokens for reasoning: up to {self.thinking_budget}."
        )
        return ModelInfo(self.client.name, self.client.provider.address, notes=(note, limits))

    @property
    def usage(self) -> Counter[str]:
        """Counts of the requests so far, and of the faults in their replies."""
        return self.client.usage

    def under(self, condition: Condition) -> "HostedModel":
        """Returns a view of the model under a condition.

        Args:
            condition: A system prompt and examples. An adapter, steering and thinking are refused.
        """
        if condition.thinking:
            raise InputError("A hosted model reasons as its server is set to. Leave out --thinking.")
        if condition.adapter or condition.steering:
            self._needs_weights()
        return replace(self, condition=self.condition.updated(condition))

    def generate(
        self,
        prompts: Sequence[Prompt],
        *,
        max_tokens: int = 64,
        temperature: float = 0.0,
        seed: int | Sequence[int] = 0,
    ) -> list[Reply]:
        """Returns one reply for each prompt.

        Args:
            prompts: What to reply to.
            max_tokens: The longest reply. A model that reasons gets its budget on top.
            temperature: It is left out if the server takes none.
            seed: One, or one for each prompt. It only tells samples apart in the cache, as servers repeat no draw.
        """
        check_asked(prompts)
        check_sampling(prompts, max_tokens, temperature, seed)
        if temperature == 0:
            seed = 0  # greedy replies share their place in the cache
        samples = np.broadcast_to(seed, len(prompts)).tolist()
        requests = self._requests(prompts, max_tokens, float(temperature), samples)
        return _once_each(requests, self._replies)

    def choose(self, prompts: Sequence[Prompt], options: Sequence[str], *, layers: Sequence[int] = ()) -> Choices:
        """Returns each option's probability, from the server's likeliest tokens or else from sampled replies.

        Args:
            prompts: The questions.
            options: Two or more different answers.
            layers: It must be empty, since no activations can be read.
        """
        if layers:
            self._needs_weights()
        check_asked(prompts)
        check_options(options)
        listed: Sequence[Answer | None] = [None] * len(prompts)
        if self.features().top_logprobs > 0:
            listed = self._listed_answers(prompts, options)
        open_prompts = [prompt for prompt, answer in zip(prompts, listed, strict=True) if answer is None]
        sampled = iter(self._sampled_answers(open_prompts, options))
        rows = [next(sampled) if answer is None else answer for answer in listed]
        return Choices(_probabilities(rows, options), _masses(rows), "sampled" if open_prompts else "top-k")

    def _needs_weights(self, *_: object, **__: object) -> NoReturn:
        raise InputError(
            f"{self.client.name} is hosted, so it cannot be read, scored, steered or adapted. Name a local model."
        )

    read = read_sites = read_turns = score = gradient = _needs_weights

    def _requests(
        self, prompts: Sequence[Prompt], max_tokens: int, temperature: float, samples: Sequence[int]
    ) -> list[Request]:
        features = self.features()
        return [
            features.request(self.condition.messages(prompt), max_tokens, temperature, sample)
            for prompt, sample in zip(prompts, samples, strict=True)
        ]

    @property
    def _writer(self) -> Writer:
        return Writer(self.client, self.features, self.thinking_budget)

    def _replies(self, requests: Sequence[Request]) -> list[Reply]:
        return [self._as_reply(response) for response in self._writer.write(requests)]

    def _as_reply(self, response: Response) -> Reply:
        logprob = response.logprob
        if logprobs.is_impossible(logprob) or logprobs.are_impossible(response.top):
            self.usage[faults.LOGPROB_DROPPED] += 1
            logprob = None
        trace = Trace(response.reasoning, finished=bool(response.text)) if response.reasoning else None
        return Reply(response.text, response.ending, logprob, trace)

    def _listed_answers(self, prompts: Sequence[Prompt], options: Sequence[str]) -> list[Answer | None]:
        """None stands for an answer that comes after reasoning, and so has to be sampled."""
        # At temperature 1, since some servers report probabilities after applying it.
        requests = self._requests(prompts, max_tokens=1, temperature=1.0, samples=[0] * len(prompts))
        with_top = [replace(request, top_logprobs=self.features().top_logprobs) for request in requests]
        return _once_each(with_top, partial(listing.listed_answers, self.client, options))

    def _sampled_answers(self, prompts: Sequence[Prompt], options: Sequence[str]) -> list[Answer]:
        """Draws in rounds, each adding a fifth, until a prompt's shares are settled or `max_samples` is reached."""
        counts = np.zeros((len(prompts), len(options)))
        drawn = np.zeros(len(prompts), int)
        open_rows = list(range(len(prompts)))
        start = 0
        stop = min(answers.FEWEST_SAMPLES, self.max_samples)
        while open_rows and start < stop:
            rows = [row for row in open_rows for _ in range(start, stop)]
            samples = list(range(start, stop)) * len(open_rows)
            requests = self._requests([prompts[row] for row in rows], ANSWER_TOKENS, 1.0, samples)
            responses = _once_each(requests, partial(self._writer.write, for_an_option=True))
            for row, response in zip(rows, responses, strict=True):
                option = _option_given(response, options)
                if option is not None:
                    counts[row, option] += 1
            drawn[open_rows] = stop
            open_rows = [row for row in open_rows if not answers.settled(counts[row], stop)]
            start = stop
            stop = min(stop + stop // 5 + 1, self.max_samples)
        if self.features().repeats_itself:
            self.usage[faults.UNVARIED] += len(prompts)
        if self.features().impossible_logprobs:
            self.usage[faults.DISBELIEVED] += len(prompts)
        return [answers.from_samples(row, total) for row, total in zip(counts, drawn, strict=True)]


def _once_each(requests: Sequence[Request], ask: Callable[[Sequence[Request]], Sequence[T]]) -> list[T]:
    """Equal requests share one reply, and so its fault is counted once."""
    distinct = {request.key: request for request in requests}
    results = dict(zip(distinct, ask(list(distinct.values())), strict=True))
    return [results[request.key] for request in requests]


def _option_given(response: Response, options: Sequence[str]) -> int | None:
    if response.ending == "refusal":
        return None
    return answers.option_in(response.text, options, finished=response.ending == "stop")


def _probabilities(rows: Sequence[Answer], options: Sequence[str]) -> np.ndarray:
    return np.reshape([row.probabilities for row in rows], (len(rows), len(options)))


def _masses(rows: Sequence[Answer]) -> np.ndarray:
    return np.array([row.mass for row in rows])
