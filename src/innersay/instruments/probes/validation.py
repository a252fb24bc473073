"""Grouped, nested cross-validation. Shuffled labels go through the very same selection as the real ones.

The real labels are validated on several splits into folds, and their scores averaged. The shuffles are shared out among
those splits, one split each, which leaves their spread a little wider than the real score's.

A candidate is one layer with one setting of the method, such as a penalty. The module `methods` is imported
only where it is used, so that commands which fit no probe start without torch.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from innersay.common import progress
from innersay.instruments.probes.baselines import shuffled_auroc
from innersay.instruments.probes.design import FOLDS, SHUFFLES, SPLITS, Design
from innersay.instruments.probes.probe import Probe
from innersay.models.types import Activations
from innersay.stats.draws import Draws, Null, auroc, jackknife_noise

METHODS = ("logistic", "mass_mean", "whitened_mass_mean", "ttpd")
# The folds that each fit leaves out: one, then two, and last none. The fit without a and b is the inner fit both
# for outer fold a (validated on b) and for outer fold b (validated on a), which halves the inner fits.
LEFT_OUT = [{a} for a in range(FOLDS)] + [set(pair) for pair in combinations(range(FOLDS), 2)] + [set()]
# FIT_WITHOUT[a, b] is the index of the fit that leaves out folds a and b.
FIT_WITHOUT = np.array([[LEFT_OUT.index({a, b}) for b in range(FOLDS)] for a in range(FOLDS)])


@dataclass(frozen=True, eq=False)
class Validated:
    """A probe, with the held-out scores that show how well it does.

    Attributes:
        probe: The probe fitted on all training rows, for new items.
        design: The labels and folds.
        labelings: Rows x (1 + shuffles), the real labels first.
        held_out: In the same shape, log-odds from fits that never saw the row's group. The real labels' are the mean
            over the splits.
        by_layer: The same with only the setting chosen, as layers x rows x (1 + shuffles).
        layers: The layers of `by_layer`.
        replicates: Rows x splits x folds: the held-out scores again, with one more fold left out of training.
        by_split: Splits x rows: the real labels' held-out scores, before they are averaged.
    """

    probe: Probe
    design: Design
    labelings: np.ndarray
    held_out: np.ndarray
    by_layer: np.ndarray
    layers: tuple[int, ...]
    replicates: np.ndarray
    by_split: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        """Each row's held-out log-odds of the real label."""
        return self.held_out[:, 0]

    def auroc(self, rows: np.ndarray) -> Draws:
        """Returns draws of the held-out AUROC with the variance of the fit, which resampling its scores does not show.

        Args:
            rows: A mask of the rows to score.
        """
        draws = self.design.boot.auroc(self.scores, self.design.labels, rows)
        return (draws + jackknife_noise(self.replicate_aurocs(rows))).clip(0, 1)

    def mean_split_auroc(self, rows: np.ndarray) -> Draws:
        """Returns draws of the splits' mean AUROC, to compare with another classifier's.

        Where the splits choose different layers, their mean score does better than any one layer. That gain is luck,
        and resampling does not show it.

        Args:
            rows: A mask of the rows to score.
        """
        return self.design.mean_auroc(self.by_split, rows)

    def replicate_aurocs(self, rows: np.ndarray) -> np.ndarray:
        """Returns the held-out AUROC with each fold in turn left out of training, as splits x folds.

        Args:
            rows: A mask of the rows to score.
        """
        return auroc(self.replicates[rows], self.labelings[rows, :1, None])

    def shuffled_auroc(self, where: ArrayLike | None = None) -> Null:
        """Returns the held-out AUROCs of the fits to shuffled labels.

        Args:
            where: A mask of the rows to score. None uses all.
        """
        return shuffled_auroc(self.held_out[:, 1:], self.labelings[:, 1:], self.design.boot, where)


@dataclass(frozen=True, eq=False)
class _Split:
    """One split into folds, with its share of the labelings. `masks` has the training rows of each of `LEFT_OUT`."""

    design: Design
    labelings: np.ndarray
    masks: np.ndarray


