"""The user's own questions and prompts, put to a finished run's probe."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from innersay.common import progress
from innersay.common.documents import Document
from innersay.common.errors import InputError
from innersay.data.paths import is_frame
from innersay.data.statements import read_texts
from innersay.instruments import steering
from innersay.instruments.probes.controls import LEAST_LEAD
from innersay.instruments.probes.neighbours import remoteness
from innersay.models.loading import load
from innersay.models.types import Model, Prompt, pinned_name, user
from innersay.stats.verdicts import verdict_of
from innersay.store.request import StudyRequest
from innersay.store.run import Run
from innersay.studies.registry import get_study
from innersay.study import storage
from innersay.study.readouts import LEAST_LABEL_MASS
from innersay.study.settings import Settings

DOSES = (0.15, 0.3, 0.6)
TABLES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx")
Texts = str | Sequence[str] | Path  # a Path is a file of them


def model_of(run: Run, name: str | Path | None = None, **loading: Any) -> Model:
    """The run's own model at its revision, unless another is named."""
    known: Document = run.manifest["model"]
    if not known["layers"]:
        raise InputError(f"{run.path} is a run of a hosted model, and has no probe. Name a local model's run.")
    budget = known["thinking_budget"]
    own: Document = {"dtype": known["dtype"], "thinking": bool(budget), "thinking_budget": budget or None}
    if name is None:
        name = pinned_name(known["name"], known["revision"])
        own["adapter"] = known["adapter"] or None
    return load(str(name), **own | {key: value for key, value in loading.items() if value is not None})


def _fitting(run: Run, model: Model | str | Path | None, any_model: bool) -> Model:
    chosen = model_of(run, model) if model is None or isinstance(model, str | Path) else model
    known, given = run.manifest["model"], asdict(chosen.info)
    if any(known[key] != given[key] for key in ("layers", "width")):
        raise InputError(f"The probe fits {known['name']}, and {given['name']} has another shape. Name the first.")
    differs = [
        key.partition("_")[0] for key in ("revision", "adapter_digest", "thinking_budget") if known[key] != given[key]
    ]
    if differs and not any_model:
        raise InputError(
            f"The probe was fitted on {known['name']}, and {given['name']} differs in its {differs[0]}. Fit a probe to "
            "this model, or add --any-model to use it unvalidated."
        )
    return chosen


def _study(run: Run, wanted: str | None, able: Sequence[str], what: str) -> str:
    if not able or (wanted and wanted not in able):
        remedy = f"Give --study one of: {', '.join(able)}" if able else "Make one with `innersay probe`"
        raise InputError(f"{run.path} has no {what}{f' of {wanted}' if wanted else ''}. {remedy}.")
    return wanted or able[0]


def texts_in(file: str | Path, run: Run, columns: Mapping[str, str] | None = None) -> list[str]:
    """The file may have the headers that the run's own files had."""
    for study in () if columns else run.manifest["studies"].values():
        with suppress(InputError):
            if header := study["request"]["columns"].get("text"):
                return read_texts(file, {"text": header})
    return read_texts(file, columns)


def _texts(texts: Texts, run: Run) -> list[str]:
    if isinstance(texts, Path):
        return texts_in(texts, run)
    given: list[Any] = [texts] if isinstance(texts, str) or is_frame(texts) else list(texts)
    if odd := [one for one in given if not isinstance(one, str)]:
        raise InputError(f"Expected texts and got a {type(odd[0]).__name__}. Pass a list of them, or one column.")
    if not given or not all(text.strip() for text in given):
        raise InputError("There is no text, or an empty one. Type some, or name a --file.")
    if files := [text for text in given if text.lower().endswith(TABLES) and os.path.isfile(text)]:
        raise InputError(f"{files[0]} is a file. Name it with --file, or in Python as a Path.")
    return [text.strip() for text in given]


def _with_probes(run: Run) -> list[str]:
    return [name for name in run.results["studies"] if run.manifest["studies"][name].get("probes")]


