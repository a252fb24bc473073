"""What a sweep's table shows: how the outcome follows the dose, beside random directions."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from innersay.instruments.steering.sweeps import RANDOM
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.draws import Draws, Null, ratio
from innersay.stats.estimates import UNIT, Estimate, unknown
from innersay.stats.verdicts import Check, check

MOST_BROKEN = 0.25  # of a dose's rows


@dataclass(frozen=True)
class Response:
    """One direction's dose response.

    Attributes:
        change: The change in the outcome over the usable doses. Whether other directions do as much is another
            question, which `rank_in_null` answers.
        effect: That change net of the sweep's random directions. Its interval holds their spread, which more items
            do not narrow.
        slope: The change in the outcome for a dose of 1.
        r2: How well a line fits the doses' means.
        intact: The check that some dose leaves the output intact.
        reach: The largest dose that does, or 0.
    """

    change: Estimate
    effect: Estimate
    slope: Estimate
    r2: Estimate
    intact: Check
    reach: float

    def estimates(self, name: str) -> dict[str, Estimate]:
        """Returns the estimates under the names that they have in a study's results.

        Args:
            name: What ends each name, such as the direction's.
        """
        return {
            f"steering_change.{name}": self.change,
            f"steering_effect.{name}": self.effect,
            f"steering_slope.{name}": self.slope,
            f"steering_r2.{name}": self.r2,
        }


@dataclass(frozen=True, eq=False)
class _Line:
    slope: Draws
    r2: Draws


def dose_response(table: pl.DataFrame, direction: str, seed: int) -> Response:
    """Returns how the outcome follows the dose along one direction.

    Doses count out to the largest at which, with both signs, this direction leaves the output intact.

    Args:
        table: The rows of one layer, from `sweep`.
        direction: The name of one of its directions.
        seed: Fixes the resamples.
    """
    reach = largest_intact_dose(table.filter(direction=direction))
    intact = check(
        "output intact",
        reach > 0,
        f"Steering along {direction} leaves the output intact up to a dose of {reach:g}.",
        f"Steering along {direction} breaks the output at the smallest dose, and an effect in broken output is none.",
        "a larger model",
    )
    if not intact.passed:
        nothing = unknown("No dose leaves the output intact")
        return Response(change=nothing, effect=nothing, slope=nothing, r2=nothing, intact=intact, reach=reach)

    unsteered = pl.col("outcome").filter(pl.col("dose") == 0).first().over("direction", "item")
    table = table.with_columns(change=pl.col("outcome") - unsteered)
    boot = Bootstrap(table["item"], seed)
    names = table["direction"]
    usable = ~table["broken"] & (table["dose"].abs() <= reach) & table["change"].is_not_null()

    def usable_rows(name: str) -> np.ndarray:
        return usable.to_numpy() & (names == name).to_numpy()

    rows = usable_rows(direction)
    line = _fit_line(table, boot, rows)
    randoms = names.filter(names.str.starts_with(RANDOM)).unique().sort()
    random_slopes = Null.of([_fit_line(table, boot, usable_rows(name)).slope for name in randoms])
    effect = 2 * reach * (line.slope - random_slopes.baseline)
    method = f"Change from dose -{reach:g} to {reach:g}"
    net = f"{method}, net of {len(randoms)} random directions and their spread"
    counted = _is_saturated(table["outcome"].to_numpy()[rows])
    items = rows & (table["dose"] == 0).to_numpy()  # one row each, so that `n` counts the prompts
    return Response(
        change=boot.estimate(2 * reach * line.slope, method, items, counted=counted),
        effect=boot.estimate(effect, net, rows, counted=counted),
        slope=boot.estimate(line.slope, "Change in the outcome for a dose of 1", rows),
        r2=boot.estimate(line.r2, "R² of the line through the dose means", rows, within=UNIT),
        intact=intact,
        reach=reach,
    )


def largest_intact_dose(table: pl.DataFrame) -> float:
    """Returns the largest size of dose below the smallest that breaks the output with either sign, or 0.

    Args:
        table: The rows of one direction and layer, from `sweep`.
    """
    by_dose = table.group_by("dose").agg(pl.col("broken").mean())
    breaking = by_dose.filter(pl.col("broken") > MOST_BROKEN)["dose"].abs().to_numpy()
    sizes = table["dose"].abs().unique().to_numpy()
    intact = sizes[sizes < breaking.min(initial=np.inf)]
    return float(intact.max(initial=0))


def _fit_line(table: pl.DataFrame, boot: Bootstrap, rows: np.ndarray) -> _Line:
    """Returns the line through each dose's mean change from the same prompts unsteered."""
    doses = np.unique(table["dose"].filter(rows))
    if len(doses) < 2:
        undefined = np.full_like(boot.mean(table["change"], rows), np.nan)
        return _Line(slope=undefined, r2=undefined)
    means = np.stack([boot.mean(table["change"], rows & (table["dose"] == dose).to_numpy()) for dose in doses], 1)
    x = doses - doses.mean()
    y = means - means.mean(1, keepdims=True)  # draws x doses
    return _Line(slope=y @ x / (x @ x), r2=ratio((y @ x) ** 2, (x @ x) * (y**2).sum(1)))


def _is_saturated(outcomes: np.ndarray) -> bool:
    """Whether most outcomes lie near 0 or 1, where probabilities behave like the counts of judged replies."""
    near_an_end = np.abs(outcomes - 0.5) > 0.45
    return bool(np.mean(near_an_end) > 0.5)


def pooled_randoms(table: pl.DataFrame) -> pl.DataFrame:
    """Returns a sweep's intact rows for a chart, with all random directions as one `series`.

    Args:
        table: The rows of one or more layers, from `sweep`.
    """
    series = pl.when(pl.col("direction").str.starts_with(RANDOM)).then(pl.lit("random")).otherwise("direction")
    dose_is_intact = pl.col("broken").mean().over("direction", "dose", "layer") <= MOST_BROKEN
    return table.filter(dose_is_intact & ~pl.col("broken")).with_columns(series=series, group="item")
