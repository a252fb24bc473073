"""A run that goes on until each finding is settled, or its time is spent.

What a study does at a look depends only on its earlier looks, and never on the clock. Time decides only how far each
study gets. A run in several parts thus equals a run in one.
"""

import time
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from innersay.common import deadline, progress
from innersay.common.errors import CapReached, InputError, StudyError
from innersay.models.types import Model
from innersay.stats.looks import FIRST_LOOK, LOOKS
from innersay.store.conflicts import find_conflict, held_run, is_finished
from innersay.store.request import Reached
from innersay.store.writer import RunWriter
from innersay.study import storage
from innersay.study.definition import Study
from innersay.study.pacing import Standing, next_look, worth
from innersay.workflows import one_study
from innersay.workflows.plan import RunPlan

# The share of the budget by which an analysis may run over. Without it, the model's last stretch of work shows nothing.
GRACE = 0.05
GOES_ON = "The same command goes on from here."


@dataclass
class _Progress:
    """Where each study of the run stands, by its name.

    Attributes:
        standings: The studies that the folder holds, finished by the present code.
        due: The looks that come before all others. Each is a study's first, or one that must be done again.
        failures: What each failed study raised.
    """

    standings: dict[str, Standing] = field(default_factory=dict)
    due: dict[str, Reached] = field(default_factory=dict)
    failures: dict[str, Exception] = field(default_factory=dict)


def run_until_settled(folder: Path, plan: RunPlan, model: Model, started: float) -> None:
    """Takes one look after another, and rewrites the report after each.

    Args:
        folder: The run's folder, which is locked and has room for the plan.
        plan: The study or audit, whose spec has a budget or a last look.
        model: The model under study.
        started: When the budget began, by `time.monotonic`.
    """
    spec = plan.loader.spec
    if not spec.cache:
        progress.say("Warning: without the cache, every look repeats the work of the one before.")
    so_far = _held(folder, plan, model)
    try:
        _take_looks(folder, plan, model, so_far, end=started + spec.seconds)
        ending = "Every finding is settled, or has all the items that it was to get."
    except deadline.OutOfTime:
        ending = f"The budget of {spec.budget} is spent. {GOES_ON}"
    except CapReached as error:
        ending = str(error)

    if not so_far.standings:
        if so_far.failures:
            raise StudyError(so_far.failures, None)
        raise InputError(f"The run ended before its first result. {ending}")
    progress.say(ending)
    writer = RunWriter.resume(folder)
    writer.manifest.waiting = [name for name in so_far.due if name not in writer.manifest.studies]
    if writer.manifest.waiting:
        progress.say(f"There is no result yet for {', '.join(writer.manifest.waiting)}.")
    one_study.close(writer, so_far.failures)


def _held(folder: Path, plan: RunPlan, model: Model) -> _Progress:
    """Returns how far an earlier command got."""
    so_far = _Progress()
    held = held_run(folder)
    first = Reached(look=FIRST_LOOK)
    for study in plan.studies:
        key = one_study.key_of(study, plan, model.info, first)
        if held is None or study.name not in held.manifest.studies or find_conflict(folder, key):
            so_far.due[study.name] = first
            continue
        entry = held.manifest.studies[study.name]
        reached = entry.request.reached or first
        if is_finished(folder, key, one_study.versions()):
            analysis = storage.load_analysis(held, study.name)
            so_far.standings[study.name] = Standing(reached, analysis, entry.look_seconds or 0)
        else:
            so_far.due[study.name] = reached
    return so_far


def _take_looks(folder: Path, plan: RunPlan, model: Model, so_far: _Progress, end: float) -> None:
    while chosen := _next(plan, so_far, end - time.monotonic()):
        study, reached = chosen
        try:
            so_far.standings[study.name] = _take_look(folder, plan, model, study, reached, end)
        except (deadline.OutOfTime, CapReached):
            raise
        except Exception as error:  # whatever it was, the other studies are worth having
            if not plan.is_audit:
                raise
            so_far.failures[study.name] = error
            one_study.say_failure(study.name, error)
        so_far.due.pop(study.name, None)


def _next(plan: RunPlan, so_far: _Progress, seconds_left: float) -> tuple[Study, Reached] | None:
    """Returns the study that goes on, with its look."""
    last_share = LOOKS[plan.loader.spec.until or "all"].share
    ready = []
    for study in plan.studies:
        if study.name in so_far.failures:
            continue
        if study.name in so_far.due:
            return study, so_far.due[study.name]
        standing = so_far.standings[study.name]
        following = next_look(standing.reached, standing.analysis.findings)
        if following and LOOKS[following.look].share <= last_share:
            ready.append((study, following))
    return max(ready, key=lambda one: worth(so_far.standings[one[0].name], seconds_left), default=None)


def _take_look(folder: Path, plan: RunPlan, model: Model, study: Study, reached: Reached, end: float) -> Standing:
    """Nothing is saved until the analysis is done, so that a look which is cut short leaves the last one in place."""
    started = time.monotonic()
    settings = replace(plan.loader.settings(), reached=reached)
    with deadline.at(end):
        deadline.check()
        progress.say(f"{study.name}: going on to {reached.look} of the items")
        with progress.quiet():  # the plan has said what there is to say of the files
            items = study.items(settings)
        collected = one_study.collect(study, model, items, settings)
    with deadline.at(end + GRACE * plan.loader.spec.seconds):
        analysis = one_study.analyze(study, collected.observations, settings)

    seconds = round(time.monotonic() - started, 1)
    key = one_study.key_of(study, plan, model.info, reached)
    writer = one_study.save_collected(folder, plan, key, model.info, collected)
    writer.manifest.studies[study.name].look_seconds = seconds
    one_study.save_analysis(writer, study, analysis)
    one_study.finish(writer, study.name)
    outcomes = Counter(finding.outcome for finding in analysis.findings)
    counted = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    progress.say(f"{study.name} at {reached.look} of the items, after {progress.duration(seconds)}: {counted}")
    return Standing(reached, analysis, seconds)
