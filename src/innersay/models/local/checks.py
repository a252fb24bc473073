"""What a local model refuses before it computes anything. Each check raises an `InputError` that says what to do."""

from collections.abc import Sequence
from typing import get_args

from innersay.common.errors import InputError
from innersay.models.local.checkpoint import Checkpoint
from innersay.models.local.rendering import Renderer
from innersay.models.local.sites import Rendered
from innersay.models.types import Condition, Prompt, Site


def prompt_name(index: int, prompt: Prompt) -> str:
    """Returns how a message names a prompt: by its number and the first words of its last turn.

    Args:
        index: The prompt's place in its batch, from 0.
        prompt: The prompt.
    """
    text = Condition().messages(prompt)[-1]["content"]
    return f"Prompt {index + 1} ({text[:60]!r})"


def checked_layers(checkpoint: Checkpoint, layers: Sequence[int]) -> tuple[int, ...]:
    """Returns the layers as plain integers, and refuses any that the model lacks.

    Args:
        checkpoint: The model.
        layers: The layers asked for.
    """
    count = checkpoint.layers
    for layer in layers:
        if not 0 <= layer < count:
            raise InputError(f"{checkpoint.name} has no layer {layer}. Name one from 0 to {count - 1}.")
    return tuple(map(int, layers))


def check_something_to_read(sites: Sequence[Site], layers: Sequence[int]) -> None:
    """Refuses a reading of no layer, of no site, or of an unknown site.

    Args:
        sites: The sites asked for.
        layers: The layers asked for.
    """
    known = get_args(Site)
    if not layers or not sites or not set(sites) <= set(known):
        raise InputError(f"Name at least one layer, and sites among: {', '.join(known)}.")


def check_continuations(prompts: Sequence[Prompt], continuations: Sequence[Sequence[str]]) -> None:
    """Refuses continuations that do not form a full table, with a row for each prompt.

    Args:
        prompts: The prompts to continue.
        continuations: The texts that could follow each.
    """
    rows_are_full = all(_is_list_of_texts(texts) for texts in continuations)
    if len(continuations) != len(prompts) or not rows_are_full or len(set(map(len, continuations))) > 1:
        raise InputError("Give each prompt a list of continuations: equally many, and none of them empty.")


def _is_list_of_texts(texts: Sequence[str]) -> bool:
    return not isinstance(texts, str) and len(texts) > 0 and all(texts)


def check_fit(checkpoint: Checkpoint, prompts: Sequence[Prompt], rendered: Sequence[Rendered], room: int) -> None:
    """Refuses a prompt that is empty, or too long for the model's context.

    Args:
        checkpoint: The model.
        prompts: The prompts, to name the one at fault.
        rendered: Their tokens.
        room: How many more tokens must fit after each.
    """
    context = checkpoint.context
    for index, one in enumerate(rendered):
        if not one.tokens:
            raise InputError(f"Prompt {index + 1} is empty. Give it some text.")
        if context and len(one.tokens) + room > context:
            raise InputError(
                f"{prompt_name(index, prompts[index])} takes {len(one.tokens)} tokens and {room} more for the "
                f"reply, but {checkpoint.name} has a context of {context}. Shorten it; nothing is cut for you."
            )


def check_can_reason(checkpoint: Checkpoint, renderer: Renderer) -> None:
    """Refuses thinking for a model that has no way to mark its reasoning, or whose template cannot ask for it.

    Args:
        checkpoint: The model.
        renderer: Its renderer, which knows the chat template.
    """
    if renderer.style is None:
        raise InputError(
            f"The chat template of {checkpoint.name} has neither think tags nor reasoning channels. "
            "Leave out --thinking, or name a reasoning model."
        )
    if not renderer.template.can_think:
        raise InputError(
            f"The chat template of {checkpoint.name} never asks for reasoning, so thinking would change nothing. "
            "Leave out --thinking, or name a reasoning model."
        )


def check_steering_reaches(condition: Condition, longest_answer: int) -> None:
    """Refuses steering that reaches no token, which would read as having no effect.

    Args:
        condition: The model's condition.
        longest_answer: The length of the longest answer, in tokens.
    """
    steers_generated_only = condition.steering is not None and condition.steering.on == "generated"
    if steers_generated_only and longest_answer == 1 and not condition.thinking:
        raise InputError(
            "An answer of one token comes from the prompt's last position, so steering the generated tokens "
            "cannot move it. Steer on='both', or use longer answers."
        )
