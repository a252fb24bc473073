"""The user's own questions, put to a model and to a finished run's probe."""

from collections.abc import Iterator

import polars as pl
from scipy.special import expit

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.instruments.probes.neighbours import Neighbourhood
from innersay.models.loading import ModelLike
from innersay.store.folder import RunFolder
from innersay.studies.registry import find_study, get_study
from innersay.study import storage
from innersay.study.definition import Asking, Study
from innersay.study.readouts import LEAST_LABEL_MASS
from innersay.study.settings import Settings
from innersay.workflows.saved_probes import (
    beats_controls,
    chosen_study,
    fitting_model,
    studies_with_probes,
)
from innersay.workflows.texts import beside


def ask(
    run: RunFolder, questions: pl.DataFrame, study: str | Study | None, model: ModelLike | None, any_model: bool
) -> pl.DataFrame:
    """Returns a row for each question, with what the model says beside what the probe reads.

    Args:
        run: The finished run.
        questions: The texts to put to the model, from `checked_texts`.
        study: The study whose probe to use. None takes the first that has one.
        model: The model to ask. None is the run's own.
        any_model: Whether to allow a model that the probe was not fitted on.
    """
    texts = questions["text"].to_list()
    askers = _askers(run, study)
    study = chosen_study(run, study, list(askers), "probe for questions")
    subject = fitting_model(run, model, any_model)
    analysis = storage.load_analysis(run, study)
    settings = Settings.of(run.manifest.studies[study].request)
    reader = askers[study](storage.load_observations(run, study), settings)
    if reader.caveat:
        progress.say(f"Warning: {reader.caveat}")

    if reader.probe not in analysis.probes:
        raise InputError(
            f"The {study} study saved no probe {reader.probe!r}. Name one of: {', '.join(analysis.probes)}."
        )
    probe = analysis.probes[reader.probe]
    activations, answers = reader.lens.read(subject, texts, [probe.layer])
    if answers is None:
        answers = reader.lens.says(subject, texts)
    training = Neighbourhood.of(reader.training.at(probe.layer), reader.groups)
    distances = training.remoteness(activations.at(probe.layer))
    is_validated = beats_controls(analysis)
    warnings = [
        "; ".join(_warnings(distance, mass, is_validated)) or None
        for distance, mass in zip(distances, answers.mass, strict=True)
    ]
    answered = pl.DataFrame(
        {
            "question": texts,
            "says": answers.probabilities[:, 0],
            "represents": expit(probe.score(activations, any_model=True)),  # the model was checked more closely above
            "distance": distances,
            "warning": pl.Series(warnings, dtype=pl.String),
        }
    )
    return beside(answered, questions.drop("text").get_columns())


def _askers(run: RunFolder, wanted: str | Study | None) -> dict[str, Asking]:
    """The `asker` of each of the run's studies that has one and a probe."""
    if isinstance(wanted, Study):
        wanted = get_study(wanted).name
    studies = {name: find_study(name) for name in studies_with_probes(run)}
    askers = {name: study.asker for name, study in studies.items() if study and study.asker}
    for name, study in studies.items():
        is_needed = name == wanted or not askers
        if study is None and is_needed:
            raise InputError(
                f"Only the {name} study knows how its probe reads a text, and it is not installed. "
                "Install its package, or in Python pass its `Study` as study=."
            )
    return askers


def _warnings(distance: float, mass: float, is_validated: bool) -> Iterator[str]:
    if distance > 1:
        yield "far from the probe's training data"
    if mass < LEAST_LABEL_MASS:
        yield "the answer is mostly neither Yes nor No"
    if not is_validated:
        yield "the probe is not shown to beat its controls"
