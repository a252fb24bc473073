"""What a study knows of a model."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Literal, Protocol, Self

import numpy as np

from innersay.common.errors import InputError
from innersay.models import arrays

# `role` and `content`. A closing assistant turn may also carry its `reasoning`.
Message = Mapping[str, str]
Prompt = str | Sequence[Message]
Site = Literal["last", "end_of_turn", "prompt_last", "prompt_mean", "reply_mean", "end_of_reasoning"]

TextFormat = Literal["raw", "chat"]  # whether a text is read bare, or inside the chat template

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def pinned_name(name: str, revision: str) -> str:
    """With the hub's commit, where the revision is one. A folder's digest is shorter, and a server's is an address."""
    return f"{name.partition('@')[0]}@{revision}" if re.fullmatch("[0-9a-f]{40}", revision) else name


def system(text: str) -> Message:
    return {"role": "system", "content": text}


def user(text: str) -> Message:
    return {"role": "user", "content": text}


def assistant(text: str) -> Message:
    return {"role": "assistant", "content": text}


@dataclass(frozen=True, eq=False)
class Steering:
    """Adds dose x direction to the output of one block. Either may be given once, or for each prompt."""

    direction: np.ndarray  # width, or prompts x width
    layer: int
    dose: float | Sequence[float] | np.ndarray = 1.0
    on: Literal["prompt", "generated", "both"] = "both"


@dataclass(frozen=True)
class Condition:
    """What is done to the model. A field replaces what an outer condition set, unless it is left at None."""

    system: str | None = None
    examples: Sequence[Message] | None = None
    adapter: str | None = None  # a folder or hub name; "" is the model without an adapter
    steering: Steering | None = None
    thinking: bool | None = None

    def updated(self, inner: "Condition") -> "Condition":
        values = {f.name: getattr(inner, f.name) for f in fields(inner)}
        return replace(self, **{name: value for name, value in values.items() if value is not None})

    def messages(self, prompt: Prompt) -> list[Message]:
        """The whole conversation. A system turn in the prompt follows the condition's, in one turn."""
        turns = [user(prompt)] if isinstance(prompt, str) else list(prompt)
        for turn in turns:
            if not isinstance(turn, Mapping) or not all(isinstance(turn.get(key), str) for key in ("role", "content")):
                raise InputError(f"{turn!r:.80} is not a chat message. Give it a `role` and a `content` text.")
        opening = [self.system] if self.system else []
        while turns and turns[0]["role"] == "system":
            opening.append(turns.pop(0)["content"])
        if not turns:
            raise InputError("A prompt has no user turn. Add one.")
        head = [system("\n\n".join(opening))] if opening else []
        return [*head, *(self.examples or ()), *turns]


def check_batch(prompts: Sequence[Prompt]) -> None:
    """A lone prompt is also a sequence, and would be read letter by letter or turn by turn."""
    if isinstance(prompts, str) or any(isinstance(prompt, Mapping) for prompt in prompts):
        raise InputError("Expected a list of prompts and got a single one. Wrap it: [prompt].")


def check_asked(prompts: Sequence[Prompt]) -> None:
    """A template closes the assistant's turn, so what followed it would be no reply and no continuation."""
    check_batch(prompts)
    for number, prompt in enumerate(prompts, 1):
        if Condition().messages(prompt)[-1]["role"] == "assistant":
            raise InputError(f"Prompt {number} ends with the assistant's turn. End it with the user's.")


def check_options(options: Sequence[str]) -> None:
    if isinstance(options, str) or len({o.strip().lower() for o in options} - {""}) < max(len(options), 2):
        raise InputError(f"Give a list of two or more different options, not {options!r}.")


def check_sampling(prompts: Sequence[Prompt], max_tokens: int, temperature: float, seed: int | Sequence[int]) -> None:
    if max_tokens < 1 or not temperature >= 0 or np.shape(seed) not in ((), (len(prompts),)):
        raise InputError("Give max_tokens of 1 or more, a temperature of 0 or more, and one seed or one each.")


@dataclass(frozen=True)
class Ray:
    """Workers that each hold a copy of the model. What is left at None is chosen from the cluster's resources."""

    address: str | None = None  # None starts a Ray on this machine's loopback
    workers: int | None = None
    cpus: int | None = None  # for each worker
    gpus: int | None = None


@dataclass(frozen=True)
class Capabilities:
    """What a model can do beyond answering, which every model can.

    Attributes:
        weights: Its weights are at hand, so it is known by their contents and can wear an adapter.
        activations: Its activations can be read and steered.
        scoring: It gives the probability of any continuation.
        training: An adapter can be trained for it. A dry run's stand-in lacks only this.
    """

    weights: bool = False
    activations: bool = False
    scoring: bool = False
    training: bool = False


