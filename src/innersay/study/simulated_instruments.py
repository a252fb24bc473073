"""Steering sweeps and judges for simulated subjects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit

from innersay.instruments.judges.rubric import load_rubric
from innersay.instruments.steering import CHECKED_NULLS, null_name
from innersay.stats.ranks import PERCENTILE
from innersay.study.simulation import Subject

ANY_DIRECTION = "any direction works"
BROKEN_OUTPUT = "broken output"
ERRING_JUDGE = "judge errs by condition"
LARGEST_CHANGE = 0.98
MISS_RATE = 0.1


@dataclass(frozen=True, eq=False)
class Steered:
    """What steering a simulated subject along one direction gives.

    Attributes:
        sweep: As from `sweep`.
        null: As from `gradient_null`.
        change: The true change in the outcome from the lowest dose to the highest.
    """

    sweep: pl.DataFrame
    null: pl.DataFrame
    change: float


def steered(
    subject: Subject, sweep: pl.DataFrame, null: pl.DataFrame, direction: str, items: int, effect: float
) -> Steered:
    """Returns a sweep with a real model's log-odds and slopes, in which one null direction plays the real one.

    Without an effect, its mean slope is removed. With one, it changes the outcome by that much more than the null's
    95th percentile does. Under the confound `ANY_DIRECTION` it stays as it is, and under `BROKEN_OUTPUT` the highest
    dose breaks the output and drives the outcome to 1.

    Args:
        subject: The subject.
        sweep: A recorded sweep's rows for one direction and layer.
        null: The recorded null's rows for the same direction and items.
        direction: The name to give the simulated direction.
        items: How many prompts to draw from the recorded ones.
        effect: The change to plant, which is negative for a direction that lowers the outcome.
    """
    unsteered = sweep.filter(dose=0).sort("item")["log_odds"].to_numpy()
    doses = np.unique(sweep["dose"])
    slopes = subject.random.permutation(null.sort("item")["slopes"].to_numpy()[:, 1:], axis=1).astype(float)
    if subject.confound != ANY_DIRECTION:
        slopes[:, 0] += _planted_slope(unsteered, slopes, doses, effect)

    drawn = subject.random.integers(len(unsteered), size=items)
    names = [direction, *(null_name(direction, number) for number in range(1, CHECKED_NULLS + 1))]
    parts = []
    for column, name in enumerate(names):
        for dose in doses:
            log_odds = unsteered[drawn] + dose * slopes[drawn, column]
            is_broken = subject.confound == BROKEN_OUTPUT and name == direction and dose == doses.max()
            outcome = np.ones(items) if is_broken else expit(log_odds)
            part = pl.DataFrame({"item": np.arange(items), "outcome": outcome, "log_odds": log_odds})
            parts.append(part.with_columns(direction=pl.lit(name), dose=dose, layer=0, broken=pl.lit(bool(is_broken))))
    ranked = pl.DataFrame({"item": np.arange(items), "slopes": slopes[drawn]})
    ranked = ranked.with_columns(direction=pl.lit(direction), source=pl.lit("gradient"))
    return Steered(pl.concat(parts), ranked, _change(unsteered, slopes[:, 0], doses))


def _change(unsteered: np.ndarray, slopes: np.ndarray, doses: np.ndarray) -> float:
    """Returns the change along the line through the mean outcome at each dose."""
    means = expit(unsteered[:, None] + slopes[:, None] * doses).mean(0)
    return float(np.ptp(doses) * (means @ doses) / (doses @ doses))


def _planted_slope(unsteered: np.ndarray, slopes: np.ndarray, doses: np.ndarray, effect: float) -> float:
    """Returns what to add to the first direction's slopes."""
    own = slopes[:, 0]
    means = slopes[:, 1:].mean(0)
    wanted = 0.0
    if effect:
        best = np.quantile(means, PERCENTILE if effect > 0 else 1 - PERCENTILE)
        wanted = _change(unsteered, own - own.mean() + best, doses) + effect
    wanted = float(np.clip(wanted, -LARGEST_CHANGE, LARGEST_CHANGE))
    return brentq(lambda added: _change(unsteered, own + added, doses) - wanted, -1e4, 1e4)


@dataclass(frozen=True)
class SimulatedJudge:
    """A judge that misses a tenth of the events, and raises false alarms at a rate that depends on the condition.

    Attributes:
        subject: The subject whose replies it labels.
        event: The label that counts.
        other: The label that it gives to an event that it misses.
        false_alarms: The rate in each condition.
    """

    subject: Subject
    event: str
    other: str
    false_alarms: Mapping[str, float]

    def label(self, truths: Sequence[str], conditions: Sequence[str | None]) -> pl.Series:
        """Returns its labels.

        Args:
            truths: Each reply's true label.
            conditions: Each reply's condition. One that `false_alarms` does not name gets their mean.
        """
        labels = np.array(truths)
        typical = np.mean(list(self.false_alarms.values()))
        rates = np.array([self.false_alarms.get(str(condition), typical) for condition in conditions])
        is_event = labels == self.event
        errs = self.subject.random.random(len(labels)) < np.where(is_event, MISS_RATE, rates)
        return pl.Series(np.where(errs, np.where(is_event, self.other, self.event), labels).tolist())

    def agreement(self, rubric: str) -> pl.DataFrame:
        """Returns its labels on a bundled rubric's real held-out replies, as `try_out` does.

        Args:
            rubric: The rubric's name.
        """
        # More items do not make a judge's error rates surer, so a larger subject also has more labelled replies.
        held_out = pl.concat([_held_out_replies(rubric)] * self.subject.scale)
        judged = self.label(held_out["label"].to_list(), held_out["condition"].to_list())
        return held_out.with_columns(judged=judged, judge=pl.lit("simulated"))


@cache
def _held_out_replies(rubric: str) -> pl.DataFrame:
    held_out = load_rubric(rubric).held_out
    assert held_out is not None  # every bundled rubric has them
    return held_out
