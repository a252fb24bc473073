"""The studies from Python. A model is a loaded one, or a name to load with the defaults."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from innersay.common.documents import Document
from innersay.common.errors import InputError
from innersay.data.paths import Paths, as_paths
from innersay.models.loading import ModelLike, as_model, as_models
from innersay.models.types import DEFAULT_MODEL, Model
from innersay.store.request import Size
from innersay.store.run import Run
from innersay.studies.concept.options import probe_options
from innersay.studies.registry import study_names
from innersay.study.definition import Study
from innersay.study.settings import Settings
from innersay.study.sizes import SAMPLES
from innersay.workflows.dry_run import count_costs
from innersay.workflows.run import run_audit, run_study


class Request(TypedDict, total=False):
    """Each is the flag of that name. `options` stands for --set."""

    size: Size
    seed: int
    data: Paths
    train_data: Paths
    columns: Mapping[str, str] | None
    options: Mapping[str, Any] | None
    judges: ModelLike | Sequence[ModelLike]
    base: ModelLike | None
    teacher: ModelLike | None


def _opened(model: ModelLike, request: Request) -> tuple[Model, Settings]:
    if unknown := request.keys() - Request.__annotations__:
        raise InputError(f"There is no setting {min(unknown)!r}. Use: {', '.join(Request.__annotations__)}.")
    size, base, teacher = request.get("size", "quick"), request.get("base"), request.get("teacher")
    subject = as_model(model, max_samples=(samples := SAMPLES[Settings(size).size]))
    # The base is compared with the subject, so it must answer in the same way.
    budget = subject.info.thinking_budget
    alike = {"dtype": subject.info.dtype or None, "thinking": bool(budget), "thinking_budget": budget or None}
    return subject, Settings(
        size,
        request.get("seed", 0),
        as_paths(request.get("data", ())),
        as_paths(request.get("train_data", ())),
        request.get("columns") or {},
        request.get("options") or {},
        as_models(request.get("judges", ())),
        as_model(base, max_samples=samples, **alike) if base else None,
        as_model(teacher) if teacher else None,
    )


def run(
    study: str | Study,
    model: ModelLike = DEFAULT_MODEL,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    **request: Unpack[Request],
) -> Run:
    """Runs one study and writes its report.

    It also takes size, seed, data, train_data, columns, options, judges, base and teacher, as the command does.
    """
    return run_study(study, *_opened(model, request), out, overwrite)


def audit(
    model: ModelLike = DEFAULT_MODEL,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    size: Size = "quick",
    seed: int = 0,
    judges: ModelLike | Sequence[ModelLike] = (),
    base: ModelLike | None = None,
) -> Run:
    """Runs the five studies, and rewrites the report after each. One that the folder holds already is not repeated.

    A study that fails stops none of the others; `StudyError` is raised at the end.
    """
    return run_audit(*_opened(model, Request(size=size, seed=seed, judges=judges, base=base)), out, overwrite)


def probe(
    model: ModelLike,
    files: Paths,
    *,
    test: Paths = (),
    positive: str | None = None,
    question: str | None = None,
    format: Literal["chat", "raw"] | None = None,
    columns: Mapping[str, str] | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    size: Size = "quick",
    seed: int = 0,
) -> Run:
    """Fits and validates a probe for the files' labels."""
    options = probe_options(test, positive, question, format)
    request = Request(size=size, seed=seed, data=files, columns=columns, options=options)
    return run_study("probe", *_opened(model, request), out, overwrite)


def dry_run(study: str | Study, model: ModelLike = DEFAULT_MODEL, **request: Unpack[Request]) -> Document:
    """The requests, tokens, seconds and disk that `run` would take, or with the study "audit" an audit."""
    subject, settings = _opened(model, request)
    studies = study_names() if study == "audit" else [study]
    return count_costs(studies, [subject], settings, samples=SAMPLES[settings.size])
