"""Along what, how hard and at which layer to steer."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from innersay.instruments.probes.design import split
from innersay.stats.ranks import NULL_DIRECTIONS


def mean_difference(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns the mean of the positive rows minus the mean of the negative ones.

    Args:
        x: The activations, as rows x width.
        labels: Each row's class, as a boolean.
    """
    return x[labels].mean(0) - x[~labels].mean(0)


def permuted_differences(
    x: np.ndarray, labels: np.ndarray, groups: ArrayLike, seed: int, count: int = NULL_DIRECTIONS
) -> np.ndarray:
    """Returns null directions for a `mean_difference`: the same with the labels permuted, as count x width.

    Args:
        x: The activations, as rows x width.
        labels: Each row's class, as a boolean.
        groups: Each row's group. The rows of a group that share a label go on sharing one.
        seed: Fixes the permutations.
        count: How many directions to make.
    """
    permuted = split(labels, groups, seed).labelings(count)[:, 1:]
    weights = permuted / permuted.sum(0) - ~permuted / (~permuted).sum(0)
    return weights.T.astype(np.float32) @ x


def flipped_differences(differences: np.ndarray, seed: int, count: int = NULL_DIRECTIONS) -> np.ndarray:
    """Returns null directions for the mean of contrast pairs: the same with each pair's sign drawn at random.

    Args:
        differences: Each pair's difference, with the pairs along the first axis.
        seed: Fixes the signs.
        count: How many directions to make. They lie along the first axis of the result.
    """
    signs = np.random.default_rng([seed, 3]).choice(np.array([-1, 1], np.float32), (count, len(differences)))
    return np.tensordot(signs, differences, 1) / len(differences)


def mean_norm(x: np.ndarray) -> float:
    """Returns the mean length of the activations, which is the unit of a dose.

    Args:
        x: One layer's activations, as rows x width.
    """
    return float(np.linalg.norm(x, axis=-1).mean())


def layer_at(depth: float, layers: Sequence[int], count: int) -> int:
    """Returns the layer, of those that were read, that lies nearest to a depth.

    Args:
        depth: From 0 at the model's first layer to 1 at its last.
        layers: The layers that were read.
        count: How many layers the model has.
    """
    wanted = depth * (count - 1)
    return min(layers, key=lambda layer: abs(layer - wanted))
