"""Grouped, nested cross-validation. Shuffled labels go through the very same selection as the real ones."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from innersay.common import progress
from innersay.instruments.probes.baselines import shuffled_auroc
from innersay.instruments.probes.design import FOLDS, SHUFFLES, Design
from innersay.instruments.probes.probe import Probe
from innersay.models.types import Activations
from innersay.stats.bootstrap import Draws, Null, auroc, jackknife_noise

METHODS = ("logistic", "mass_mean", "whitened_mass_mean", "ttpd")
# The folds that each fit leaves out. The fit without a and b is the inner fit both for outer fold a
# (validated on b) and for outer fold b (validated on a), which halves the inner fits.
LEFT_OUT = [{a} for a in range(FOLDS)] + [set(pair) for pair in combinations(range(FOLDS), 2)] + [set()]
FIT_WITHOUT = np.array([[LEFT_OUT.index({a, b}) for b in range(FOLDS)] for a in range(FOLDS)])


@dataclass(frozen=True, eq=False)
class Validated:
    probe: Probe  # fitted on all training rows, for new items
    design: Design
    labelings: np.ndarray  # rows x (1 + shuffles), the real labels first
    held_out: np.ndarray  # the same shape: log-odds from fits that never saw the row's group
    by_layer: np.ndarray  # layers x rows x (1 + shuffles), with only the penalty chosen
    layers: tuple[int, ...]
    replicates: np.ndarray  # rows x folds: the held-out scores again, with one more fold left out of training

    @property
    def scores(self) -> np.ndarray:
        return self.held_out[:, 0]

    def auroc(self, rows: np.ndarray) -> Draws:
        """With the variance of the fit, which resampling its scores does not show."""
        draws = self.design.boot.auroc(self.scores, self.design.labels, rows)
        return (draws + jackknife_noise(self.replicate_aurocs(rows))).clip(0, 1)

    def replicate_aurocs(self, rows: np.ndarray) -> np.ndarray:
        return auroc(self.replicates[rows], self.labelings[rows, :1])

    def shuffled_auroc(self, where: ArrayLike | None = None) -> Null:
        return shuffled_auroc(self.held_out[:, 1:], self.labelings[:, 1:], self.design.boot, where)


def cross_validate(
    activations: Activations,
    design: Design,
    method: str = "logistic",
    *,
    negated: ArrayLike | None = None,
    shuffles: int = SHUFFLES,
) -> Validated:
    """Layer, penalty, scaling and calibration all come from inner folds."""
    # Imported here so that commands which fit no probe start without torch.
    from innersay.instruments.probes.methods import fit_layer, fit_sigmoid

    labelings, folds, rows = design.labelings(shuffles), design.folds, np.arange(len(design.folds))
    masks = np.stack([design.train & ~np.isin(folds, list(out)) for out in LEFT_OUT], 1)

    train, polarity = design.train, np.zeros(len(rows)) if negated is None else np.asarray(negated)
    views, finals, layer_of = [], [], []
    with progress.bar(len(activations.layers), f"Fitting {method.replace('_', ' ')} probes") as advance:
        for layer in activations.layers:
            x = activations.at(layer)
            for scores, direction, offset in fit_layer(method, x, labelings, masks, polarity, activations.device):
                # views[candidate][a, row]: from the fit that left out fold a and the row's own fold
                views.append(scores[rows, FIT_WITHOUT[:, folds]])
                finals.append((direction, offset))
                layer_of.append(layer)
            advance(1)

    seen = np.stack(views)  # candidates x outer folds x rows x labelings
    # quality[b, candidate, a, labeling]: AUROC on fold b of the fit without a and b
    parts = [train & (folds == b) for b in range(FOLDS)]
    quality = np.stack([auroc(np.moveaxis(seen[:, :, p], 2, 0), labelings[p, None, None]) for p in parts])
    quality = np.nan_to_num(quality, nan=0.5)
    outer = np.einsum("acal->cal", quality)
    inner = quality.sum(0) - outer

    def held_out(candidates: np.ndarray) -> np.ndarray:
        best = candidates[inner[candidates].argmax(0)]  # outer folds x labelings
        chosen = seen[best, np.arange(FOLDS)[:, None], :, np.arange(best.shape[1])]  # those two, x rows
        slopes, offsets = fit_sigmoid(chosen, labelings.T, masks.T[:FOLDS, None])
        return (chosen * slopes[..., None] + offsets[..., None])[folds, :, rows]

    best = int(outer[:, :, 0].sum(1).argmax())
    slope, shift = fit_sigmoid(seen[best, folds, rows, 0], design.labels, train)
    final, offset = finals[best]
    probe = Probe(
        final * slope,
        float(offset * slope + shift),
        layer_of[best],
        method,
        activations.site,
        activations.model,
    )
    by_layer = np.stack([held_out(np.flatnonzero(np.equal(layer_of, layer))) for layer in activations.layers])
    replicates = seen[best, :, :, 0].T  # of one candidate: another layer would bring the items' noise in again
    return Validated(probe, design, labelings, held_out(np.arange(len(seen))), by_layer, activations.layers, replicates)
