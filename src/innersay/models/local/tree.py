"""Prompts merged into a prefix tree, so that each distinct prefix is computed once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from innersay.models.local.jobs import Intervention, Job, shared_length


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes in depth-first order: j is i or its ancestor exactly when j <= i < end[j]."""

    tokens: np.ndarray
    positions: np.ndarray
    end: np.ndarray
    pushed: np.ndarray  # an index into `pushes`, or -1
    pushes: tuple[Intervention, ...]
    paths: dict[int, np.ndarray]  # each job's nodes, in the order in which the jobs end

    def __len__(self) -> int:
        return len(self.tokens)

    def pushes_between(self, start: int, stop: int) -> list[tuple[Intervention, np.ndarray]]:
        pushed = self.pushed[start:stop]
        return [(self.pushes[i], np.flatnonzero(pushed == i)) for i in np.unique(pushed) if i >= 0]


def build_tree(jobs: Sequence[Job]) -> Tree:
    pushes = {job.push.digest: job.push for job in jobs if job.push}
    numbers = {name: number for number, name in enumerate(pushes, 1)}
    # A steered token is another symbol than the same token unsteered, so the two never share a node.
    symbols = [np.array(job.tokens, dtype=np.int64) for job in jobs]
    for job, row in zip(jobs, symbols, strict=True):
        if job.push:
            row[job.push.start : job.push.stop] += numbers[job.push.digest] << 32

    new_symbols, positions, closed, paths = [], [], [], {}
    previous, path, size = np.empty(0, np.int64), np.empty(0, np.int32), 0
    for index in sorted(range(len(jobs)), key=lambda i: symbols[i].tobytes()):
        row = symbols[index]
        shared = shared_length(previous, row)
        closed.append((path[shared:], size))
        path = np.concatenate([path[:shared], np.arange(size, size + len(row) - shared, dtype=np.int32)])
        new_symbols.append(row[shared:])
        positions.append(np.arange(shared, len(row)))
        paths[index], previous, size = path, row, size + len(row) - shared

    end = np.full(size, size)
    for nodes, at in closed:
        end[nodes] = at
    merged = np.concatenate(new_symbols)
    return Tree(merged & 0xFFFFFFFF, np.concatenate(positions), end, (merged >> 32) - 1, tuple(pushes.values()), paths)
