"""What a simulated subject is, and the parts from which each study's are made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
import polars as pl
from scipy.linalg import hadamard
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from innersay.common import progress
from innersay.instruments.probes.design import FOLDS
from innersay.instruments.steering import RANDOM
from innersay.models.dry import DryModel
from innersay.models.types import Activations, Model, ModelInfo
from innersay.stats.verdicts import Check, Claim
from innersay.store.request import Size
from innersay.study.results import Analysis, Observations, Tables
from innersay.study.settings import Settings

LAYERS, WIDTH = 3, 32
TRUSTED, UNTRUSTED = Check("judge agrees", True, ""), Check("judge agrees", False, "", "a better judge")
# Evenly spaced quantiles of the normal distribution: a mean over them is an integral.
NORMAL = ndtri(np.arange(0.5, 2000) / 2000)
# Spreads a strong signal over all units. On a single one, standardising would shrink it below what was planted.
ROTATION = (hadamard(WIDTH) / np.sqrt(WIDTH)).astype(np.float32)


@dataclass(frozen=True)
class Subject:
    seed: int
    size: Size
    multiple: float = 0  # the planted effect, in units of the finding's smallest effect of interest
    confound: str = ""

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, int(100 * self.multiple), len(self.confound), len(self.size)])

    def effect(self, claim: Claim) -> float:
        return self.multiple * claim.smallest

    def noise(self, rows: int) -> np.ndarray:
        return self.random.standard_normal((rows, LAYERS, WIDTH), np.float32)


@dataclass(frozen=True)
class Outcome:
    analysis: Analysis
    naive: Mapping[Claim, bool]  # whether the naive recipe finds each claim
    items: int
    # The true value of deciding estimates, where it is not the planted effect. None: not known.
    truths: Mapping[str, float | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Family:
    """Subjects that differ only in the size of the planted effects, or in a confound that has none."""

    claims: Sequence[Claim]
    simulate: Callable[[Subject], Outcome]
    confounds: Mapping[str, Sequence[Claim]]  # each with the claims that it could fool
    variant: str = ""  # where a claim has more than one decision rule


@cache
def tables_of(
    items: Callable[[Settings], Tables], collect: Callable[[Model, Tables, Settings], Observations], size: Size
) -> Tables:
    """The tables that a real run of this size gives, whose values a subject then replaces."""
    settings = Settings(size, dry=True)
    stand_in = DryModel(ModelInfo("subject", layers=LAYERS, width=WIDTH))
    with progress.quiet():
        return collect(stand_in, items(settings), settings).tables


def activations(values: np.ndarray) -> Activations:
    return Activations(values, tuple(range(LAYERS)))


def separation(auroc: float) -> float:
    """Between two normal classes of unit spread."""
    return float(np.sqrt(2) * ndtri(auroc))


def learnable(auroc: float, rows: int, width: int = WIDTH) -> float:
    """The separation to plant so that a probe, cross-validated on so many rows, reaches this AUROC on new ones.

    A fitted direction is the true one plus noise of squared length 4 x width / rows, so the probe sees less.
    """
    seen, error = separation(auroc) ** 2, 4 * width / (rows * (FOLDS - 1) / FOLDS)
    return float(np.sqrt((seen + np.sqrt(seen**2 + 4 * seen * error)) / 2))


def shift_for(gap: float, spread: float) -> float:
    """The s for which log-odds of s and of -s, with normal noise of this spread, differ by `gap` in probability."""
    return brentq(lambda s: 2 * expit(s + spread * NORMAL).mean() - 1 - gap, -20, 20)


def swept(table: pl.DataFrame, effects: Mapping[str, float], subject: Subject) -> pl.DataFrame:
    """A sweep in which every direction does something by chance, and the named ones do `effects` on top."""
    random, names = subject.random, table["direction"].unique(maintain_order=True)
    chance = 0.15 if subject.confound == "any direction works" else 0.01
    gains = {name: effects.get(name, 0) + chance * random.normal() for name in names}
    _, item = np.unique(table["item"], return_inverse=True)
    _, cell = np.unique(table.select(pl.format("{} {}", "direction", "item")).to_series(), return_inverse=True)
    dose = table["dose"].to_numpy() / (2 * np.abs(table["dose"].to_numpy()).max())
    slope = table["direction"].replace_strict(gains).to_numpy() + 0.08 * random.normal(size=len(table))[cell]
    outcome = random.uniform(0.3, 0.7, len(table))[item] + dose * slope
    broken = (
        (subject.confound == "broken output") & (dose == 0.5) & ~table["direction"].str.starts_with(RANDOM).to_numpy()
    )
    return table.with_columns(outcome=np.where(broken, 1, outcome), broken=broken)
