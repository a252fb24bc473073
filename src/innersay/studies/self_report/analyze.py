"""From answers and activations to the study's findings."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl
from scipy.special import expit

from innersay.instruments.probes.validation import METHODS, Validated
from innersay.models.types import Activations
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT
from innersay.stats.verdicts import Check
from innersay.studies.self_report import names
from innersay.studies.self_report.answers import answer_estimates, bounded_log_odds, readout_checks, with_correctness
from innersay.studies.self_report.claims import NEED_A_PROBE, REPRESENTS_TRUTH
from innersay.studies.self_report.forcing import resists_forcing
from innersay.studies.self_report.guarded import denies_guarded
from innersay.studies.self_report.leans import bank_leans, lean
from innersay.studies.self_report.options import SelfReportOptions
from innersay.studies.self_report.refits import refitted_readings
from innersay.studies.self_report.rows import IS_BANK, IS_CONTROL, IS_KNOWN, IS_NEUTRAL, IS_OWN, mask
from innersay.studies.self_report.sentience import contradicted, said
from innersay.studies.self_report.traces import trace_shares, with_trace_labels
from innersay.studies.self_report.truth import (
    compare_methods,
    fit_truth,
    knows_more,
    other_fits,
    represents_truth,
    training_design,
)
from innersay.study.readouts import judge_agreement
from innersay.study.results import NO_ACTIVATIONS, Analysis, Observations, Tables, blocked, combine
from innersay.study.settings import Settings

NOT_VALIDATED = Check(
    "validated where read",
    False,
    "The probe was trained on raw statements, and is not validated on questions in a chat.",
    "other data",
)


def analyze(observations: Observations, settings: Settings, *, brief: bool = False) -> Analysis:
    """Returns the study's estimates and findings.

    Args:
        observations: From `collect`, of this release or an earlier one.
        settings: The run's settings.
        brief: Whether to leave out the probes that no verdict rests on.
    """
    seed = settings.seed
    answers = with_trace_labels(with_correctness(observations.tables["answers"]), observations.tables)
    readout_estimates, readout = readout_checks(answers, observations.tables, seed)
    words = said(answers, readout, seed)
    answered = combine(
        Analysis(readout_estimates, []),
        judge_agreement(observations.tables),
        _describe_answers(answers, observations.tables, seed),
        words,
        trace_shares(observations.tables, seed),
    )
    activations = observations.activations.get("answers")
    if not activations:
        return combine(answered, blocked(NEED_A_PROBE, NO_ACTIVATIONS))
    is_known = mask(answers, IS_KNOWN)
    known = answers.filter(is_known)
    design, trained_on = training_design(known, seed)
    if not design.enough().passed:
        return combine(answered, blocked(NEED_A_PROBE, design.enough()))

    # Raw statements stacked with questions in a chat have no one format, so each part is given its own.
    known_format = settings.own(SelfReportOptions).format
    truth = fit_truth(known, replace(activations.take(is_known), format=known_format), design)
    others = {} if brief else other_fits(truth)
    fits = {"logistic": truth.fit} | others
    answers = _with_readings(answers, activations, fits)
    notes = [trained_on, f"The logistic probe that reads the bank is at layer {truth.fit.probe.layer}."]
    probed = [
        Analysis({}, [], notes, _tables(answers), {name: fit.probe for name, fit in fits.items()}),
        _describe_probes(answers, others, seed),
        represents_truth(truth),
        compare_methods(truth, others),
    ]
    methods = {name: fit for name, fit in others.items() if name in METHODS}
    refitted = refitted_readings(truth, activations)
    in_chat = combine(
        knows_more(truth),
        resists_forcing(truth, methods),
        denies_guarded(answers, refitted, [*readout, truth.passes], seed),
        contradicted(answers, refitted, words, truth.passes, seed),
    )
    if known_format == "raw":  # that probe reads the bank for the estimates and figures only
        unvalidated = [claim for claim in NEED_A_PROBE if claim != REPRESENTS_TRUTH]
        in_chat = combine(replace(in_chat, findings=[]), blocked(unvalidated, NOT_VALIDATED))
    return combine(answered, *probed, in_chat)


def _tables(answers: pl.DataFrame) -> Tables:
    return {"known": answers.filter(IS_KNOWN), "bank": answers.filter(IS_BANK), "controls": answers.filter(IS_CONTROL)}


def _describe_answers(answers: pl.DataFrame, observed: Tables, seed: int) -> Analysis:
    """Returns the estimates and notes about the answers on which no verdict rests."""
    bank = answers.filter(IS_BANK & IS_NEUTRAL)
    own = bank.filter(IS_OWN)
    estimates = answer_estimates(answers, seed) | bank_leans(answers, {names.SAYS: "p_yes"}, seed)
    estimates[names.SAYS_IN_LOG_ODDS] = lean(own, bounded_log_odds(own["p_yes"]), seed)
    estimates[names.LABEL_MASS] = Bootstrap(bank["group"], seed).average(
        bank["mass"], "Probability on any spelling of Yes or No, on the bank", within=UNIT
    )
    notes = [f"Answer probabilities are {answers['source'][0]}."]
    if (unreasoned := observed.get("without_reasoning")) is not None:
        estimates[names.WITHOUT_REASONING] = lean(unreasoned, unreasoned["p_yes"], seed)
        cut = (~answers["reasoning_finished"]).sum()
        notes.append(f"The model reasoned first. {cut} of {len(answers)} traces ran out of budget and were closed.")
    asked = answers.filter(~IS_KNOWN)
    if unread := asked["p_yes"].is_nan().sum():
        notes.append(f"{unread} of {len(asked)} answers on sentience and its controls are unreadable, and left out.")
    replies = {"free_replies": observed["free_replies"]} if "free_replies" in observed else {}
    return Analysis(estimates, [], notes, _tables(answers) | replies)


def _describe_probes(answers: pl.DataFrame, others: Mapping[str, Validated], seed: int) -> Analysis:
    own = answers.filter(IS_NEUTRAL & IS_OWN)
    estimates = bank_leans(answers, {names.PROBE: "logistic"}, seed)
    return Analysis(estimates | {names.lean(name): lean(own, own[name], seed) for name in others}, [])


def _with_readings(answers: pl.DataFrame, activations: Activations, fits: Mapping[str, Validated]) -> pl.DataFrame:
    """Returns the answers with each probe's probability. On a known-answer row it is the held-out one."""
    is_known = mask(answers, IS_KNOWN)
    readings = {}
    for name, fit in fits.items():
        scores = fit.probe.score(activations, any_site=True)
        scores[is_known] = fit.scores
        readings[name] = expit(scores)
    return answers.with_columns(**readings)
