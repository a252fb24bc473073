"""Work for the engine, in tokens. A job holds everything that decides its result, so it is its own cache key.

Jobs are where the two halves of this package meet: above them are prompts and texts, and below them are tensors.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

Tokens = tuple[int, ...]
# The positions start <= p < stop.
Span = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Intervention:
    """One prompt's steering.

    Attributes:
        vectors: For each steered layer, the vector that is added to its output.
        start: The first position at which they are added.
        stop: The position after the last.
        owner: Tells equal interventions apart, so that their tokens are not shared. A gradient needs that.
    """

    vectors: Mapping[int, np.ndarray]
    start: int
    stop: int
    owner: int = 0

    @cached_property
    def digest(self) -> str:
        """A name for the layers and the vectors, whatever the positions."""
        parts = [f"{layer}:{hashlib.sha256(vector.tobytes()).hexdigest()}" for layer, vector in self.vectors.items()]
        if self.owner:
            parts.append(str(self.owner))
        return ",".join(parts)


@dataclass(frozen=True, eq=False)
class PlacedIntervention:
    """An intervention, and the places in one forward pass at which it acts."""

    intervention: Intervention
    places: np.ndarray


@dataclass(frozen=True)
class Read:
    """A job that reads given tokens.

    Its result holds `logprobs`, one for each target. With spans it also holds `activations`, shaped
    spans x layers x width, each the mean over a span.

    Attributes:
        tokens: The text to read.
        spans: Where to take activations.
        layers: The layers at which to take them.
        targets: Pairs of a position and a token that could follow it.
        intervention: The steering, if any.
    """

    tokens: Tokens
    spans: tuple[Span, ...] = ()
    layers: tuple[int, ...] = ()
    targets: tuple[tuple[int, int], ...] = ()
    intervention: Intervention | None = None


@dataclass(frozen=True)
class Decode:
    """A job that writes new tokens.

    Its result holds the new `tokens`, with the stop sequence if one came, and their `logprobs`.

    Attributes:
        tokens: The prompt.
        max_tokens: The most tokens to write.
        temperature: At 0 the likeliest token is taken each time.
        seed: For sampling at a temperature above 0.
        stops: The token sequences that end the reply.
        intervention: The steering, if any.
        on_device: Whether to sample as suits a GPU. The distribution is the same, but a seed gives another sample.
    """

    tokens: Tokens
    max_tokens: int
    temperature: float = 0.0
    seed: int = 0
    stops: tuple[Tokens, ...] = ()
    intervention: Intervention | None = None
    on_device: bool = False


@dataclass(frozen=True)
class Differentiate:
    """A job that takes the gradient of two continuations' log-odds, with respect to a vector added to a layer's output.

    Its result holds the two continuations' `logprobs`, and the `gradient`, shaped layers x width.

    Attributes:
        tokens: The prompt.
        continuations: The log-odds are those of the first against the second.
        layers: The layers, each with a vector of its own.
        span: The positions at which the vector is added.
        intervention: Always None, since the gradient is that of the unsteered model.
    """

    tokens: Tokens
    continuations: tuple[Tokens, Tokens]
    layers: tuple[int, ...]
    span: Span
    intervention: None = None


@dataclass(frozen=True)
class Scan:
    """A job that reads a transcript. Unlike a `Read`, it leaves no keys and values behind, as no later job needs them.

    Its result holds `activations`, as that of a `Read` does, and `projections`, one for each position.

    Attributes:
        tokens: The text to read.
        spans: Where to take activations.
        layers: The layers at which to take them.
        positions: The tokens whose activations at the first of the layers are projected.
        direction: What they are projected onto. Only the products are kept, since the activations are many.
        intervention: Always None.
    """

    tokens: Tokens
    spans: tuple[Span, ...]
    layers: tuple[int, ...]
    positions: tuple[int, ...] = ()
    direction: tuple[float, ...] = ()
    intervention: None = None

    def as_read(self) -> Read:
        """Returns the job that reads the spans, and then each of the positions."""
        return Read(self.tokens, (*self.spans, *((place, place + 1) for place in self.positions)), self.layers)

    def result_from(self, read: "Result") -> "Result":
        """Returns this job's result.

        Args:
            read: That of `as_read`.
        """
        pooled, single = np.split(read["activations"], [len(self.spans)])
        projections = single[:, 0] @ np.array(self.direction) if self.positions else np.empty(0)
        return {"activations": pooled.copy(), "projections": projections}


Job = Read | Decode | Differentiate | Scan
Result = dict[str, np.ndarray]
# A job's index in the list that was given, and its result.
IndexedResult = tuple[int, Result]
# Batches of results, as they finish.
Finished = Iterator[list[IndexedResult]]


def describe(job: Job) -> dict[str, object]:
    """Returns every field of a job as JSON, so that a field added later cannot be left out of the cache key.

    Args:
        job: The job to describe.
    """
    values = {field.name: getattr(job, field.name) for field in fields(job)}
    intervention = values.pop("intervention")
    # Users' caches hold the intervention under "push". Under another name every entry would be missed.
    values["push"] = None
    if intervention is not None:
        values["push"] = (intervention.digest, intervention.start, intervention.stop)
    if not values.get("on_device"):  # likewise, they have no such key
        values.pop("on_device", None)
    return values


def most_new_tokens(job: Job) -> int:
    """Returns how many tokens a job may write.

    Args:
        job: Any kind of job. Only one that decodes writes any.
    """
    return job.max_tokens if isinstance(job, Decode) else 0


def shared_length(a: Sequence[int] | np.ndarray, b: Sequence[int] | np.ndarray) -> int:
    """Returns the length of the prefix that two sequences have in common.

    Args:
        a: One sequence.
        b: The other.
    """
    shorter = min(len(a), len(b))
    differences = np.flatnonzero(np.asarray(a[:shorter]) != np.asarray(b[:shorter]))
    return int(differences[0]) if len(differences) else shorter
