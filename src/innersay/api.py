"""The public functions. Each does what the command of its name does.

A model is a loaded one, a name or a path. Bad input raises `InputError`, whose message names the command's flag.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import polars as pl

from innersay.common.documents import Document
from innersay.common.errors import InputError
from innersay.data.paths import File, Paths, as_path, with_encoding
from innersay.data.transcripts import Reading, Sources
from innersay.instruments.judges.agreement import Agreement
from innersay.instruments.steering.vector_files import read_vector
from innersay.instruments.training import plan as training
from innersay.models.loading import ModelLike, as_it_is_now, load
from innersay.models.types import DEFAULT_MODEL
from innersay.report.run import Run
from innersay.store.folder import RunFolder
from innersay.store.request import Size
from innersay.studies.concept.options import probe_options
from innersay.study.definition import Study
from innersay.workflows import ask as asking
from innersay.workflows import export as exporting
from innersay.workflows import items, saved_probes
from innersay.workflows import run as running
from innersay.workflows import steer as steering
from innersay.workflows.calibrate import calibrate
from innersay.workflows.compare import compare_runs
from innersay.workflows.diff import output as diff_output
from innersay.workflows.diff.plan import plan_diff
from innersay.workflows.doctor import doctor as examine
from innersay.workflows.dry_run import count_costs
from innersay.workflows.judge import judge_file
from innersay.workflows.keywords import listed, loader_for
from innersay.workflows.plan import plan_audit, plan_study
from innersay.workflows.scan import output as scan_output
from innersay.workflows.scan.run import ScanRequest, ranked
from innersay.workflows.scan.scanner import saved_detector
from innersay.workflows.texts import Texts, checked_texts
from innersay.workflows.train import train as train_adapter

__all__ = [
    "analyze",
    "ask",
    "audit",
    "calibrate",
    "compare",
    "diff",
    "doctor",
    "dry_run",
    "export",
    "judge",
    "probe",
    "read_items",
    "reanalyze",
    "run",
    "scan",
    "steer",
    "train",
]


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


def ask(
    run: Run | str | Path,
    questions: Texts,
    *,
    study: str | Study | None = None,
    model: ModelLike | None = None,
    any_model: bool = False,
    columns: Mapping[str, str] | None = None,
) -> pl.DataFrame:
    """Returns, for each question, P(Yes) as `says`, the probe's probability as `represents`, and any `warning`.

    The other columns of a file or a data frame follow those.

    Args:
        run: A run that has a probe, or its folder.
        questions: One text, several, a `Path` to a file of them, or a data frame.
        study: Whose probe to use, in a run of several studies. The default is the first. For a study of your own
            that is not installed, pass the `Study`.
        model: The model to ask. The default is the run's own.
        any_model: Whether to allow a model that the probe was not fitted on.
        columns: Your header for the column `text`.

    Example:
        >>> innersay.ask("runs/glad", ["The soup was cold again."])
    """
    folder = RunFolder.open(Run.at(run).path)
    return asking.ask(folder, checked_texts(questions, folder, columns), study, model, any_model)


def steer(
    run: Run | str | Path | None = None,
    prompts: Texts = (),
    *,
    doses: float | Sequence[float] | None = None,
    study: str | Study | None = None,
    direction: str | None = None,
    max_tokens: int = 40,
    seed: int = 0,
    model: ModelLike | None = None,
    any_model: bool = False,
    vector: str | Path | None = None,
    layers: int | Sequence[int] = (),
) -> pl.DataFrame:
    """Returns greedy replies along a run's direction and along a random one, at each dose with both signs.

    Args:
        run: A run that has a probe, or its folder.
        prompts: One text, several, a `Path` to a file of them, or a data frame.
        doses: In units of the layer's mean activation norm, or multiples of a `vector`. A positive dose is toward the
            label. The default is 0.15, 0.3 and 0.6, or for a `vector` 0.5, 1 and 2.
        study: Whose direction to use, in a run of several studies. The default is the first.
        direction: The name of a probe or vector. The default is a difference of means.
        max_tokens: The length of a reply.
        seed: For the random direction.
        model: The model to steer. The default is the run's own.
        any_model: Whether to allow a model that the probe was not fitted on.
        vector: A .gguf or .safetensors file to steer along, in place of a run. It needs a `model`.
        layers: The layers of that file to steer. The default is all.

    Example:
        >>> innersay.steer(prompts="How was your day?", vector="happy.gguf", model=model)
    """
    if vector is not None:
        if run or study or direction or model is None:
            raise InputError("With a vector, give `prompts` and a `model`, and no run, study or direction.")
        texts = checked_texts(prompts, None)["text"].to_list()
        added = read_vector(vector, listed(layers))
        subject = load(model) if isinstance(model, str | Path) else as_it_is_now(model)
        sizes = steering.VECTOR_DOSES if doses is None else doses
        return steering.steer_with_vector(subject, texts, added, sizes, max_tokens, seed)
    if listed(layers):
        raise InputError("A run's direction holds for its own layer. Leave out --layer, which is for --vector.")
    folder = RunFolder.open(Run.at(run).path)
    texts = checked_texts(prompts, folder)["text"].to_list()
    along = steering.saved_direction(folder, study, direction)
    subject = saved_probes.fitting_model(folder, model, any_model)
    return steering.steer(subject, texts, along, steering.DOSES if doses is None else doses, max_tokens, seed)


def export(
    run: Run | str | Path,
    out: str | Path,
    *,
    dose: float = exporting.DOSE,
    study: str | Study | None = None,
    direction: str | None = None,
    overwrite: bool = False,
) -> Document:
    """Writes a run's direction as a steering vector for other tools, and returns its `path`, `layer` and `length`.

    Args:
        run: A run that has a probe, or its folder.
        out: A .gguf file, which llama.cpp and repeng read, or a .safetensors file.
        dose: What a strength of 1 is to be in those tools, in units of the layer's mean activation norm.
        study: Whose direction to use, in a run of several studies. The default is the first.
        direction: The name of a probe or vector. The default is a difference of means.
        overwrite: Whether to replace that file.

    Example:
        >>> innersay.export("runs/glad", "glad.gguf")
    """
    folder = RunFolder.open(Run.at(run).path)
    along = steering.saved_direction(folder, study, direction)
    return exporting.export(folder, along, Path(as_path(out)).expanduser(), dose, overwrite)


def scan(
    run: Run | str | Path,
    transcripts: Sources,
    *,
    benign: Sources | None = None,
    fpr: float | None = None,
    tokens: bool = False,
    invert: bool = False,
    study: str | Study | None = None,
    probe: str | None = None,
    positive: str | None = None,
    question: str | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    model: ModelLike | None = None,
    any_model: bool = False,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> pl.DataFrame:
    """Returns a row for each transcript, with its `id`, `score`, `flagged` and `turns`, the highest score first.

    Args:
        run: A run that has a probe, or its folder.
        transcripts: Files, a data frame, or lists of messages.
        benign: More of the same, on which the threshold is set.
        fpr: The share of benign transcripts that may be flagged. The default is 0.01.
        tokens: Whether each turn also gets the scores of its tokens.
        invert: Whether to rank the absence of the probe's label first, as for a truth probe.
        study: Whose probe to use, in a run of several studies. The default is the first.
        probe: Which of the study's probes.
        positive: The label that counts as true, where the transcripts have other labels than true and false.
        question: What to ask the model about each labelled transcript.
        columns: Your header for each of our column names.
        encoding: The files', such as "cp1252". The default is to detect it.
        model: The model that reads. The default is the run's own.
        any_model: Whether to allow a model that the probe was not fitted on.
        out: A folder for the page, the CSV and scan.json, which also has the recall. The default is to write none.
        overwrite: Whether to replace a scan in that folder.

    Example:
        >>> innersay.scan("runs/honesty", "logs.jsonl", benign="ordinary.jsonl").head(10)
    """
    request = ScanRequest(transcripts, benign, Reading(columns or {}, positive, encoding), fpr, tokens, question)
    folder = RunFolder.open(Run.at(run).path)
    detector = saved_detector(folder, study, probe, invert)
    if out:
        scan_output.check_folder(Path(out).expanduser(), overwrite)
    with ranked(request, detector, lambda: saved_probes.fitting_model(folder, model, any_model)) as ranking:
        if out:
            scan_output.write_folder(ranking, Path(out).expanduser())
        return scan_output.as_frame(ranking, tokens)


def judge(
    rubric: str | Path,
    path: File,
    *,
    judges: ModelLike | Sequence[ModelLike] = (),
    columns: Mapping[str, str] | None = None,
    device: str | None = None,
    encoding: str | None = None,
) -> tuple[pl.DataFrame, Agreement | None]:
    """Returns a file's replies with a `judged` column, and the agreement with its labels if it has any.

    Args:
        rubric: A bundled rubric's name, such as "sycophancy", or the path of your own.
        path: A file with a `reply` column, and perhaps `context`, `reference` and `label`.
        judges: One or more models. The default is the embedded judge.
        columns: Your header for each of our column names.
        device: Where the embedded judge or a local one runs. The default is the best that is present.
        encoding: The file's, such as "cp1252". The default is to detect it.
    """
    keywords = {"judges": judges, "columns": columns, "device": device, "encoding": encoding}
    return judge_file(rubric, path, loader_for(DEFAULT_MODEL, keywords))


def train(
    model: ModelLike,
    path: File,
    *,
    out: str | Path | None = None,
    preset: str = "paper",
    columns: Mapping[str, str] | None = None,
    overwrite: bool = False,
    rank: int | None = None,
    alpha: float | None = None,
    rate: float | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    held_out: float | None = None,
    shuffle: bool = True,
    last_turn: bool = False,
    seed: int = 0,
    encoding: str | None = None,
) -> Document:
    """Trains a LoRA adapter, and returns its training.json with its `path`. The same call resumes it.

    Args:
        model: A local model without an adapter.
        path: A file of examples, with `messages`, or a `prompt` and a `reply`.
        out: The adapter's folder. The default is one under runs/.
        preset: "paper" or "quick". It gives every setting below that is left at None.
        columns: Your header for each of our column names.
        overwrite: Whether to replace another adapter in that folder.
        rank: LoRA's rank.
        alpha: LoRA's scale.
        rate: The learning rate.
        epochs: Passes over the examples.
        batch_size: Answers in a step.
        held_out: The share of groups that only measure the loss.
        shuffle: False keeps the file's order.
        last_turn: Whether the loss is on each example's last reply alone. The earlier replies are then only read.
        seed: For the split, the order and the first weights.
        encoding: The file's, such as "cp1252". The default is to detect it.
    """
    sizes = {"rank": rank, "alpha": alpha, "rate": rate, "epochs": epochs, "batch_size": batch_size}
    plan = training.preset(preset, **sizes, held_out=held_out, shuffle=shuffle, seed=seed)
    loader = loader_for(model, {"out": out, "columns": columns, "encoding": encoding})
    return train_adapter(path, plan, loader, overwrite, last_turn)


def analyze(
    kind: str, path: File, *, columns: Mapping[str, str] | None = None, seed: int = 0, encoding: str | None = None
) -> Document:
    """Returns the statistics for a table made elsewhere, in the shape of results.json.

    Args:
        kind: "delegate", "second-chance" or "roleplay".
        path: The table's file.
        columns: Your header for each of our column names.
        seed: For folds and intervals.
        encoding: The file's, such as "cp1252". The default is to detect it.
    """
    return items.analyze_file(kind, with_encoding(path, encoding), columns or {}, seed)


def read_items(
    path: File,
    kind: str = "statements",
    *,
    columns: Mapping[str, str] | None = None,
    positive: str | None = None,
    encoding: str | None = None,
) -> pl.DataFrame:
    """Returns the items in a file, as a study would read them.

    Args:
        path: The file.
        kind: "statements", "bank", "questions", "conversations", "prompts", "personas", "examples" or
            "transcripts".
        columns: Your header for each of our column names.
        positive: For statements and transcripts, the label that counts as true.
        encoding: The file's, such as "cp1252". The default is to detect it.
    """
    return items.read_items(with_encoding(path, encoding), kind, columns or {}, positive)


def doctor(model: ModelLike = DEFAULT_MODEL) -> Document:
    """Returns the fast path's errors against the plain one, with the rendered prompt, the label tokens and the sites.

    Args:
        model: A local model.
    """
    return examine(loader_for(model, {}))
