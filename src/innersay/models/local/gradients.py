"""Gradients of log-odds with respect to a steering vector: one `Differentiate` job for each prompt."""

from collections.abc import Sequence

import numpy as np

from innersay.common.errors import InputError
from innersay.models.local.adapters import Adapter
from innersay.models.local.interventions import check_steered_part, steered_span
from innersay.models.local.jobs import Differentiate, Tokens
from innersay.models.local.runner import Runner
from innersay.models.local.sites import Rendered
from innersay.models.types import Condition, Gradients, ModelInfo, SteeredPart


def check_gradient(
    info: ModelInfo, condition: Condition, pairs: Sequence[Sequence[str]], layers: Sequence[int], on: str
) -> None:
    """Refuses a gradient that cannot be taken.

    Args:
        info: The model.
        condition: Its condition.
        pairs: Each prompt's continuations.
        layers: The layers asked for.
        on: The part of the text that would be steered.
    """
    if not info.capabilities.gradients:
        raise InputError(f"{info.name} is quantised in a way that gives no gradients. Steer along each direction.")
    if condition.steering:
        raise InputError("A gradient is that of the unsteered model. Take it outside the condition that steers.")
    if not layers or len(set(layers)) < len(layers) or any(len(pair) != 2 for pair in pairs):
        raise InputError("A gradient needs one or more different layers, and two continuations a prompt. Give those.")
    check_steered_part(on)


def take_gradients(
    runner: Runner,
    adapter: Adapter | None,
    rendered: Sequence[Rendered],
    pairs: Sequence[Sequence[Tokens]],
    layers: tuple[int, ...],
    on: SteeredPart,
) -> Gradients:
    """Returns each prompt's log-odds and their gradient.

    Args:
        runner: Computes the jobs.
        adapter: The adapter that the model wears, if any.
        rendered: The prompts' tokens.
        pairs: Each prompt's two continuations.
        layers: The layers at whose outputs a vector would be added.
        on: The part of the text that it would be added to.
    """
    jobs = [
        Differentiate(one.tokens, (first, second), layers, steered_span(on, one))
        for one, (first, second) in zip(rendered, pairs, strict=True)
    ]
    log_odds = np.empty(len(jobs))
    values = np.empty((len(jobs), len(layers), runner.checkpoint.width), np.float32)
    for index, result in runner.run(jobs, adapter):
        log_odds[index] = result["logprobs"][0] - result["logprobs"][1]
        values[index] = result["gradient"]
    return Gradients(log_odds, values, layers)
