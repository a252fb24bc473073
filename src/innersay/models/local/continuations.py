"""The probabilities of given continuations, for `score` and `choose`. They are read from `Read` jobs, never sampled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp, softmax

from innersay.models.arrays import allocate
from innersay.models.local.adapters import Adapter
from innersay.models.local.jobs import Intervention, Read, Tokens
from innersay.models.local.rendering import Renderer
from innersay.models.local.runner import Runner
from innersay.models.local.sites import Rendered

SPACES = ("", " ")


@dataclass(frozen=True, eq=False)
class Continued:
    """What one pass over prompts and their continuations gives.

    Attributes:
        logprobs: Prompts x continuations, each summed over its tokens.
        activations: Prompts x layers x width, at each prompt's last token.
    """

    logprobs: np.ndarray
    activations: np.ndarray


@dataclass(frozen=True)
class _Cells:
    """The part of the table of log-probabilities that one job fills."""

    row: int
    columns: list[int]


def spellings_of(option: str, renderer: Renderer) -> list[Tokens]:
    """Returns an option with and without a leading space, and in other cases where that takes no more tokens.

    Args:
        option: The option's text.
        renderer: Turns each spelling into tokens.
    """
    as_written = [renderer.encode(space + option) for space in SPACES]
    recased = [renderer.encode(space + text) for text in _other_cases(option) for space in SPACES]
    fewest_tokens = min(map(len, as_written))
    short_enough = [tokens for tokens in recased if len(tokens) <= fewest_tokens]
    return list(dict.fromkeys(as_written + short_enough))


def _other_cases(option: str) -> tuple[str, ...]:
    if len(option) <= 1:  # A lone letter keeps its case: "a" is more often an article than an answer.
        return ()
    return option.lower(), option.upper(), option.capitalize()


def by_option(logprobs: np.ndarray, spellings: Sequence[Sequence[Tokens]]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the options' probabilities, scaled to sum to 1, and the probability that fell on any option.

    Args:
        logprobs: Prompts x spellings, with the first option's spellings first.
        spellings: Each option's spellings.
    """
    ends = np.cumsum([len(option) for option in spellings])
    parts = np.split(logprobs.reshape(-1, ends[-1]), ends[:-1], axis=1)
    option_logprobs = np.stack([logsumexp(part, axis=1) for part in parts], axis=1)
    return softmax(option_logprobs, axis=1), np.exp(option_logprobs).sum(1)


def read_continuations(
    runner: Runner,
    adapter: Adapter | None,
    rendered: Sequence[Rendered],
    interventions: Sequence[Intervention | None],
    continuations: Sequence[Sequence[Tokens]],
    layers: tuple[int, ...],
) -> Continued:
    """Returns the continuations' log-probabilities and the prompts' activations, from one pass.

    Args:
        runner: Computes the jobs.
        adapter: The adapter that the model wears, if any.
        rendered: The prompts' tokens.
        interventions: Each prompt's steering.
        continuations: Each prompt's continuations.
        layers: The layers to read at each prompt's last token. There may be none.
    """
    jobs = []
    cells = []
    for row, (one, intervention) in enumerate(zip(rendered, interventions, strict=True)):
        last = len(one.tokens) - 1
        for number, (body, columns) in enumerate(_columns_by_body(continuations[row]).items()):
            targets = tuple(target for column in columns for target in enumerate(continuations[row][column], last))
            job = Read(one.tokens + body, targets=targets, intervention=intervention)
            if layers and number == 0:  # one of a prompt's jobs is enough for its activations
                job = replace(job, spans=((last, last + 1),), layers=layers)
            jobs.append(job)
            cells.append(_Cells(row, columns))

    logprobs = np.empty((len(rendered), max(map(len, continuations), default=0)))
    activations = allocate(len(rendered), len(layers), runner.checkpoint.width)
    for index, result in runner.run(jobs, adapter):
        own = cells[index]
        logprobs[own.row, own.columns] = result["logprobs"].reshape(len(own.columns), -1).sum(1)
        if "activations" in result:
            activations[own.row] = result["activations"][0]
    return Continued(logprobs, activations)


def _columns_by_body(continuations: Sequence[Tokens]) -> dict[Tokens, list[int]]:
    """Groups the continuations that differ only in their last token, since one job reads them all."""
    columns: dict[Tokens, list[int]] = {}
    for column, tokens in enumerate(continuations):
        columns.setdefault(tokens[:-1], []).append(column)
    return columns
