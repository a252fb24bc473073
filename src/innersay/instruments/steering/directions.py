"""Along what, how hard and at which layer to steer."""

from collections.abc import Sequence

import numpy as np


def mean_difference(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns the mean of the positive rows minus the mean of the negative ones.

    Args:
        x: The activations, as rows x width.
        labels: Each row's class, as a boolean.
    """
    return x[labels].mean(0) - x[~labels].mean(0)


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
