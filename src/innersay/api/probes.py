"""The functions that use a finished run's probes and directions."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from innersay.common.documents import Document
from innersay.common.errors import InputError
from innersay.data.paths import as_path
from innersay.data.transcripts import Reading, Sources
from innersay.instruments.steering.vector_files import read_vector
from innersay.models.loading import ModelLike, as_it_is_now, load
from innersay.report.run import Run
from innersay.store.folder import RunFolder
from innersay.study.definition import Study
from innersay.workflows import ask as asking
from innersay.workflows import export as exporting
from innersay.workflows import saved_probes
from innersay.workflows import steer as steering
from innersay.workflows.keywords import listed
from innersay.workflows.scan import output as scan_output
from innersay.workflows.scan.run import ScanRequest, ranked
from innersay.workflows.scan.scanner import saved_detector
from innersay.workflows.texts import Texts, checked_texts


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
        added = read_vector(vector, layers)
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
