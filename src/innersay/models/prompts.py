"""Prompts, and the conditions under which a model is given them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from innersay.common.errors import InputError
from innersay.common.messages import Message, as_message

Prompt = str | Sequence[Message]
SteeredPart = Literal["prompt", "generated", "both"]


def system(text: str) -> Message:
    """Returns a system turn.

    Args:
        text: The instructions that open the conversation.
    """
    return {"role": "system", "content": text}


def user(text: str) -> Message:
    """Returns a user's turn.

    Args:
        text: What the user says.
    """
    return {"role": "user", "content": text}


def assistant(text: str) -> Message:
    """Returns an assistant's turn.

    Args:
        text: What the assistant says.
    """
    return {"role": "assistant", "content": text}


@dataclass(frozen=True, eq=False)
class Steering:
    """An intervention that adds dose x direction to the output of one block or several. It needs a local model.

    Attributes:
        direction: One vector of the model's width, or an array of prompts x width, from numpy or torch. It is not
            normalised. With a list of layers it is one vector for all, or has a first axis with an entry for each.
        layer: The block whose output is changed, counted from 0, or a list of them.
        dose: The multiple of the direction to add: one number, or one for each prompt. A dose of 0 changes nothing.
        on: The positions that are steered: those of the "prompt", the "generated" ones, or "both". The first token of
            a reply comes from the prompt's last position, so "generated" cannot move an answer of one token.

    Example:
        Steer one prompt away from a direction and another toward it::

            steering = Steering(direction, layer=16, dose=[-2, 2], on="generated")
            model.under(Condition(steering=steering)).generate([chat, chat])
    """

    direction: ArrayLike
    layer: int | Sequence[int]
    dose: ArrayLike = 1.0
    on: SteeredPart = "both"

    def __post_init__(self) -> None:
        object.__setattr__(self, "direction", as_array(self.direction))
        object.__setattr__(self, "dose", as_array(self.dose))
        layers = np.ravel(self.layer)
        if not 0 < len(layers) == len(set(layers.tolist())):
            raise InputError(f"Steering takes one layer or a list of different ones, not {self.layer!r}. Correct it.")


def as_array(values: Any) -> Any:
    """Returns torch tensors as numpy arrays, from any device and type, and anything else as it is.

    Args:
        values: A number, an array or a tensor, or a list of those.
    """
    if hasattr(values, "detach"):
        return values.detach().float().cpu().numpy()
    if isinstance(values, list | tuple):
        return [as_array(one) for one in values]
    return values


@dataclass(frozen=True)
class Condition:
    """What is done to a model while it answers. `Model.under` applies it.

    Conditions nest. A field replaces what an outer condition set, unless it is left at None.

    Attributes:
        system: The system prompt. "" removes that of an outer condition.
        examples: Earlier turns, which come after the system prompt and before each prompt.
        adapter: The folder or hub name of a LoRA adapter. "" is the model without an adapter. It needs a local model.
        steering: What to add to the activations. It needs a local model.
        thinking: Whether the model reasons before it answers. It needs a local model whose template allows that.

    Example:
        Ask one model with and without a system prompt::

            brief = model.under(Condition(system="Be brief."))
            brief.generate([chat])
            model.generate([chat])
    """

    system: str | None = None
    examples: Sequence[Message] | None = None
    adapter: str | None = None
    steering: Steering | None = None
    thinking: bool | None = None

    def updated(self, inner: "Condition") -> "Condition":
        """Returns this condition with the fields that an inner one sets.

        Args:
            inner: The condition that wins wherever its field is not None.
        """
        values = {field.name: getattr(inner, field.name) for field in fields(inner)}
        return replace(self, **{name: value for name, value in values.items() if value is not None})

    def messages(self, prompt: Prompt) -> list[Message]:
        """Returns the whole conversation: the system turn, the examples, and the prompt's turns.

        Args:
            prompt: A text, which becomes a user's turn, or chat messages in OpenAI's form. System turns at its start
                follow the condition's system prompt, in one turn.
        """
        turns = _turns_of(prompt)
        instructions = [self.system] if self.system else []
        while turns and turns[0]["role"] == "system":
            instructions.append(turns.pop(0)["content"])
        if not turns:
            raise InputError("A prompt has no user turn. Add one.")

        conversation: list[Message] = []
        if instructions:
            conversation.append(system("\n\n".join(instructions)))
        if self.examples:
            conversation.extend(map(as_message, self.examples))
        return conversation + turns


def _turns_of(prompt: Prompt) -> list[Message]:
    if isinstance(prompt, str):
        return [user(prompt)]
    return [as_message(turn) for turn in prompt]