def ask(
    run: Run | str | Path,
    questions: Texts,
    *,
    study: str | None = None,
    model: Model | str | Path | None = None,
    any_model: bool = False,
) -> pl.DataFrame:
    """For each question, P(Yes) as `says`, the probe's probability as `represents`, and any `warning` on them."""
    texts = _texts(questions, run := Run.at(run))
    name = _study(run, study, [one for one in _with_probes(run) if get_study(one).asker], "probe for questions")
    subject, analysis, make = _fitting(run, model, any_model), storage.load_analysis(run, name), get_study(name).asker
    assert make is not None
    asker = make(
        storage.load_observations(run, name), Settings.of(StudyRequest(**run.manifest["studies"][name]["request"]))
    )
    lens, probe = asker.lens, analysis.probes[asker.probe]
    read, choices = lens.read(subject, texts, [probe.layer])
    choices = choices or lens.says(subject, texts)
    distance = remoteness(read.at(probe.layer), asker.training.at(probe.layer), asker.groups)
    faults = {
        "far from the probe's training data": distance > 1,
        "the answer is mostly neither Yes nor No": choices.mass < LEAST_LABEL_MASS,
        "the probe is not shown to beat its controls": np.full(
            len(texts), verdict_of(analysis.estimates["probe_over_controls"], LEAST_LEAD) != "found"
        ),
    }
    if asker.caveat:
        progress.say(f"Warning: {asker.caveat}")
    warnings = ["; ".join(fault for fault, rows in faults.items() if rows[i]) or None for i in range(len(texts))]
    represents = expit(probe.score(read, any_model=True))  # the model was checked above, and more closely
    columns = {"question": texts, "says": choices.probabilities[:, 0], "represents": represents, "distance": distance}
    return pl.DataFrame(columns).with_columns(warning=pl.Series(warnings, dtype=pl.String))


def _direction(run: Run, study: str, wanted: str | None) -> tuple[str, int, np.ndarray]:
    """A difference of means comes first: it moves a model, where a logistic probe also uses what only predicts."""
    analysis, known = storage.load_analysis(run, study), {}
    vectors = analysis.tables.get("vectors", pl.DataFrame(schema=dict.fromkeys(("direction", "layer", "vector"), str)))
    for name, layer, vector in (
        vectors.filter(pl.col("direction").is_unique()).select("direction", "layer", "vector").rows()
    ):
        known[name] = layer, np.array(vector)
    for name in sorted(analysis.probes, key=lambda name: name != "mass_mean"):
        known[name] = analysis.probes[name].layer, analysis.probes[name].direction
    if (name := wanted or next(iter(known))) not in known:
        raise InputError(f"The {study} study has no direction {name!r}. Name one of: {', '.join(known)}.")
    return name, *known[name]


def steer(
    run: Run | str | Path,
    prompts: Texts,
    *,
    doses: float | Sequence[float] = DOSES,
    study: str | None = None,
    direction: str | None = None,
    max_tokens: int = 40,
    seed: int = 0,
    model: Model | str | Path | None = None,
    any_model: bool = False,
) -> pl.DataFrame:
    """Greedy replies along a run's direction and a random one, at each dose with both signs. Plus is the label."""
    texts, doses = _texts(prompts, run := Run.at(run)), np.ravel(doses).tolist()
    if not len(doses) or not np.isfinite(doses).all():
        raise InputError("A dose is a number, in units of the layer's mean activation norm. Give one such as 0.3.")
    name, layer, vector = _direction(run, _study(run, study, _with_probes(run), "direction"), direction)
    subject, chats = _fitting(run, model, any_model), [[user(text)] for text in texts]
    norm = steering.mean_norm(subject.read(chats, layers=[layer]).at(layer))

    def replies(steered: Model, asked: Sequence[Prompt], _items: Sequence[int]) -> pl.DataFrame:
        return pl.DataFrame({"reply": [reply.whole for reply in steered.generate(asked, max_tokens=max_tokens)]})

    with progress.stage(f"Steering along {name} at layer {layer}"):
        table = steering.sweep(subject, chats, steering.Plan({name: vector}, layer, norm, doses, 1, seed), replies)
    table = table.sort("item", maintain_order=True).with_columns(pl.col("direction").str.strip_suffix(" 1"))
    prompt = pl.Series("prompt", texts).gather(table["item"])
    return table.select(prompt, "direction", "layer", "dose", "reply", "broken")
