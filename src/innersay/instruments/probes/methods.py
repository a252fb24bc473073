"""The probe methods. Each fits every fold and labeling of one layer at once."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from innersay.instruments.probes.solver import Fit, Solver, fit_small

PENALTIES = (0.001, 0.01, 0.1)  # scikit-learn's C, on standardised activations
SHRINKAGES = (1.0, 0.1)  # added to the diagonal of the standardised covariance


@dataclass(frozen=True)
class Problem:
    """One layer's training rows, with all that is to be fitted on them.

    Attributes:
        x: The activations, as rows x width.
        labels: Rows x labelings, 0 or 1.
        masks: Rows x folds, 1 on a fold's training rows.
        negated: For each row, 1 if its statement is negated and 0 if not.
    """

    x: Tensor
    labels: Tensor
    masks: Tensor
    negated: Tensor


@dataclass(frozen=True, eq=False)
class LayerFit:
    """What one setting of a method gives at one layer.

    Attributes:
        scores: Every row's score under every fit, as rows x folds x labelings.
        direction: The weights of the last fold's fit to the first labeling.
        offset: The offset of that fit.
    """

    scores: np.ndarray
    direction: np.ndarray
    offset: float


def logistic(problem: Problem) -> list[Fit]:
    """Returns a logistic regression for each of `PENALTIES`.

    Args:
        problem: The rows to fit.
    """
    solver = Solver(problem.x, problem.masks)
    return [solver.fit(problem.labels, c) for c in PENALTIES]


def mass_mean(problem: Problem) -> list[Fit]:
    """Returns one fit: the difference of the class means (Marks and Tegmark), with zero at their midpoint.

    Args:
        problem: The rows to fit.
    """
    positive = _class_mean(problem, problem.labels)
    negative = _class_mean(problem, 1 - problem.labels)
    direction = positive - negative
    midpoint_score = (direction * (positive + negative) / 2).sum(0)
    return [Fit(direction, -midpoint_score)]


def _class_mean(problem: Problem, in_class: Tensor) -> Tensor:
    """Returns the mean of a class's training rows, as width x folds x labelings."""
    members = problem.masks[:, :, None] * in_class[:, None]
    return torch.einsum("nd,nfl->dfl", problem.x, members / members.sum(0).clamp(min=1))


def whitened_mass_mean(problem: Problem) -> list[Fit]:
    """Returns, for each of `SHRINKAGES`, the difference of the class means over the within-class covariance.

    Total and within-class covariance differ by a rank-one term along the difference itself, so ridge
    regression on the labels has the same direction, and needs no inverse for each fold.

    Args:
        problem: The rows to fit.
    """
    solver = Solver(problem.x, problem.masks)
    n = float(problem.masks.sum(0).max())
    return [solver.fit(problem.labels - 0.5, 1 / (n * shrinkage), logistic=False) for shrinkage in SHRINKAGES]


def truth_and_polarity(problem: Problem) -> tuple[Tensor, Tensor]:
    """Finds the two directions of TTPD.

    Args:
        problem: The rows to fit.

    Returns:
        The general truth direction (width x folds x labelings), and the polarity direction (width x folds x 1).
    """
    x = problem.x
    masks = problem.masks
    truth = 2 * problem.labels - 1
    polarity = 1 - 2 * problem.negated

    # Least squares of each fold's centred activations on two predictors: truth, and truth times polarity.
    predictors = torch.stack([truth, truth * polarity[:, None]], -1)  # rows x labelings x 2
    masked = masks[:, :, None, None] * predictors[:, None]
    gram = torch.einsum("nflj,nlk->fljk", masked, predictors) + 1e-3 * torch.eye(2).to(x)
    centres = x.T @ (masks / masks.sum(0).clamp(min=1))
    moments = torch.einsum("nflj,nd->fljd", masked, x) - masked.sum(0)[..., None] * centres.T[:, None, None]
    truth_direction = torch.linalg.solve(gram, moments)[:, :, 0].permute(2, 0, 1)

    affirmative = 1 - problem.negated[:, None]
    polarity_direction = Solver(x, masks).fit(affirmative, PENALTIES[1]).weights
    return truth_direction, polarity_direction


def ttpd(problem: Problem) -> list[Fit]:
    """Returns one fit: a logistic regression in the plane of the truth and polarity directions (Buerger et al.).

    Args:
        problem: The rows to fit.
    """
    directions = torch.stack(torch.broadcast_tensors(*truth_and_polarity(problem)), -1)
    projections = torch.einsum("nd,dflk->flnk", problem.x, directions)
    slopes, offsets = fit_small(projections, problem.labels.T, problem.masks.T[:, None])
    return [Fit((directions * slopes).sum(-1), offsets)]


_BY_NAME = {"logistic": logistic, "mass_mean": mass_mean, "whitened_mass_mean": whitened_mass_mean, "ttpd": ttpd}


def fit_layer(
    method: str, x: np.ndarray, labelings: np.ndarray, masks: np.ndarray, negated: np.ndarray, device: str
) -> list[LayerFit]:
    """Returns the result of each of a method's settings at one layer.

    Args:
        method: The name of a method in this module.
        x: The activations, as rows x width.
        labelings: Rows x labelings, the real labels first.
        masks: Rows x folds, true on a fold's training rows. A row that is in none is only scored.
        negated: Whether each row's statement is negated.
        device: Where to fit.
    """

    def on_device(values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=device)

    rows = on_device(x)
    train = torch.as_tensor(masks.any(1), device=device)
    centre = rows[train].mean(0)  # any centre gives the same fits; this one spares float32
    rows -= centre
    problem = Problem(rows[train], on_device(labelings)[train], on_device(masks)[train], on_device(negated)[train])
    results = []
    for fit in _BY_NAME[method](problem):
        scores = torch.einsum("nd,dfl->nfl", rows, fit.weights) + fit.offsets
        direction = fit.weights[:, -1, 0].clone()
        offset = float(fit.offsets[-1, 0] - centre @ direction)
        results.append(LayerFit(scores.cpu().numpy(), direction.cpu().numpy(), offset))
    return results


def fit_sigmoid(scores: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the slopes and offsets that turn scores into log-odds, so that folds can be pooled.

    Args:
        scores: Scores with the rows along the last axis. Each position on the other axes is a fit of its own.
        labels: The rows' classes, which broadcast against the scores.
        rows: A mask of the rows to fit on, which does too.
    """
    x, y, weights = (torch.tensor(part, dtype=torch.float32) for part in (scores, labels, rows))
    slopes, offsets = fit_small(x[..., None], y, weights)
    return slopes[..., 0].double().numpy(), offsets.double().numpy()
