"""Checks on the arguments of a model's methods. Each raises an `InputError` or returns nothing."""

from collections.abc import Mapping, Sequence

import numpy as np

from innersay.common.errors import InputError
from innersay.models.prompts import Condition, Prompt


def check_batch(prompts: Sequence[Prompt]) -> None:
    """Refuses a lone prompt, which is also a sequence and would be read letter by letter or turn by turn.

    Args:
        prompts: What was given as a list of prompts.
    """
    if isinstance(prompts, str) or any(isinstance(prompt, Mapping) for prompt in prompts):
        raise InputError("Expected a list of prompts and got a single one. Wrap it: [prompt].")


def check_asked(prompts: Sequence[Prompt]) -> None:
    """Refuses a lone prompt, and any prompt that ends with the assistant's turn.

    A template closes that turn, so what followed it would be no reply and no continuation.

    Args:
        prompts: The prompts that the model is to answer.
    """
    check_batch(prompts)
    for number, prompt in enumerate(prompts, 1):
        last_turn = Condition().messages(prompt)[-1]
        if last_turn["role"] == "assistant":
            raise InputError(f"Prompt {number} ends with the assistant's turn. End it with the user's.")


def check_options(options: Sequence[str]) -> None:
    """Refuses options that are fewer than two, blank, or alike but for their case and the spaces around them.

    Args:
        options: The answers that the model is to choose among.
    """
    distinct = {option.strip().lower() for option in options} - {""}
    if isinstance(options, str) or len(options) < 2 or len(distinct) < len(options):
        raise InputError(f"Give a list of two or more different options, not {options!r}.")


def check_sampling(prompts: Sequence[Prompt], max_tokens: int, temperature: float, seed: int | Sequence[int]) -> None:
    """Refuses settings with which no reply can be drawn.

    Args:
        prompts: The prompts that the model is to answer.
        max_tokens: The longest reply, which must be 1 or more.
        temperature: It must be 0 or more, which NaN is not.
        seed: One seed, or one for each prompt.
    """
    seeds_fit = np.shape(seed) in ((), (len(prompts),))
    if not (max_tokens >= 1 and temperature >= 0 and seeds_fit):
        raise InputError("Give max_tokens of 1 or more, a temperature of 0 or more, and one seed or one each.")