LOCAL = Capabilities(weights=True, activations=True, scoring=True, training=True)
HOSTED = Capabilities()


@dataclass(frozen=True)
class ModelInfo:
    name: str
    revision: str = ""  # a hub commit, a digest of a folder's files, or a server's address
    dtype: str = ""
    layers: int = 0  # 0 where activations cannot be read
    width: int = 0
    adapter: str = ""
    adapter_digest: str = ""
    thinking_budget: int = 0  # 0 with reasoning off
    notes: tuple[str, ...] = ()
    parameters: int = 0  # 0 where unknown
    stated_capabilities: Capabilities | None = None

    @property
    def capabilities(self) -> Capabilities:
        """What the model can do. A `Model` from elsewhere that states nothing counts as local if it has layers."""
        if self.stated_capabilities is not None:
            return self.stated_capabilities
        return LOCAL if self.layers else HOSTED


@dataclass(frozen=True, eq=False)
class Activations:
    """Layer i is the output of block i, from 0, before any final norm."""

    values: np.ndarray = field(repr=False)  # items x layers x width, float32
    layers: tuple[int, ...]
    site: str = "last"
    model: str = ""
    device: str = "cpu"  # the model's; probes are fitted there
    format: TextFormat | None = None  # None where the rows differ, or it was not recorded

    def at(self, layer: int) -> np.ndarray:
        return arrays.layer_of(self.values, self.layers.index(layer))

    def only(self, layer: int) -> "Activations":
        return replace(self, values=self.at(layer)[:, None], layers=(layer,))

    def take(self, rows: np.ndarray) -> "Activations":
        return replace(self, values=arrays.by_layer(len(self.layers), lambda i: arrays.layer_of(self.values, i)[rows]))

    @staticmethod
    def stack(parts: Sequence["Activations"]) -> "Activations":
        def joined(index: int) -> np.ndarray:
            return np.concatenate([arrays.layer_of(part.values, index) for part in parts])

        return replace(parts[0], values=arrays.by_layer(len(parts[0].layers), joined))


@dataclass(frozen=True)
class Trace:
    text: str
    finished: bool  # False where the budget ran out and the reasoning was closed by force


@dataclass(frozen=True, eq=False)
class Choices:
    probabilities: np.ndarray  # prompts x options, summing to 1; NaN where unknown
    mass: np.ndarray  # the probability that fell on any option
    source: Literal["exact", "top-k", "sampled"]
    activations: Activations | None = None
    traces: tuple[Trace, ...] = ()


@dataclass(frozen=True)
class Reply:
    text: str
    ending: Literal["stop", "length", "refusal"]
    logprob: float | None = None
    trace: Trace | None = None

    @property
    def whole(self) -> str:
        """With its reasoning."""
        return f"{self.trace.text}\n\n{self.text}" if self.trace else self.text

    def message(self) -> Message:
        """The reply as a turn, to read its activations or to go on with the conversation."""
        return {**assistant(self.text), **({"reasoning": self.trace.text} if self.trace else {})}


@dataclass(frozen=True, eq=False)
class Scores:
    logprobs: np.ndarray  # prompts x continuations, summed over tokens
    tokens: np.ndarray


class Model(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    @property
    def usage(self) -> Counter[str]:
        """Counts of the work done so far, and of what went amiss in it."""

    def under(self, condition: Condition) -> Self: ...

    def choose(self, prompts: Sequence[Prompt], options: Sequence[str], *, layers: Sequence[int] = ()) -> Choices:
        """The probability that the reply starts with each option, and `layers` at the last token."""

    def generate(
        self,
        prompts: Sequence[Prompt],
        *,
        max_tokens: int = 64,
        temperature: float = 0.0,
        seed: int | Sequence[int] = 0,
    ) -> list[Reply]:
        """One reply a prompt. For several samples, repeat the prompt and give each a seed."""

    # The rest needs the weights, and so steering does. `info.capabilities` says whether they are at hand.

    def read(
        self, prompts: Sequence[Prompt], *, site: Site = "last", layers: Sequence[int] | None = None
    ) -> Activations: ...

    def read_sites(
        self, prompts: Sequence[Prompt], sites: Sequence[Site], *, layers: Sequence[int] | None = None
    ) -> dict[Site, Activations]:
        """Several sites from one pass."""

    def score(self, prompts: Sequence[Prompt], continuations: Sequence[Sequence[str]]) -> Scores:
        """The log-probability of each of a prompt's continuations. Every prompt has equally many."""
