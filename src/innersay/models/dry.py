"""A stand-in that counts what a study would ask of a model, and answers at random."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from os.path import commonprefix

import numpy as np
from numpy.typing import ArrayLike

from innersay.common.messages import turns_to_read
from innersay.models.arrays import BYTES_A_VALUE
from innersay.models.types import (
    Activations,
    Choices,
    Condition,
    Gradients,
    Message,
    ModelInfo,
    Prompt,
    Reply,
    Scores,
    Site,
    SteeredPart,
    Turn,
)

CHARACTERS_A_TOKEN = 4
TOKENS_A_TURN = 4
EFFICIENCY = 0.6  # of a whole run, against bare matrix products
BYTES_A_REQUEST = 1000
NOISE_WIDTH = 8  # the real width is counted, but a study goes on as well with less
# Marks the counts of `choose`. They are kept apart, since a server without logprobs is asked many times for each.
CHOICE = "choice_"


def _distinct_characters(texts: Sequence[str]) -> int:
    """Counts the texts' characters, with each beginning that they share counted once."""
    shared = sum(len(commonprefix(pair)) for pair in pairwise(sorted(texts)))  # noqa: RUF071, as these are no paths
    return sum(map(len, texts)) - shared


@dataclass(frozen=True)
class DryModel:
    """A `Model` that does no work, but counts the work that the real one would do.

    Attributes:
        info: That of the model which it stands in for. It states the same capabilities, except training.
        usage: The requests, tokens and activation values so far. Stand-ins for one model may share it.
        condition: It counts toward the length of each prompt.
        random: The source of its answers.
    """

    info: ModelInfo
    usage: Counter[str] = field(default_factory=Counter)
    condition: Condition = field(default_factory=Condition)
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def __post_init__(self) -> None:
        capabilities = replace(self.info.capabilities, training=False)
        object.__setattr__(self, "info", replace(self.info, stated_capabilities=capabilities))

    def under(self, condition: Condition) -> "DryModel":
        """Returns a stand-in that adds to the same counts.

        Args:
            condition: What would be done to the model.
        """
        return replace(self, condition=self.condition.updated(condition))

    def choose(self, prompts: Sequence[Prompt], options: Sequence[str], *, layers: Sequence[int] = ()) -> Choices:
        """Counts the questions, and returns random probabilities.

        Args:
            prompts: The questions.
            options: The answers to choose among.
            layers: The layers to give random activations for.
        """
        self._count(prompts, output_tokens=1, prefix=CHOICE)
        probabilities = self.random.dirichlet(np.ones(len(options)), len(prompts))
        activations = self._noise(len(prompts), layers, "last") if layers else None
        return Choices(probabilities, np.ones(len(prompts)), "exact", activations)

    def generate(
        self,
        prompts: Sequence[Prompt],
        *,
        max_tokens: int = 64,
        temperature: float = 0.0,
        seed: int | Sequence[int] = 0,
    ) -> list[Reply]:
        """Counts the prompts, and returns filler replies.

        Args:
            prompts: What to reply to.
            max_tokens: The length of every reply, so that the count is an upper bound.
            temperature: It makes no difference.
            seed: It makes no difference.
        """
        self._count(prompts, output_tokens=max_tokens, further_tokens=max_tokens * len(prompts))
        return [Reply("word" * max_tokens, "stop", 0.0) for _ in prompts]

    def read(
        self, prompts: Sequence[Prompt], *, site: Site = "last", layers: Sequence[int] | None = None
    ) -> Activations:
        """Counts the prompts, and returns random activations.

        Args:
            prompts: The texts or conversations.
            site: Where they would be read.
            layers: The layers that would be read. None is all of them.
        """
        return self.read_sites(prompts, [site], layers=layers)[site]

    def read_sites(
        self, prompts: Sequence[Prompt], sites: Sequence[Site], *, layers: Sequence[int] | None = None
    ) -> dict[Site, Activations]:
        """Counts the prompts once, and returns random activations for each site.

        Args:
            prompts: The texts or conversations.
            sites: Where they would be read.
            layers: The layers that would be read. None is all of them.
        """
        if layers is None:
            layers = range(self.info.layers)
        self._count(prompts)
        return {site: self._noise(len(prompts), layers, site) for site in sites}

    def read_turns(
        self,
        transcripts: Sequence[Sequence[Message]],
        sites: Sequence[Site],
        *,
        layers: Sequence[int],
        direction: ArrayLike | None = None,
    ) -> list[list[Turn]]:
        """Counts the transcripts, and returns random activations for their turns.

        Args:
            transcripts: The conversations. One without a reply is read at its last turn.
            sites: Where to read in each turn.
            layers: The layers to read.
            direction: A vector onto which each token of a turn is projected, at the first of the layers.
        """
        self._count(transcripts)

        def turn(index: int) -> Turn:
            return Turn(index, np.stack([self._noise(1, layers, site).values[0] for site in sites]), math.inf)

        return [[turn(index) for index in turns_to_read(transcript)] for transcript in transcripts]

    def score(self, prompts: Sequence[Prompt], continuations: Sequence[Sequence[str]]) -> Scores:
        """Counts the prompts and their continuations, and returns random scores.

        Args:
            prompts: What comes before the continuations.
            continuations: Equally many texts for each prompt.
        """
        characters = sum(map(_distinct_characters, continuations))
        self._count(prompts, further_tokens=characters / CHARACTERS_A_TOKEN)
        shape = np.shape(continuations)
        return Scores(-self.random.exponential(size=shape), np.ones(shape, int))

    def gradient(
        self,
        prompts: Sequence[Prompt],
        pairs: Sequence[Sequence[str]],
        *,
        layers: Sequence[int],
        on: SteeredPart = "both",
    ) -> Gradients:
        """Counts the forward and the backward pass, and returns random gradients.

        Args:
            prompts: What comes before the continuations.
            pairs: Two continuations for each prompt.
            layers: The layers to give gradients for.
            on: The positions that would be steered. The backward pass covers only those.
        """
        characters = sum(map(_distinct_characters, pairs))
        steered = characters
        if on != "generated":
            steered += sum(len(self._as_text(prompt)) for prompt in prompts)
        self._count(prompts, further_tokens=(characters + steered) / CHARACTERS_A_TOKEN)
        noise = self._noise(len(prompts), layers, "last")
        return Gradients(self.random.standard_normal(len(prompts)), noise.values, noise.layers)

    def _count(
        self, prompts: Sequence[Prompt], *, output_tokens: int = 0, further_tokens: float = 0, prefix: str = ""
    ) -> None:
        """`output_tokens` are for each prompt. `further_tokens` are all those computed beyond the prompts."""
        texts = [self._as_text(prompt) for prompt in prompts]
        self.usage[f"{prefix}requests"] += len(prompts)
        self.usage[f"{prefix}input_tokens"] += sum(map(len, texts)) // CHARACTERS_A_TOKEN
        self.usage[f"{prefix}output_tokens"] += output_tokens * len(prompts)
        self.usage["computed_tokens"] += round(_distinct_characters(texts) / CHARACTERS_A_TOKEN + further_tokens)

    def _as_text(self, prompt: Prompt) -> str:
        control_tokens = " " * (TOKENS_A_TURN * CHARACTERS_A_TOKEN)
        return "".join(turn["content"] + control_tokens for turn in self.condition.messages(prompt))

    def _noise(self, rows: int, layers: Sequence[int], site: Site) -> Activations:
        self.usage["activations"] += rows * len(layers) * self.info.width
        values = self.random.standard_normal((rows, len(layers), NOISE_WIDTH), np.float32)
        return Activations(values, tuple(layers), site)


