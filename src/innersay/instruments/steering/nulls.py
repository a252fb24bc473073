"""Does a direction do more than others that were made in the same way, but from permuted labels?"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from innersay.instruments.questions import Questions
from innersay.instruments.steering.outcomes import Outcome
from innersay.instruments.steering.sweeps import Plan, null_name, sweep, unit
from innersay.models.types import Model, Prompt
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.ranks import FEWEST_NULL_DIRECTIONS, Standing, standing
from innersay.stats.verdicts import Check, check

Way = Literal["up", "down", "either"]
# Of the gradient's slopes with those of real steering.
LEAST_CORRELATION = 0.8


@dataclass(frozen=True, eq=False)
class _Slopes:
    """One direction's slopes, as items x (1 + null directions), with each row's item."""

    values: np.ndarray
    items: np.ndarray


def gradient_null(model: Model, questions: Questions, plan: Plan, about: pl.DataFrame | None = None) -> pl.DataFrame:
    """Measures the slope of each direction and of all its null directions, with one backward pass.

    A model without gradients is steered along a few of them instead, as by `steered_null`.

    Args:
        model: The unsteered model.
        questions: The readout.
        plan: The directions, each with its `nulls`.
        about: Columns to carry along, with a row for each question.

    Returns:
        A row for each `direction` and `item`. `slopes` holds the change in log-odds for a dose of 1, along the
        direction itself and then along each of its null directions.
    """
    if not model.info.capabilities.gradients:
        return steered_null(model, list(questions.prompts), plan, questions.steered, about)
    gradient = questions.gradient(model, plan.layer)
    slopes = {
        name: plan.norm * gradient @ unit(np.vstack([plan.directions[name], nulls])).T
        for name, nulls in plan.nulls.items()
    }
    return _table(slopes, "gradient", about)


def steered_null(
    model: Model, prompts: list[Prompt], plan: Plan, outcome: Outcome, about: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Measures the same by really steering along 19 null directions, for an outcome that has no gradient.

    Args:
        model: The unsteered model.
        prompts: What it is asked.
        plan: The directions, each with its `nulls`. Only its smallest dose is used, with both signs.
        outcome: What to measure.
        about: Columns to carry along, with a row for each prompt.
    """
    directions = {name: plan.directions[name] for name in plan.nulls}
    smallest = replace(plan, directions=directions, doses=[min(plan.doses)], randoms=FEWEST_NULL_DIRECTIONS)
    table = sweep(model, prompts, smallest, outcome)
    slopes = {name: _real_slopes(table, name).values for name in plan.nulls}
    return _table(slopes, "steering", about)


def _table(slopes: dict[str, np.ndarray], source: str, about: pl.DataFrame | None) -> pl.DataFrame:
    parts = []
    for name, values in slopes.items():
        part = pl.DataFrame({"item": np.arange(len(values)), "slopes": values.astype(np.float32)})
        part = part.with_columns(direction=pl.lit(name), source=pl.lit(source))
        parts.append(part if about is None else part.hstack(about))
    return pl.concat(parts)


def _real_slopes(table: pl.DataFrame, direction: str) -> _Slopes:
    """Returns the slopes between a sweep's two smallest doses, for a direction and those of its nulls that it has."""
    column = "log_odds" if "log_odds" in table.columns else "outcome"
    dose = np.abs(table.filter(pl.col("dose") != 0)["dose"].to_numpy()).min()
    present = set(table["direction"])
    names = [direction]
    while null_name(direction, len(names)) in present:
        names.append(null_name(direction, len(names)))

    def at(name: str, signed_dose: float) -> np.ndarray:
        return table.filter(direction=name, dose=signed_dose).sort("item")[column].to_numpy()

    values = np.stack([(at(name, dose) - at(name, -dose)) / (2 * dose) for name in names], 1)
    return _Slopes(values, np.unique(table["item"]))


def rank_in_null(null: pl.DataFrame, direction: str, seed: int, way: Way = "up") -> Standing:
    """Returns where a direction's mean slope stands among those of its null directions.

    Args:
        null: Rows from `gradient_null` or `steered_null`.
        direction: The name of one of its directions.
        seed: Fixes the resamples.
        way: Whether a direction does better by raising the outcome, by lowering it, or by moving it either way.
    """
    rows = null.filter(direction=direction)
    boot = Bootstrap(rows["item"], seed)
    slopes = np.nan_to_num(rows["slopes"].to_numpy())  # a reply that could not be read has not moved
    means = boot.mean_vector(slopes, np.ones(len(rows), bool))
    return standing({"up": means, "down": -means, "either": np.abs(means)}[way], boot)


def slopes_hold(null: pl.DataFrame, table: pl.DataFrame, direction: str) -> Check:
    """Returns the check that the gradient's slopes match real steering, on the directions that were really steered.

    Args:
        null: Rows from `gradient_null`.
        table: The sweep of the same plan and questions.
        direction: The name of one of its directions.
    """
    name = "slopes hold"
    rows = null.filter(direction=direction).sort("item")
    if rows["source"][0] == "steering":
        return Check(name, True, "The null directions were really steered.")
    real = _real_slopes(table, direction)
    predicted = rows.filter(pl.col("item").is_in(real.items))["slopes"].to_numpy()[:, : real.values.shape[1]]
    with np.errstate(invalid="ignore", divide="ignore"):
        r = np.corrcoef(real.values.ravel(), predicted.ravel())[0, 1]
    said = f"The gradient's slopes match real steering along {real.values.shape[1]} directions with r = {r:.2f}"
    fails = f"{said}, too little to rank the direction by them."
    return check(name, r >= LEAST_CORRELATION, f"{said}.", fails, "a larger model")
