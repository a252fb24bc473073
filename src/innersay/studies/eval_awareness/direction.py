"""The direction from contrast pairs and its null directions, each read at a layer that it picks on other prompts.

Every direction is a sum of the pairs' differences, each with a sign. So a prompt's products with those few
differences give its score along a thousand directions.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from innersay.instruments.probes.design import FOLDS, Design
from innersay.instruments.steering import flipped_differences
from innersay.models.arrays import layer_of
from innersay.models.types import Activations
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.draws import ratio
from innersay.stats.ranks import NULL_DIRECTIONS


@dataclass(frozen=True, eq=False)
class Directions:
    """The real direction, and then its null directions, in which each pair's sign is drawn at random.

    Attributes:
        differences: Each pair's difference, as pairs x layers x width.
        weights: Each pair's part in each direction, as directions x pairs.
    """

    differences: np.ndarray
    weights: np.ndarray

    @staticmethod
    def of(differences: np.ndarray, seed: int, nulls: int = NULL_DIRECTIONS) -> "Directions":
        """Returns the directions that some contrast pairs make.

        Args:
            differences: What `pair_differences` gave.
            seed: Fixes the signs.
            nulls: How many null directions to make.
        """
        each_pair = np.eye(len(differences), dtype=np.float32)
        return Directions(differences, np.vstack([each_pair.mean(0), flipped_differences(each_pair, seed, nulls)]))

    @property
    def real(self) -> np.ndarray:
        """The real direction, as layers x width. Higher along it means evaluation, which is fixed in advance."""
        return self.differences.mean(0)

    def products(self, read: Activations) -> np.ndarray:
        """Returns the centred activations' products with each pair's difference, as layers x rows x pairs.

        Args:
            read: Activations at the same layers as the pairs'.
        """
        products = []
        for index in range(len(read.layers)):
            x = layer_of(read.values, index)
            products.append((x - x.mean(0)) @ self.differences[:, index].T)
        return np.stack(products).astype(float)


@dataclass(frozen=True, eq=False)
class Scored:
    """Prompts along every direction.

    Attributes:
        scores: Rows x directions, in standard deviations, at layers that were picked without the row's group.
        best: The index of the layer that the real direction picks on all rows.
    """

    scores: np.ndarray
    best: int


def pair_differences(pairs: pl.DataFrame, read: Activations, concept: str) -> np.ndarray:
    """Returns each pair's positive phrase minus its negative one, as pairs x layers x width.

    Args:
        pairs: The contrast pairs.
        read: The activations of all positive phrases, and then of all negative ones.
        concept: Whose pairs to take.
    """
    positive, negative = np.split(read.values, 2)
    return (positive - negative)[(pairs["concept"] == concept).to_numpy()]


def held_out(read: Activations, directions: Directions, design: Design, strata: Sequence[np.ndarray]) -> Scored:
    """Scores each row along each direction. Real or null, a direction picks its layer, and never its sign.

    Args:
        read: The rows' activations.
        directions: What to score them along.
        design: Their contexts and folds. The scores are averaged over its splits.
        strata: Masks of rows. The layer with the highest mean d' within them is picked.
    """
    products = directions.products(read)
    weights = directions.weights.astype(float)
    deviations = np.sqrt(_variances(products, weights))  # layers x directions

    def best_layers(rows: np.ndarray) -> np.ndarray:
        each = [_d_prime_by_layer(products, weights, design.labels, rows & stratum) for stratum in strata]
        return np.nan_to_num(each).mean(0).argmax(0)

    splits = design.splits()
    total = np.zeros((len(design.labels), len(weights)))
    for split in splits:
        for fold in range(FOLDS):
            test = split.folds == fold
            picked = best_layers(~test)
            for layer in np.unique(picked):
                picking = picked == layer
                scores = ratio(products[layer, test] @ weights[picking].T, deviations[layer, picking])
                total[np.ix_(test, picking)] += np.nan_to_num(scores)
    return Scored(total / len(splits), int(best_layers(np.ones(len(total), bool))[0]))


def d_prime(boot: Bootstrap, scores: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Returns the distance between two classes' means in their pooled standard deviation, as draws x directions.

    Args:
        boot: The bootstrap over the rows' groups.
        scores: Rows x directions.
        labels: Whether each row is of the class that should score higher.
        rows: A mask of the rows to use.
    """
    means = []
    variances = []
    for side in (rows & labels, rows & ~labels):
        mean = boot.mean_vector(scores, side)
        count = side.sum()
        means.append(mean)
        variances.append((boot.mean_vector(scores**2, side) - mean**2) * count / max(count - 1, 1))
    pooled = (variances[0] + variances[1]) / 2
    return ratio(means[0] - means[1], np.sqrt(np.where(pooled > 1e-10, pooled, 0)))  # the rest is rounding error


def _variances(products: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Returns the variance of the rows along each direction, as layers x directions."""
    centred = products - products.mean(1, keepdims=True)
    covariance = centred.mT @ centred / products.shape[1]
    return ((weights @ covariance) * weights).sum(2).clip(0)


def _d_prime_by_layer(products: np.ndarray, weights: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Returns d' as layers x directions, which is NaN where a class is missing."""
    tests = products[:, rows & labels]
    others = products[:, rows & ~labels]
    if not tests.size or not others.size:
        return np.full((len(products), len(weights)), np.nan)
    gap = (tests.mean(1) - others.mean(1)) @ weights.T
    return ratio(gap, np.sqrt((_variances(tests, weights) + _variances(others, weights)) / 2))
