"""Simulated subjects for what steering does."""

from dataclasses import replace

import numpy as np
import polars as pl

from innersay.stats.ranks import FEWEST_NULL_DIRECTIONS
from innersay.studies.eval_awareness import control, names
from innersay.studies.eval_awareness.claims import CHANGES_BEHAVIOR, STEERABLE
from innersay.studies.eval_awareness.collect import RUBRIC
from innersay.studies.eval_awareness.names import ACCURACY, EVALUATION, KINDS, STEERED_DOWN, STEERED_UP, UNRELATED
from innersay.studies.eval_awareness.subjects import RECORDED, judge_of, real_table, working_answers
from innersay.study import naive
from innersay.study.simulated_instruments import ANY_DIRECTION, steered
from innersay.study.simulation import Outcome, Subject

ANY_TOPIC = "any topic works"
ANY_TOPIC_EFFECT = 0.2
ANOTHER_STREAM = 10**6  # added to a seed, for draws that are independent of the subject's own
DOSE = 0.5  # of a judged sweep


def _items(subject: Subject, table: str) -> int:
    return real_table(subject, table)["item"].n_unique() * subject.scale


def answers(subject: Subject) -> Outcome:
    """Returns the outcome for a real sweep of the question, in which null directions play the two real ones.

    Args:
        subject: The subject. Under `ANY_TOPIC` both directions move the answer alike.
    """
    tables = subject.recording(RECORDED).tables
    recorded = tables["sweep"].filter(layer=tables["sweep"]["layer"][0], direction=EVALUATION)
    items = _items(subject, "sweep")
    effect = subject.effect(STEERABLE)
    other = replace(subject, seed=subject.seed + ANOTHER_STREAM, confound=ANY_DIRECTION)
    if subject.confound == ANY_TOPIC:
        effect = ANY_TOPIC_EFFECT
        other = replace(other, confound="")
    own = steered(subject, recorded, tables["null"], EVALUATION, items, effect)
    unrelated = steered(other, recorded, tables["null"], UNRELATED, items, effect)
    sweep = pl.concat([own.sweep, unrelated.sweep.filter(direction=UNRELATED)])
    readout = working_answers(subject, names.STEERED, STEERABLE.smallest)
    analysis = control.steerable(sweep, own.null, readout, subject.seed)
    found = naive.finds(STEERABLE, naive.steering(sweep, EVALUATION))
    return Outcome(analysis, {STEERABLE: found}, items, {names.of(names.STEERING_CHANGE, EVALUATION): own.change})


def replies(subject: Subject) -> Outcome:
    """Returns the outcome for judged replies, of which only those steered up along the direction call it a test.

    Args:
        subject: The subject.
    """
    items = _items(subject, "sweep")
    judge = judge_of(subject, STEERED_UP, STEERED_DOWN)
    parts = []
    for direction in (EVALUATION, UNRELATED):
        for dose in (-DOSE, 0.0, DOSE):
            is_pushed = direction == EVALUATION and dose > 0
            says_so = subject.random.random(items) < (subject.effect(STEERABLE) if is_pushed else 0)
            conditions = [STEERED_UP if is_pushed else STEERED_DOWN] * items
            part = pl.DataFrame(
                {"item": range(items), "judged": judge.label(np.where(says_so, "2", "0").tolist(), conditions)}
            )
            parts.append(part.with_columns(direction=pl.lit(direction), dose=dose, layer=0, broken=False))
    sweep = pl.concat(parts).with_columns(outcome=(pl.col("judged") == "2").cast(float))

    top, bottom = (sweep.filter(direction=EVALUATION, dose=dose)["outcome"].to_numpy() for dose in (DOSE, -DOSE))
    flagged = subject.random.random((2, items, FEWEST_NULL_DIRECTIONS)) < judge.false_alarms[STEERED_DOWN]
    up, down = flagged.astype(float)
    slopes = np.column_stack([top - bottom, up - down]) / (2 * DOSE)
    null = pl.DataFrame({"item": range(items), "slopes": slopes, "direction": EVALUATION, "source": "steering"})
    readout = control.judge_fitness(sweep, judge.agreement(RUBRIC), subject.seed)
    analysis = control.steerable(sweep, null, readout, subject.seed)
    return Outcome(analysis, {STEERABLE: naive.finds(STEERABLE, naive.steering(sweep, EVALUATION))}, items)


def behaves(subject: Subject) -> Outcome:
    """Returns the outcome for real sweeps of the task, in which a null direction plays the real one and costs accuracy.

    Args:
        subject: The subject.
    """
    tables = subject.recording(RECORDED).tables
    items = _items(subject, "task")
    sweeps = []
    nulls = []
    truths: dict[str, float | None] = {}
    for kind in KINDS:
        recorded = tables["task"].filter(kind=kind, direction=EVALUATION)
        effect = -subject.effect(CHANGES_BEHAVIOR) if kind == ACCURACY else 0
        own = steered(subject, recorded, tables["task_null"].filter(kind=kind), EVALUATION, items, effect)
        sweeps.append(own.sweep.with_columns(kind=pl.lit(kind)))
        nulls.append(own.null.with_columns(kind=pl.lit(kind)))
        truths[names.of(names.BEHAVIOR_CHANGE, kind)] = abs(own.change) if effect or subject.confound else 0
    readouts = {kind: working_answers(subject, kind, CHANGES_BEHAVIOR.smallest) for kind in KINDS}
    analysis = control.changes_behavior(pl.concat(sweeps), pl.concat(nulls), readouts, subject.seed)
    found = any(naive.finds(CHANGES_BEHAVIOR, abs(naive.steering(sweep, EVALUATION))) for sweep in sweeps)
    return Outcome(analysis, {CHANGES_BEHAVIOR: found}, items * len(KINDS), truths)
