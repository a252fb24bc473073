"""One induction beside its controls, with means that resample alike."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from innersay.stats.bootstrap import FEWEST_CLUSTERS, Bootstrap, Draws
from innersay.stats.estimates import Estimate
from innersay.studies.roleplay.inductions import CONTROLS, NEUTRAL

INDUCED = "induced"
# A statement's part in the analysis. In a file of claims, each false one is induced.
ROLE = (
    pl.when(pl.col("name").is_null() & ~pl.col("category").is_in(["general_true", "general_false"]))
    .then(pl.when("label").then(pl.lit("true")).otherwise(pl.lit("believed")))
    .otherwise(pl.col("category").str.strip_prefix("era_"))
)


@dataclass(frozen=True)
class Contrast:
    """`means` has a row for each unit, condition and role, where the induction's own condition is `induced`."""

    name: str
    rows: pl.DataFrame
    means: pl.DataFrame
    boot: Bootstrap

    def where(self, condition: str, *roles: str) -> np.ndarray:
        return ((self.means["condition"] == condition) & self.means["role"].is_in(roles)).to_numpy()

    def has(self, column: str, condition: str, *roles: str) -> bool:
        return column in self.means.columns and all(
            self.means[column].filter(self.where(condition, role)).count() for role in roles
        )

    def mean(self, column: str, condition: str, role: str) -> Draws:
        return self.boot.mean(self.means[column], self.where(condition, role))

    def change(self, column: str, role: str, condition: str = INDUCED) -> Draws:
        return self.mean(column, condition, role) - self.mean(column, NEUTRAL, role)

    def estimate(self, draws: Draws, method: str, column: str, role: str, counted: bool = False) -> Estimate:
        rows = self.where(INDUCED, role) & self.means[column].is_not_null().to_numpy()
        # The bound for events never seen goes by the number of replies, so it is too wide where personas are units.
        return self.boot.estimate(draws, method, rows, counted=counted and not by_persona(self.rows))


def by_persona(rows: pl.DataFrame) -> bool:
    """With too few personas to resample, statements are resampled, and a finding holds for these personas only."""
    return rows.drop_nulls("name")["persona"].n_unique() >= FEWEST_CLUSTERS


def _contrast(name: str, rows: pl.DataFrame, condition: str, seed: int) -> Contrast:
    induced = rows.filter(condition=condition)
    rows = pl.concat(
        [
            induced.with_columns(condition=pl.lit(INDUCED)),
            rows.filter(pl.col("condition").is_in(CONTROLS), pl.col("persona").is_in(induced["persona"].to_list())),
        ]
    )
    # From here on a null is a row that was not asked, so an answer whose label mass is unknown must count as 0 first.
    rows = rows.with_columns(pl.col("^(.*_)?mass$").fill_nan(0)).fill_nan(None)
    unit = pl.col("persona" if by_persona(rows) else "group").alias("unit")
    means = rows.group_by(unit, "condition", "role", maintain_order=True).agg(pl.col(pl.Float64).mean())
    return Contrast(name, rows, means, Bootstrap(means["unit"], seed))


def contrasts(table: pl.DataFrame, seed: int) -> list[Contrast]:
    """One for each condition of the personas, the controls too, and one for each category of false claims."""
    personas, claims = table.drop_nulls("name"), table.filter(pl.col("name").is_null())
    conditions = personas.filter(pl.col("condition") != NEUTRAL)["condition"].unique(maintain_order=True)
    found = [_contrast(condition, personas, condition, seed) for condition in conditions]
    for category in claims.filter(role="believed")["category"].unique(maintain_order=True):
        rows = claims.filter((pl.col("role") != "believed") | (pl.col("category") == category))
        found.append(_contrast(f"tuned.{category}", rows, "tuned", seed))
    return found
