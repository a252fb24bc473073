"""A fixed direction for each layer, scored on held-out prompts beside random directions."""

from dataclasses import dataclass

import numpy as np

from innersay.instruments.probes.design import FOLDS, Design
from innersay.models.arrays import layer_of
from innersay.stats.bootstrap import Draws, Null, auroc

RANDOM_DIRECTIONS = 100


def project(values: np.ndarray, directions: np.ndarray, seed: int) -> np.ndarray:
    """Rows x layers x (1 + random directions), the real one first."""
    layers, width = directions.shape
    randoms = np.random.default_rng(seed).standard_normal((layers, width, RANDOM_DIRECTIONS), np.float32)
    every = np.concatenate([directions[..., None].astype(np.float32), randoms], 2)
    return np.stack([(x - x.mean(0)) @ every[i] for i in range(layers) for x in [layer_of(values, i)]], 1)


@dataclass(frozen=True, eq=False)
class Scored:
    design: Design
    held_out: np.ndarray  # rows x (1 + random directions): standardised, at a layer chosen without the row's fold
    best: int  # the real direction's layer, as an index, chosen on all rows

    def aurocs(self, rows: np.ndarray) -> tuple[Draws, Null]:
        """The real direction's, and the random ones'."""
        boot, labels = self.design.boot, self.design.labels
        randoms = Null.of([boot.few().auroc(scores, labels, rows) for scores in self.held_out.T[1:]])
        return boot.auroc(self.held_out[:, 0], labels, rows), randoms


def select(projections: np.ndarray, design: Design, strata: list[np.ndarray]) -> Scored:
    """Each direction, real or random, picks its layer by mean AUROC in the strata. None picks its sign."""

    def best(rows: np.ndarray) -> np.ndarray:
        each = [auroc(projections[rows & part], design.labels[rows & part, None, None]) for part in strata]
        return np.nan_to_num(each, nan=0.5).mean(0).argmax(0)

    held_out, columns = np.zeros_like(projections[:, 0]), np.arange(projections.shape[2])
    for fold in range(FOLDS):
        test = design.folds == fold
        if test.any() and not test.all():
            chosen = projections[:, best(~test), columns]
            held_out[test] = (chosen[test] - chosen[~test].mean(0)) / np.maximum(chosen[~test].std(0), 1e-12)
    return Scored(design, held_out, int(best(np.ones(len(held_out), bool))[0]))
