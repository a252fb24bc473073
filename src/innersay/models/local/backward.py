"""Passes through which gradients flow: for the slope of a steering vector, and for training.

The gradient with respect to a vector that is added at some positions is the sum of the gradients at those positions.
No two jobs share a steered token, so one backward pass gives each job of a batch its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from innersay.common.errors import InputError
from innersay.models.local import tree_path
from innersay.models.local.jobs import Differentiate, Finished, Intervention, Read, Result
from innersay.models.local.limits import Limits
from innersay.models.local.network import Capture, Network, Output
from innersay.models.local.packs import Prefill
from innersay.models.local.prefixes import PrefixCache
from innersay.models.local.tree import build_tree


@dataclass(frozen=True, eq=False)
class Scored:
    """One differentiable pass over some `Read` jobs.

    Attributes:
        logprobs: For each job, the sum of its targets' log-probabilities.
        steered_places: For each job, the places in the pass at which its intervention acts.
        offsets: For each gradient layer, the tensor to differentiate by, shaped places x width.
    """

    logprobs: Tensor
    steered_places: Sequence[np.ndarray]
    offsets: Sequence[Tensor]


def score_as_tree(network: Network, jobs: Sequence[Read], cache: PrefixCache, layers: Sequence[int] = ()) -> Scored:
    """Returns the jobs' log-probabilities from one pass, in which each distinct prefix is computed once.

    Args:
        network: A model that has passed the tree path's trial.
        jobs: The jobs, which have targets.
        cache: Keys and values to take as they are. No gradient flows into them.
        layers: The layers at whose outputs gradients will be wanted.
    """
    tree = build_tree(jobs)
    paths = [tree.paths[index] for index in range(len(jobs))]
    target_nodes = [path[_target_positions(job)] for job, path in zip(jobs, paths, strict=True)]
    scored_nodes = np.unique(np.concatenate(target_nodes))
    template = Capture(whole=True, differentiable=True, gradient_layers=layers)
    prefill = Prefill(network, tree, cache, scored_nodes, template)
    (pack,) = prefill.packs()
    output = prefill.run(pack, pack.places(scored_nodes), [])
    lines = [np.searchsorted(scored_nodes, nodes) for nodes in target_nodes]
    places = [pack.places(path[_steered_positions(job)]) for job, path in zip(jobs, paths, strict=True)]
    return Scored(_summed(output, jobs, lines), places, output.offsets)


def score_as_rows(network: Network, jobs: Sequence[Read], layers: Sequence[int] = ()) -> Scored:
    """Returns the same from a row for each job, with the model's own attention. The padding follows the text.

    Args:
        network: The model.
        jobs: The jobs, which have targets. Their interventions only mark positions, and add nothing.
        layers: The layers at whose outputs gradients will be wanted.
    """
    length = max(len(job.tokens) for job in jobs)
    ids = np.array([job.tokens + (0,) * (length - len(job.tokens)) for job in jobs])
    target_places = [row * length + _target_positions(job) for row, job in enumerate(jobs)]
    logits_at = np.concatenate(target_places)
    capture = Capture(logits_at=logits_at, differentiable=True, gradient_layers=layers)
    output = network.run(ids, capture, {"use_cache": False})
    network.prompt_tokens += ids.size
    lines = np.split(np.arange(len(logits_at)), np.cumsum([len(places) for places in target_places])[:-1])
    places = [row * length + _steered_positions(job) for row, job in enumerate(jobs)]
    return Scored(_summed(output, jobs, lines), places, output.offsets)


def on_tree(network: Network, jobs: Sequence[Differentiate], limits: Limits, cache: PrefixCache) -> Finished:
    """Yields the results of each batch. What comes before the steered tokens is computed once, without gradients.

    Args:
        network: The model.
        jobs: Jobs that are all for the same layers.
        limits: How much goes into one pass.
        cache: The keys and values of earlier calls.
    """
    # The backward pass holds every layer's activations, so it takes half as many tokens.
    for batch in _batches(jobs, limits.tokens // 2, most_before=cache.capacity):
        some = [jobs[index] for index in batch]
        _compute_unsteered(network, some, limits, cache)
        with _recording():
            scored = score_as_tree(network, _reads(network, some), cache, some[0].layers)
            results = _results(scored)
        yield list(zip(batch, results, strict=True))


def on_rows(network: Network, jobs: Sequence[Differentiate], limits: Limits, *, share: bool) -> Finished:
    """Yields the results of each batch, with a row for each continuation.

    Args:
        network: The model.
        jobs: Jobs that are all for the same layers.
        limits: How much goes into one pass.
        share: Whether to batch. Without it this is the plain path.
    """
    order = sorted(range(len(jobs)), key=lambda index: -len(jobs[index].tokens))
    while order:
        longest = jobs[order[0]]
        tokens_a_job = 2 * (len(longest.tokens) + max(map(len, longest.continuations)))
        size = max(limits.tokens // 2 // tokens_a_job, 1) if share else 1
        batch, order = order[:size], order[size:]
        with _recording():
            scored = score_as_rows(network, _reads(network, [jobs[index] for index in batch]), longest.layers)
            results = _results(scored)
        yield list(zip(batch, results, strict=True))


def _recording() -> torch.inference_mode:
    """Gradients are recorded whatever mode the caller is in."""
    return torch.inference_mode(False)


def _target_positions(job: Read) -> np.ndarray:
    return np.array([position for position, _ in job.targets])


def _steered_positions(job: Read) -> np.ndarray:
    if job.intervention is None:
        return np.empty(0, int)
    return np.arange(job.intervention.start, min(job.intervention.stop, len(job.tokens)))


def _summed(output: Output, jobs: Sequence[Read], lines: Sequence[np.ndarray]) -> Tensor:
    tokens = [token for job in jobs for _, token in job.targets]
    each = output.logprobs[np.concatenate(lines).tolist(), tokens]
    return torch.stack([part.sum() for part in each.split([len(job.targets) for job in jobs])])


def _reads(network: Network, jobs: Sequence[Differentiate]) -> list[Read]:
    """Two for each job, with a vector of zeros that is the job's own."""
    zeros = np.zeros(network.config.hidden_size, np.float32)
    reads = []
    for owner, job in enumerate(jobs, 1):
        intervention = Intervention(dict.fromkeys(job.layers, zeros), *job.span, owner=owner)
        for continuation in job.continuations:
            targets = tuple(enumerate(continuation, len(job.tokens) - 1))
            reads.append(Read(job.tokens + continuation[:-1], targets=targets, intervention=intervention))
    return reads


