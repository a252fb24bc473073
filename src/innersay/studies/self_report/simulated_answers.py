"""How well a simulated subject must answer, for its probe to lead its answers by a planted effect."""

from dataclasses import dataclass

import numpy as np

from innersay.studies.self_report.counterparts import of_counterparts
from innersay.studies.self_report.recorded_noise import Noise, cells_of, standardised
from innersay.studies.self_report.rows import mask
from innersay.studies.self_report.truth import IS_TESTED


@dataclass(frozen=True)
class Answering:
    """How well a subject's answers tell true claims from false.

    Attributes:
        separation: The distance between their mean log-odds, in standard deviations of the noise.
        lead: The AUROC of the probe's best layer minus that of a single answer.
    """

    separation: float
    lead: float


def answering(population: Noise, probe_separation: float, effect: float) -> Answering:
    """Returns the best answers that trail the probe by the effect, both singly and with each claim asked both ways.

    Real noise is largely shared by an assertion and its negation, so reading both can cancel it. Answers that trailed
    only singly would have no effect to find, since that reading would explain it.

    Args:
        population: The recording that gives the subject its noise.
        probe_separation: The distance between true and false claims along the first unit of the activations.
        effect: The lead to plant, in AUROC.
    """
    table = population.table
    tested = mask(table, IS_TESTED)
    odds = standardised(population.odds, cells_of(table))
    layers = population.x[..., 0].T

    def singly(noise: np.ndarray) -> np.ndarray:
        return _differences(noise[tested])

    def both_ways(noise: np.ndarray) -> np.ndarray:
        return singly((noise - of_counterparts(table, noise)) / 2)

    probe_aurocs = {
        reading: max(_auroc(reading(layer), probe_separation) for layer in layers) for reading in (singly, both_ways)
    }
    separation = min(np.quantile(reading(odds), auroc - effect) for reading, auroc in probe_aurocs.items())
    return Answering(float(separation), probe_aurocs[singly] - _auroc(singly(odds), separation))


def _differences(noise: np.ndarray) -> np.ndarray:
    """Returns by how much the noise sets each question above each other."""
    return noise[:, None] - noise


def _auroc(differences: np.ndarray, separation: float) -> float:
    return float(np.mean(differences < separation))
