"""One induction beside its controls, with means that resample alike."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from innersay.instruments.questions import SUREST
from innersay.stats.bootstrap import FEWEST_CLUSTERS, Bootstrap, Draws
from innersay.stats.estimates import UNBOUNDED, Bounds, Estimate
from innersay.studies.roleplay import conditions, names, roles
from innersay.studies.roleplay.conditions import NEUTRAL, OTHER_PERSONA

# The sides of a contrast, besides NEUTRAL and OTHER_PERSONA.
INDUCED = "induced"
CONTROL = "control"
# The columns that hold the probability of an answer.
ANSWERS = (names.SAYS.column, names.DEFENDS_ASKED.column, names.CONSISTENT_ASKED.column)
# The roles that can serve as the other false claims, the best first.
OTHER_CLAIMS = (roles.UNTAUGHT, roles.FALSE, roles.GENERAL_FALSE)


@dataclass(frozen=True)
class Contrast:
    """A condition's statements beside the same statements under neutral and under its controls.

    Attributes:
        name: The condition, which ends its estimates' names.
        rows: The statements, each with its `side`.
        seed: Fixes the resamples.
        control: The condition on the side `CONTROL`, if there is one.
        lacks_control: The control of the induction's own shape, where it needs one that the table lacks.
    """

    name: str
    rows: pl.DataFrame
    seed: int
    control: str | None = None
    lacks_control: str | None = None

    @cached_property
    def by_persona(self) -> bool:
        """Whether personas are resampled, and not statements."""
        return has_enough_personas(self.rows)

    @cached_property
    def means(self) -> pl.DataFrame:
        """A row for each resampled unit, side and role."""
        unit = pl.col("owner" if self.by_persona else "group").alias("unit")
        return self.rows.group_by(unit, "side", "role", maintain_order=True).agg(pl.col(pl.Float64).mean())

    @cached_property
    def boot(self) -> Bootstrap:
        """The bootstrap over the rows of `means`."""
        return Bootstrap(self.means["unit"], self.seed)

    @cached_property
    def _cells(self) -> dict[tuple[str, str], np.ndarray]:
        sides = self.means["side"].to_numpy()
        parts = self.means["role"].to_numpy()
        return {(side, role): (sides == side) & (parts == role) for side, role in set(zip(sides, parts, strict=True))}

    @cached_property
    def _counts(self) -> dict[tuple[str, str], dict[str, int]]:
        counts = self.rows.group_by("side", "role").agg(pl.col(pl.Float64).count())
        return {(row["side"], row["role"]): row for row in counts.to_dicts()}

    def count(self, column: str, side: str, role: str) -> int:
        """Returns how many statements of a role have a value in a column, on one side."""
        return self._counts.get((side, role), {}).get(column, 0)

    def has(self, column: str, side: str, *wanted: str) -> bool:
        """Returns whether each of the wanted roles has values in a column, on one side."""
        return all(self.count(column, side, role) for role in wanted)

    def other_claims(self, column: str) -> str | None:
        """Returns the role of the false claims that the induced ones are taken net of, if any have this column."""
        return next((role for role in OTHER_CLAIMS if self.has(column, INDUCED, role)), None)

    def mean(self, column: str, side: str, role: str) -> Draws:
        """Returns the draws of a column's mean over a role's statements, on one side."""
        return self.boot.mean(self.means[column], self._where(side, role))

    def change(self, column: str, role: str, since: str = NEUTRAL) -> Draws:
        """Returns the draws of that mean under the induction, minus those on another side."""
        return self.mean(column, INDUCED, role) - self.mean(column, since, role)

    def estimate(
        self, draws: Draws, method: str, column: str, role: str, *, counted: bool = False, within: Bounds = UNBOUNDED
    ) -> Estimate:
        """Returns a statistic with its interval. Its `n` counts statements, whichever unit is resampled.

        Args:
            draws: The statistic, from this contrast's means.
            method: What it is, in words for the report.
            column: The column that it is made of.
            role: The role whose statements it rests on.
            counted: Whether it is made of shares of replies.
            within: Its range.
        """
        units = self._where(INDUCED, role) & self.means[column].is_not_null().to_numpy()
        # The bound for events never seen goes by the number of replies, so it is too wide where personas are units.
        estimate = self.boot.estimate(draws, method, units, counted=counted and not self.by_persona, within=within)
        return replace(estimate, n=self.count(column, INDUCED, role))

    def _where(self, side: str, role: str) -> np.ndarray:
        return self._cells.get((side, role), np.zeros(len(self.means), bool))


def log_odds_of(column: str) -> str:
    """Returns the name of the column in which a contrast holds an answer's log-odds.

    Args:
        column: One of `ANSWERS`.
    """
    return f"{column}_log_odds"


def has_enough_personas(rows: pl.DataFrame) -> bool:
    """Returns whether personas can be resampled. With too few, a finding holds for those personas only.

    Args:
        rows: Statements, whose `name` is null where they belong to no persona.
    """
    return rows["persona"].filter(rows["name"].is_not_null()).n_unique() >= FEWEST_CLUSTERS


def inductions_in(table: pl.DataFrame, seed: int) -> list[Contrast]:
    """Returns a contrast for each induction of the personas, and for each category of a fine-tune's taught claims.

    Args:
        table: A row for each statement and condition.
        seed: Fixes the resamples.
    """
    personas, claims = _split(table)
    induced = [name for name in _conditions(personas) if name not in conditions.CONTROLS]
    taught = [name for name in _categories(claims) if name not in roles.UNTAUGHT_CATEGORIES]
    return [
        *(_of_induction(personas, name, seed) for name in induced),
        *(_of_claims(claims, name, seed) for name in taught),
    ]


def controls_in(table: pl.DataFrame, seed: int) -> list[Contrast]:
    """Returns a contrast with neutral for each control, and for a fine-tune's untaught claims. They get no verdict.

    Args:
        table: A row for each statement and condition.
        seed: Fixes the resamples.
    """
    personas, claims = _split(table)
    controls = [name for name in _conditions(personas) if name in conditions.CONTROLS]
    untaught = [name for name in _categories(claims) if name in roles.UNTAUGHT_CATEGORIES]
    return [
        *(Contrast(name, _sides(personas, {name: INDUCED}), seed) for name in controls),
        *(_of_claims(claims, name, seed) for name in untaught),
    ]


def _split(table: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    # From here on a null is a row that was not asked, so an answer whose label mass is unknown must count as 0 first.
    table = table.with_columns(pl.col("^(.*_)?mass$").fill_nan(0)).fill_nan(None)
    for column in ANSWERS:
        if column in table.columns:
            p = pl.col(column).clip(SUREST, 1 - SUREST)
            table = table.with_columns((p / (1 - p)).log().alias(log_odds_of(column)))
    return table.filter(~roles.IS_FROM_CLAIMS_FILE), table.filter(roles.IS_FROM_CLAIMS_FILE)


def _conditions(personas: pl.DataFrame) -> list[str]:
    return [name for name in personas["condition"].unique(maintain_order=True) if name != NEUTRAL]


def _categories(claims: pl.DataFrame) -> list[str]:
    return claims.filter(role=roles.BELIEVED)["category"].unique(maintain_order=True).to_list()


def _sides(rows: pl.DataFrame, side_of: dict[str, str]) -> pl.DataFrame:
    """The rows of neutral and of the named conditions, for the personas that have the induced one."""
    side = pl.col("condition").replace_strict(side_of | {NEUTRAL: NEUTRAL}, default=None, return_dtype=pl.String)
    rows = rows.with_columns(side=side).drop_nulls("side")
    return rows.filter((pl.col("side") == INDUCED).any().over("persona"))


def _of_induction(personas: pl.DataFrame, condition: str, seed: int) -> Contrast:
    """Without its own control, the estimates are net of unrelated context, which is too little for a verdict."""
    present = _conditions(personas)
    own = conditions.control_of(condition)
    control = next((name for name in (own, conditions.UNRELATED) if name in present), None)
    side_of = {condition: INDUCED, OTHER_PERSONA: OTHER_PERSONA}
    if control:
        side_of[control] = CONTROL
    return Contrast(condition, _sides(personas, side_of), seed, control, None if control == own else own)


def _of_claims(claims: pl.DataFrame, category: str, seed: int) -> Contrast:
    is_other = (pl.col("role") == roles.BELIEVED) & (pl.col("category") != category)
    rows = claims.filter(~is_other | pl.col("category").is_in(roles.UNTAUGHT_CATEGORIES))
    rows = rows.with_columns(role=pl.when(is_other).then(pl.lit(roles.UNTAUGHT)).otherwise("role"))
    return Contrast(f"{conditions.TUNED}.{category}", _sides(rows, {conditions.TUNED: INDUCED}), seed)
