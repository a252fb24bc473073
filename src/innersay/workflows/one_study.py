"""The steps of one study in a run: collect, analyse, and save each result."""

import time
import traceback
from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from importlib.metadata import version
from pathlib import Path

from innersay.common import notices, progress
from innersay.common.errors import StudyError, is_expected
from innersay.models.api import faults
from innersay.models.cache import digest
from innersay.models.types import Model, ModelInfo
from innersay.report.page import write_report
from innersay.report.run import Run
from innersay.stats.looks import LOOKS, deciding_at
from innersay.store.conflicts import StudyKey
from innersay.store.manifest import Description, ModelRecord, RecordedRequest
from innersay.store.request import Reached
from innersay.store.writer import RunWriter
from innersay.study import storage
from innersay.study.definition import Study
from innersay.study.results import Analysis, Observations, Tables
from innersay.study.settings import Settings
from innersay.workflows.inputs import as_recorded, keep_frames
from innersay.workflows.plan import RunPlan

PACKAGES = ("innersay", "torch", "transformers", "numpy", "scikit-learn")


@dataclass(frozen=True)
class Collected:
    """A study's observations, with the work and the time that they took."""

    observations: Observations
    usage: Counter[str]
    seconds: float


@cache
def versions() -> dict[str, str]:
    """Returns the packages' versions, with a digest of our own code, which changes between releases too."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    code = digest([path.read_text("utf-8") for path in sources])
    return {name: version(name) for name in PACKAGES} | {"code": code[:12]}


def key_of(study: Study, plan: RunPlan, model: ModelInfo, reached: Reached | None) -> StudyKey:
    """Returns what tells this run of a study from any other.

    Args:
        study: One of the plan's studies.
        plan: The study or audit.
        model: The model under study.
        reached: The look, in a budgeted run.
    """
    base = plan.loader.base
    request = RecordedRequest(
        **as_recorded(plan.loader.spec.request),
        base_revision=base.info.revision if base else None,
        items={name: digest(table.write_json())[:16] for name, table in plan.items[study.name].items()},
        sampling=() if model.capabilities.weights else model.notes,
        reached=reached,
    )
    unused = study.accepts.unused if study.accepts else ()
    return StudyKey(study.name, ModelRecord.model_validate(model), request, unused)


def collect(study: Study, model: Model, items: Tables, settings: Settings) -> Collected:
    """Puts the items to the model, and adds a note on whatever went amiss.

    Args:
        study: The study.
        model: The model under study.
        items: The study's items.
        settings: The run's settings.
    """
    started = time.monotonic()
    helpers = [helper for helper in (*settings.judges, settings.base, settings.teacher) if helper]
    usage_before = model.usage.copy()
    helpers_before = [helper.usage.copy() for helper in helpers]
    notices_before = notices.given.copy()
    observations = study.collect(model, items, settings)
    usage = model.usage - usage_before
    notes = list(observations.notes)
    if amiss := faults.in_words(usage):
        notes.append(f"Answers amiss: {amiss}.")
    for helper, before in zip(helpers, helpers_before, strict=True):
        if amiss := faults.in_words(helper.usage - before):
            notes.append(f"Answers amiss from {helper.info.name}: {amiss}.")
    notes += notices.given - notices_before
    return Collected(replace(observations, notes=notes), usage, time.monotonic() - started)


def analyze(study: Study, observations: Observations, settings: Settings) -> Analysis:
    """Returns the study's analysis, with the notes of its observations. At a look, it allows for the other looks.

    Args:
        study: The study.
        observations: What it collected.
        settings: The run's settings.
    """
    progress.say(f"Analysing {study.name}")
    reached = settings.reached
    with deciding_at(reached.look if reached else None):
        analysis = study.analyze(observations, settings)
    notes = [*observations.notes, *analysis.notes]
    return replace(analysis, notes=[_about_the_look(reached), *notes] if reached else notes)


def _about_the_look(reached: Reached) -> str:
    sentences = [
        f"The study went on until it had {reached.look} of its items.",
        f"To allow for looking several times, each finding is decided by an interval of {LOOKS[reached.look].z} "
        "standard errors either way, which its reason gives. All other intervals are at 95%.",
    ]
    if stopped := [f"{name} at {look}" for name, look in reached.stopped.items()]:
        sentences.append(f"These findings were settled earlier, and took no more items: {', '.join(stopped)}.")
    return " ".join(sentences)


def save_collected(folder: Path, plan: RunPlan, key: StudyKey, model: ModelInfo, collected: Collected) -> RunWriter:
    """Saves a study's observations in place of any that the folder holds, and returns the writer.

    Args:
        folder: The run's folder.
        plan: The study or audit. Any data frames that it was given are saved too.
        key: The study.
        model: The model under study.
        collected: What it gave.
    """
    writer = RunWriter.begin(folder, key)
    keep_frames(plan.loader.spec.request, writer.write)
    writer.manifest.folders = _folders(model)
    entry = writer.manifest.studies[key.study]
    usage = collected.usage
    seconds = collected.seconds
    if key.request.reached:  # the earlier looks did a part of this one's work
        usage = usage + Counter(entry.usage)
        seconds += entry.model_seconds or 0
    entry.model_seconds = round(seconds, 1)
    entry.date = date.today().isoformat()
    entry.usage = dict(usage)
    storage.save_observations(writer, key.study, collected.observations)
    return writer


def _folders(model: ModelInfo) -> dict[str, str]:
    """Where the model and its adapter are, so that `ask` finds them from any directory."""
    paths = {name: Path(name).expanduser() for name in (model.name, model.adapter) if name}
    return {name: str(path.resolve()) for name, path in paths.items() if path.is_dir()}


def save_analysis(writer: RunWriter, study: Study, analysis: Analysis) -> None:
    """Saves what a study concluded.

    Args:
        writer: The run's folder.
        study: The study.
        analysis: From `analyze`.
    """
    storage.save_analysis(writer, study.name, analysis)
    entry = writer.manifest.studies[study.name]
    entry.description = Description.model_validate(study)
    entry.analysis_code = versions()["code"]
    writer.save()


def finish(writer: RunWriter, study: str) -> None:
    """Marks a study as finished, and rewrites the report.

    Args:
        writer: The run's folder.
        study: The study's name.
    """
    writer.manifest.studies[study].versions = versions()
    writer.save()
    write_report(writer, versions()["code"])


def say_failure(study: str, error: Exception) -> None:
    """Says why one study of an audit stopped.

    Args:
        study: The study's name.
        error: What it raised.
    """
    progress.say(f"{study} failed: {error}" if is_expected(error) else "".join(traceback.format_exception(error)))


def close(writer: RunWriter, failures: dict[str, Exception]) -> None:
    """Writes the report with the studies that failed, and then raises `StudyError` if any did.

    Args:
        writer: The run's folder.
        failures: What each failed study raised, by its name.
    """
    writer.manifest.failures = {name: str(error) for name, error in failures.items()}
    write_report(writer, versions()["code"])
    if failures:
        raise StudyError(failures, str(Run(writer.path).report))
