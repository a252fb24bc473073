"""A prefix tree's forward passes.

The nodes that the prefix cache does not hold are cut into packs. Each pack goes through the network as one row, in
which `PackAttention` lets a node see only its ancestors.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from innersay.models.local.attention import Held, PackAttention, PackNodes, attending
from innersay.models.local.network import Capture, Network, Output
from innersay.models.local.prefixes import NO_SLOT, PrefixCache
from innersay.models.local.tree import Tree


@dataclass(frozen=True, eq=False)
class Pack:
    """A range of a tree's nodes that takes one pass.

    Attributes:
        start: Its first node.
        stop: The node after its last.
        computed: Those of its nodes that go through the network, in order. The others are recalled.
    """

    start: int
    stop: int
    computed: np.ndarray

    def places(self, nodes: np.ndarray) -> np.ndarray:
        """Returns the places in the pass of those of some computed nodes that lie in the pack.

        Args:
            nodes: Nodes in ascending order.
        """
        first, last = np.searchsorted(nodes, [self.start, self.stop])
        return np.searchsorted(self.computed, nodes[first:last])


class Prefill:
    """The passes over one tree. Run each of its `packs`, in order.

    Args:
        network: The model.
        tree: The tree.
        cache: The keys and values of earlier calls, to which this one adds.
        wanted: The nodes whose outputs are read. They are computed even if the cache holds them.
        template: What every pass's `Capture` has in common, such as the layers to read.
        keep_all: Whether to hold every node's keys and values in `held` to the end, as decoding needs.

    Attributes:
        prefixes: The digest of each node's tokens, whatever its steering.
        held: The keys and values that later packs need.
    """

    def __init__(
        self,
        network: Network,
        tree: Tree,
        cache: PrefixCache,
        wanted: np.ndarray,
        template: Capture,
        keep_all: bool = False,
    ) -> None:
        self._network = network
        self._tree = tree
        self._cache = cache
        self._template = template
        self._keep_all = keep_all
        self.prefixes = tree.prefixes(cache.root)
        self.held = Held()
        self._slots = cache.recall(self.prefixes, network.depth(template))
        self._slots[tree.steered] = NO_SLOT
        self._slots[wanted] = NO_SLOT

    def packs(self, most_tokens: float = math.inf) -> Iterator[Pack]:
        """Yields packs of equal size. A short last one would pay a whole pass over the weights for a few tokens.

        Args:
            most_tokens: The most nodes that one pass may compute.
        """
        computed = np.flatnonzero(self._slots == NO_SLOT)
        start = 0
        for nodes in np.array_split(computed, max(math.ceil(len(computed) / most_tokens), 1)):
            stop = int(nodes[-1]) + 1
            yield Pack(start, stop, nodes)
            start = stop

    def run(self, pack: Pack, logits_at: np.ndarray, sums: list[np.ndarray]) -> Output:
        """Returns the output of a pack's pass.

        Args:
            pack: The next of `packs`.
            logits_at: The places at which to take log-probabilities.
            sums: The sets of places whose activations are summed.
        """
        network = self._network
        tree = self._tree
        capture = replace(self._template, interventions=tree.interventions_on(pack.computed), sums=sums)
        capture = replace(capture, logits_at=logits_at)
        if tree.interventions and not capture.differentiable:  # each prompt's gradient needs tokens of its own
            capture = replace(capture, twins=self._twins(pack), shared_layers=tree.shared_layers)

        # A differentiable pass may be one of training, whose keys and values are out of date a step later.
        is_kept = ~tree.steered[pack.computed] & (not capture.differentiable)
        kept = [self.prefixes[node] for node in pack.computed[is_kept]]
        new_slots = np.full(len(pack.computed), NO_SLOT)
        new_slots[is_kept] = self._cache.reserve(kept)
        recalled = pack.start + np.flatnonzero(self._slots[pack.start : pack.stop] != NO_SLOT)
        nodes = PackNodes(pack.computed, new_slots, recalled, self._slots[recalled], pack.stop)

        attention = PackAttention(tree, nodes, self.held, self._cache, self._keep_all)
        positions = torch.as_tensor(tree.positions[pack.computed][None], device=network.device)
        arguments = {"position_ids": positions, "use_cache": False}
        with attending(network.config, attention):
            output = network.run(tree.tokens[pack.computed][None], capture, arguments, True)
        self.held.nodes = attention.nodes[attention.kept]
        self._cache.confirm(kept, network.depth(capture))
        network.prompt_tokens += len(pack.computed)
        return output

    def _twins(self, pack: Pack) -> np.ndarray:
        return numbered([self.prefixes[node] for node in pack.computed])


def numbered(prefixes: list[bytes]) -> np.ndarray:
    """Returns a number for each digest, which is equal where the digests are.

    Args:
        prefixes: The digests.
    """
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(prefix, len(numbers)) for prefix in prefixes])