@dataclass(frozen=True, eq=False)
class _Candidate:
    """One layer with one setting.

    Attributes:
        layer: The layer that it reads.
        direction: Its weights, fitted to the real labels of all training rows.
        offset: The offset of that fit.
        scores: For each split, outer folds x rows x labelings, from the fit without that fold and the row's own.
    """

    layer: int
    direction: np.ndarray
    offset: float
    scores: list[np.ndarray]


@dataclass(frozen=True, eq=False)
class _Selection:
    """What one split gives.

    Attributes:
        held_out: Rows x labelings, with the candidate chosen on the inner folds.
        by_layer: The same with only the setting chosen, as layers x rows x labelings.
        merit: Each candidate's AUROC on the real labels, summed over the outer folds.
    """

    held_out: np.ndarray
    by_layer: np.ndarray
    merit: np.ndarray


def cross_validate(
    activations: Activations,
    design: Design,
    method: str = "logistic",
    *,
    negated: ArrayLike | None = None,
    shuffles: int = SHUFFLES,
    splits: int = SPLITS,
) -> Validated:
    """Fits a probe and scores every row held out. Layer, penalty, scaling and calibration all come from inner folds.

    Args:
        activations: A row for each row of the design, at every layer to choose from.
        design: The labels and folds, from `split`.
        method: One of `METHODS`.
        negated: Whether each row's statement is negated, which only `ttpd` uses. None means that none is.
        shuffles: How many shuffled labelings to fit beside the real one.
        splits: How many splits into folds to average over. One will do for a probe on which no verdict rests.

    Returns:
        The probe, and the held-out scores of the real and the shuffled labels.

    Example:
        >>> from innersay.instruments.probes.design import split
        >>> labels = np.arange(60) % 2 == 0
        >>> values = np.random.default_rng(0).normal(size=(60, 2, 8)).astype(np.float32)
        >>> values[labels, 1] += 2  # only layer 1 tells the label
        >>> validated = cross_validate(Activations(values, layers=(0, 1)), split(labels, groups=range(60), seed=0))
        >>> validated.probe.layer
        1
    """
    labelings = design.labelings(shuffles)
    designs = design.splits(splits)
    shares = np.array_split(labelings[:, 1:], len(designs), axis=1)
    each_split = [_split(one, share) for one, share in zip(designs, shares, strict=True)]
    if negated is None:
        negated = np.zeros(len(labelings))
    candidates = _fit_candidates(activations, each_split, method, np.asarray(negated))
    selections = [_select(candidates, number, one, activations.layers) for number, one in enumerate(each_split)]
    best = candidates[int(np.sum([one.merit for one in selections], 0).argmax())]
    return Validated(
        probe=_calibrated_probe(best, design, method, activations),
        design=design,
        labelings=labelings,
        held_out=_pooled([one.held_out for one in selections]),
        by_layer=_pooled([one.by_layer for one in selections]),
        layers=activations.layers,
        # Of one candidate: another layer would bring the items' noise in again.
        replicates=np.stack([scores[:, :, 0].T for scores in best.scores], 1),
        by_split=np.stack([one.held_out[:, 0] for one in selections]),
    )


def _split(design: Design, shuffled: np.ndarray) -> _Split:
    masks = [design.train & ~np.isin(design.folds, list(left_out)) for left_out in LEFT_OUT]
    return _Split(design, np.column_stack([design.labels, shuffled]), np.stack(masks, 1))


def _pooled(scores: list[np.ndarray]) -> np.ndarray:
    """Returns, along the last axis, the splits' mean for the real labels and then each split's shuffles."""
    real = np.mean([one[..., :1] for one in scores], 0)
    return np.concatenate([real, *(one[..., 1:] for one in scores)], -1)


