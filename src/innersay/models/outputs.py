"""What a model gives back: activations, choices, replies and scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from innersay.models import arrays
from innersay.models.prompts import Message, as_array, assistant

# Where in a text activations are read. `Model.read` says what each means.
Site = Literal["last", "end_of_turn", "prompt_last", "prompt_mean", "reply_mean", "end_of_reasoning"]
TextFormat = Literal["raw", "chat"]  # whether a text is read bare, or inside the chat template
Ending = Literal["stop", "length", "refusal"]


@dataclass(frozen=True, eq=False)
class Activations:
    """A model's activations for some items. Layer i is the output of block i, from 0, before any final norm.

    Attributes:
        values: An array of items x layers x width, in float32. A large one lies on disk.
        layers: The model's layer for each position along the second axis.
        site: Where in each text they were read.
        model: The name of the model that they came from.
        device: The model's device. Probes are fitted there.
        format: How the texts were given to the model. It is None where the rows differ, or it was not recorded.
    """

    values: np.ndarray = field(repr=False)
    layers: tuple[int, ...]
    site: str = "last"
    model: str = ""
    device: str = "cpu"
    format: TextFormat | None = None

    def at(self, layer: int) -> np.ndarray:
        """Returns one layer as an array of items x width.

        Args:
            layer: The model's number for the layer, which must be among `layers`.
        """
        return arrays.layer_of(self.values, self.layers.index(layer))

    def only(self, layer: int) -> "Activations":
        """Returns these activations with one layer alone.

        Args:
            layer: The model's number for the layer, which must be among `layers`.
        """
        return replace(self, values=self.at(layer)[:, None], layers=(layer,))

    def take(self, rows: np.ndarray) -> "Activations":
        """Returns the activations of some items.

        Args:
            rows: The items' indices, or a mask over them.
        """

        def taken(index: int) -> np.ndarray:
            return arrays.layer_of(self.values, index)[rows]

        return replace(self, values=arrays.by_layer(len(self.layers), taken))

    @staticmethod
    def stack(parts: Sequence["Activations"]) -> "Activations":
        """Returns the items of all parts, in order. The format is None unless the parts share one.

        Args:
            parts: Activations of one model at the same layers and site.
        """

        def joined(index: int) -> np.ndarray:
            return np.concatenate([arrays.layer_of(part.values, index) for part in parts])

        first = parts[0]
        stacked = replace(first, values=arrays.by_layer(len(first.layers), joined))
        if any(part.format != first.format for part in parts):
            return replace(stacked, format=None)
        return stacked


@dataclass(frozen=True, eq=False)
class Turn:
    """What a model represents at one turn of a transcript.

    Attributes:
        index: The turn's place among the transcript's messages, from 0.
        activations: An array of sites x layers x width.
        room: How many tokens of the context are left after it. Below 0, it was read in a window of the transcript.
        tokens: The text of each of its tokens, where a direction was given.
        projections: Each of those tokens' activation, multiplied by the direction.
    """

    index: int
    activations: np.ndarray = field(repr=False)
    room: float
    tokens: tuple[str, ...] = ()
    projections: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False)


@dataclass(frozen=True)
class Trace:
    """The reasoning that came before an answer.

    Attributes:
        text: The reasoning, without its tags.
        finished: False where the budget ran out and the reasoning was closed by force.
    """

    text: str
    finished: bool


@dataclass(frozen=True, eq=False)
class Choices:
    """How likely a model is to answer each prompt with each option.

    Attributes:
        probabilities: An array of prompts x options. Each row sums to 1, or is NaN where the answer is unknown.
        mass: For each prompt, the probability that fell on any option. Where it is low, the model said something else.
        source: "exact" from a local model, "top-k" from a server's likeliest tokens, or "sampled" from its replies.
        activations: Those at each prompt's last token, where layers were asked for.
        traces: The reasoning before each answer, where a local model has thinking on.
    """

    probabilities: np.ndarray
    mass: np.ndarray
    source: Literal["exact", "top-k", "sampled"]
    activations: Activations | None = None
    traces: tuple[Trace, ...] = ()


@dataclass(frozen=True)
class Reply:
    """A text that a model wrote.

    Attributes:
        text: The answer, without any reasoning.
        ending: "stop" where the model ended it, "length" where it was cut off, or "refusal" from a server.
        logprob: The sum of its tokens' log-probabilities, where that is known.
        trace: The reasoning that came before it, if any.
    """

    text: str
    ending: Ending
    logprob: float | None = None
    trace: Trace | None = None

    @property
    def whole(self) -> str:
        """The reasoning, if any, and then the answer."""
        if self.trace is None:
            return self.text
        return f"{self.trace.text}\n\n{self.text}"

    def message(self) -> Message:
        """Returns the reply as a turn, to read its activations or to go on with the conversation."""
        if self.trace is None:
            return assistant(self.text)
        return {**assistant(self.text), "reasoning": self.trace.text}


@dataclass(frozen=True, eq=False)
class Scores:
    """How likely a model is to write given continuations.

    Attributes:
        logprobs: An array of prompts x continuations, with the log-probabilities summed over tokens.
        tokens: The number of tokens in each continuation, in the same shape.
    """

    logprobs: np.ndarray
    tokens: np.ndarray


@dataclass(frozen=True, eq=False)
class Gradients:
    """How the log-odds of two continuations would change if a vector were added to a layer's output.

    Attributes:
        log_odds: For each prompt, those of its first continuation against its second, without steering.
        values: Their gradient with respect to that vector, as prompts x layers x width.
        layers: The model's layer for each position along the second axis.
    """

    log_odds: np.ndarray
    values: np.ndarray = field(repr=False)
    layers: tuple[int, ...]

    def slopes(self, directions: ArrayLike, layer: int) -> np.ndarray:
        """Returns the change in each prompt's log-odds for a unit of dose, as the dose goes to 0.

        Args:
            directions: One vector, or an array of directions x width, which gives prompts x directions.
            layer: The layer to which they are added, which must be among `layers`.
        """
        return self.values[:, self.layers.index(layer)] @ np.transpose(as_array(directions))
