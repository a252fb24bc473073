"""Work for the engine, in tokens. A job holds everything that decides its result, so it is its own cache key."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Intervention:
    """One row's steering: `vector` is added to the output of `layer` at positions start <= p < stop."""

    layer: int
    vector: np.ndarray
    start: int
    stop: int

    @cached_property
    def digest(self) -> str:
        return f"{self.layer}:{hashlib.sha256(self.vector.tobytes()).hexdigest()}"


@dataclass(frozen=True)
class Read:
    """Gives `activations` (spans x layers x width, each the mean over a span) and `logprobs` (targets)."""

    tokens: tuple[int, ...]
    spans: tuple[tuple[int, int], ...] = ()
    layers: tuple[int, ...] = ()
    targets: tuple[tuple[int, int], ...] = ()  # (position, the token that would follow it)
    push: Intervention | None = None


@dataclass(frozen=True)
class Decode:
    """Gives `tokens`, with the stop sequence if one came, and their `logprobs`."""

    tokens: tuple[int, ...]
    max_tokens: int
    temperature: float = 0.0
    seed: int = 0
    stops: tuple[tuple[int, ...], ...] = ()
    push: Intervention | None = None


Job = Read | Decode
Result = dict[str, np.ndarray]
# Batches of (index of the job, result), as they finish.
Finished = Iterator[list[tuple[int, Result]]]


def describe(job: Job) -> dict[str, object]:
    """Every field as JSON, so that a field added later cannot be left out of the cache key."""
    values = {field.name: getattr(job, field.name) for field in fields(job)}
    return values | {"push": job.push and (job.push.digest, job.push.start, job.push.stop)}


def shared_length(a: Sequence[int] | np.ndarray, b: Sequence[int] | np.ndarray) -> int:
    n = min(len(a), len(b))
    differs = np.flatnonzero(np.asarray(a[:n]) != np.asarray(b[:n]))
    return int(differs[0]) if len(differs) else n
