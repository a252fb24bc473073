"""Fitting probes at every layer for many shuffles of the labels, beside a scikit-learn loop."""

import numpy as np
import torch
import workloads
from measuring import agree, timed
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from innersay.instruments.probes.solver import Solver
from innersay.models.local.engine import relative_error
from innersay.models.types import user

C = 0.1  # the inverse strength of the penalty


def probes(bench):
    """Real activations. scikit-learn gets the faster of one thread and all, and fits every fourth layer."""
    known = workloads.KNOWN[:640]  # at any scale, since the two solvers stop at other points on a handful of rows
    middle = bench.middle_layer
    values = bench.model.read([[user(text)] for text in known["text"]]).values
    random = np.random.default_rng(0)
    labels = np.stack([random.permutation(known["label"].to_numpy()) for _ in range(20)], 1)
    layers = [np.ascontiguousarray(values[:, layer]) for layer in range(values.shape[1])]

    def loop(x, tolerance=1e-4):
        z = StandardScaler().fit_transform(x)
        fits = (LogisticRegression(C=C, tol=tolerance, max_iter=5000).fit(z, y) for y in labels.T)
        return np.stack([fit.decision_function(z) for fit in fits], 1)

    def batched(x):
        x = torch.from_numpy(x)
        weights, offsets = Solver(x, torch.ones(len(x), 1)).fit(torch.tensor(labels, dtype=torch.float32), C)
        return (x @ weights[:, 0] + offsets).numpy()

    ours, seconds = timed(lambda: [batched(x) for x in layers])
    trials = {}
    for threads in (1, None):
        with threadpool_limits(threads):
            trials[threads] = timed(
                LogisticRegression(C=C, max_iter=5000).fit, StandardScaler().fit_transform(layers[middle]), labels[:, 0]
            )[1]
    with threadpool_limits(min(trials, key=trials.get)):
        _, their_seconds = timed(lambda: [loop(x) for x in layers[::4]])
        exact = loop(layers[middle].astype(np.float64), 1e-9)
        errors = relative_error(ours[middle], exact), relative_error(loop(layers[middle]), exact)
    print("Distance from the exact fit: ours {:.0e}, scikit-learn's {:.0e}".format(*errors))
    agree("probes", errors[0] <= errors[1])
    print(f"Probes: {seconds:.2f} s against {4 * their_seconds:.1f} s, ratio {4 * their_seconds / seconds:.1f}")
