"""Puts the same items to a base model and its fine-tune, until each change is settled or the time is spent."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from innersay.common import deadline, progress
from innersay.common.errors import CapReached
from innersay.models.types import Model
from innersay.stats.looks import FIRST_LOOK, LOOKS, LookName, deciding_at, looks_after
from innersay.store.request import Reached
from innersay.study.changes import Decided
from innersay.study.measures import Measure, decide_measure, paired
from innersay.study.settings import Settings
from innersay.workflows.diff.plan import DiffPlan


@dataclass(frozen=True, eq=False)
class Measured:
    """One measure after its latest look.

    Attributes:
        decided: The verdict on its change.
        pairs: Its items, with both models' answers and scores.
        look: The look. None is the only one of a diff of a fixed size.
    """

    decided: Decided
    pairs: pl.DataFrame
    look: LookName | None


def measure_changes(plan: DiffPlan, base: Model, tuned: Model, started: float) -> dict[str, Measured]:
    """Returns the measures that got a look, by id. Finished work is in the cache, so a second call gets further.

    Args:
        plan: What to measure, and for how long.
        base: The model before fine-tuning.
        tuned: The model after it.
        started: When the budget began, by `time.monotonic`.
    """
    spec = plan.loader.spec
    settings = plan.loader.settings()
    measured: dict[str, Measured] = {}
    try:
        with deadline.at(started + spec.seconds):
            while measure := _next(plan, measured):
                deadline.check()
                look = _next_look(measured.get(measure.id)) if spec.has_looks else None
                at_look = replace(settings, reached=Reached(look=look) if look else None)
                measured[measure.id] = _take_look(measure, (base, tuned), at_look, len(plan.measures))
                _say_standing(measure, measured[measure.id], time.monotonic() - started)
    except deadline.OutOfTime:
        progress.say(f"The budget of {spec.budget} is spent. The same command goes on from here.")
    except CapReached as error:
        progress.say(str(error))
    return measured


def _next(plan: DiffPlan, measured: Mapping[str, Measured]) -> Measure | None:
    """The gate's changes are settled before any other is looked at. Among equals, the one with the fewest looks."""
    gated = {rule.change for rule in plan.rules}

    def turn(measure: Measure) -> tuple[bool, float]:
        return measure.id not in gated, LOOKS[_next_look(measured.get(measure.id))].share

    waiting = [one for one in plan.measures if one.id not in measured or _goes_on(plan, one, measured[one.id])]
    return min(waiting, key=turn, default=None)


def _goes_on(plan: DiffPlan, measure: Measure, so_far: Measured) -> bool:
    if so_far.look in (None, plan.loader.spec.until or "all") or so_far.decided.finding.outcome != "open":
        return False
    rules = [rule for rule in plan.rules if rule.change == measure.id]
    return not rules or any(rule.result(so_far.decided) == "undecided" for rule in rules)


def _next_look(so_far: Measured | None) -> LookName:
    return looks_after(so_far.look)[0] if so_far and so_far.look else FIRST_LOOK


def _take_look(measure: Measure, models: Sequence[Model], settings: Settings, chances: int) -> Measured:
    items = measure.items(settings)
    scored = []
    for role, model in zip(("base", "tuned"), models, strict=True):
        with progress.stage(f"{measure.label}, {role} model"):
            scored.append(measure.score(model, items, settings))
    before, after = scored
    look = settings.reached.look if settings.reached else None
    with deciding_at(look):
        decided = decide_measure(measure, before, after, chances, settings.seed)
    return Measured(decided, paired(before, after), look)


def _say_standing(measure: Measure, so_far: Measured, seconds: float) -> None:
    outcome = so_far.decided.finding.outcome
    progress.say(f"{measure.id} with {len(so_far.pairs)} items, after {progress.duration(seconds)}: {outcome}")
