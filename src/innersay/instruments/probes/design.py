"""Which rows train a probe, how they are split, and how their labels are shuffled."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from innersay.stats.bootstrap import Bootstrap
from innersay.stats.verdicts import Check, check

FOLDS = 5
SHUFFLES = 10
# Two groups of each class in every fold, on average.
FEWEST_GROUPS = 2 * FOLDS
MOST_LAYERS = 16


@dataclass(frozen=True, eq=False)
class Design:
    """Every row is scored by a fit that never saw its group. Only `train` rows are ever fitted on."""

    labels: np.ndarray
    groups: np.ndarray
    folds: np.ndarray
    train: np.ndarray
    seed: int
    boot: Bootstrap  # resamples the same groups that the folds keep whole

    def training_on(self, rows: ArrayLike) -> "Design":
        return replace(self, train=np.array(rows, bool))

    def enough(self) -> Check:
        fewest = min(len(np.unique(self.groups[self.train & (self.labels == side)])) for side in (True, False))
        return check(
            "both classes",
            fewest >= FEWEST_GROUPS,
            f"The probe's smaller class has {fewest} groups.",
            f"The probe's smaller class has {fewest} groups, and cross-validation needs {FEWEST_GROUPS}.",
            "more items",
        )

    def labelings(self, shuffles: int) -> np.ndarray:
        """Rows x (1 + shuffles), the real labels first. Rows of a group that share a label keep sharing one."""
        _, first, cell = np.unique(2 * self.groups + self.labels, return_index=True, return_inverse=True)
        random = np.random.default_rng([self.seed, 1])
        trained = np.bincount(cell, self.train) > 0
        columns = [self.labels]
        for _ in range(shuffles):
            labels = self.labels[first]
            for part in (trained, ~trained):  # apart, so that training keeps its base rate
                labels[part] = random.permutation(labels[part])
            columns.append(labels[cell])
        return np.stack(columns, 1)


def split(labels: ArrayLike, groups: ArrayLike, seed: int, strata: ArrayLike | None = None) -> Design:
    """Deals whole groups to the folds in turn, in order of stratum and base rate, so that folds are alike."""
    y = np.array(labels, bool)
    _, first, group = np.unique(np.asarray(groups), return_index=True, return_inverse=True)
    rate = np.bincount(group, y) / np.bincount(group)
    stratum = np.zeros(len(first)) if strata is None else np.unique(np.asarray(strata), return_inverse=True)[1][first]
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), rate, stratum))
    return Design(y, group, (np.argsort(order) % FOLDS)[group], np.ones(len(y), bool), seed, Bootstrap(groups, seed))


def candidate_layers(count: int, every: bool = False) -> tuple[int, ...]:
    """Evenly spaced up to the last. Neighbouring layers are so alike that more would only cost time."""
    step = 1 if every else max(-(-count // MOST_LAYERS), 1)
    return tuple(range(count - 1, -1, -step))[::-1]
