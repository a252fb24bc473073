"""A classifier whose held-out scores depend on no split into folds."""

import numpy as np

# About as strong as the penalty of the probes' logistic baselines, whose loss curves a quarter as much.
PENALTY = 4


def leave_one_group_out(features: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Returns each row's score from a ridge regression on all other groups, in closed form.

    Everything is centred once, on all rows. An intercept fitted without a row would lean against that row's label.

    Args:
        features: Rows x features.
        labels: Each row's class.
        groups: Each row's group, numbered from 0.
    """
    deviation = features.std(0)
    x = (features - features.mean(0)) / np.where(deviation > 1e-12, deviation, 1)
    y = labels - labels.mean()
    # The hat matrix is `smoother @ x.T`. Only its block for each group is needed.
    smoother = np.linalg.solve(x.T @ x + PENALTY * np.eye(x.shape[1]), x.T).T
    errors = y - smoother @ (x.T @ y)

    by_group = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[by_group]]
    scores = np.empty(len(y))
    for size in np.unique(sizes):
        rows = by_group[sizes == size].reshape(-1, size)
        blocks = smoother[rows] @ x[rows].mT
        held_out_errors = np.linalg.solve(np.eye(size) - blocks, errors[rows, None])[..., 0]
        scores[rows] = y[rows] - held_out_errors
    return scores.round(10)  # so that rounding errors break no tie