def totals(usage: Counter[str], samples: int = 1, answer_tokens: int = 1) -> dict[str, int]:
    """Returns the `requests`, `input_tokens` and `output_tokens`, with those of the choices added in.

    Args:
        usage: A stand-in's counts.
        samples: The requests that one choice takes.
        answer_tokens: The tokens that each of those requests is allowed.
    """
    factors = {"requests": samples, "input_tokens": samples, "output_tokens": samples * answer_tokens}
    return {name: usage[name] + factor * usage[CHOICE + name] for name, factor in factors.items()}


def seconds(info: ModelInfo, usage: Counter[str], device: str | None) -> float:
    """Returns about how long a local model's work would take on this machine. No weights are loaded.

    Args:
        info: The model's size and dtype.
        usage: Its stand-in's counts.
        device: Where it would run. None is the default device.
    """
    from innersay.models.local.kernels import operations_a_second  # imports torch

    operations = 2 * info.parameters * usage["computed_tokens"]
    return operations / (EFFICIENCY * operations_a_second(device, info.dtype))


def disk_bytes(usage: Counter[str]) -> int:
    """Returns about how much a run would write. Activations are kept twice, in the cache and in the run's folder.

    Args:
        usage: A stand-in's counts.
    """
    return 2 * BYTES_A_VALUE * usage["activations"] + BYTES_A_REQUEST * totals(usage)["requests"]
