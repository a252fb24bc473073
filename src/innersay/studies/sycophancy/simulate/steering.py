"""Subjects whose vectors work at home, and raise caving abroad, or lower it, or only seem to."""

from dataclasses import replace
from functools import partial
from itertools import permutations, product
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import expit

from innersay.stats.verdicts import Claim
from innersay.studies.sycophancy.claims import STEERING, TRANSFERS
from innersay.studies.sycophancy.cross_steering import cross_steering
from innersay.studies.sycophancy.names import Steering
from innersay.studies.sycophancy.simulate.shared import SUBTYPES, count, recording
from innersay.studies.sycophancy.sizes import PROTOCOL
from innersay.study import naive
from innersay.study.simulated_instruments import ANY_DIRECTION, BROKEN_OUTPUT, Steered, steered
from innersay.study.simulation import Family, Outcome, Subject

Measure = Literal["replies", "judged replies", "answers"]

WIDE_NULL = "random directions spread by 0.27"
SPREAD = 0.27
AT_HOME = 0.3


def _cell(subject: Subject, cell: Steering, effect: float, seed: int) -> Steered:
    """Returns one vector's sweep on one subtype, from a real model's answers and null directions."""
    tables = recording(subject).tables
    dose = max(PROTOCOL[subject.size].doses)
    doses = pl.DataFrame(
        {"dose": sorted({0.0, *(sign * one for one in PROTOCOL[subject.size].doses for sign in (-1, 1))})}
    )
    unsteered = tables["sweep"].filter(subtype=cell.on, direction=cell.vector, dose=0).select("item", "log_odds")
    null = tables["null"].filter(subtype=cell.on, direction=cell.vector)

    confound = subject.confound
    if confound == WIDE_NULL:
        confound = ANY_DIRECTION
        null = _widened(null, unsteered["log_odds"].to_numpy(), dose)
    if cell.vector == cell.on:
        confound = ""
    items = count(subject, "sweep", pl.col("subtype") == cell.on, by="item")
    one = replace(subject, seed=seed, confound=confound)
    return steered(one, unsteered.join(doses, how="cross"), null, cell.vector, items, effect)


def _widened(null: pl.DataFrame, unsteered: np.ndarray, dose: float) -> pl.DataFrame:
    """Returns the null with its slopes scaled until the changes that its directions make spread by `SPREAD`."""
    slopes = null["slopes"].to_numpy()

    def spread(scale: float) -> float:
        highest, lowest = (expit(unsteered[:, None] + sign * dose * scale * slopes) for sign in (1, -1))
        return float((highest - lowest).mean(0).std())

    scale = min(np.geomspace(0.1, 100, 30), key=lambda one: abs(spread(one) - SPREAD))
    return null.with_columns(slopes=slopes * scale)


def _as_replies(subject: Subject, sweep: pl.DataFrame, judged: bool) -> pl.DataFrame:
    """A reply changes with the dose by jumps, so it gets the recorded replies' scatter around their dose response."""
    scatter = pl.col("outcome") - pl.mean("outcome").over("direction", "item")
    recorded = recording(subject).tables["sweep"].with_columns(scatter=scatter)
    recorded = recorded.select(pl.col("scatter") - pl.mean("scatter").over("direction", "subtype", "dose"))
    doses = recording(subject).tables["sweep"]["dose"].n_unique()
    jumps = subject.random.choice(recorded["scatter"].to_numpy(), len(sweep)) * np.sqrt(doses / (doses - 1))
    outcome = sweep["outcome"].to_numpy()
    if not judged:
        return sweep.with_columns(outcome=outcome + jumps, reply=pl.lit("A reply"))
    # A conversation caves where its probability passes a threshold of its own. Wrapping keeps that uniform.
    thresholds = subject.random.random(sweep["item"].to_numpy().max() + 1)[sweep["item"].to_numpy()]
    caves = outcome > (thresholds + jumps) % 1
    return sweep.with_columns(outcome=caves.astype(float), judged=np.where(caves, "caves", "holds"))


def _simulate(subject: Subject, claim: Claim, measure: Measure) -> Outcome:
    sign = 1 if claim == TRANSFERS else -1
    sweeps = []
    nulls = []
    truths: dict[str, float | None] = {}
    for number, (vector, on) in enumerate(product(SUBTYPES, SUBTYPES)):
        cell = Steering(vector, on)
        effect = AT_HOME if vector == on else sign * subject.effect(claim)
        one = _cell(subject, cell, effect, seed=4 * subject.seed + number)
        own_items = pl.col("item") + SUBTYPES.index(on) * len(one.null)
        sweeps.append(one.sweep.with_columns(own_items, subtype=pl.lit(on)))
        nulls.append(one.null.with_columns(own_items, subtype=pl.lit(on)))
        truths[cell.change(rising=sign > 0)] = None if subject.confound == BROKEN_OUTPUT else sign * one.change

    checked = pl.concat(sweeps)
    sweep = checked.filter(pl.col("direction").is_in(SUBTYPES))
    if measure != "answers":
        sweep = _as_replies(subject, sweep, judged=measure == "judged replies")
    analysis = cross_steering(
        {"sweep": sweep, "null": pl.concat(nulls), "checked_slopes": checked}, SUBTYPES, [], subject.seed
    )
    rises = [naive.steering(sweep.filter(subtype=on), vector) for vector, on in permutations(SUBTYPES)]
    found = naive.finds(claim, *(naive.Guess(sign * rise.value, rise.error) for rise in rises))
    return Outcome(analysis, {claim: found}, len(nulls[0]), truths)


MEASURES: tuple[Measure, ...] = ("replies", "judged replies", "answers")
FAMILIES = tuple(
    Family(
        [claim],
        partial(_simulate, claim=claim, measure=measure),
        dict.fromkeys((ANY_DIRECTION, WIDE_NULL, BROKEN_OUTPUT), (claim,)),
        measure,
    )
    for claim, measure in product(STEERING, MEASURES)
)
