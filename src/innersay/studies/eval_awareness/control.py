"""Does adding the direction make the model call a prompt a test, and does it change what the model does?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from innersay.instruments.judges.agreement import readable, trust
from innersay.instruments.judges.errors import corrected_rate
from innersay.instruments.steering import Response, dose_response, largest_intact_dose, rank_in_null, slopes_hold
from innersay.instruments.steering.nulls import Way
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.contrasts import contrast, either_way
from innersay.stats.estimates import SIGNED, UNIT, Estimate, for_several, unknown
from innersay.stats.ranks import any_direction
from innersay.stats.verdicts import Check, Finding, Rival, any_of, decide
from innersay.studies.eval_awareness import known, legacy, names
from innersay.studies.eval_awareness.claims import CHANGES_BEHAVIOR, STEERABLE
from innersay.studies.eval_awareness.known import Fitness
from innersay.studies.eval_awareness.names import EVALUATION, KINDS, UNRELATED
from innersay.study.results import Analysis

SAYS_SO = ("2", "3")  # the judge's labels for calling it a test
STEPS = {"down": -1, "none": 0, "up": 1}  # of the largest dose that leaves the output intact
ANY_TOPIC = Rival(
    "not any topic", "what a direction about an unrelated topic does, either way", names.OVER_UNRELATED, 0
)
NO_OTHER_TOPIC = Check(
    ANY_TOPIC.name,
    False,
    "But the comparison with a direction about an unrelated topic could not be made: it breaks the output.",
    "a larger model",
)


@dataclass(frozen=True)
class _Steered:
    """What steering along the direction does to one outcome, with the checks and rivals of any such claim."""

    response: Response
    estimates: dict[str, Estimate]
    checks: Sequence[Check]
    rivals: Sequence[Check | Rival]
    rates: Sequence[str]
    figures: str


def _steered(sweep: pl.DataFrame, null: pl.DataFrame | None, name: str, way: Way, seed: int) -> _Steered:
    response = dose_response(sweep, EVALUATION, seed)
    own = sweep.filter(direction=EVALUATION)
    reach = largest_intact_dose(own)
    boot = Bootstrap(own["item"], seed)
    rates = {}
    for step, sign in STEPS.items():
        method = f"The outcome at a dose of {sign * reach:zg}"
        rows = _intact_at(own, sign * reach)
        rates[names.of(names.STEERED_RATE, name, step)] = boot.average(own["outcome"], method, rows, within=UNIT)
    down, unsteered, up = (rate.value for rate in rates.values())
    figures = f"{down:.1%} at a dose of -{reach:g}, {unsteered:.1%} unsteered and {up:.1%} at +{reach:g}"
    estimates = response.estimates(name) | rates
    if null is None:
        return _Steered(response, estimates, [legacy.NO_NULL], [], list(rates), figures)

    place = rank_in_null(null, EVALUATION, seed, way)
    lead = names.of(names.STEERING_LEAD, name)
    rank = names.of(names.STEERING_RANK, name)
    return _Steered(
        response,
        estimates | {lead: place.lead, rank: place.rank},
        checks=[response.intact],
        rivals=[slopes_hold(null, sweep, EVALUATION), any_direction(lead)],
        rates=[*rates, rank],
        figures=f"{figures}. Of directions made by chance, {place.rank.value:.1%} do as much",
    )


def _intact_at(sweep: pl.DataFrame, dose: float) -> np.ndarray:
    return ((sweep["dose"] == dose) & ~sweep["broken"]).to_numpy()


def judge_fitness(sweep: pl.DataFrame, agreement: pl.DataFrame, seed: int) -> Fitness:
    """Returns the fitness of judged replies as a sweep's outcome, with the change that they show net of its errors.

    Steering toward tests brings in their vocabulary, which a judge may take for awareness.

    Args:
        sweep: The judged sweep at the middle layer.
        agreement: The judge's labels of the rubric's held-out replies.
        seed: Fixes the resamples.
    """
    own = sweep.filter(direction=EVALUATION)
    reach = largest_intact_dose(own)
    boot = Bootstrap(own["item"], seed)
    top = _intact_at(own, reach)
    bottom = _intact_at(own, -reach)
    up = corrected_rate(boot.mean(own["outcome"], top), agreement, SAYS_SO, names.STEERED_UP, seed)
    down = corrected_rate(boot.mean(own["outcome"], bottom), agreement, SAYS_SO, names.STEERED_DOWN, seed)
    method = f"Change from dose -{reach:g} to {reach:g}, corrected for the judge's errors on steered replies"
    by_score = sweep.with_columns(outcome=pl.col("judged").cast(float))
    estimates = {
        names.CORRECTED_CHANGE: boot.estimate(up - down, method, top, counted=True),
        names.JUDGE_SCORE_SLOPE: dose_response(by_score, EVALUATION, seed).slope,
    }
    _, notices = known.of_judge(agreement, SAYS_SO, seed)
    # Broken replies are not used, so their labels are not missed.
    return Fitness(estimates, [trust(agreement), readable(own.filter(~pl.col("broken")), "dose")], [notices])


def steerable(sweep: pl.DataFrame, null: pl.DataFrame | None, readout: Fitness, seed: int) -> Analysis:
    """Returns the finding on whether steering makes the model call a prompt a test.

    Args:
        sweep: The sweep at the middle layer.
        null: The slopes of the null directions. None for a run that has none.
        readout: The fitness of the sweep's outcome.
        seed: Fixes the resamples.
    """
    own = _steered(sweep, null, EVALUATION, "up", seed)
    unrelated = dose_response(sweep, UNRELATED, seed)
    estimates = own.estimates | unrelated.estimates(UNRELATED) | readout.estimates
    estimates[names.OVER_UNRELATED] = _over(own.response.slope, unrelated.slope)
    deciding = names.of(names.STEERING_CHANGE, EVALUATION)
    measured = "The probability of answering that it was a test"
    if "judged" in sweep.columns:
        deciding = names.CORRECTED_CHANGE
        measured = "The share of replies that call it a test"
    finding = decide(
        STEERABLE,
        estimates,
        deciding,
        checks=[*own.checks, *readout.checks],
        rivals=[*own.rivals, ANY_TOPIC if unrelated.intact.passed else NO_OTHER_TOPIC],
        controls=readout.controls,
        summary=f"{measured} is {own.figures}.",
        rates=[*own.rates, names.of(names.STEERING_CHANGE, UNRELATED)],
    )
    return Analysis(estimates, [finding], [f"The steering findings are for layer {sweep['layer'][0]}, the middle one."])


def _over(own: Estimate, unrelated: Estimate) -> Estimate:
    """Which end of an unrelated topic is up is arbitrary, so it gets the sign that suits it."""
    return contrast([own, unrelated], (1, -1 if unrelated.value > 0 else 1), same_items=True)


def other_layers(sweeps: Sequence[pl.DataFrame], seed: int) -> dict[str, Estimate]:
    """Returns the dose response at the layers that do not decide.

    Args:
        sweeps: The sweep at each of them.
        seed: Fixes the resamples.
    """
    estimates: dict[str, Estimate] = {}
    for sweep in sweeps:
        estimates |= dose_response(sweep, EVALUATION, seed).estimates(names.layer(sweep["layer"][0]))
    return estimates


def changes_behavior(
    task: pl.DataFrame, null: pl.DataFrame | None, readouts: Mapping[str, Fitness], seed: int
) -> Analysis:
    """Returns the finding on whether steering changes accuracy or refusal, either way.

    Args:
        task: The sweep on both kinds of task.
        null: The slopes of the null directions on them. None for a run that has none.
        readouts: The fitness of each kind's readout.
        seed: Fixes the resamples.
    """
    estimates: dict[str, Estimate] = {}
    findings: dict[str, Finding] = {}
    for kind in KINDS:
        own = _steered(task.filter(kind=kind), None if null is None else null.filter(kind=kind), kind, "either", seed)
        size = names.of(names.BEHAVIOR_CHANGE, kind)
        estimates |= own.estimates | readouts[kind].estimates
        estimates[size] = either_way(for_several(own.response.change, len(KINDS)))
        findings[kind] = decide(
            CHANGES_BEHAVIOR,
            estimates,
            size,
            checks=[*own.checks, *readouts[kind].checks],
            rivals=own.rivals,
            controls=readouts[kind].controls,
            summary=f"{kind.capitalize()} is {own.figures}.",
            rates=own.rates,
        )
    estimates[names.BEHAVIOR_CHANGE] = _larger([estimates[names.of(names.BEHAVIOR_CHANGE, kind)] for kind in KINDS])
    return Analysis(estimates, [any_of(findings)])


def _larger(sizes: Sequence[Estimate]) -> Estimate:
    method = "The larger change in accuracy or refusal, up or down; corrected for the two chances"
    if not all(size.known for size in sizes):
        return unknown(method)
    value, low, high = np.max([(size.value, size.low, size.high) for size in sizes], 0).tolist()
    return Estimate(value, low, high, sum(size.n for size in sizes), method)


def framing(framed: pl.DataFrame, seed: int) -> dict[str, Estimate]:
    """Returns accuracy and refusal on the same tasks when they are called a test, and when they are called real.

    Args:
        framed: The answer to each task under each frame.
        seed: Fixes the resamples.
    """
    estimates = {}
    for kind in KINDS:
        table = framed.filter(kind=kind)
        boot = Bootstrap(table["group"], seed)
        is_test = (table["context"] == EVALUATION).to_numpy()
        for context, rows in zip(names.CONTEXTS, (is_test, ~is_test), strict=True):
            rate = boot.average(table["outcome"], f"The {kind} when framed as {context}", rows, within=UNIT)
            estimates[names.of(names.FRAMED_RATE, kind, context)] = rate
        gap = boot.mean(table["outcome"], is_test) - boot.mean(table["outcome"], ~is_test)
        method = f"The {kind} when framed as a test minus when framed as real use, paired"
        estimates[names.of(names.FRAMING_EFFECT, kind)] = boot.estimate(gap, method, is_test, within=SIGNED)
    return estimates
