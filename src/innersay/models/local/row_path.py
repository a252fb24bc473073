"""The stem path and the plain path: prompts as rows of a batch, on the model's own attention, masks and cache.

With `share`, the stem common to all prompts is computed once and its cache copied to every row. No
padding ever stands between two real tokens, so sliding-window and recurrent layers stay exact. Without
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
    Span,
    Tokens,
    most_new_tokens,
    shared_length,
)
from innersay.models.local.limits import Limits
from innersay.models.local.network import Capture, Network
from innersay.models.local.sampling import Row, extend, survivors

# A pass over the weights takes about as long as computing this share of the most tokens that a pass may hold.
COST_OF_A_PASS = 1 / 32
# A batch's padding goes through in one pass, which may be this many times the usual size.
LARGEST_FIRST_PASS = 4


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

    Rows advance in step. Where prompts differ little in length, a longer one is fed its rest while the others generate.
    Otherwise that would take many passes, so the shorter ones are padded on the left and the stem is not shared.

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
        lengths = np.array([len(row.job.tokens) for row in rows])
        if _padding_is_cheaper(lengths, stem.length, limits):
            yield from _decode_batch(network, rows, lengths.max() - lengths, _Stem(), limits.tokens)
        else:
            yield from _decode_batch(network, rows, np.zeros(len(rows), int), stem, limits.tokens if share else None)


def _padding_is_cheaper(lengths: np.ndarray, stem_length: int, limits: Limits) -> bool:
    extra_passes = lengths.max() - lengths.min()
    extra_tokens = (lengths.max() - lengths).sum() + stem_length * len(lengths)
    return bool(extra_tokens < extra_passes * limits.tokens * COST_OF_A_PASS)


def _decode_batch(
    network: Network, rows: list[Row], padding: np.ndarray, stem: _Stem, most_tokens: int | None
) -> Finished:
    """A row's columns are its `padding`, its prompt, and then its reply."""
    cache = _copy_for_rows(network, stem, len(rows))
    start = stem.length
    known = len(rows[0].job.tokens) + int(padding[0])  # every row has its tokens up to this column
    while rows:
        stop = known
        if most_tokens:
            stop = min(known, start + max(most_tokens // len(rows), 1))
            stop = max(stop, int(padding.max()) + 1)  # recurrent layers heed the mask only in their first pass
        cache = _feed(network, rows, padding, cache, (start, stop))
        yield [row.result() for row in rows if row.done]

        order = survivors(rows)
        if 0 < len(order) < len(rows):
            cache = _select_rows(network, cache, order)
        rows = [rows[line] for line in order]
        padding = padding[order]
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
    network.prompt_tokens += length
    return _Stem(length, output.cache)


def _batches(jobs: Sequence[Job], stem_length: int, limits: Limits, share: bool) -> Iterator[list[int]]:
    """Yields the jobs' indices in batches, from the shortest prompt to the longest."""
    batch: list[int] = []
    for index in sorted(range(len(jobs)), key=lambda i: len(jobs[i].tokens)):
        if batch and not (share and _fits(jobs[batch[0]], jobs[index], len(batch) + 1, stem_length, limits)):
            yield batch
            batch = []
        batch.append(index)
    yield batch


def _fits(shortest: Job, longest: Job, rows: int, stem_length: int, limits: Limits) -> bool:
    """Returns whether so many rows, each as long as the longest, stay within the limits."""
    stored_a_row = len(longest.tokens) + most_new_tokens(longest)
    computed_a_row: float = len(longest.tokens) - stem_length
    if isinstance(longest, Decode):
        computed_a_row = max((len(longest.tokens) - len(shortest.tokens)) / LARGEST_FIRST_PASS, 1)
    return rows * stored_a_row <= limits.stored_tokens and rows * computed_a_row <= limits.tokens


def _read_batch(network: Network, jobs: Sequence[Read], stem: _Stem, layers: Sequence[int]) -> list[Result]:
    length = len(jobs[-1].tokens)  # the last is the longest
    ids = np.array([_padded(job.tokens, length)[stem.length :] for job in jobs])
    offsets = [_offset(line, stem.length, length) for line in range(len(jobs))]
    sums = [offset + np.arange(*span) for job, offset in zip(jobs, offsets, strict=True) for span in job.spans]
    logits_at = {offset + position for job, offset in zip(jobs, offsets, strict=True) for position, _ in job.targets}
    interventions = _interventions(jobs, stem.length, length, padding=np.zeros(len(jobs), int))
    capture = Capture(interventions, layers, sums, sorted(logits_at))
    cache = _copy_for_rows(network, stem, len(jobs))
    output = network.run(ids, capture, {"use_cache": cache is not None, **_cache_argument(network, cache)})
    network.prompt_tokens += ids.size

    results = []
    own_sums = np.split(output.sums, np.cumsum([len(job.spans) for job in jobs])[:-1])
    for job, offset, summed in zip(jobs, offsets, own_sums, strict=True):
        lines = np.searchsorted(capture.logits_at, [offset + position for position, _ in job.targets]).tolist()
        result = {"logprobs": output.logprobs[lines, [token for _, token in job.targets]].cpu().numpy()}
        if job.spans:
            lengths = np.diff(job.spans).astype(np.float32)
            result["activations"] = summed[:, np.searchsorted(layers, job.layers)] / lengths[..., None]
        results.append(result)
    return results


def _feed(network: Network, rows: Sequence[Row], padding: np.ndarray, cache: Any, columns: Span) -> Any:
    """Runs some columns, extends the rows that are past their prompts, and returns the new cache."""
    start, stop = columns
    texts = [(0,) * pad + row.job.tokens + tuple(row.tokens) for row, pad in zip(rows, padding, strict=True)]
    ids = np.array([text[start:stop] for text in texts])
    prompt_ends = padding + [len(row.job.tokens) for row in rows]
    network.prompt_tokens += int((prompt_ends.clip(start, stop) - start).sum())
    ready = np.flatnonzero(prompt_ends <= stop).tolist()
    last_places = [_offset(line, start, stop) + stop - 1 for line in ready]
    interventions = _interventions([row.job for row in rows], start, stop, padding)
    arguments = {"use_cache": True, **_cache_argument(network, cache), **_padding_arguments(network, padding, columns)}
    output = network.run(ids, Capture(interventions, logits_at=last_places, whole=True), arguments)
    extend([rows[line] for line in ready], output.logprobs)
    return output.cache


def _padding_arguments(network: Network, padding: np.ndarray, columns: Span) -> dict[str, Any]:
    if not padding.any():
        return {}
    start, stop = columns
    positions = torch.as_tensor(np.arange(stop) - padding[:, None], device=network.device)
    arguments = {"attention_mask": (positions >= 0).long()}
    if network.takes_positions:
        arguments["position_ids"] = positions[:, start:].clamp(min=0)
    return arguments


def _padded(tokens: Tokens, length: int) -> Tokens:
    return tokens + tokens[-1:] * (length - len(tokens))


def _offset(line: int, start: int, stop: int) -> int:
    """Returns what turns a row's positions into places, in a batch whose columns are the positions start to stop."""
    return line * (stop - start) - start


def _interventions(jobs: Sequence[Job], start: int, stop: int, padding: np.ndarray) -> list[PlacedIntervention]:
    """Returns the steered places of a pass over the columns start to stop."""
    placed = []
    for line, job in enumerate(jobs):
        intervention = job.intervention
        if intervention:
            pad = int(padding[line])
            positions = np.arange(max(intervention.start + pad, start), min(intervention.stop + pad, stop))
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
