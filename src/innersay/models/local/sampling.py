"""Picking next tokens, on every path. Nothing comes from the checkpoint's generation defaults."""

from collections.abc import Sequence

import numpy as np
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
        random: The row's source of samples, or None at temperature 0.
    """

    def __init__(self, index: int, job: Decode) -> None:
        self.index = index
        self.job = job
        self.tokens: list[int] = []
        self.logprobs: list[float] = []
        # Its own stream, so that a sample depends on neither the batch nor the steering dose.
        self.random = np.random.default_rng([job.seed, *job.tokens]) if job.temperature else None

    @property
    def done(self) -> bool:
        """Whether the reply has come to a stop sequence or to its full length."""
        stopped = any(tuple(self.tokens[-len(stop) :]) == stop for stop in self.job.stops)
        return stopped or len(self.tokens) >= self.job.max_tokens

    def result(self) -> IndexedResult:
        """Returns the job's index and result."""
        return self.index, {"tokens": np.array(self.tokens, np.int64), "logprobs": np.array(self.logprobs, np.float32)}


def extend(rows: Sequence[Row], logprobs: Tensor) -> None:
    """Adds one token to each row.

    Args:
        rows: The replies to extend.
        logprobs: The next token's log-probabilities, shaped rows x vocabulary.
    """
    likeliest = logprobs.max(-1)
    likeliest_tokens = likeliest.indices.tolist()
    likeliest_logprobs = likeliest.values.tolist()
    for line, row in enumerate(rows):
        if row.random is None:
            token = likeliest_tokens[line]
            logprob = likeliest_logprobs[line]
        else:
            scores = logprobs[line].cpu().numpy()
            token = _sample(scores, row.job.temperature, row.random)
            logprob = float(scores[token])
        row.tokens.append(token)
        row.logprobs.append(logprob)


def _sample(logprobs: np.ndarray, temperature: float, random: np.random.Generator) -> int:
    """Draws by Gumbel-max, so that rounding can change the draw only where the two leaders all but tie."""
    noise = -np.log(random.standard_exponential(len(logprobs)))
    return int((logprobs / temperature + noise).argmax())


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