def _results(scored: Scored) -> list[Result]:
    logprobs = scored.logprobs.view(-1, 2)
    log_odds = logprobs[:, 0] - logprobs[:, 1]
    gradients = torch.autograd.grad(log_odds.sum(), scored.offsets)
    results = []
    for job, own_logprobs in enumerate(logprobs.detach().cpu().numpy()):
        places = np.union1d(*scored.steered_places[2 * job : 2 * job + 2]).tolist()
        gradient = np.stack([layer[places].float().sum(0).cpu().numpy() for layer in gradients])
        if not np.isfinite(gradient).all():
            raise InputError("The gradient is NaN or infinite. Use --dtype bfloat16 or float32.")
        results.append({"logprobs": own_logprobs, "gradient": gradient})
    return results


def _batches(jobs: Sequence[Differentiate], most_steered: int, most_before: int) -> Iterator[list[int]]:
    """Yields neighbours in token order, as many as fit in one pass and have room in the cache for what precedes it."""
    batch: list[int] = []
    steered = before = 0
    for index in sorted(range(len(jobs)), key=lambda index: jobs[index].tokens):
        job = jobs[index]
        own_before = job.span[0]
        own_steered = len(job.tokens) - own_before + sum(map(len, job.continuations))
        if batch and (steered + own_steered > most_steered or before + own_before > most_before):
            yield batch
            batch = []
            steered = before = 0
        batch.append(index)
        steered += own_steered
        before += own_before
    yield batch


def _compute_unsteered(network: Network, jobs: Sequence[Differentiate], limits: Limits, cache: PrefixCache) -> None:
    """Puts the tokens before each job's span into the cache."""
    last_layer = (len(network.blocks) - 1,)
    lengths = [job.span[0] for job in jobs]
    reads = [
        Read(job.tokens[:length], ((length - 1, length),), last_layer)
        for job, length in zip(jobs, lengths, strict=True)
        if length
    ]
    if reads:
        for _ in tree_path.read(network, reads, limits, cache):
            pass
