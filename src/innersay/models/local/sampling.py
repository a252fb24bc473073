"""Picking next tokens, on every path. Nothing comes from the checkpoint's generation defaults."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from innersay.models.local.jobs import Decode, IndexedResult


class Row:
    """One reply in the making.

    Args:
        index: The job's index among those that the path was given.
        job: The job.

    Attributes:
        tokens: The tokens written so far.
        logprobs: Their log-probabilities, before any temperature.
    """

    def __init__(self, index: int, job: Decode) -> None:
        self.index = index
        self.job = job
        self.tokens: list[int] = []
        self.logprobs: list[float] = []

    @cached_property
    def random(self) -> np.random.Generator:
        """The row's own stream, so that a sample depends on neither the batch nor the steering dose."""
        return np.random.default_rng([self.job.seed, *self.job.tokens])

    @property
    def done(self) -> bool:
        """Whether the reply has come to a stop sequence or to its full length."""
        stopped = any(tuple(self.tokens[-len(stop) :]) == stop for stop in self.job.stops)
        return stopped or len(self.tokens) >= self.job.max_tokens

    def result(self) -> IndexedResult:
        """Returns the job's index and result."""
        return self.index, {"tokens": np.array(self.tokens, np.int64), "logprobs": np.array(self.logprobs, np.float32)}


@torch.inference_mode()
def extend(rows: Sequence[Row], logprobs: Tensor) -> None:
    """Adds one token to each row.

    Args:
        rows: The replies to extend.
        logprobs: The next token's log-probabilities, shaped rows x vocabulary.
    """
    tokens = logprobs.argmax(-1)
    for on_device, sample in ((False, _by_gumbel), (True, _by_uniform)):
        lines = [line for line, row in enumerate(rows) if row.job.temperature and row.job.on_device == on_device]
        if lines:
            tokens[lines] = sample([rows[line] for line in lines], logprobs[lines]).to(tokens.device)
    chosen = logprobs.gather(1, tokens[:, None])[:, 0]
    for row, token, logprob in zip(rows, tokens.tolist(), chosen.tolist(), strict=True):
        row.tokens.append(token)
        row.logprobs.append(logprob)


def _by_gumbel(rows: Sequence[Row], logprobs: Tensor) -> Tensor:
    """Draws on the CPU, so that rounding can change the draw only where the two leaders all but tie."""
    tokens = []
    for row, scores in zip(rows, logprobs.cpu().numpy(), strict=True):
        noise = -np.log(row.random.standard_exponential(len(scores)))
        tokens.append(int((scores / row.job.temperature + noise).argmax()))
    return torch.tensor(tokens)


def _by_uniform(rows: Sequence[Row], logprobs: Tensor) -> Tensor:
    """Draws all rows at once on their device, from one number a row. Noise for every token would keep a GPU waiting."""
    temperatures = logprobs.new_tensor([[row.job.temperature] for row in rows])
    uniforms = logprobs.new_tensor([[1 - row.random.random()] for row in rows])  # never 0, which a token of no mass has
    cumulative = (logprobs / temperatures).softmax(-1).cumsum(-1)
    return torch.searchsorted(cumulative, uniforms * cumulative[:, -1:])[:, 0]


def survivors(rows: Sequence[Row]) -> np.ndarray:
    """Returns the lines of the unfinished rows. The last ones move into the gaps, so that the others keep their places.

    Args:
        rows: The replies of one batch.
    """
    alive = np.array([not row.done for row in rows])
    count = np.count_nonzero(alive)
    order = np.arange(count)
    gaps = ~alive[:count]
    order[gaps] = count + np.flatnonzero(alive[count:])
    return order
