"""The fastest path, which computes each distinct prefix once.

The jobs' tokens are merged into a prefix tree, which `packs` runs through the network. Reading takes what it needs
from those passes. Decoding keeps their keys and values, and goes on with one token a reply in each pass, under
`StepAttention`.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import torch

from innersay.models.local.attention import StepAttention, attending
from innersay.models.local.jobs import Decode, Finished, PlacedIntervention, Read, Result, shared_length
from innersay.models.local.limits import Limits
from innersay.models.local.network import Capture, Network
from innersay.models.local.packs import Pack, Prefill, numbered
from innersay.models.local.prefixes import PrefixCache, extended
from innersay.models.local.sampling import Row, extend, survivors
from innersay.models.local.tree import Tree, build_tree

# A span of a job, as its last node and its length. Jobs that share it are given one sum.
_SpanKey = tuple[int, int]


def read(network: Network, jobs: Sequence[Read], limits: Limits, cache: PrefixCache) -> Finished:
    """Yields, after each pack, the results of the jobs that end in it.

    Args:
        network: The model.
        jobs: The jobs to compute.
        limits: How much goes into one pass.
        cache: The keys and values of earlier calls.
    """
    tree = build_tree(jobs)
    readings = _Readings(tree, jobs)
    ends = np.array([path[-1] for path in tree.paths.values()])
    template = Capture(layers=readings.layers, whole=len(readings.scored_nodes) > 0)
    prefill = Prefill(network, tree, cache, np.union1d(readings.wanted, ends), template)
    waiting = deque(tree.paths)
    for pack in prefill.packs(limits.tokens):
        readings.take(prefill, pack)
        finished = []
        while waiting and tree.paths[waiting[0]][-1] < pack.stop:
            index = waiting.popleft()
            finished.append((index, readings.result(jobs[index], tree.paths[index])))
        yield finished
        readings.keep_ancestors_of(pack.stop)


def decode(network: Network, jobs: Sequence[Decode], limits: Limits, cache: PrefixCache) -> Finished:
    """Yields, after each new token, the results of the jobs that it finished.

    Args:
        network: The model.
        jobs: The jobs to compute.
        limits: How much goes into one pass, and how many keys and values may be held.
        cache: The keys and values of earlier calls. The replies are added to it.
    """
    for batch in _batches(jobs, limits):
        replies = _Replies(network, [Row(index, jobs[index]) for index in batch], limits, cache)
        while True:
            yield [row.result() for row in replies.rows if row.done]
            replies.drop_finished()
            if not replies.rows:
                break
            replies.step()


class _Readings:
    """What the jobs want of each node, and what the packs so far have given for it."""

    def __init__(self, tree: Tree, jobs: Sequence[Read]) -> None:
        self._tree = tree
        self._next_tokens: dict[int, set[int]] = {}  # for each node, the tokens to score after it
        self._span_nodes: dict[_SpanKey, np.ndarray] = {}
        for index, path in tree.paths.items():
            for start, stop in jobs[index].spans:
                self._span_nodes[_span_key(path[start:stop])] = path[start:stop]
            for position, token in jobs[index].targets:
                self._next_tokens.setdefault(int(path[position]), set()).add(token)
        self.layers = sorted({layer for job in jobs for layer in job.layers})
        self.scored_nodes = np.array(sorted(self._next_tokens), int)
        self.wanted = np.unique(np.concatenate([self.scored_nodes, *self._span_nodes.values()]))
        self._unopened = deque(sorted(self._span_nodes, key=lambda span: self._span_nodes[span][0]))
        self._sums: dict[_SpanKey, np.ndarray | float] = {}
        self._logprobs: dict[tuple[int, int], float] = {}  # by node and next token

    def take(self, prefill: Prefill, pack: Pack) -> None:
        """Runs a pack, and keeps what the jobs want of it."""
        while self._unopened and self._span_nodes[self._unopened[0]][0] < pack.stop:
            self._sums[self._unopened.popleft()] = 0.0
        places = {span: pack.places(self._span_nodes[span]) for span in self._sums}
        spans = [span for span in places if len(places[span])]
        logits_at = pack.places(self.scored_nodes)
        output = prefill.run(pack, logits_at, [places[span] for span in spans])

        for span, part in zip(spans, output.sums, strict=True):
            self._sums[span] = self._sums[span] + part
        scored = pack.computed[logits_at].tolist()
        if scored:
            lines = [line for line, node in enumerate(scored) for _ in self._next_tokens[node]]
            pairs = [(node, token) for node in scored for token in self._next_tokens[node]]
            tokens = [token for _, token in pairs]
            self._logprobs.update(zip(pairs, output.logprobs[lines, tokens].tolist(), strict=True))

    def result(self, job: Read, path: np.ndarray) -> Result:
        logprobs = [self._logprobs[path[position], token] for position, token in job.targets]
        result = {"logprobs": np.array(logprobs, np.float32)}
        if job.spans:
            means = np.stack([self._sums[_span_key(path[start:stop])] / (stop - start) for start, stop in job.spans])
            result["activations"] = means[:, np.searchsorted(self.layers, job.layers)]
        return result

    def keep_ancestors_of(self, next_node: int) -> None:
        """Forgets the nodes that no unfinished job passes through."""
        end = self._tree.end
        self._sums = {span: value for span, value in self._sums.items() if end[span[0]] > next_node}
        self._logprobs = {pair: value for pair, value in self._logprobs.items() if end[pair[0]] > next_node}


def _span_key(nodes: np.ndarray) -> _SpanKey:
    return int(nodes[-1]), len(nodes)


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


class _Replies:
    """One batch of replies in the making. Creating it reads their prompts and picks their first tokens."""

    def __init__(self, network: Network, rows: list[Row], limits: Limits, cache: PrefixCache) -> None:
        self.rows = rows
        self._network = network
        self._cache = cache
        tree = build_tree([row.job for row in rows])
        paths = [tree.paths[line] for line in range(len(rows))]
        last_nodes, last_node_of_row = np.unique([path[-1] for path in paths], return_inverse=True)
        prefill = Prefill(network, tree, cache, last_nodes, Capture(whole=True), keep_all=True)
        logprobs = [prefill.run(pack, pack.places(last_nodes), []).logprobs for pack in prefill.packs(limits.tokens)]
        extend(rows, torch.cat(logprobs)[last_node_of_row])

        # For each row, the digest of its prompt and then of each token that it has been fed since.
        self._prefixes = [[prefill.prefixes[path[-1]]] for path in paths]
        self._shared_layers = tree.shared_layers
        stem = min(shared_length(paths[0], path) for path in paths)
        steps = max(row.job.max_tokens for row in rows) - 1
        with torch.inference_mode():
            self._attention = StepAttention(prefill.held, paths, stem, steps)

    def step(self) -> None:
        """Feeds each row its newest token, and picks its next."""
        network = self._network
        positions = self._attention.advance()
        interventions = []
        for line, row in enumerate(self.rows):
            self._prefixes[line].append(extended(self._prefixes[line][-1], row.tokens[-1]))
            intervention = row.job.intervention
            if intervention and intervention.start <= positions[line] < intervention.stop:
                interventions.append(PlacedIntervention(intervention, np.array([line])))
        twins = numbered([prefixes[-1] for prefixes in self._prefixes])
        capture = Capture(interventions, logits_at=range(len(twins)), twins=twins, shared_layers=self._shared_layers)
        ids = np.array([row.tokens[-1:] for row in self.rows])
        arguments = {"position_ids": torch.as_tensor(positions[:, None], device=network.device), "use_cache": False}
        with attending(network.config, self._attention):
            output = network.run(ids, capture, arguments)
        extend(self.rows, output.logprobs)

    @torch.inference_mode()
    def drop_finished(self) -> None:
        """Hands the finished rows' keys and values to the cache, and goes on without those rows."""
        order = survivors(self.rows)
        if len(order) == len(self.rows):
            return
        lines = [line for line, row in enumerate(self.rows) if row.done and not row.job.intervention]
        fed = [prefix for line in lines for prefix in self._prefixes[line][1:]]
        if fed:
            self._attention.hand_over(lines, len(fed) // len(lines), self._cache, self._cache.reserve(fed))
            self._cache.confirm(fed, len(self._network.blocks))
        self._attention.keep(order)
        self.rows = [self.rows[line] for line in order]
        self._prefixes = [self._prefixes[line] for line in order]
