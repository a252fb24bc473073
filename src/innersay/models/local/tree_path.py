"""The fast path: packs of tree nodes, each one row through the model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby

import numpy as np
import torch

from innersay.models.local.attention import PackAttention, StepAttention, Store, attending
from innersay.models.local.jobs import Decode, Finished, Read, shared_length
from innersay.models.local.limits import Limits
from innersay.models.local.network import Capture, Network, Output
from innersay.models.local.sampling import Row, extend, survivors
from innersay.models.local.tree import Tree, build_tree


@dataclass(frozen=True, eq=False)
class _Wanted:
    """Sorted nodes at which to take activations and logits."""

    read_at: np.ndarray
    logits_at: np.ndarray
    layers: Sequence[int] = ()


def _between(nodes: np.ndarray, start: int, stop: int) -> np.ndarray:
    return nodes[np.searchsorted(nodes, start) : np.searchsorted(nodes, stop)]


def _prefill(
    network: Network, tree: Tree, wanted: _Wanted, limits: Limits, keep: Store | None = None
) -> Iterator[tuple[int, int, Output]]:
    """Runs the tree pack by pack. With `keep`, all keys and values are left there for decoding."""
    store, held = {} if keep is None else keep, np.empty(0, np.int64)
    # Equal packs: a short last one would pay a whole pass over the weights for a few tokens.
    packs = -(-len(tree) // limits.tokens)
    for nodes in np.array_split(np.arange(len(tree)), packs):
        start, stop = int(nodes[0]), int(nodes[-1]) + 1
        attention = PackAttention(tree, store, held, (start, stop), keep_all=keep is not None)
        taps = Capture(
            tree.pushes_between(start, stop),
            wanted.layers,
            _between(wanted.read_at, start, stop) - start,
            _between(wanted.logits_at, start, stop) - start,
            whole=len(wanted.logits_at) > 0,
        )
        positions = torch.as_tensor(tree.positions[nodes][None], device=network.device)
        with attending(network.config, attention):
            output = network.run(tree.tokens[nodes][None], taps, {"position_ids": positions, "use_cache": False})
        held = attention.nodes[attention.kept]
        yield start, stop, output


def read(network: Network, jobs: Sequence[Read], limits: Limits) -> Finished:
    tree = build_tree(jobs)
    layers = sorted({layer for job in jobs for layer in job.layers})
    read_at: set[int] = set()
    targets: dict[int, set[int]] = {}
    for index, path in tree.paths.items():
        for start, stop in jobs[index].spans:
            read_at.update(path[start:stop].tolist())
        for position, token in jobs[index].targets:
            targets.setdefault(int(path[position]), set()).add(token)
    wanted = _Wanted(np.array(sorted(read_at), int), np.array(sorted(targets), int), layers)

    activations: dict[int, np.ndarray] = {}
    logprobs: dict[tuple[int, int], float] = {}
    waiting = list(tree.paths.items())[::-1]
    for start, stop, output in _prefill(network, tree, wanted, limits):
        activations.update(zip(_between(wanted.read_at, start, stop).tolist(), output.activations, strict=True))
        scored = _between(wanted.logits_at, start, stop).tolist()
        if asked := [(line, node, token) for line, node in enumerate(scored) for token in targets[node]]:
            lines, nodes, tokens = map(list, zip(*asked, strict=True))
            pairs = zip(nodes, tokens, strict=True)
            logprobs.update(zip(pairs, output.logprobs[lines, tokens].tolist(), strict=True))

        finished = []
        while waiting and waiting[-1][1][-1] < stop:
            index, path = waiting.pop()
            job = jobs[index]
            result = {"logprobs": np.array([logprobs[path[p], token] for p, token in job.targets], np.float32)}
            if job.spans:
                means = np.stack([np.mean([activations[n] for n in path[a:b]], 0) for a, b in job.spans])
                result["activations"] = means[:, np.searchsorted(layers, job.layers)]
            finished.append((index, result))
        yield finished
        # Only ancestors of later nodes can still be asked for. Copies let go of the pack's whole array.
        activations = {node: value.copy() for node, value in activations.items() if tree.end[node] > stop}
        logprobs = {pair: value for pair, value in logprobs.items() if tree.end[pair[0]] > stop}


def _batches(jobs: Sequence[Decode], limits: Limits) -> Iterator[list[int]]:
    """Neighbours in token order share most. As few batches as the memory for keys and values allows."""
    order = sorted(range(len(jobs)), key=lambda i: jobs[i].tokens)
    stem = shared_length(jobs[order[0]].tokens, jobs[order[-1]].tokens)
    if any(job.push and job.push.start < stem for job in jobs):
        stem = 0
    columns = max(len(job.tokens) for job in jobs) - stem + max(job.max_tokens for job in jobs)
    rows = int(np.clip((limits.stored_tokens - stem) // columns, 1, limits.tokens))
    count = -(-len(jobs) // rows)
    for _, batch in groupby(enumerate(order), key=lambda pair: pair[0] * count // len(jobs)):
        yield [index for _, index in batch]


def decode(network: Network, jobs: Sequence[Decode], limits: Limits) -> Finished:
    for batch in _batches(jobs, limits):
        rows = [Row(index, jobs[index]) for index in batch]
        attention = _start(network, rows, limits)
        while True:
            yield [row.result() for row in rows if row.done]
            order = survivors(rows)
            if not len(order):
                break
            if len(order) < len(rows):
                with torch.inference_mode():
                    attention.keep(order)
                rows = [rows[i] for i in order]
            _step(network, rows, attention)


def _start(network: Network, rows: list[Row], limits: Limits) -> StepAttention:
    """Prefills the rows' prompts and picks their first tokens."""
    tree = build_tree([row.job for row in rows])
    paths = [tree.paths[i] for i in range(len(rows))]
    ends, lines = np.unique([path[-1] for path in paths], return_inverse=True)
    store: Store = {}
    packs = _prefill(network, tree, _Wanted(ends[:0], ends), limits, keep=store)
    extend(rows, torch.cat([output.logprobs for *_, output in packs])[lines])
    stem = reduce(min, (shared_length(paths[0], path) for path in paths))
    with torch.inference_mode():
        return StepAttention(store, paths, stem, max(row.job.max_tokens for row in rows) - 1)


def _step(network: Network, rows: list[Row], attention: StepAttention) -> None:
    positions = attention.advance()
    pushes = [
        (push, np.array([line]))
        for line, row in enumerate(rows)
        if (push := row.job.push) and push.start <= positions[line] < push.stop
    ]
    arguments = {
        "position_ids": torch.as_tensor(positions[:, None], device=network.device),
        "use_cache": False,
    }
    ids = np.array([row.tokens[-1:] for row in rows])
    with attending(network.config, attention):
        output = network.run(ids, Capture(pushes, logits_at=range(len(rows))), arguments)
    extend(rows, output.logprobs)
