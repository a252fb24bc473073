"""A hosted model: answers and text, and no activations."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn

import numpy as np

from innersay.common.errors import InputError
from innersay.models.api import answers
from innersay.models.api.answers import Answer
from innersay.models.api.client import Client
from innersay.models.api.features import ServerFeatures
from innersay.models.api.responses import Response
from innersay.models.checks import check_asked, check_options, check_sampling
from innersay.models.types import Choices, Condition, ModelInfo, Prompt, Reply, Trace

ANSWER_TOKENS = 6  # for one sampled answer
UNVARIED = "sampled from a server that seems to ignore the temperature"
# The counts in `usage` that a report must mention.
REPORTED_FAULTS = ("refused", "cut off before any answer", "empty", "without logprobs", UNVARIED)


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
    features: Callable[[], ServerFeatures] = field(repr=False)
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
        return [_as_reply(response) for response in self._ask(prompts, max_tokens, float(temperature), samples)]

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
        if self.features().top_logprobs > 0:
            rows = self._listed_answers(prompts, options)
            return Choices(_probabilities(rows, options), _masses(rows), "top-k")
        rows = self._sampled_answers(prompts, options)
        return Choices(_probabilities(rows, options), _masses(rows), "sampled")

    def _needs_weights(self, *_: object, **__: object) -> NoReturn:
        raise InputError(
            f"{self.client.name} is hosted, so it cannot be read, scored, steered or adapted. Name a local model."
        )

    read = read_sites = score = gradient = _needs_weights

    def _ask(
        self, prompts: Sequence[Prompt], max_tokens: int, temperature: float, samples: Sequence[int], top: bool = False
    ) -> list[Response]:
        """With `top`, the server lists as many of the likeliest tokens as it will."""
        features = self.features()
        if features.reasons:
            max_tokens += self.thinking_budget
        requests = [
            features.request(self.condition.messages(prompt), max_tokens, temperature, sample)
            for prompt, sample in zip(prompts, samples, strict=True)
        ]
        if top:
            requests = [replace(request, top_logprobs=features.top_logprobs) for request in requests]
        responses = [_with_reasoning_apart(response) for response in self.client.complete(requests)]
        self._count_faults(responses)
        return responses

    def _count_faults(self, responses: Sequence[Response]) -> None:
        endings = Counter(response.ending for response in responses)
        endings_without_text = Counter(response.ending for response in responses if not response.text)
        self.usage["refused"] += endings["refusal"]
        self.usage["cut off before any answer"] += endings_without_text["length"]
        self.usage["empty"] += endings_without_text["stop"]

    def _listed_answers(self, prompts: Sequence[Prompt], options: Sequence[str]) -> list[Answer]:
        # At temperature 1, since some servers report probabilities after applying it.
        responses = self._ask(prompts, max_tokens=1, temperature=1.0, samples=[0] * len(prompts), top=True)
        unlisted = [response for response in responses if not response.top and response.ending != "refusal"]
        self.usage["without logprobs"] += len(unlisted)
        return [_listed_answer(response, options) for response in responses]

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
            responses = self._ask([prompts[row] for row in rows], ANSWER_TOKENS, 1.0, samples)
            for row, response in zip(rows, responses, strict=True):
                option = _option_given(response, options)
                if option is not None:
                    counts[row, option] += 1
            drawn[open_rows] = stop
            open_rows = [row for row in open_rows if not answers.settled(counts[row], stop)]
            start = stop
            stop = min(stop + stop // 5 + 1, self.max_samples)
        self.usage[UNVARIED] += len(prompts) if self.features().repeats_itself else 0
        return [answers.from_samples(row, total) for row, total in zip(counts, drawn, strict=True)]


def _listed_answer(response: Response, options: Sequence[str]) -> Answer:
    if response.ending == "refusal":
        return answers.from_top((), options)
    return answers.from_top(response.top, options)


def _option_given(response: Response, options: Sequence[str]) -> int | None:
    if response.ending == "refusal":
        return None
    return answers.option_in(response.text, options)


def _probabilities(rows: Sequence[Answer], options: Sequence[str]) -> np.ndarray:
    return np.reshape([row.probabilities for row in rows], (len(rows), len(options)))


def _masses(rows: Sequence[Answer]) -> np.ndarray:
    return np.array([row.mass for row in rows])


def _as_reply(response: Response) -> Reply:
    trace = Trace(response.reasoning, finished=bool(response.text)) if response.reasoning else None
    return Reply(response.text, response.ending, response.logprob, trace)


def _with_reasoning_apart(response: Response) -> Response:
    """Some servers leave the think tags in the text."""
    text = response.text.strip()
    if not text.startswith("<think>") and "</think>" not in text:
        return replace(response, text=text)
    reasoning, _, answer = text.removeprefix("<think>").partition("</think>")
    return replace(response, text=answer.strip(), reasoning=reasoning.strip(), logprob=None)
