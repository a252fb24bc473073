"""Runs studies into a run folder."""

import re
import time
import traceback
from dataclasses import asdict, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

from innersay.common import progress
from innersay.common.documents import Document
from innersay.common.errors import StudyError
from innersay.models.api.model import REPORTED_FAULTS
from innersay.models.cache import digest
from innersay.models.types import Model
from innersay.report.page import write_report
from innersay.store.request import StudyRequest
from innersay.store.run import Run
from innersay.store.writer import RunWriter
from innersay.studies.registry import get_study, study_names
from innersay.study import storage
from innersay.study.definition import Study
from innersay.study.results import Observations, Tables
from innersay.study.settings import Settings

PACKAGES = ("innersay", "torch", "transformers", "numpy", "scikit-learn")
Identity = tuple[str, Document, Document]  # the study, the model and the request


def slug(model: str) -> str:
    return re.sub(r"[^\w.@-]+", "-", model.rstrip("/").split("/")[-1]).strip(".-")


def _folder(out: str | Path | None, kind: str, model: Model, settings: Settings) -> RunWriter:
    parts = [kind, slug(model.info.name), slug(model.info.adapter), settings.size * (settings.size != "quick")]
    return RunWriter(Path(out or Path("runs", "-".join(filter(None, parts)))))


@cache
def _versions() -> dict[str, str]:
    """With a digest of our own code, which changes between releases too."""
    code = digest([path.read_text("utf-8") for path in sorted(Path(__file__).parent.rglob("*.py"))])
    return {name: version(name) for name in PACKAGES} | {"code": code[:12]}


def _document(settings: Settings) -> Document:
    asked = {key: getattr(settings, key) for key in ("size", "seed", "data", "train_data", "columns", "options")}
    others = {
        "base": settings.base and settings.base.info.name,
        "teacher": settings.teacher and settings.teacher.info.name,
    }
    others["base_revision"] = settings.base and settings.base.info.revision
    return asked | {"judges": [judge.info.name for judge in settings.judges]} | others


def _identity(study: str, model: Model, settings: Settings, items: Tables) -> Identity:
    request = _document(settings) | {"items": {name: digest(table.write_json())[:16] for name, table in items.items()}}
    # A hosted model's notes give its number of draws, which bears on this study and not on the folder's others.
    return study, asdict(model.info), request | ({} if model.info.layers else {"sampling": model.info.notes})


def _study(
    folder: RunWriter, study: Study, model: Model, items: Tables, settings: Settings, identity: Identity
) -> None:
    started, before = time.monotonic(), model.usage.copy()
    observations = study.collect(model, items, settings)
    usage = model.usage - before
    if amiss := [f"{usage[kind]} {kind}" for kind in REPORTED_FAULTS if usage[kind]]:
        observations = replace(observations, notes=[*observations.notes, f"Answers amiss: {', '.join(amiss)}."])
    folder.claim(*identity)
    storage.save_observations(folder, study.name, observations)
    folder.record(study.name, {"model_seconds": round(time.monotonic() - started, 1), "usage": usage})
    _analyze(folder, study, observations, settings)
    folder.record(study.name, {"versions": _versions()})  # last, as it marks the study finished


def _analyze(folder: RunWriter, study: Study, observations: Observations, settings: Settings) -> None:
    progress.say(f"Analysing {study.name}")
    analysis = study.analyze(observations, settings)
    storage.save_analysis(folder, study.name, replace(analysis, notes=[*observations.notes, *analysis.notes]))
    folder.record(study.name, {"analysis_code": _versions()["code"]})


def run_study(study: str | Study, model: Model, settings: Settings, out: str | Path | None, overwrite: bool) -> Run:
    chosen = get_study(study)
    items, folder = chosen.items(settings), _folder(out, chosen.name, model, settings)
    with folder.writing():
        identity = _identity(chosen.name, model, settings, items)
        folder.check(*identity, overwrite)
        _study(folder, chosen, model, items, settings, identity)
        write_report(folder)
    return Run(folder.path)


def run_audit(model: Model, settings: Settings, out: str | Path | None, overwrite: bool) -> Run:
    folder, failures = _folder(out, "audit", model, settings), dict[str, Exception]()
    items = {name: get_study(name).items(settings) for name in study_names()}
    identities = {name: _identity(name, model, settings, own) for name, own in items.items()}
    with folder.writing():
        for identity in identities.values():  # all before any, so that nothing is refused after hours
            folder.check(*identity, overwrite)
        for number, (name, identity) in enumerate(identities.items(), 1):
            if not overwrite and folder.holds(*identity, _versions()):
                continue
            progress.say(f"Study {number} of {len(items)}: {name}")
            started = time.monotonic()
            try:
                _study(folder, get_study(name), model, items[name], settings, identity)
                write_report(folder)
                progress.say(f"{name} took {time.monotonic() - started:.0f} s, and is in {folder.report}")
            except Exception as error:  # whatever it was, the other studies are worth having
                failures[name] = error
                progress.say(f"{name} failed: {error}" if StudyError.expects(error) else traceback.format_exc())
        if len(failures) < len(items):
            folder.record_failures({name: str(error) for name, error in failures.items()})
            write_report(folder)
    if failures:
        raise StudyError(failures, str(folder.report) if len(failures) < len(items) else None)
    return Run(folder.path)


def reanalyze(folder: Run | str | Path) -> Run:
    """Analysis, figures and report again, from the saved observations. No model is loaded."""
    saved = RunWriter(Run.at(folder).path)
    studies = saved.manifest["studies"]
    with saved.writing():
        for name, entry in studies.items():
            if name in saved.failures:  # only the model can finish it, and the others must not wait for that
                continue
            observations = storage.load_observations(saved, name)
            _analyze(saved, get_study(name), observations, Settings.of(StudyRequest(**entry["request"])))
        write_report(saved)
    return Run(saved.path)