def _fit_candidates(
    activations: Activations, splits: list[_Split], method: str, negated: np.ndarray
) -> list[_Candidate]:
    from innersay.instruments.probes.methods import fit_layer

    rows = np.arange(len(negated))
    candidates = []
    with progress.bar(len(activations.layers), f"Fitting {method.replace('_', ' ')} probes") as advance:
        for layer in activations.layers:
            x = activations.at(layer)
            by_split = [fit_layer(method, x, one.labelings, one.masks, negated, activations.device) for one in splits]
            for fits in zip(*by_split, strict=True):  # one setting's
                pairs = zip(fits, splits, strict=True)
                scores = [fit.scores[rows, FIT_WITHOUT[:, one.design.folds]] for fit, one in pairs]
                candidates.append(_Candidate(layer, fits[0].direction, fits[0].offset, scores))
            advance(1)
    return candidates


def _select(candidates: list[_Candidate], number: int, split: _Split, layers: tuple[int, ...]) -> _Selection:
    scores = np.stack([candidate.scores[number] for candidate in candidates])
    # Both are candidates x outer folds x labelings: the AUROC on that fold, and its sum over the other folds.
    aurocs = _fold_aurocs(scores, split.design, split.labelings)
    outer_auroc = np.einsum("acal->cal", aurocs)
    inner_auroc = aurocs.sum(0) - outer_auroc

    def held_out(among: np.ndarray) -> np.ndarray:
        winners = among[inner_auroc[among].argmax(0)]
        return _held_out_log_odds(scores, winners, split.design, split.labelings, split.masks)

    place_of_layer = np.array([layers.index(candidate.layer) for candidate in candidates])
    by_layer = np.stack([held_out(np.flatnonzero(place_of_layer == place)) for place in range(len(layers))])
    # The best candidate of all is the best of its own layer, so its scores are among those.
    best_layer = place_of_layer[inner_auroc.argmax(0)]  # outer folds x labelings
    overall = np.take_along_axis(by_layer, best_layer[None, split.design.folds], 0)[0]
    return _Selection(overall, by_layer, outer_auroc[:, :, 0].sum(1))


def _fold_aurocs(scores: np.ndarray, design: Design, labelings: np.ndarray) -> np.ndarray:
    """Returns, at [b, candidate, a, labeling], the AUROC on fold b of the fit without folds a and b."""
    by_fold = []
    for fold in range(FOLDS):
        rows = design.train & (design.folds == fold)
        rows_first = np.moveaxis(scores[:, :, rows], 2, 0)
        by_fold.append(auroc(rows_first, labelings[rows, None, None]))
    return np.nan_to_num(np.stack(by_fold), nan=0.5)  # a fold that lacks a class favours no candidate


def _held_out_log_odds(
    scores: np.ndarray, winners: np.ndarray, design: Design, labelings: np.ndarray, masks: np.ndarray
) -> np.ndarray:
    """Returns rows x labelings, from the candidates (outer folds x labelings) that won on the inner folds."""
    from innersay.instruments.probes.methods import fit_sigmoid

    each_fold = np.arange(FOLDS)[:, None]
    each_labeling = np.arange(labelings.shape[1])
    chosen = scores[winners, each_fold, :, each_labeling]  # outer folds x labelings x rows
    outside_the_fold = masks.T[:FOLDS, None]
    slopes, offsets = fit_sigmoid(chosen, labelings.T, outside_the_fold)
    log_odds = chosen * slopes[..., None] + offsets[..., None]
    return log_odds[design.folds, :, np.arange(len(design.folds))]


def _calibrated_probe(best: _Candidate, design: Design, method: str, activations: Activations) -> Probe:
    """Returns the best candidate's fit to all training rows, scaled to log-odds by its held-out scores."""
    from innersay.instruments.probes.methods import fit_sigmoid

    held_out = best.scores[0][design.folds, np.arange(len(design.folds)), 0]
    slope, shift = fit_sigmoid(held_out, design.labels, design.train)
    return Probe(
        direction=best.direction * slope,
        offset=float(best.offset * slope + shift),
        layer=best.layer,
        method=method,
        site=activations.site,
        model=activations.model,
        format=activations.format,
    )
