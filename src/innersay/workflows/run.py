"""Runs a study or an audit into a run folder, and analyses a saved run again."""

import re
import time
from dataclasses import replace
from pathlib import Path

from innersay.common import progress
from innersay.common.atomic import only_writer
from innersay.common.errors import InputError, StudyError
from innersay.models.types import Model, ModelInfo
from innersay.report.page import write_report
from innersay.report.run import Run
from innersay.stats.looks import FIRST_LOOK
from innersay.store.conflicts import StudyKey, check_room, is_finished
from innersay.store.folder import RunFolder
from innersay.store.manifest import RESULTS
from innersay.store.request import DEFAULT_SIZE, Reached
from innersay.store.writer import RunWriter
from innersay.studies.registry import find_study, get_study
from innersay.study import storage
from innersay.study.definition import Study
from innersay.study.settings import Settings
from innersay.workflows import one_study
from innersay.workflows.budget import run_until_settled
from innersay.workflows.plan import RunPlan


def slug(model: str) -> str:
    """Returns the last part of a model's name, fit to be a folder's.

    Args:
        model: A hub name, a path or a hosted model's name.
    """
    last = model.rstrip("/").split("/")[-1]
    return re.sub(r"[^\w.@-]+", "-", last).strip(".-")


def run(plan: RunPlan, overwrite: bool) -> Run:
    """Runs a plan on its one model, into the folder that the user named or else one under runs/.

    Args:
        plan: The study or audit.
        overwrite: Whether it may replace another run in that folder.
    """
    started = time.monotonic()
    (model,) = plan.loader.subjects()
    return run_into(Path(plan.loader.spec.out or _default_folder(plan, model.info)), plan, model, overwrite, started)


def run_into(folder: Path, plan: RunPlan, model: Model, overwrite: bool, started: float) -> Run:
    """Runs a plan on a model, and writes the report.

    Args:
        folder: The run's folder.
        plan: The study or audit.
        model: The model under study.
        overwrite: Whether it may replace another run in that folder.
        started: When a budget began, by `time.monotonic`.
    """
    folder = folder.expanduser()
    reached = Reached(look=FIRST_LOOK) if plan.loader.spec.has_looks else None
    keys = {study.name: one_study.key_of(study, plan, model.info, reached) for study in plan.studies}
    with only_writer(folder):
        for key in keys.values():  # all before any, so that nothing is refused after hours
            check_room(folder, key, overwrite)
        if reached:
            run_until_settled(folder, plan, model, started)
        elif plan.is_audit:
            _audit(folder, plan, model, keys, overwrite)
        else:
            _run_study(folder, plan, plan.studies[0], model, keys[plan.name])
    return Run(folder)


def reanalyze(folder: Path, own_study: Study | None = None) -> Run:
    """Analyses the saved observations again, and rewrites the figures and the report. No model is loaded.

    Args:
        folder: The run's folder.
        own_study: A study in the run that is not installed.
    """
    held = RunFolder.open(folder).manifest.studies  # before the lock, which would be left in a folder that is no run
    if own_study and get_study(own_study).name not in held:
        raise InputError(f"{folder} holds no {own_study.name} study. Pass one of: {', '.join(held)}.")
    with only_writer(folder):
        writer = RunWriter.resume(folder)
        # Only the model can finish a study that failed, and the others must not wait for that.
        names = [name for name in writer.manifest.studies if name not in writer.manifest.failures]
        studies = {name: find_study(name) for name in names}
        for name in names:
            if studies[name] is None:
                _keep_analysis(writer, name)
        for study in filter(None, studies.values()):
            request = writer.manifest.studies[study.name].request
            settings = replace(Settings.of(request), reached=request.reached)
            observations = storage.load_observations(writer, study.name)
            one_study.save_analysis(writer, study, one_study.analyze(study, observations, settings))
        write_report(writer, one_study.versions()["code"])
    return Run(folder)


def _keep_analysis(writer: RunWriter, study: str) -> None:
    if not writer.is_intact(RESULTS):
        raise InputError(
            f"{writer.path / RESULTS} is missing or was changed, and only the {study} study can make its part again. "
            "Restore the file, or install the package that has that study."
        )
    progress.say(f"The {study} study is not installed here, so its saved analysis is reported as it is.")


def _default_folder(plan: RunPlan, model: ModelInfo) -> Path:
    spec = plan.loader.spec
    parts = [plan.name, slug(model.name), slug(model.adapter)]
    if spec.size != ("full" if spec.has_looks else DEFAULT_SIZE):
        parts.append(spec.size)
    if spec.has_looks:
        parts.append("budget")
    return Path("runs", "-".join(filter(None, parts)))


def _audit(folder: Path, plan: RunPlan, model: Model, keys: dict[str, StudyKey], overwrite: bool) -> None:
    failures: dict[str, Exception] = {}
    for number, study in enumerate(plan.studies, 1):
        if not overwrite and is_finished(folder, keys[study.name], one_study.versions()):
            continue
        progress.say(f"Study {number} of {len(plan.studies)}: {study.name}")
        started = time.monotonic()
        try:
            _run_study(folder, plan, study, model, keys[study.name])
        except Exception as error:  # whatever it was, the other studies are worth having
            failures[study.name] = error
            one_study.say_failure(study.name, error)
        else:
            progress.say(f"{study.name} took {time.monotonic() - started:.0f} s, and is in {Run(folder).report}")
    if len(failures) == len(plan.studies):
        raise StudyError(failures, None)
    one_study.close(RunWriter.resume(folder), failures)


def _run_study(folder: Path, plan: RunPlan, study: Study, model: Model, key: StudyKey) -> None:
    settings = plan.loader.settings()
    collected = one_study.collect(study, model, plan.items[study.name], settings)
    writer = one_study.save_collected(folder, plan, key, model.info, collected)
    one_study.save_analysis(writer, study, one_study.analyze(study, collected.observations, settings))
    one_study.finish(writer, study.name)
