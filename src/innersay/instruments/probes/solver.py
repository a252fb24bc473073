"""Many ridge-penalised linear models on one matrix, solved together.

Folds and label shuffles are columns of one problem, so each step is two matrix products instead of
hundreds of matrix-vector products. A column equals scikit-learn's StandardScaler and LogisticRegression
on its own training rows: their variance enters through the penalty, so held-out rows shape nothing.
"""

from typing import NamedTuple

import torch
from torch import Tensor

RANK = 96  # of the preconditioner. Activations have a few huge directions, which alone slow the descent.
MOST_STEPS = 500
LONGEST_STEP = 6.0  # in log-odds. Newton's step is only trustworthy near where it starts.

SMALL_FIT_STEPS = 12
SMALL_FIT_RIDGE = 0.1  # keeps the slope finite where the classes separate


class Fit(NamedTuple):
    """A linear model for each fold and labeling.

    Attributes:
        weights: Width x folds x labelings.
        offsets: Folds x labelings.
    """

    weights: Tensor
    offsets: Tensor


class _Parameters(NamedTuple):
    """A point or a direction in each column's parameter space: weights (width x columns) and offsets (columns)."""

    w: Tensor
    b: Tensor

    def dot(self, other: "_Parameters") -> Tensor:
        """Returns each column's inner product with the same column of `other`."""
        return (self.w * other.w).sum(0) + self.b * other.b


class Solver:
    """Standardises a matrix and finds its preconditioner once, for any number of fits.

    Args:
        x: The activations, as rows x width.
        masks: Rows x folds, 1 on a fold's training rows.
    """

    def __init__(self, x: Tensor, masks: Tensor) -> None:
        self.masks = masks
        self.mean = x.mean(0)
        centred = x - self.mean
        deviation = centred.square().mean(0).sqrt()
        varies = deviation > 1e-7 * self.mean.abs()
        self.scale = torch.where(varies, deviation, torch.inf)  # which turns a constant unit into zeros
        self.x = centred.div_(self.scale)
        self.variance = _variance_by_fold(self.x, masks)
        self.spectrum, self.basis = _leading_directions(self.x)

    def fit(self, labels: Tensor, c: float, *, logistic: bool = True, tolerance: float = 1e-3) -> Fit:
        """Returns weights and offsets for the raw activations, found by preconditioned nonlinear conjugate gradients.

        Args:
            labels: The targets, as rows x labelings.
            c: The inverse strength of the penalty, which is scikit-learn's C.
            logistic: Whether the loss is logistic. If not, it is the squared error.
            tolerance: A column is done once its Newton decrement falls to this share of where it began.
        """
        folds = self.masks.shape[1]
        labelings = labels.shape[1]
        # One column for each fold and labeling.
        mask = self.masks.repeat_interleave(labelings, 1)
        targets = labels.repeat(1, folds)
        penalty = self.variance.repeat_interleave(labelings, 1) / c

        weights = torch.zeros_like(penalty)
        offsets = targets.new_zeros(targets.shape[1])
        scores = torch.zeros_like(targets)
        direction = _Parameters(torch.zeros_like(weights), torch.zeros_like(offsets))
        last_newton = direction
        last_decrement = torch.ones_like(offsets)
        goal = None
        for _ in range(MOST_STEPS):
            residual, curvature = _loss_derivatives(scores, targets, mask, logistic)
            gradient = _Parameters((self.x.T @ residual).addcmul_(penalty, weights), residual.sum(0))
            newton = self._precondition(gradient, curvature, c)
            decrement = newton.dot(gradient)  # the square of Newton's decrement
            if goal is None:
                goal = decrement * tolerance**2 + 1e-10
            active = decrement > goal
            if not active.any():
                break

            # Polak and Ribiere's rule says how much of the last direction to keep.
            progress = decrement - (last_newton.w * gradient.w).sum(0) - last_newton.b * gradient.b
            kept = torch.where(active, (progress / last_decrement).clamp(min=0), 0)
            direction = _Parameters((direction.w * kept).sub_(newton.w), direction.b * kept - newton.b)
            last_newton = newton
            last_decrement = decrement.clamp(min=1e-30)

            # One step of Newton's method along that direction.
            score_change = torch.addmm(direction.b, self.x, direction.w)
            loss_bend = (curvature * score_change).mul_(score_change).sum(0)
            penalty_bend = (penalty * direction.w).mul_(direction.w).sum(0)
            step = torch.where(active, -gradient.dot(direction) / (loss_bend + penalty_bend).clamp(min=1e-30), 0)
            if logistic:
                longest = LONGEST_STEP / (score_change * mask).abs_().amax(0).clamp(min=1e-30)
                step = step.clamp(-longest, longest)
            weights.addcmul_(direction.w, step)
            scores.addcmul_(score_change, step)
            offsets += direction.b * step

        weights /= self.scale[:, None]
        offsets = offsets - self.mean @ weights
        return Fit(weights.view(-1, folds, labelings), offsets.view(folds, labelings))

    def _precondition(self, gradient: _Parameters, curvature: Tensor, c: float) -> _Parameters:
        """Divides the gradient by a Hessian that treats every direction outside the basis as the weakest in it."""
        level = curvature.mean(0).clamp(min=1e-6)
        inverse_outside = 1 / (level * self.spectrum[0] + 1 / c)
        inverse_inside = 1 / (level * self.spectrum + 1 / c)
        correction = (inverse_inside - inverse_outside) * (self.basis.T @ gradient.w)
        weights = (self.basis @ correction).addcmul_(gradient.w, inverse_outside)
        return _Parameters(weights, gradient.b / (level * len(self.x)))


