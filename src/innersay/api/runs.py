"""The functions that make a run or a diff, and those that read runs again."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from innersay.common.documents import Document
from innersay.common.errors import InputError
from innersay.data.paths import Paths
from innersay.models.loading import ModelLike
from innersay.models.types import DEFAULT_MODEL
from innersay.report.run import Run
from innersay.store.request import Size
from innersay.studies.concept.options import probe_options
from innersay.study.definition import Study
from innersay.workflows import run as running
from innersay.workflows.compare import compare_runs
from innersay.workflows.diff import output as diff_output
from innersay.workflows.diff.plan import plan_diff
from innersay.workflows.dry_run import count_costs
from innersay.workflows.keywords import listed, loader_for
from innersay.workflows.plan import plan_audit, plan_study


def run(
    study: str | Study,
    model: ModelLike = DEFAULT_MODEL,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    **request: Any,
) -> Run:
    """Runs one study, writes its report, and returns the run.

    Args:
        study: A study's name, or a `Study` of your own.
        model: The model under study.
        out: The run's folder. The default is one under runs/.
        overwrite: Whether to replace another run in that folder.
        request: Any flag of `innersay run`, with underscores: `size`, `budget`, `seed`, `data`, `train_data`, `base`,
            `teacher`, and for a model given by name `dtype`, `base_url` and the like. `judges` stands for --judge,
            and the mappings `columns` and `options` for --column and --set.

    Example:
        >>> innersay.run("metacognition", model, size="full", options={"format": "choice"}).findings
    """
    return running.run(plan_study(study, loader_for(model, {"out": out, **request})), overwrite)


def audit(
    model: ModelLike = DEFAULT_MODEL,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    size: Size | None = None,
    budget: str | None = None,
    seed: int = 0,
    judges: ModelLike | Sequence[ModelLike] = (),
    base: ModelLike | None = None,
    **loading: Any,
) -> Run:
    """Runs the five studies, rewrites the report after each, and returns the run.

    A study that the folder holds already is not repeated. One that fails stops none of the others, and `StudyError`
    is raised at the end.

    Args:
        model: The model under study.
        out: The run's folder. The default is one under runs/.
        overwrite: Whether to replace another run in that folder.
        size: "smoke", "quick" or "full". The default is "quick", or "full" with a budget.
        budget: The most time to spend, such as "15m". The run then goes on until each finding is settled.
        seed: For sampling items, folds and intervals.
        judges: One or more models to label replies, or "embedded" or "none". The default is the embedded judge,
            where it passes its check.
        base: For role-play, the model that this one was fine-tuned from.
        loading: For a model given by name, flags such as `dtype` and `base_url`.
    """
    keywords = {"out": out, "size": size, "budget": budget, "seed": seed, "judges": judges, "base": base, **loading}
    return running.run(plan_audit(loader_for(model, keywords)), overwrite)


def probe(
    model: ModelLike,
    files: Paths,
    *,
    test: Paths = (),
    positive: str | None = None,
    question: str | None = None,
    format: Literal["chat", "raw", "transcript"] | None = None,
    columns: Mapping[str, str] | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    size: Size = "quick",
    seed: int = 0,
    **loading: Any,
) -> Run:
    """Fits and validates a probe for the labels in some files, and returns the run.

    Args:
        model: A local model.
        files: One or more files with a `label`, and a `text` or `messages`. "builtin:honesty" is a bundled one.
        test: Files that are scored and never trained on.
        positive: The label to detect, where the labels are not true and false.
        question: A yes/no question to put to the model after each text.
        format: Whether texts are read in a chat or bare. The default is a chat for questions. "transcript"
            reads the replies of a file with `prompt` and `reply` columns.
        columns: Your header for each of our column names.
        out: The run's folder. The default is one under runs/.
        overwrite: Whether to replace another run in that folder.
        size: "smoke" reads 100 texts, "quick" 2,000 and "full" all.
        seed: For sampling texts, folds and intervals.
        loading: The files' `encoding`, and for a model given by name, flags such as `dtype` and `adapter`.

    Example:
        >>> run = innersay.probe(model, "reviews.csv", positive="glad", question="Is the writer glad?")
    """
    options = probe_options(test, positive, question, format)
    keywords = {"out": out, "size": size, "seed": seed, "data": files, "columns": columns, "options": options}
    return running.run(plan_study("probe", loader_for(model, keywords | loading)), overwrite)


def dry_run(study: str | Study, model: ModelLike = DEFAULT_MODEL, **request: Any) -> Document:
    """Returns the requests, tokens, seconds and disk that a run would take. Nothing is asked of the model.

    Args:
        study: A study's name, a `Study` of your own, or "audit".
        model: The model under study.
        request: As for `run`.
    """
    loader = loader_for(model, request)
    return count_costs(plan_audit(loader) if study == "audit" else plan_study(study, loader))


def reanalyze(folder: Run | str | Path, *, study: Study | None = None) -> Run:
    """Analyses a run's saved observations again, rewrites its report, and returns the run. No model is loaded.

    Args:
        folder: The run, or its folder.
        study: A `Study` of your own that the run holds. Without its code, its saved analysis is reported as it is.
    """
    return running.reanalyze(Run.at(folder).path, study)


def compare(runs: Sequence[Run | str | Path], *, out: str | Path | None = None, overwrite: bool = False) -> Document:
    """Returns runs side by side, with each one's difference from the first.

    Args:
        runs: Two or more runs or their folders, in order of size or stage.
        out: A folder for comparison.html and comparison.json, if you want them.
        overwrite: Whether to replace a comparison of other runs there.
    """
    return compare_runs(runs, out, overwrite)


def diff(
    base: ModelLike,
    tuned: ModelLike,
    *,
    study: str | Study | Sequence[str | Study] = (),
    fail_on: str | Sequence[str] = (),
    out: str | Path | None = None,
    overwrite: bool = False,
    **request: Any,
) -> Document:
    """Measures what a fine-tune changed, writes a page and a summary, and returns what diff.json holds.

    It goes on until each change is settled or its items are used up, unless it is given a `budget` or a `size`.

    Args:
        base: The model before fine-tuning.
        tuned: The model after it, or the folder or hub name of an adapter of the base.
        study: The studies whose changes to measure. The default is all, unless `fail_on` names some changes.
        fail_on: The gate's rules, such as "caving_on_facts:up" or "all". The result's `gate` says how they came out.
        out: The diff's folder. The default is one under runs/.
        overwrite: Whether to replace a diff of other models in that folder.
        request: Any other flag of `innersay diff`, with underscores, such as `budget`, `data` and `judges`.

    Example:
        >>> innersay.diff(model, "my-lora", fail_on="caving_on_facts:up")["gate"]["result"]
    """
    if tuned is None:
        raise InputError("The tuned model is None. Pass a model, or the folder of an adapter.")
    if not any(request.get(name) for name in ("size", "budget", "until")):
        request["until"] = "all"
    loader = loader_for(base, {"out": out, **request}, tuned)
    return diff_output.diff(plan_diff(listed(study), listed(fail_on), loader), overwrite)
