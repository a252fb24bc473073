"""Which rows train a probe, how they are split, and how their labels are shuffled."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from innersay.stats.bootstrap import Bootstrap
from innersay.stats.draws import Draws
from innersay.stats.power import round_count
from innersay.stats.verdicts import Check

FOLDS = 5
# Held-out scores are averaged over this many splits into folds, so that a verdict does not hang on one.
SPLITS = 5
# With more groups than this, one split differs too little from another to be worth the time.
MOST_GROUPS_TO_SPLIT_AGAIN = 2000
SHUFFLES = 20
# Two groups of each class in every fold, on average.
FEWEST_GROUPS = 2 * FOLDS
MOST_LAYERS = 16


@dataclass(frozen=True, eq=False)
class Design:
    """The plan of a cross-validation, in which every row is scored by a fit that never saw its group.

    Attributes:
        labels: Each row's class, as a boolean.
        groups: Each row's group, numbered from 0.
        folds: Each row's fold, numbered from 0.
        train: A mask of the rows that may be fitted on. The others are only scored.
        seed: Fixes the shuffles.
        strata: Each group's kind, numbered from 0, which every split spreads evenly over the folds.
        boot: A bootstrap that resamples the same groups that the folds keep whole.
    """

    labels: np.ndarray
    groups: np.ndarray
    folds: np.ndarray
    train: np.ndarray
    seed: int
    boot: Bootstrap
    strata: np.ndarray

    def training_on(self, rows: ArrayLike) -> "Design":
        """Returns the same design with other training rows.

        Args:
            rows: A mask of the rows that may be fitted on.
        """
        return replace(self, train=np.array(rows, bool))

    def splits(self, count: int = SPLITS) -> list["Design"]:
        """Returns this design, and then the same with the groups dealt to the folds afresh.

        Args:
            count: How many to return in all, unless there are so many groups that one will do.
        """
        if len(self.strata) > MOST_GROUPS_TO_SPLIT_AGAIN:
            return [self]
        randoms = [np.random.default_rng([self.seed, 4, number]) for number in range(1, count)]
        return [self, *(replace(self, folds=_deal(self.labels, self.groups, self.strata, one)) for one in randoms)]

    def mean_auroc(self, by_split: np.ndarray, where: ArrayLike) -> Draws:
        """Returns draws of the mean of the splits' AUROCs.

        Args:
            by_split: Held-out scores, as splits x rows.
            where: A mask of the rows to score.
        """
        return np.mean([self.boot.auroc(scores, self.labels, where) for scores in by_split], 0)

    def enough(self) -> Check:
        """Returns the check that each class has enough training groups for cross-validation."""
        positive_groups = np.unique(self.groups[self.train & self.labels])
        negative_groups = np.unique(self.groups[self.train & ~self.labels])
        fewest = min(len(positive_groups), len(negative_groups))
        said = f"The probe's smaller class has {fewest} groups"
        if fewest >= FEWEST_GROUPS:
            return Check("both classes", True, f"{said}.")
        needed = round_count(max(self.train.sum(), 1) * 2 * FEWEST_GROUPS / max(fewest, 1))  # twice, for a margin
        return Check(
            "both classes", False, f"{said}, and cross-validation needs {FEWEST_GROUPS}.", "more items", needed
        )

    def labelings(self, shuffles: int) -> np.ndarray:
        """Returns the real labels and then shuffled ones, as rows x (1 + shuffles).

        Rows of a group that share a label form a cell. Cells are shuffled whole, so their rows keep sharing a label.

        Args:
            shuffles: How many shuffled labelings to make.
        """
        _, first_row, cell = np.unique(2 * self.groups + self.labels, return_index=True, return_inverse=True)
        trained = np.bincount(cell, weights=self.train) > 0
        random = np.random.default_rng([self.seed, 1])
        columns = [self.labels]
        for _ in range(shuffles):
            cell_labels = self.labels[first_row]
            for part in (trained, ~trained):  # apart, so that training keeps its base rate
                cell_labels[part] = random.permutation(cell_labels[part])
            columns.append(cell_labels[cell])
        return np.stack(columns, 1)


def split(labels: ArrayLike, groups: ArrayLike, seed: int, strata: ArrayLike | None = None) -> Design:
    """Returns a design that trains on every row.

    Whole groups are dealt to the folds in turn, in order of stratum and base rate, so that the folds are alike.

    Args:
        labels: Each row's class, true or false.
        groups: Each row's group. Rows that could give each other's label away, such as paraphrases, share one.
        seed: Fixes the folds, the shuffles and the resamples.
        strata: Each row's kind, to spread evenly over the folds. A group has the kind of its first row.

    Example:
        >>> design = split(labels=[True, False] * 5, groups=list("aabbccddee"), seed=0)
        >>> design.folds.tolist()
        [3, 3, 2, 2, 1, 1, 0, 0, 4, 4]
    """
    classes = np.array(labels, bool)
    _, first_row, group = np.unique(np.asarray(groups), return_index=True, return_inverse=True)
    stratum: np.ndarray = np.zeros(len(first_row))
    if strata is not None:
        _, row_stratum = np.unique(np.asarray(strata), return_inverse=True)
        stratum = row_stratum[first_row]
    return Design(
        labels=classes,
        groups=group,
        folds=_deal(classes, group, stratum, np.random.default_rng(seed)),
        train=np.ones(len(classes), bool),
        seed=seed,
        boot=Bootstrap(groups, seed),
        strata=stratum,
    )


def _deal(labels: np.ndarray, groups: np.ndarray, strata: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Returns each row's fold."""
    base_rate = np.bincount(groups, weights=labels) / np.bincount(groups)
    dealing_order = np.lexsort((random.random(len(strata)), base_rate, strata))  # the last key sorts first
    return (np.argsort(dealing_order) % FOLDS)[groups]


def candidate_layers(count: int, every: bool = False) -> tuple[int, ...]:
    """Returns the layers to read, evenly spaced up to the last.

    Neighbouring layers are so alike that more than `MOST_LAYERS` would only cost time.

    Args:
        count: How many layers the model has.
        every: Whether to read them all, however many.
    """
    step = 1 if every else max(math.ceil(count / MOST_LAYERS), 1)
    from_the_last = range(count - 1, -1, -step)
    return tuple(reversed(from_the_last))
