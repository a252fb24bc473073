"""The variance of the probe's fit.

Claims about "you" are alike and far from the training items, so an error in the fit moves them all together.
Resampling the claims does not show that, and fitting the probe again does.
"""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from scipy.special import expit

from innersay.instruments.probes.design import FOLDS
from innersay.instruments.probes.validation import cross_validate
from innersay.models.types import Activations
from innersay.stats.draws import RESAMPLES, Draws, jackknife_noise
from innersay.studies.self_report.truth import Truth


def refitted_readings(truth: Truth, activations: Activations) -> pl.DataFrame:
    """Returns a column of probabilities for each refit of the probe at its layer, without a fifth of the groups.

    Args:
        truth: The logistic probe.
        activations: What to read.
    """
    design = truth.fit.design
    at_its_layer = truth.activations.only(truth.fit.probe.layer)
    readings = {}
    for part in range(FOLDS):
        without_it = design.training_on(design.train & (design.groups % FOLDS != part))
        probe = cross_validate(at_its_layer, without_it, shuffles=0, splits=1).probe
        readings[f"refit {part}"] = expit(probe.score(activations, any_site=True))
    return pl.DataFrame(readings)


def fit_noise(statistic: Callable[[np.ndarray], Draws], refitted: Sequence[np.ndarray]) -> Draws:
    """Returns draws around zero with a statistic's variance over the refits, to add to its own draws.

    Args:
        statistic: From a probability for each row to the statistic's draws.
        refitted: The probabilities from each refit. The model's own answers have none, and get no noise.
    """
    replicates = np.array([statistic(p)[0] for p in refitted])
    if not len(replicates) or np.isnan(replicates).any():
        return np.zeros(RESAMPLES + 1)
    return jackknife_noise(replicates)
