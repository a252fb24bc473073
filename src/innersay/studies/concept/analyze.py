"""Fits the probes, and sets the logistic one beside its controls and the test files."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import expit

from innersay.data.frames import source_names
from innersay.instruments.probes.baselines import text_baseline
from innersay.instruments.probes.controls import AUROCS, against_controls, summary_of
from innersay.instruments.probes.design import Design, split
from innersay.instruments.probes.pooling import POOLINGS, chosen_probe, pooling_curves, side_by_side
from innersay.instruments.probes.validation import Validated, cross_validate
from innersay.stats.estimates import UNIT, Estimate
from innersay.stats.verdicts import decide
from innersay.studies.concept.claims import DECODABLE
from innersay.studies.concept.collect import format_of, scanning
from innersay.studies.concept.options import ProbeOptions
from innersay.study.results import Analysis, Observations
from innersay.study.settings import Settings


def analyze(observations: Observations, settings: Settings) -> Analysis:
    """Returns the verdict on the logistic probe, with that probe and a mass-mean one.

    Args:
        observations: What `collect` gave.
        settings: The run's settings.
    """
    table = observations.tables["texts"]
    pooled = list(observations.activations.values())  # of texts there is only one site
    activations = side_by_side(pooled)
    test = table["test"].to_numpy()
    train = ~test
    # A test text that repeats or negates a training text shares its group, and so meets a fit that saw neither.
    design = split(table["label"], table["group"], settings.seed, test).training_on(train)
    logistic = cross_validate(activations, design)
    mass_mean = cross_validate(activations, design, "mass_mean", shuffles=0, splits=1)

    estimates = against_controls(logistic, table["text"].to_list())
    estimates["probe_auroc.mass_mean"] = _auroc(mass_mean.scores, design, train, "On held-out groups")
    if "p_yes" in table.columns:
        estimates["answer_auroc"] = _auroc(table["p_yes"], design, train, "Of P(Yes)")
    if test.any():
        estimates |= _transfer(logistic, table)

    probes = {"logistic": chosen_probe(logistic, pooled), "mass_mean": chosen_probe(mass_mean, pooled)}
    notes = [
        _note_on_texts(table, scanning(observations, settings).label, settings),
        *_notes_on_reading(table, estimates, settings.own(ProbeOptions), probes["logistic"].site),
        f"The logistic probe is at layer {probes['logistic'].layer}.",
    ]
    return Analysis(
        estimates,
        [decide(DECODABLE, estimates, "probe_over_controls", summary=summary_of(estimates), rates=AUROCS)],
        notes,
        tables={
            "texts": table.with_columns(probe=expit(logistic.scores)),
            "by_layer": pooling_curves(logistic, pooled),
        },
        probes=probes,
    )


def _auroc(scores: ArrayLike, design: Design, rows: np.ndarray, method: str) -> Estimate:
    draws = design.boot.auroc(scores, design.labels, rows)
    return design.boot.estimate(draws, method, rows, within=UNIT)


def _transfer(fit: Validated, table: pl.DataFrame) -> dict[str, Estimate]:
    """Returns the AUROCs on the test files together, and on each where there are several."""

    def probe_auroc(rows: np.ndarray) -> Estimate:
        method = "AUROC on test files, with the fit's variance"
        return fit.design.boot.estimate(fit.auroc(rows), method, rows, within=UNIT)

    test = table["test"].to_numpy()
    word_scores = text_baseline(table["text"].to_list(), fit.design)
    estimates = {
        "transfer_text_auroc": _auroc(word_scores, fit.design, test, "AUROC of word counts on the test files"),
        "transfer_auroc": probe_auroc(test),
    }
    test_files = range(1, table["part"].n_unique())
    if len(test_files) > 1:
        for number in test_files:
            estimates[f"transfer_auroc.{number}"] = probe_auroc(table["part"].to_numpy() == number)
    return estimates


def _note_on_texts(table: pl.DataFrame, label: str, settings: Settings) -> str:
    training = table.filter(test=False)
    note = (
        f"The probe detects {label}, which {training['label'].sum()} of the {len(training)} "
        f"texts of {source_names(settings.data)} have, in {training['group'].n_unique()} groups."
    )
    tested = len(table) - len(training)
    if tested:
        note += f" {tested} more only test it."
    return note


def _notes_on_reading(
    table: pl.DataFrame, estimates: dict[str, Estimate], options: ProbeOptions, site: str
) -> list[str]:
    if "messages" in table:
        return [f"Replies were read in their transcripts. Of two poolings, the validation chose {POOLINGS[site]}."]
    form = "as bare text" if format_of(table, options).shown else "as questions in a chat"
    notes = [f"Texts were read {form}, at their last token."]
    if "answer_auroc" in estimates:
        asked = f"Asked “{options.question}”" if options.question else "Asked each text"
        notes.append(
            f"{asked}, the model's own answer has an AUROC of {estimates['answer_auroc']}, "
            f"and the probe {estimates['probe_auroc']}."
        )
    return notes
