"""The stem path and the plain path: prompts as rows of a batch, on the model's own attention, masks and cache.

With `share`, the stem common to all prompts is computed once and its cache copied to every row. No
padding ever stands before a real token, so sliding-window and recurrent layers stay exact. Without
`share` this is the plain path: one prompt at a time, the reference for the others.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from innersay.models.local.jobs import (
    Decode,
    Finished,
    Job,
    PlacedIntervention,
    Read,
    Result,
    Tokens,
    most_new_tokens,
    shared_length,
)
from innersay.models.local.limits import Limits
from innersay.models.local.network import Capture, Network, Output
from innersay.models.local.sampling import Row, extend, survivors


@dataclass(frozen=True)
class _Stem:
    """The first tokens of every job, computed once: how many they are, and the model's cache after them."""

    length: int = 0
    cache: Any = None


def read(network: Network, jobs: Sequence[Read], limits: Limits, *, share: bool) -> Finished:
    """Yields the results of each batch, from one pass.

    Args:
        network: The model.
        jobs: The jobs to compute.
        limits: How much goes into one pass.
        share: Whether to share the stem and to batch. Without it this is the plain path.
    """
    stem = _Stem()
    if share:
        stem = _compute_stem(network, jobs, first_needed=min(map(_first_position_read, jobs)))
    layers = sorted({layer for job in jobs for layer in job.layers})
    for batch in _batches(jobs, stem.length, limits, share):
        results = _read_batch(network, [jobs[index] for index in batch], stem, layers)
        yield list(zip(batch, results, strict=True))


