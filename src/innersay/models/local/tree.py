"""Prompts merged into a prefix tree, so that each distinct prefix is computed once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from innersay.models.local.jobs import Intervention, Job, PlacedIntervention, shared_length
from innersay.models.local.prefixes import extended

# A symbol holds a token in its low bits, and above them the number of its intervention, from 1.
TOKEN_BITS = 32
TOKEN_MASK = 2**TOKEN_BITS - 1


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes in depth-first order: j is i or its ancestor exactly when j <= i < end[j].

    Attributes:
        tokens: Each node's token.
        positions: Each node's position in its prompts.
        parents: Each node's parent, or -1 for a first token.
        steered: Whether each node or one of its ancestors is steered.
        end: For each node, the first node after all its descendants.
        intervention_at: For each node, an index into `interventions`, or -1 where it is not steered.
        interventions: The jobs' distinct interventions.
        paths: Each job's nodes by the job's index, in the order in which the jobs end.
    """

    tokens: np.ndarray
    positions: np.ndarray
    parents: np.ndarray
    steered: np.ndarray
    end: np.ndarray
    intervention_at: np.ndarray
    interventions: tuple[Intervention, ...]
    paths: dict[int, np.ndarray]

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def shared_layers(self) -> int:
        """How many first layers compute the same for a token whatever its steering, which acts on their output."""
        return min((min(intervention.vectors) + 1 for intervention in self.interventions), default=0)

    def prefixes(self, root: bytes) -> list[bytes]:
        """Returns, for each node, a digest of the tokens up to it.

        Args:
            root: The digest of no tokens.
        """
        digests: list[bytes] = []
        for parent, token in zip(self.parents.tolist(), self.tokens.tolist(), strict=True):
            digests.append(extended(digests[parent] if parent >= 0 else root, token))
        return digests

    def interventions_on(self, nodes: np.ndarray) -> list[PlacedIntervention]:
        """Returns the interventions on some nodes, with their places counted among those nodes.

        Args:
            nodes: The nodes of one pass.
        """
        indices = self.intervention_at[nodes]
        return [
            PlacedIntervention(self.interventions[index], np.flatnonzero(indices == index))
            for index in np.unique(indices)
            if index >= 0
        ]


def build_tree(jobs: Sequence[Job]) -> Tree:
    """Returns the prefix tree of the jobs' tokens.

    Args:
        jobs: One job or more.
    """
    interventions = {job.intervention.digest: job.intervention for job in jobs if job.intervention}
    numbers = {digest: number for number, digest in enumerate(interventions, 1)}
    symbols = [_symbols(job, numbers) for job in jobs]

    # In sorted order, each job leaves the path of the one before at some node, and adds new nodes from there.
    new_symbols = []
    new_positions = []
    new_parents = []
    new_steered = []
    closed = []  # the nodes that a job left behind, each time with the size of the tree by then
    paths = {}
    previous = np.empty(0, np.int64)
    path = np.empty(0, np.int32)
    size = 0
    for index in sorted(range(len(jobs)), key=lambda i: symbols[i].tobytes()):
        row = symbols[index]
        shared = shared_length(previous, row)
        added = len(row) - shared
        closed.append((path[shared:], size))
        path = np.concatenate([path[:shared], np.arange(size, size + added, dtype=np.int32)])
        paths[index] = path
        new_symbols.append(row[shared:])
        new_positions.append(np.arange(shared, len(row)))
        new_parents.append(np.concatenate([[-1], path])[shared:-1])
        new_steered.append(np.logical_or.accumulate(row > TOKEN_MASK)[shared:])
        previous = row
        size += added

    end = np.full(size, size)
    for nodes, size_by_then in closed:
        end[nodes] = size_by_then
    node_symbols = np.concatenate(new_symbols)
    return Tree(
        tokens=node_symbols & TOKEN_MASK,
        positions=np.concatenate(new_positions),
        parents=np.concatenate(new_parents),
        steered=np.concatenate(new_steered),
        end=end,
        intervention_at=(node_symbols >> TOKEN_BITS) - 1,
        interventions=tuple(interventions.values()),
        paths=paths,
    )


def _symbols(job: Job, numbers: dict[str, int]) -> np.ndarray:
    """A steered token is another symbol than the same token unsteered, so the two never share a node."""
    symbols = np.array(job.tokens, dtype=np.int64)
    intervention = job.intervention
    if intervention:
        symbols[intervention.start : intervention.stop] += numbers[intervention.digest] << TOKEN_BITS
    return symbols
