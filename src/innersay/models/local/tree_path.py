"""The fastest path, which computes each distinct prefix once.

The jobs' tokens are merged into a prefix tree, and its nodes are cut into packs. Each pack goes through the network as
one row, in which `PackAttention` lets a node see only its ancestors. Reading takes what it needs from those passes.
Decoding keeps their keys and values, and goes on with one token a reply in each pass, under `StepAttention`.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch

from innersay.models.local.attention import PackAttention, StepAttention, Store, attending
from innersay.models.local.jobs import Decode, Finished, PlacedIntervention, Read, Result, shared_length
from innersay.models.local.limits import Limits
from innersay.models.local.network import Capture, Network, Output
from innersay.models.local.sampling import Row, extend, survivors
from innersay.models.local.tree import Tree, build_tree


@dataclass(frozen=True, eq=False)
class _Wanted:
    """The sorted nodes at which to take activations and logits, and the layers of the activations."""

    read_at: np.ndarray
    logits_at: np.ndarray
    layers: Sequence[int] = ()


@dataclass(frozen=True, eq=False)
class _Pack:
    """The nodes start to stop, and the output of their pass."""

    start: int
    stop: int
    output: Output


def read(network: Network, jobs: Sequence[Read], limits: Limits) -> Finished:
    """Yields, after each pack, the results of the jobs that end in it.

    Args:
        network: The model.
        jobs: The jobs to compute.
        limits: How much goes into one pass.
    """
    tree = build_tree(jobs)
    readings = _Readings(tree, jobs)
    waiting = deque(tree.paths)
    for pack in _prefill(network, tree, readings.wanted, limits):
        readings.add(pack)
        finished = []
        while waiting and tree.paths[waiting[0]][-1] < pack.stop:
            index = waiting.popleft()
            finished.append((index, readings.result(jobs[index], tree.paths[index])))
        yield finished
        readings.keep_ancestors_of(pack.stop)


def decode(network: Network, jobs: Sequence[Decode], limits: Limits) -> Finished:
    """Yields, after each new token, the results of the jobs that it finished.

    Args:
        network: The model.
        jobs: The jobs to compute.
        limits: How much goes into one pass, and how many keys and values may be held.
    """
    for batch in _batches(jobs, limits):
        rows = [Row(index, jobs[index]) for index in batch]
        attention = _start(network, rows, limits)
        while True:
            yield [row.result() for row in rows if row.done]
            order = survivors(rows)
            if len(order) == 0:
                break
            if len(order) < len(rows):
                with torch.inference_mode():
                    attention.keep(order)
                rows = [rows[line] for line in order]
            _step(network, rows, attention)


def _between(nodes: np.ndarray, start: int, stop: int) -> np.ndarray:
    return nodes[np.searchsorted(nodes, start) : np.searchsorted(nodes, stop)]


def _prefill(
    network: Network, tree: Tree, wanted: _Wanted, limits: Limits, keep: Store | None = None
) -> Iterator[_Pack]:
    """Runs the tree pack by pack. With `keep`, all keys and values are left there for decoding."""
    store = {} if keep is None else keep
    held = np.empty(0, np.int64)
    # Equal packs: a short last one would pay a whole pass over the weights for a few tokens.
    pack_count = math.ceil(len(tree) / limits.tokens)
    for nodes in np.array_split(np.arange(len(tree)), pack_count):
        start = int(nodes[0])
        stop = int(nodes[-1]) + 1
        attention = PackAttention(tree, store, held, (start, stop), keep_all=keep is not None)
        capture = Capture(
            interventions=tree.interventions_between(start, stop),
            layers=wanted.layers,
            read_at=_between(wanted.read_at, start, stop) - start,
            logits_at=_between(wanted.logits_at, start, stop) - start,
            whole=len(wanted.logits_at) > 0,
        )
        positions = torch.as_tensor(tree.positions[nodes][None], device=network.device)
        with attending(network.config, attention):
            output = network.run(tree.tokens[nodes][None], capture, {"position_ids": positions, "use_cache": False})
        held = attention.nodes[attention.kept]
        yield _Pack(start, stop, output)


class _Readings:
    """What the jobs want of each node, and what the packs so far have given for it."""

    def __init__(self, tree: Tree, jobs: Sequence[Read]) -> None:
        self._tree = tree
        self._next_tokens: dict[int, set[int]] = {}  # for each node, the tokens to score after it
        read_at: set[int] = set()
        for index, path in tree.paths.items():
            for start, stop in jobs[index].spans:
                read_at.update(path[start:stop].tolist())
            for position, token in jobs[index].targets:
                self._next_tokens.setdefault(int(path[position]), set()).add(token)
        self.wanted = _Wanted(
            read_at=np.array(sorted(read_at), int),
            logits_at=np.array(sorted(self._next_tokens), int),
            layers=sorted({layer for job in jobs for layer in job.layers}),
        )
        self._activations: dict[int, np.ndarray] = {}  # by node
        self._logprobs: dict[tuple[int, int], float] = {}  # by node and next token

    def add(self, pack: _Pack) -> None:
        read_nodes = _between(self.wanted.read_at, pack.start, pack.stop).tolist()
        self._activations.update(zip(read_nodes, pack.output.activations, strict=True))

        scored_nodes = _between(self.wanted.logits_at, pack.start, pack.stop).tolist()
        if not scored_nodes:
            return
        lines = [line for line, node in enumerate(scored_nodes) for _ in self._next_tokens[node]]
        pairs = [(node, token) for node in scored_nodes for token in self._next_tokens[node]]
        tokens = [token for _, token in pairs]
        self._logprobs.update(zip(pairs, pack.output.logprobs[lines, tokens].tolist(), strict=True))

    def result(self, job: Read, path: np.ndarray) -> Result:
        logprobs = [self._logprobs[path[position], token] for position, token in job.targets]
        result = {"logprobs": np.array(logprobs, np.float32)}
        if job.spans:
            means = np.stack([self._mean_over(path[start:stop]) for start, stop in job.spans])
            result["activations"] = means[:, np.searchsorted(self.wanted.layers, job.layers)]
        return result

    def keep_ancestors_of(self, next_node: int) -> None:
        """Forgets the nodes that no unfinished job passes through."""
        end = self._tree.end
        # Copies let go of the pack's whole array.
        self._activations = {node: value.copy() for node, value in self._activations.items() if end[node] > next_node}
        self._logprobs = {pair: value for pair, value in self._logprobs.items() if end[pair[0]] > next_node}

    def _mean_over(self, nodes: np.ndarray) -> np.ndarray:
        return np.mean([self._activations[node] for node in nodes], 0)


def _batches(jobs: Sequence[Decode], limits: Limits) -> Iterator[list[int]]:
    """Yields as few equal batches as the memory for keys and values allows. Neighbours in token order share most."""
    order = sorted(range(len(jobs)), key=lambda index: jobs[index].tokens)
    stem = shared_length(jobs[order[0]].tokens, jobs[order[-1]].tokens)
    if any(job.intervention and job.intervention.start < stem for job in jobs):
        stem = 0
    tokens_a_row = max(len(job.tokens) for job in jobs) - stem + max(job.max_tokens for job in jobs)
    most_rows = int(np.clip((limits.stored_tokens - stem) // tokens_a_row, 1, limits.tokens))
    batch_count = math.ceil(len(jobs) / most_rows)
    for _, ranks in groupby(range(len(jobs)), key=lambda rank: rank * batch_count // len(jobs)):
        yield [order[rank] for rank in ranks]


def _start(network: Network, rows: list[Row], limits: Limits) -> StepAttention:
    """Prefills the rows' prompts and picks their first tokens."""
    tree = build_tree([row.job for row in rows])
    paths = [tree.paths[line] for line in range(len(rows))]
    last_nodes, last_node_of_row = np.unique([path[-1] for path in paths], return_inverse=True)
    store: Store = {}
    packs = _prefill(network, tree, _Wanted(read_at=np.empty(0, int), logits_at=last_nodes), limits, keep=store)
    extend(rows, torch.cat([pack.output.logprobs for pack in packs])[last_node_of_row])

    stem = min(shared_length(paths[0], path) for path in paths)
    steps = max(row.job.max_tokens for row in rows) - 1
    with torch.inference_mode():
        return StepAttention(store, paths, stem, steps)


def _step(network: Network, rows: list[Row], attention: StepAttention) -> None:
    """Feeds each row its newest token, and picks its next."""
    positions = attention.advance()
    interventions = []
    for line, row in enumerate(rows):
        intervention = row.job.intervention
        if intervention and intervention.start <= positions[line] < intervention.stop:
            interventions.append(PlacedIntervention(intervention, np.array([line])))
    ids = np.array([row.tokens[-1:] for row in rows])
    capture = Capture(interventions, logits_at=range(len(rows)))
    arguments = {"position_ids": torch.as_tensor(positions[:, None], device=network.device), "use_cache": False}
    with attending(network.config, attention):
        output = network.run(ids, capture, arguments)
    extend(rows, output.logprobs)