def _loss_derivatives(scores: Tensor, targets: Tensor, mask: Tensor, logistic: bool) -> tuple[Tensor, Tensor]:
    """Returns the loss's first and second derivative by each score, which are zero off the training rows."""
    if not logistic:
        return (scores - targets).mul_(mask), mask
    p = scores.sigmoid()
    return (p - targets).mul_(mask), (1 - p).mul_(p).mul_(mask)


def _variance_by_fold(x: Tensor, masks: Tensor) -> Tensor:
    """Returns each unit's variance on each fold's training rows, as width x folds. A constant unit gets 1."""
    shares = masks / masks.sum(0).clamp(min=1)
    variance = x.square().T @ shares - (x.T @ shares).square()
    return torch.where(variance > 1e-6, variance, 1.0)


def _leading_directions(x: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the largest eigenvalues of x'x, in a rising column, and their directions."""
    # A rough answer will do, since its accuracy bears on speed alone.
    start = torch.randn(len(x), min(RANK, *x.shape), generator=torch.Generator().manual_seed(0))
    basis = torch.linalg.qr((x.T @ start.to(x)).cpu()).Q.to(x)
    basis = torch.linalg.qr((x.T @ (x @ basis)).cpu()).Q.to(x)
    projected = x @ basis
    spectrum, rotation = torch.linalg.eigh((projected.T @ projected).cpu())
    return spectrum.clamp(min=0).to(x)[:, None], basis @ rotation.to(x)


def fit_small(features: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Fits many logistic regressions on one or two features each, by Newton's method, weighting the classes equally.

    Args:
        features: ... x rows x k. Each position on the leading axes is a fit of its own.
        labels: ... x rows, 0 or 1.
        weights: ... x rows, 1 on the rows to fit on and 0 on the others.

    Returns:
        The slopes (... x k) and the offsets.
    """
    n = weights.sum(-1, keepdim=True)
    balanced = n / 2 * (_as_shares(weights * labels) + _as_shares(weights * (1 - labels)))
    shares = (balanced / n.clamp(min=1))[..., None, :]
    by_feature = features.mT.contiguous()  # with the rows last, the sums over them are several times faster
    mean = (by_feature * shares).sum(-1, keepdim=True)
    scale = ((by_feature - mean).square() * shares).sum(-1, keepdim=True).sqrt().clamp(min=1e-12)
    x = torch.cat([(by_feature - mean) / scale, torch.ones_like(by_feature[..., :1, :])], -2)

    ridge = SMALL_FIT_RIDGE * torch.eye(x.shape[-2]).to(x)
    coefficients = torch.zeros_like(x[..., 0])
    for _ in range(SMALL_FIT_STEPS):
        p = (x * coefficients[..., None]).sum(-2).sigmoid()
        gradient = (x * (balanced * (p - labels))[..., None, :]).sum(-1) + SMALL_FIT_RIDGE * coefficients
        weighted = x * (balanced * p * (1 - p))[..., None, :]
        hessian = (weighted[..., None, :] * x[..., None, :, :]).sum(-1) + ridge
        step = torch.linalg.solve(hessian, gradient[..., None])[..., 0]
        coefficients = coefficients - step
        if step.abs().max() < 1e-3:  # the next would be its square
            break
    slopes = coefficients[..., :-1] / scale[..., 0]
    offsets = coefficients[..., -1] - (slopes * mean[..., 0]).sum(-1)
    return slopes, offsets


def _as_shares(weights: Tensor) -> Tensor:
    return weights / weights.sum(-1, keepdim=True).clamp(min=1)
