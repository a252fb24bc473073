"""From a condition's steering to the intervention that each prompt's jobs carry down to the network."""

from collections.abc import Sequence

import numpy as np

from innersay.common.errors import InputError
from innersay.models.local.checkpoint import Checkpoint
from innersay.models.local.checks import checked_layers
from innersay.models.local.jobs import Intervention, Span
from innersay.models.local.sites import Rendered
from innersay.models.types import Steering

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
    (layer,) = checked_layers(checkpoint, [steering.layer])
    _check_steering(steering, len(rendered), checkpoint.width)
    doses = np.reshape(steering.dose, (-1, 1))
    vectors = np.broadcast_to(doses * steering.direction, (len(rendered), checkpoint.width)).astype(np.float32)

    interventions: list[Intervention | None] = []
    for one, vector in zip(rendered, vectors, strict=True):
        if vector.any():
            start, stop = _steered_span(steering, one)
            interventions.append(Intervention(layer, vector, start, stop))
        else:  # Dose 0 is no steering at all, and so shares its work with the unsteered run.
            interventions.append(None)
    return interventions


def _check_steering(steering: Steering, prompts: int, width: int) -> None:
    direction_fits = np.shape(steering.direction) in ((width,), (prompts, width))
    dose_fits = np.shape(steering.dose) in ((), (prompts,))
    if not direction_fits or not dose_fits or steering.on not in ("prompt", "generated", "both"):
        raise InputError(
            f"Steering takes a direction of width {width} and a dose, each once or for each of the {prompts} "
            "prompts, and acts on 'prompt', 'generated' or 'both'."
        )


def _steered_span(steering: Steering, rendered: Rendered) -> Span:
    if steering.on == "prompt":
        return 0, rendered.reply_start()
    if steering.on == "generated":
        return rendered.reply_start(), NO_END
    return 0, NO_END
