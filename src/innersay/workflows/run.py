"""Runs a study or an audit into a run folder, and analyses a saved run again."""

import re
import time
import traceback
from collections import Counter
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

from innersay.common import notices, progress
from innersay.common.atomic import only_writer
from innersay.common.documents import plain
from innersay.common.errors import InputError, StudyError, is_expected
from innersay.models.api.model import REPORTED_FAULTS
from innersay.models.cache import digest
from innersay.models.types import Model, ModelInfo
from innersay.report.page import write_report
from innersay.store.conflicts import StudyKey, check_room, is_finished
from innersay.store.folder import RunFolder
from innersay.store.manifest import RESULTS, Description, ModelRecord, RecordedRequest
from innersay.store.request import DEFAULT_SIZE, StudyRequest
from innersay.store.run import Run
from innersay.store.writer import RunWriter
from innersay.studies.registry import find_study, get_study
from innersay.study import storage
from innersay.study.definition import Study
from innersay.study.results import Observations
from innersay.study.settings import Settings
from innersay.workflows.plan import RunPlan

PACKAGES = ("innersay", "torch", "transformers", "numpy", "scikit-learn")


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
    (model,) = plan.loader.subjects()
    return run_into(Path(plan.loader.spec.out or _default_folder(plan, model.info)), plan, model, overwrite)


def run_into(folder: Path, plan: RunPlan, model: Model, overwrite: bool) -> Run:
    """Runs a plan on a model, and writes the report.

    Args:
        folder: The run's folder.
        plan: The study or audit.
        model: The model under study.
        overwrite: Whether it may replace another run in that folder.
    """
    folder = folder.expanduser()
    keys = {study.name: _key(study, plan, model.info) for study in plan.studies}
    with only_writer(folder):
        for key in keys.values():  # all before any, so that nothing is refused after hours
            check_room(folder, key, overwrite)
        if plan.is_audit:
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
            settings = Settings.of(writer.manifest.studies[study.name].request)
            _analyze(writer, study, storage.load_observations(writer, study.name), settings)
        write_report(writer, _versions()["code"])
    return Run(folder)


def _keep_analysis(writer: RunWriter, study: str) -> None:
    if not writer.is_intact(RESULTS):
        raise InputError(
            f"{writer.path / RESULTS} is missing or was changed, and only the {study} study can make its part again. "
            "Restore the file, or install the package that has that study."
        )
    progress.say(f"The {study} study is not installed here, so its saved analysis is reported as it is.")


def _default_folder(plan: RunPlan, model: ModelInfo) -> Path:
    parts = [plan.name, slug(model.name), slug(model.adapter)]
    if plan.loader.spec.size != DEFAULT_SIZE:
        parts.append(plan.loader.spec.size)
    return Path("runs", "-".join(filter(None, parts)))


@cache
def _versions() -> dict[str, str]:
    """The packages' versions, with a digest of our own code, which changes between releases too."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    code = digest([path.read_text("utf-8") for path in sources])
    return {name: version(name) for name in PACKAGES} | {"code": code[:12]}


def _key(study: Study, plan: RunPlan, model: ModelInfo) -> StudyKey:
    base = plan.loader.base
    request = RecordedRequest(
        **plain(plan.loader.spec.model_dump(include=set(StudyRequest.model_fields))),
        base_revision=base.info.revision if base else None,
        items={name: digest(table.write_json())[:16] for name, table in plan.items[study.name].items()},
        sampling=() if model.capabilities.weights else model.notes,
    )
    unused = study.accepts.unused if study.accepts else ()
    return StudyKey(study.name, ModelRecord.model_validate(model), request, unused)


def _audit(folder: Path, plan: RunPlan, model: Model, keys: dict[str, StudyKey], overwrite: bool) -> None:
    failures: dict[str, Exception] = {}
    report = Run(folder).report
    for number, study in enumerate(plan.studies, 1):
        if not overwrite and is_finished(folder, keys[study.name], _versions()):
            continue
        progress.say(f"Study {number} of {len(plan.studies)}: {study.name}")
        started = time.monotonic()
        try:
            _run_study(folder, plan, study, model, keys[study.name])
        except Exception as error:  # whatever it was, the other studies are worth having
            failures[study.name] = error
            progress.say(f"{study.name} failed: {error}" if is_expected(error) else traceback.format_exc())
        else:
            progress.say(f"{study.name} took {time.monotonic() - started:.0f} s, and is in {report}")
    if len(failures) == len(plan.studies):
        raise StudyError(failures, None)
    writer = RunWriter.resume(folder)
    writer.manifest.failures = {name: str(error) for name, error in failures.items()}
    write_report(writer, _versions()["code"])
    if failures:
        raise StudyError(failures, str(report))


def _run_study(folder: Path, plan: RunPlan, study: Study, model: Model, key: StudyKey) -> None:
    settings = plan.loader.settings()
    started = time.monotonic()
    usage_before = model.usage.copy()
    notices_before = notices.given.copy()
    observations = study.collect(model, plan.items[study.name], settings)
    usage = model.usage - usage_before
    observations = _noting_faults(observations, usage)
    observations = replace(observations, notes=[*observations.notes, *(notices.given - notices_before)])

    writer = RunWriter.begin(folder, key)
    writer.manifest.folders = _folders(model.info)
    entry = writer.manifest.studies[study.name]
    entry.model_seconds = round(time.monotonic() - started, 1)
    entry.usage = dict(usage)
    storage.save_observations(writer, study.name, observations)
    _analyze(writer, study, observations, settings)
    entry.versions = _versions()  # last, as it marks the study finished
    writer.save()
    write_report(writer, _versions()["code"])


def _noting_faults(observations: Observations, usage: Counter[str]) -> Observations:
    faults = [f"{usage[kind]} {kind}" for kind in REPORTED_FAULTS if usage[kind]]
    if not faults:
        return observations
    return replace(observations, notes=[*observations.notes, f"Answers amiss: {', '.join(faults)}."])


def _folders(model: ModelInfo) -> dict[str, str]:
    """Where the model and its adapter are, so that `ask` finds them from any directory."""
    paths = {name: Path(name).expanduser() for name in (model.name, model.adapter) if name}
    return {name: str(path.resolve()) for name, path in paths.items() if path.is_dir()}


def _analyze(writer: RunWriter, study: Study, observations: Observations, settings: Settings) -> None:
    progress.say(f"Analysing {study.name}")
    analysis = study.analyze(observations, settings)
    storage.save_analysis(writer, study.name, replace(analysis, notes=[*observations.notes, *analysis.notes]))
    entry = writer.manifest.studies[study.name]
    entry.description = Description.model_validate(study)
    entry.analysis_code = _versions()["code"]
    writer.save()