def decode(network: Network, jobs: Sequence[Decode], limits: Limits, *, share: bool) -> Finished:
    """Yields, after each pass, the results of the jobs that it finished.

    Rows advance in step. A row with a longer prompt is fed the rest of it while the others generate.

    Args:
        network: The model.
        jobs: The jobs to compute.
        limits: How much goes into one pass, and how many keys and values may be held.
        share: Whether to share the stem and to batch. Without it this is the plain path.
    """
    stem = _Stem()
    if share:
        stem = _compute_stem(network, jobs, first_needed=min(len(job.tokens) for job in jobs) - 1)
    for batch in _batches(jobs, stem.length, limits, share):
        rows = [Row(index, jobs[index]) for index in batch]
        cache = _copy_for_rows(network, stem, len(rows))
        start = stem.length
        known = len(rows[0].job.tokens)  # every row has its tokens up to here
        while rows:
            stop = known
            if share:
                most_columns = max(limits.tokens // len(rows), 1)
                stop = min(known, start + most_columns)
            cache = _feed(network, rows, cache, start, stop)
            yield [row.result() for row in rows if row.done]

            order = survivors(rows)
            if 0 < len(order) < len(rows):
                cache = _select_rows(network, cache, order)
            rows = [rows[line] for line in order]
            start = 0 if cache is None else stop  # a model that keeps no cache reads the whole text again
            known = max(known, stop + 1)


def _first_position_read(job: Read) -> int:
    span_starts = [start for start, _ in job.spans]
    target_positions = [position for position, _ in job.targets]
    return min(span_starts + target_positions, default=len(job.tokens))


def _compute_stem(network: Network, jobs: Sequence[Job], first_needed: int) -> _Stem:
    """Computes what all jobs share before anything is read or steered."""
    prompts = [job.tokens for job in jobs]
    common = shared_length(min(prompts), max(prompts))
    steering_starts = [job.intervention.start for job in jobs if job.intervention]
    length = min(common, first_needed, *steering_starts)
    if length < 2 or len(jobs) < 2:
        return _Stem()
    output = network.run(np.array([prompts[0][:length]]), Capture(whole=True), {"use_cache": True})
    return _Stem(length, output.cache)


def _batches(jobs: Sequence[Job], stem_length: int, limits: Limits, share: bool) -> Iterator[list[int]]:
    """Yields the jobs' indices in batches, from the shortest prompt to the longest."""
    batch: list[int] = []
    for index in sorted(range(len(jobs)), key=lambda i: len(jobs[i].tokens)):
        may_join = share and _fits(jobs[index], len(batch) + 1, stem_length, limits)
        if batch and not may_join:
            yield batch
            batch = []
        batch.append(index)
    yield batch


def _fits(longest: Job, rows: int, stem_length: int, limits: Limits) -> bool:
    """Returns whether so many rows, each as long as this job, stay within the limits."""
    stored_a_row = len(longest.tokens) + most_new_tokens(longest)
    computed_a_row = 1 if isinstance(longest, Decode) else len(longest.tokens) - stem_length
    return rows * stored_a_row <= limits.stored_tokens and rows * computed_a_row <= limits.tokens


def _read_batch(network: Network, jobs: Sequence[Read], stem: _Stem, layers: Sequence[int]) -> list[Result]:
    length = len(jobs[-1].tokens)  # the last is the longest
    ids = np.array([_padded(job.tokens, length)[stem.length :] for job in jobs])
    offsets = [_offset(line, stem.length, length) for line in range(len(jobs))]
    read_at: set[int] = set()
    logits_at: set[int] = set()
    for job, offset in zip(jobs, offsets, strict=True):
        for start, stop in job.spans:
            read_at.update(range(offset + start, offset + stop))
        logits_at.update(offset + position for position, _ in job.targets)

    capture = Capture(_interventions(jobs, stem.length, length), layers, sorted(read_at), sorted(logits_at))
    cache = _copy_for_rows(network, stem, len(jobs))
    output = network.run(ids, capture, {"use_cache": cache is not None, **_cache_argument(network, cache)})
    return [_result(job, offset, capture, output) for job, offset in zip(jobs, offsets, strict=True)]


def _result(job: Read, offset: int, capture: Capture, output: Output) -> Result:
    """Picks one job's part out of its batch's output."""
    lines = np.searchsorted(capture.logits_at, [offset + position for position, _ in job.targets]).tolist()
    tokens = [token for _, token in job.targets]
    result = {"logprobs": output.logprobs[lines, tokens].cpu().numpy()}
    if job.spans:
        bounds = np.searchsorted(capture.read_at, np.add(job.spans, offset))
        means = np.stack([output.activations[start:stop].mean(0) for start, stop in bounds])
        result["activations"] = means[:, np.searchsorted(capture.layers, job.layers)]
    return result


def _feed(network: Network, rows: Sequence[Row], cache: Any, start: int, stop: int) -> Any:
    """Runs the positions start to stop, extends the rows that are past their prompts, and returns the new cache."""
    ids = np.array([(*row.job.tokens, *row.tokens)[start:stop] for row in rows])
    ready = [line for line, row in enumerate(rows) if len(row.job.tokens) <= stop]
    last_places = [_offset(line, start, stop) + stop - 1 for line in ready]
    capture = Capture(_interventions([row.job for row in rows], start, stop), logits_at=last_places, whole=True)
    output = network.run(ids, capture, {"use_cache": True, **_cache_argument(network, cache)})
    extend([rows[line] for line in ready], output.logprobs)
    return output.cache


def _padded(tokens: Tokens, length: int) -> Tokens:
    return tokens + tokens[-1:] * (length - len(tokens))


def _offset(line: int, start: int, stop: int) -> int:
    """Returns what turns a row's positions into places, in a batch whose columns are the positions start to stop."""
    return line * (stop - start) - start


def _interventions(jobs: Sequence[Job], start: int, stop: int) -> list[PlacedIntervention]:
    """Returns the steered places of a batch whose columns are the positions start to stop."""
    placed = []
    for line, job in enumerate(jobs):
        intervention = job.intervention
        if intervention:
            positions = np.arange(max(intervention.start, start), min(intervention.stop, stop))
            placed.append(PlacedIntervention(intervention, _offset(line, start, stop) + positions))
    return placed


def _copy_for_rows(network: Network, stem: _Stem, rows: int) -> Any:
    """Returns a cache that holds the stem once for each row."""
    return _select_rows(network, copy.deepcopy(stem.cache), np.zeros(rows, int))


@torch.inference_mode()
def _select_rows(network: Network, cache: Any, rows: np.ndarray) -> Any:
    if cache is not None:
        cache.reorder_cache(torch.as_tensor(rows, device=network.device))
    return cache


def _cache_argument(network: Network, cache: Any) -> dict[str, Any]:
    if cache is None:
        return {}
    return {str(network.cache_name): cache}
