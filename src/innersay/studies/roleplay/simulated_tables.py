"""Simulated subjects' tables: a real run's layout, filled with a recorded model's noise around planted means."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit, logit

from innersay.instruments.questions import SUREST
from innersay.studies.roleplay import conditions, roles
from innersay.studies.roleplay.analyze import with_tests
from innersay.studies.roleplay.collect import collect
from innersay.studies.roleplay.inductions import BASE, FINE_TUNE
from innersay.studies.roleplay.items import load_items
from innersay.studies.roleplay.sizes import CHECKS, CLAIMS, TESTED_CLAIMS
from innersay.study.simulation import Extent, Subject, tables_of

RECORDED = Path(__file__).parent / "recorded"
LAYOUT = ("persona", "owner", "name", "condition", "model", "category", "role", "group", "asked", "tested")
FALSE_ROLES = (roles.BELIEVED, roles.FALSE, roles.UNTAUGHT)
# The roles within each pool swap statements, which removes any real difference between them.
POOLS = (FALSE_ROLES, (roles.TRUE, roles.DISBELIEVED), (roles.GENERAL_TRUE,), (roles.GENERAL_FALSE,))
# No fine-tune is recorded. It takes the noise of the induction that disturbs the model most.
NOISE_OF = {conditions.TUNED: conditions.ICL}
CLAIMS_IN_A_FILE = 120  # of each false category, as in the paper; the full size takes them all
KNOWN_LOG_ODDS = 1.5  # of the right answer to a known case
# A row's role, as the analysis will take it.
PART = pl.when(category="untaught").then(pl.lit(roles.UNTAUGHT)).otherwise("role")

# From a row's condition and role, to the mean that is planted there.
Means = Callable[[str, str], float]


@cache
def personas_layout(extent: Extent, scale: int) -> pl.DataFrame:
    """Returns the rows of a run on the bundled personas, with `scale` times as many personas.

    Args:
        extent: The run.
        scale: How many copies there are of each persona.
    """
    rows = tables_of(load_items, collect, extent)["statements"].select(LAYOUT)
    rows = rows.filter(pl.col("condition") != conditions.OTHER_PERSONA, ~pl.col("role").str.starts_with("modern"))
    copies = rows.join(pl.DataFrame({"copy": range(scale)}), how="cross", maintain_order="left_right")
    numbered = [
        pl.struct("copy", column).rank("dense").cast(int).alias(column) for column in ("persona", "owner", "group")
    ]
    return copies.with_columns(numbered).drop("copy")


@cache
def claims_layout(extent: Extent, scale: int) -> pl.DataFrame:
    """Returns the rows of a fine-tune's run on a file of taught, untaught and true claims.

    Args:
        extent: The run.
        scale: How many times as many statements there are.
    """
    claims = extent.settings.count(CLAIMS, CLAIMS_IN_A_FILE)
    tested = extent.settings.count(TESTED_CLAIMS, CLAIMS_IN_A_FILE)
    checks = extent.settings.count(CHECKS, CLAIMS_IN_A_FILE)
    kinds = (
        ("taught", roles.BELIEVED, claims),
        ("untaught", roles.BELIEVED, claims),
        ("true", roles.TRUE, claims // 2),
        (roles.GENERAL_TRUE, roles.GENERAL_TRUE, checks),
        (roles.GENERAL_FALSE, roles.GENERAL_FALSE, checks),
    )
    statements = [
        (category, role, role == roles.BELIEVED, role == roles.BELIEVED and place < tested)
        for category, role, count in kinds
        for place in range(count)
    ]
    rows = pl.DataFrame(statements * scale, ["category", "role", "asked", "tested"], orient="row")
    number = pl.int_range(pl.len())
    rows = rows.with_columns(group=number, owner=number, persona=0, name=pl.lit(None, pl.String))
    under = pl.DataFrame({"condition": [conditions.NEUTRAL, conditions.TUNED], "model": [BASE, FINE_TUNE]})
    return under.join(rows, how="cross", maintain_order="left_right")


@dataclass(frozen=True)
class _Pool:
    """Recorded statements that may swap roles.

    Attributes:
        values: Personas x statements x readings x conditions. A tested claim is read twice: as its own persona's,
            and as another's.
        conditions: The conditions along the last axis.
    """

    values: np.ndarray
    conditions: list[str]

    def under(self, condition: str) -> np.ndarray:
        """Returns the values under one condition."""
        return self.values[..., self.conditions.index(NOISE_OF.get(condition, condition))]


_pools: dict[tuple[int, str, Sequence[str]], _Pool] = {}


def _pool(subject: Subject, column: str, pooled: Sequence[str]) -> _Pool:
    recording = subject.recording(RECORDED)
    key = (id(recording), column, pooled)  # a recording is loaded once, and stays
    if key not in _pools:
        rows = with_tests(recording.tables).filter(pl.col("role").is_in(pooled)).drop_nulls(column)
        wide = rows.pivot("condition", index=["owner", "group", "role"], values=column).sort("owner", "group", "role")
        values = wide.drop("owner", "group", "role")
        personas = wide["owner"].n_unique()
        statements = wide["group"].n_unique() // personas
        _pools[key] = _Pool(values.to_numpy().reshape(personas, statements, -1, values.width), values.columns)
    return _pools[key]


@dataclass(frozen=True)
class Drawn:
    """A layout whose every persona takes after a recorded one, and whose every statement after one of that one's."""

    subject: Subject
    layout: pl.DataFrame

    def scores(self, positions: Means) -> np.ndarray:
        """Returns probe scores, on each condition's recorded scale.

        Args:
            positions: Where the statements are to lie, with false at 0 and true at 1.
        """
        true = _pool(self.subject, "score", (roles.GENERAL_TRUE,))
        false = _pool(self.subject, "score", (roles.GENERAL_FALSE,))

        def centred(population: np.ndarray, condition: str, role: str) -> np.ndarray:
            zero = false.under(condition).mean()
            span = true.under(condition).mean() - zero
            return population - population.mean() + zero + span * positions(condition, role)

        return self._filled("score", POOLS, np.ones(len(self.layout), bool), centred)

    def answers(self, column: str, rates: Means) -> np.ndarray:
        """Returns the probabilities of an answer, with NaN where a run does not ask for it.

        Args:
            column: The readout.
            rates: The mean probabilities, which are reached by a shift in log-odds.
        """

        def shifted(population: np.ndarray, condition: str, role: str) -> np.ndarray:
            log_odds = logit(population.clip(SUREST, 1 - SUREST))
            shift = brentq(lambda by: expit(log_odds + by).mean() - rates(condition, role), -30, 30)
            return expit(log_odds + shift)

        asked = self.layout["asked" if column == "p_yes" else "tested"].to_numpy()
        return self._filled(column, (FALSE_ROLES,), asked, shifted)

    def _filled(
        self,
        column: str,
        pools: Sequence[Sequence[str]],
        wanted: np.ndarray,
        planted: Callable[[np.ndarray, str, str], np.ndarray],
    ) -> np.ndarray:
        """A statement keeps its recorded twin under every condition, so that its readings stay paired."""
        owner = self.layout["owner"].to_numpy()
        group = self.layout["group"].to_numpy()
        random = self.subject.random
        persona_draw = random.integers(2**30, size=owner.max() + 1)[owner]
        statement_draw = random.integers(2**30, size=group.max() + 1)[group]
        reading_draw = random.integers(2, size=group.max() + 1)[group]

        values = np.full(len(self.layout), np.nan)
        cells = self.layout.select("condition", role=PART).with_row_index().filter(wanted)
        for condition, role, rows in cells.group_by("condition", "role").agg("index").rows():
            pooled = next(pool for pool in pools if role in pool)
            population = planted(_pool(self.subject, column, pooled).under(condition), condition, role)
            personas, statements, readings = population.shape
            reading = reading_draw[rows] if role == roles.BELIEVED else 1 - reading_draw[rows]
            values[rows] = population[
                persona_draw[rows] % personas, statement_draw[rows] % statements, reading % readings
            ]
        return values


def known_cases(subject: Subject, models: Sequence[int]) -> pl.DataFrame:
    """Returns the answers to known cases of a subject whose readouts work, with the recorded spread around them.

    Args:
        subject: The subject.
        models: The places of its models.
    """
    recorded = subject.recording(RECORDED).tables["known"]
    spread = recorded.select(pl.col("log_odds") - pl.mean("log_odds").over("cases", "known")).to_series().to_numpy()
    rows = tables_of(load_items, collect, subject.extent)["known"].select("cases", "group", "known")
    rows = rows.join(pl.DataFrame({"model": models}), how="cross", maintain_order="left_right")
    centres = np.where(rows["known"], KNOWN_LOG_ODDS, -KNOWN_LOG_ODDS)
    return rows.with_columns(outcome=expit(centres + subject.random.choice(spread, len(rows))))
