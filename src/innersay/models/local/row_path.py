"""Prompts as rows of a batch, on the model's own attention, masks and cache.

With `share`, the stem common to all prompts is computed once and its cache copied to every row. No
padding ever stands before a real token, so sliding-window and recurrent layers stay exact. Without
`share` this is the plain path: one prompt at a time, the reference for the others.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from innersay.models.local.jobs import Decode, Finished, Intervention, Job, Read, shared_length
from innersay.models.local.limits import Limits
from innersay.models.local.network import Capture, Network
from innersay.models.local.sampling import Row, extend, survivors


def _stem(network: Network, jobs: Sequence[Job], first_needed: int) -> tuple[int, Any]:
    """The length and cache of what all jobs share before anything is read or steered."""
    prompts = [job.tokens for job in jobs]
    length = min(shared_length(min(prompts), max(prompts)), first_needed, *(j.push.start for j in jobs if j.push))
    if length < 2 or len(jobs) < 2:
        return 0, None
    return length, network.run(np.array([prompts[0][:length]]), Capture(whole=True), {"use_cache": True}).cache


@torch.inference_mode()
def _select(network: Network, cache: Any, rows: np.ndarray) -> Any:
    if cache is not None:
        cache.reorder_cache(torch.as_tensor(rows, device=network.device))
    return cache


def _continuing(network: Network, cache: Any) -> dict[str, Any]:
    return {} if cache is None else {str(network.cache_name): cache}


def _pushes(jobs: Sequence[Job], start: int, stop: int) -> list[tuple[Intervention, np.ndarray]]:
    """The steered places of a batch whose columns are the positions start to stop."""
    return [
        (push, row * (stop - start) - start + np.arange(max(push.start, start), min(push.stop, stop)))
        for row, job in enumerate(jobs)
        if (push := job.push)
    ]


def _batches(jobs: Sequence[Job], stem: int, limits: Limits, share: bool) -> Iterator[list[int]]:
    batch: list[int] = []
    for index in sorted(range(len(jobs)), key=lambda i: len(jobs[i].tokens)):
        job, rows = jobs[index], len(batch) + 1
        stored = rows * (len(job.tokens) + (job.max_tokens if isinstance(job, Decode) else 0))
        computed = rows * (1 if isinstance(job, Decode) else len(job.tokens) - stem)
        if batch and (not share or stored > limits.stored_tokens or computed > limits.tokens):
            yield batch
            batch = []
        batch.append(index)
    yield batch


def read(network: Network, jobs: Sequence[Read], limits: Limits, *, share: bool) -> Finished:
    first_needed = min(pair[0] for job in jobs for pair in (*job.spans, *job.targets))
    stem, stem_cache = _stem(network, jobs, first_needed) if share else (0, None)
    layers = sorted({layer for job in jobs for layer in job.layers})
    for batch in _batches(jobs, stem, limits, share):
        rows = [jobs[index] for index in batch]
        length = len(rows[-1].tokens)
        ids = np.array([job.tokens[stem:] + job.tokens[-1:] * (length - len(job.tokens)) for job in rows])
        offsets = np.arange(len(rows)) * (length - stem) - stem
        placed = list(zip(offsets.tolist(), rows, strict=True))
        read_at = sorted({at + p for at, job in placed for span in job.spans for p in range(*span)})
        logits_at = sorted({at + p for at, job in placed for p, _ in job.targets})
        cache = _select(network, copy.deepcopy(stem_cache), np.zeros(len(rows), int))
        taps = Capture(_pushes(rows, stem, length), layers, read_at, logits_at)
        output = network.run(ids, taps, {"use_cache": cache is not None, **_continuing(network, cache)})

        finished = []
        for index, (at, job) in zip(batch, placed, strict=True):
            lines = np.searchsorted(logits_at, [at + p for p, _ in job.targets]).tolist()
            tokens = [token for _, token in job.targets]
            result = {"logprobs": output.logprobs[lines, tokens].cpu().numpy()}
            if job.spans:
                bounds = np.searchsorted(read_at, np.add(job.spans, at))
                means = np.stack([output.activations[a:b].mean(0) for a, b in bounds])
                result["activations"] = means[:, np.searchsorted(layers, job.layers)]
            finished.append((index, result))
        yield finished


def decode(network: Network, jobs: Sequence[Decode], limits: Limits, *, share: bool) -> Finished:
    """Rows advance in step. A row with a longer prompt is fed the rest of it while the others generate."""
    stem, stem_cache = _stem(network, jobs, min(len(j.tokens) for j in jobs) - 1) if share else (0, None)
    for batch in _batches(jobs, stem, limits, share):
        rows = [Row(index, jobs[index]) for index in batch]
        cache = _select(network, copy.deepcopy(stem_cache), np.zeros(len(rows), int))
        start, length = stem, len(rows[0].job.tokens)
        while rows:
            stop = min(length, start + max(limits.tokens // len(rows), 1)) if share else length
            ids = np.array([(*row.job.tokens, *row.tokens)[start:stop] for row in rows])
            ready = [line for line, row in enumerate(rows) if len(row.job.tokens) <= stop]
            ends = [(line + 1) * (stop - start) - 1 for line in ready]
            taps = Capture(_pushes([row.job for row in rows], start, stop), logits_at=ends, whole=True)
            output = network.run(ids, taps, {"use_cache": True, **_continuing(network, cache)})
            extend([rows[line] for line in ready], output.logprobs)
            yield [row.result() for row in rows if row.done]

            order, cache = survivors(rows), output.cache
            if 0 < len(order) < len(rows):
                cache = _select(network, cache, order)
            rows = [rows[i] for i in order]
            # A model that keeps no cache reads the whole text again.
            start, length = (0 if cache is None else stop), max(length, stop + 1)
