"""From a condition's steering to the intervention that each prompt's jobs carry down to the network."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from innersay.common.errors import InputError
from innersay.models.local.checkpoint import Checkpoint
from innersay.models.local.checks import checked_layers
from innersay.models.local.jobs import Intervention, Span
from innersay.models.local.sites import Rendered
from innersay.models.types import SteeredPart, Steering

# A position that no text reaches.
NO_END = 2**31


def interventions_for(
    steering: Steering | None, rendered: Sequence[Rendered], checkpoint: Checkpoint
) -> list[Intervention | None]:
    """Returns each prompt's intervention, or None where nothing is added.

    Args:
        steering: The condition's steering, if any.
        rendered: The prompts' tokens.
        checkpoint: The model, whose layers and width the steering must fit.
    """
    if steering is None:
        return [None] * len(rendered)
    layers = checked_layers(checkpoint, np.ravel(steering.layer).tolist())
    check_steered_part(steering.on)
    vectors = _dosed(steering, len(layers), len(rendered), checkpoint.width)

    interventions: list[Intervention | None] = []
    for one, own in zip(rendered, vectors, strict=True):
        # Dose 0 is no steering at all, and so shares its work with the unsteered run.
        by_layer = {layer: vector for layer, vector in zip(layers, own, strict=True) if vector.any()}
        interventions.append(Intervention(by_layer, *steered_span(steering.on, one)) if by_layer else None)
    return interventions


def check_steered_part(on: str) -> None:
    """Refuses a part of the text that steering does not know.

    Args:
        on: What was given as `on`.
    """
    if on not in get_args(SteeredPart):
        raise InputError(f"Steering acts on 'prompt', 'generated' or 'both', not on {on!r}. Name one of those.")


def _dosed(steering: Steering, layers: int, prompts: int, width: int) -> np.ndarray:
    """Returns dose x direction, shaped prompts x layers x width."""
    direction = np.asarray(steering.direction)
    is_one_layer = np.ndim(steering.layer) == 0
    if is_one_layer or direction.ndim == 1:
        direction = np.broadcast_to(direction, (layers, *direction.shape))
    direction_fits = direction.shape in ((layers, width), (layers, prompts, width))
    if not direction_fits or np.shape(steering.dose) not in ((), (prompts,)):
        for_each_layer = "" if is_one_layer else f" With {layers} layers, the direction's first axis is the layer."
        raise InputError(
            f"Steering takes a direction of width {width} and a dose, each once or for each of the {prompts} "
            f"prompts.{for_each_layer}"
        )
    dosed = np.reshape(steering.dose, (-1, 1)) * direction.reshape(layers, -1, width)
    return np.broadcast_to(dosed, (layers, prompts, width)).swapaxes(0, 1).astype(np.float32)


def steered_span(on: SteeredPart, rendered: Rendered) -> Span:
    """Returns the positions that are steered.

    Args:
        on: The part of the text.
        rendered: The prompt's tokens.
    """
    if on == "prompt":
        return 0, rendered.reply_start()
    if on == "generated":
        return rendered.reply_start(), NO_END
    return 0, NO_END
