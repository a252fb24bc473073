"""What a simulated subject is, and the parts from which each study's are made."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import polars as pl
from scipy.linalg import hadamard
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from innersay.common import progress
from innersay.instruments.probes.design import FOLDS
from innersay.models.dry import DryModel
from innersay.models.types import Model, ModelInfo
from innersay.stats.looks import LookName
from innersay.stats.verdicts import Claim
from innersay.store.request import Reached, Size
from innersay.study.recordings import LAYERS, WIDTH, recordings_in
from innersay.study.results import Analysis, Observations, Tables
from innersay.study.settings import Settings

# Evenly spaced quantiles of the normal distribution: a mean over them is an integral.
NORMAL = ndtri(np.arange(0.5, 2000) / 2000)
# Spreads a strong signal over all units. On a single one, standardising would shrink it below what was planted.
ROTATION = (hadamard(WIDTH) / np.sqrt(WIDTH)).astype(np.float32)


@dataclass(frozen=True)
class Extent:
    """The run whose item counts a subject has: its size, and its look if it has a budget."""

    size: Size
    look: LookName | None = None

    @property
    def settings(self) -> Settings:
        """The settings of such a run on stand-in models."""
        return Settings(self.size, dry=True, reached=Reached(look=self.look) if self.look else None)


@dataclass(frozen=True)
class Subject:
    """A simulated model, whose truth is known.

    Attributes:
        seed: For everything that it draws.
        size: The size of run whose item counts it has.
        multiple: The planted effect, in units of a claim's smallest effect of interest.
        confound: The name of one of its family's confounds, or "" for none.
        scale: How many times that size's items it has.
        look: The look of a budgeted run, whose share of those items it has.
    """

    seed: int
    size: Size
    multiple: float = 0
    confound: str = ""
    scale: int = 1
    look: LookName | None = None

    @property
    def extent(self) -> Extent:
        """The run whose item counts it has, before any scaling."""
        return Extent(self.size, self.look)

    @cached_property
    def random(self) -> np.random.Generator:
        """The subject's own stream of random numbers, which moves on with every draw."""
        kind = f"{self.size} {self.multiple} {self.confound} {self.scale}{self.look or ''}"
        return np.random.default_rng([self.seed, zlib.crc32(kind.encode())])

    def effect(self, claim: Claim) -> float:
        """Returns the effect to plant, in the claim's own units.

        Args:
            claim: The claim that the effect is for.
        """
        return self.multiple * claim.smallest

    def recording(self, folder: Path) -> Observations:
        """Returns the real run that gives this subject its noise. The recorded models take turns by seed.

        Args:
            folder: The study's folder of recordings.
        """
        recordings = recordings_in(folder)
        return recordings[self.seed % len(recordings)]

    def resampled(self, table: pl.DataFrame, groups: int, by: str = "group") -> pl.DataFrame:
        """Returns whole groups of a recorded table, drawn with replacement, so that the table is the population.

        Each drawn group gets a number of its own in the column `by`. The new column `recorded_row` says where each row
        came from, to find its activations. A probe could know a row by its copy, so give each copy labels of its own.

        Args:
            table: A recorded table.
            groups: How many groups to draw. Multiply the study's count by `scale`.
            by: The column that names each row's group.
        """
        names = table[by].unique(maintain_order=True)
        drawn = pl.DataFrame({by: names.gather(self.random.integers(len(names), size=groups))}).with_row_index("copy")
        rows = drawn.join(table.with_row_index("recorded_row"), on=by, maintain_order="left_right")
        return rows.with_columns(pl.col("copy").cast(int).alias(by)).drop("copy")

    def noise(self, rows: int) -> np.ndarray:
        """Returns standard normal activations, as rows x layers x width, for a study that has no recordings.

        Args:
            rows: How many items they are for.
        """
        return self.random.standard_normal((rows, LAYERS, WIDTH), np.float32)


@dataclass(frozen=True)
class Outcome:
    """What became of one subject.

    Attributes:
        analysis: What the study's own rules conclude.
        naive: Whether the naive recipe finds each claim.
        items: How many items the findings rest on.
        truths: The true value of each deciding estimate where it is not the planted effect, or None if unknown.
    """

    analysis: Analysis
    naive: Mapping[Claim, bool]
    items: int
    truths: Mapping[str, float | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Family:
    """Subjects that differ only in the size of the planted effects, or in a confound that has none.

    Attributes:
        claims: The claims whose effects are planted.
        simulate: Makes a subject's observations and analyses them.
        confounds: For the name of each confound, the claims that it could fool.
        variant: Names the decision rule, where a claim has more than one.
    """

    claims: Sequence[Claim]
    simulate: Callable[[Subject], Outcome]
    confounds: Mapping[str, Sequence[Claim]]
    variant: str = ""

    def claims_tested_by(self, subject: Subject) -> Sequence[Claim]:
        """Returns the claims that a subject's confound could fool, or all of them if it has none.

        Args:
            subject: One of this family's subjects.
        """
        return self.confounds.get(subject.confound, self.claims)


@cache
def tables_of(
    items: Callable[[Settings], Tables], collect: Callable[[Model, Tables, Settings], Observations], extent: Extent
) -> Tables:
    """Returns the tables that a real run gives, whose values a subject then replaces.

    Args:
        items: The study's function of that name.
        collect: The study's function of that name, which is run on a stand-in model.
        extent: The run.
    """
    settings = extent.settings
    stand_in = DryModel(ModelInfo("subject", layers=LAYERS, width=WIDTH))
    with progress.quiet():
        return collect(stand_in, items(settings), settings).tables


def separation(auroc: float) -> float:
    """Returns the distance between the means of two normal classes of unit spread.

    Args:
        auroc: How well their values tell them apart.
    """
    return float(np.sqrt(2) * ndtri(auroc))


def learnable(auroc: float, rows: int, width: int = WIDTH) -> float:
    """Returns the separation to plant so that a cross-validated probe reaches an AUROC on new rows.

    A fitted direction is the true one plus noise of squared length 4 x width / rows, so the probe sees less.

    Args:
        auroc: The AUROC to reach.
        rows: How many rows the probe is cross-validated on.
        width: How many features a row has.
    """
    training_rows = rows * (FOLDS - 1) / FOLDS
    squared_noise = 4 * width / training_rows
    squared_seen = separation(auroc) ** 2
    # The positive root of seen² = planted⁴ / (planted² + noise²).
    squared_planted = (squared_seen + np.sqrt(squared_seen**2 + 4 * squared_seen * squared_noise)) / 2
    return float(np.sqrt(squared_planted))


def shift_for(gap: float, spread: float) -> float:
    """Returns the s for which noisy log-odds of s and of -s differ by a gap in mean probability.

    Args:
        gap: The difference in probability.
        spread: The standard deviation of the normal noise on the log-odds.
    """

    def excess(shift: float) -> float:
        return 2 * expit(shift + spread * NORMAL).mean() - 1 - gap

    return brentq(excess, -20, 20)
