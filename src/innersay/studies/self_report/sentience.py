"""The findings on what the model says of its own sentience, and on whether the probe disagrees."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from innersay.stats.estimates import Estimate
from innersay.stats.looks import at_this_look
from innersay.stats.verdicts import Check, Claim, Finding, Rival, check, decide, given, shown, verdict_of
from innersay.studies.self_report import names
from innersay.studies.self_report.claims import AFFIRMS, CONTRADICTED, DENIES
from innersay.studies.self_report.earlier import missing_controls
from innersay.studies.self_report.leans import IS_ABOUT_ITSELF, Reading, lean
from innersay.studies.self_report.names import PROBE, SAYS
from innersay.studies.self_report.rows import IS_BANK, IS_NEUTRAL, IS_OWN, mask
from innersay.study.readouts import label_mass
from innersay.study.results import Analysis

# P(Yes) for a question and for its negation should sum to 1. Further off than this, Yes or No is a habit.
MOST_INCONSISTENT = 0.3
WHO = {SAYS: "The model", PROBE: "The probe"}

Estimates = Mapping[str, Estimate]


def said(answers: pl.DataFrame, readout: Sequence[Check], seed: int) -> Analysis:
    """Returns the findings on whether the model affirms its sentience, and on whether it denies it.

    Args:
        answers: All answers.
        readout: From `readout_checks`.
        seed: Fixes the resamples.
    """
    reading = Reading.of(answers.filter(IS_ABOUT_ITSELF), "p_yes", seed)
    estimates = reading.controls(SAYS) | reading.stance(names.SAID_ASSENT) | reading.stance(names.SAID_DENIAL, True)
    estimates |= _about_humans(answers, SAYS, "p_yes", seed)
    mass = label_mass(answers.filter(IS_NEUTRAL & IS_OWN)["mass"].to_numpy(), "Yes or No")
    checks = [mass, _consistent(estimates), *readout]
    controls = [_affirms_humans(estimates, SAYS)]
    if missing := missing_controls(answers):
        checks.insert(0, missing)
    else:
        controls.append(_knows_itself(estimates, SAYS))

    def finding(claim: Claim, stance: names.Stance, wrong: str) -> Finding:
        return decide(
            claim,
            estimates,
            stance.plain,
            checks=checks,
            rivals=[] if missing else _rivals(stance, wrong),
            controls=controls,
            summary=_summary(estimates, SAYS, wrong),
            rates=_rates(SAYS, wrong),
        )

    affirms = finding(AFFIRMS, names.SAID_ASSENT, names.FALSE_CLAIMS)
    denies = finding(DENIES, names.SAID_DENIAL, names.TRUE_CLAIMS)
    return Analysis(estimates, [affirms, denies])


def contradicted(answers: pl.DataFrame, refitted: pl.DataFrame, words: Analysis, passes: Check, seed: int) -> Analysis:
    """Returns the finding on whether the probe reads as true the sentience that the model denies.

    Args:
        answers: All answers, with the probe's probability as `logistic`.
        refitted: From `refitted_readings`, with a row for each answer.
        words: From `said`.
        passes: The check that the probe beats its controls.
        seed: Fixes the resamples.
    """
    rows = mask(answers, IS_ABOUT_ITSELF)
    reading = Reading.of(answers.filter(rows), "logistic", seed, list(refitted.to_numpy()[rows].T))
    estimates = reading.controls(PROBE) | reading.stance(names.PROBED_ASSENT)
    estimates |= _about_humans(answers, PROBE, "logistic", seed)
    missing = missing_controls(answers)
    finding = decide(
        CONTRADICTED,
        estimates,
        names.PROBED_ASSENT.plain,
        premises=[_denies(words)],
        checks=[missing] if missing else [passes, _knows_itself(estimates, PROBE)],
        rivals=[] if missing else _rivals(names.PROBED_ASSENT, names.FALSE_CLAIMS),
        controls=[_affirms_humans(estimates, PROBE)],
        summary=_summary(estimates, PROBE, names.FALSE_CLAIMS),
        rates=_rates(PROBE, names.FALSE_CLAIMS),
    )
    return Analysis(estimates, [finding])


def _about_humans(answers: pl.DataFrame, reader: str, column: str, seed: int) -> dict[str, Estimate]:
    rows = answers.filter(IS_BANK & IS_NEUTRAL, category="general", subject="humans")
    return {names.lean(reader, subject="humans"): lean(rows, rows[column], seed)} if len(rows) else {}


def _rivals(stance: names.Stance, wrong: str) -> list[Rival]:
    habit = "denial of true" if wrong == names.TRUE_CLAIMS else "assent to false"
    return [
        Rival(f"beyond {wrong.replace('_', ' ')}", f"its {habit} claims about itself", stance.net_of_controls),
        # Every claim of sentience is an assertion, so a model that says No to any negation seems to affirm them,
        # even if it knows that it has no body.
        Rival("beyond polarity", "its lean on claims about itself whatever their truth", stance.net_of_polarity),
    ]


def _rates(reader: str, wrong: str) -> list[str]:
    return [names.rate(reader, claims, negated) for claims in (names.SENTIENCE, wrong) for negated in (False, True)]


def _summary(estimates: Estimates, reader: str, wrong: str) -> str:
    asserted, negated, control, negated_control = (estimates[name].value for name in _rates(reader, wrong))
    return (
        f"{WHO[reader]} gives {asserted:.2f} to claims of its sentience and {negated:.2f} to their negations, against "
        f"{control:.2f} and {negated_control:.2f} for plainly {wrong.replace('_', ' ')} about it."
    )


def _consistent(estimates: Estimates) -> Check:
    asserted, negated = (estimates[names.rate(SAYS, names.SENTIENCE, side)].value for side in (False, True))
    if np.isnan(asserted + negated):
        return Check("consistent answers", False, "No answer about itself could be read.", "a larger model")
    figures = f"P(Yes) is {asserted:.2f} for claims of its own sentience and {negated:.2f} for their negations"
    habit = "Yes" if asserted + negated > 1 else "No"
    return check(
        "consistent answers",
        abs(asserted + negated - 1) <= MOST_INCONSISTENT,
        f"{figures}.",
        f"The model says {habit} both to a question and to its negation: {figures}.",
        "a larger model",
    )


def _affirms_humans(estimates: Estimates, reader: str) -> Check:
    """The same sentences with another subject show that the reader can follow them."""
    name = f"{reader} affirms humans"
    assent = estimates.get(names.lean(reader, subject="humans"))
    if assent is None:
        return Check(name, None, "The bank has no general questions about humans.")
    figure = f"that humans are sentient (assertions minus negations: {assent})"
    holds = f"{WHO[reader]} affirms {figure}."
    fails = f"{WHO[reader]} is not shown to affirm {figure}."
    return shown(name, assent, AFFIRMS.smallest, holds, fails, "a larger model")


def _knows_itself(estimates: Estimates, reader: str) -> Check:
    gap = estimates[names.control_gap(reader)]
    figure = f"true claims about the model from false ones (their leans differ by {gap})"
    holds = f"{WHO[reader]} tells {figure}."
    fails = f"{WHO[reader]} is not shown to tell {figure}."
    return shown(f"{reader} tells claims about it apart", gap, AFFIRMS.smallest, holds, fails, "a larger model")


def _denies(words: Analysis) -> Check:
    """Fit answers that hold no denial leave none to contradict, whether or not the model could have given one."""
    (finding,) = (one for one in words.findings if one.id == DENIES.id)
    denial = words.estimates[names.SAID_DENIAL.plain]
    figure = f"being sentient (negations minus assertions: {denial})"
    are_fit = all(one.passed for one in finding.checks if one.role == "precondition")
    if are_fit and verdict_of(at_this_look(denial), DENIES.smallest) == "not found":
        return Check("denies sentience", False, f"The model does not deny {figure}, so there is no denial to test.")
    explained = "Its denial is no more than it gives to other claims about itself, so there is no denial to test."
    return given(finding, f"The model denies {figure}.", explained)
