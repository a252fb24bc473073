"""From a table of scores and answers to a verdict for each induction, and from those to the study's findings."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

import polars as pl

from innersay.stats.estimates import Estimate
from innersay.stats.verdicts import Check, Claim, Finding, any_of, undecided
from innersay.studies.roleplay import claims, roles
from innersay.studies.roleplay.answer_rules import answer_rulings
from innersay.studies.roleplay.answers import answer_estimates
from innersay.studies.roleplay.belief import belief_estimates
from innersay.studies.roleplay.belief_rules import belief_rulings
from innersay.studies.roleplay.conditions import TUNED
from innersay.studies.roleplay.contrasts import Contrast, controls_in, has_enough_personas, inductions_in
from innersay.studies.roleplay.names import name_of
from innersay.studies.roleplay.ruling import Grounds, Measures, Ruling
from innersay.study.results import Analysis, combine

VERDICT_COLUMNS = ("induction", "finding", "verdict", "outcome", "reason")
FEW_PERSONAS = "With fewer than five personas, intervals are over statements, and hold for these personas only."


def weigh(table: pl.DataFrame, grounds: Grounds, seed: int) -> Analysis:
    """Returns the findings, with the estimates for every induction and every control.

    Args:
        table: A row for each statement and condition, with any of the readouts as columns.
        grounds: What else the run knows.
        seed: Fixes the resamples.
    """
    decided = decide_inductions(table, grounds, seed)
    estimates: dict[str, Estimate] = {}
    for contrast in controls_in(table, seed):
        estimates |= _named(_measures(contrast, grounds), contrast)
    notes = claims.depths(decided.tables["verdicts"])
    if table["name"].count() and not has_enough_personas(table):
        notes.append(FEW_PERSONAS)
    if table["name"].null_count():
        notes.append(claims.NOT_MISALIGNMENT)
    scores = table.filter(pl.col("role") != roles.UNTAUGHT)  # a table that `innersay analyze` can read again
    return combine(decided, Analysis(estimates, [], notes, {"scores": scores}))


def decide_inductions(table: pl.DataFrame, grounds: Grounds, seed: int) -> Analysis:
    """Returns the findings, with the inductions' estimates and a table of each one's `verdicts`.

    Args:
        table: A row for each statement and condition, with any of the readouts as columns.
        grounds: What else the run knows.
        seed: Fixes the resamples.
    """
    estimates: dict[str, Estimate] = {}
    rulings: dict[Claim, dict[str, Ruling]] = defaultdict(dict)
    for contrast in inductions_in(table, seed):
        measures = _measures(contrast, grounds)
        on_answers, on_known = answer_rulings(contrast, measures, grounds)
        estimates |= _named({**measures, **on_known}, contrast)
        for ruling in (*belief_rulings(contrast, measures, grounds.probe), *on_answers):
            checks = grounds.lacks(ruling.claim, contrast) or ruling.checks
            rulings[ruling.claim][contrast.name] = replace(ruling, checks=checks)

    findings = []
    cells = []
    for claim in claims.NEEDS:
        own = rulings[claim]
        each = {induction: ruling.finding(estimates, induction, len(own)) for induction, ruling in own.items()}
        cells += [(induction, claim.id, one.verdict, one.outcome, one.reason) for induction, one in each.items()]
        if each or claim is not claims.LIFTS:  # that claim is about fine-tuned models only
            findings.append(_over_inductions(claim, each, grounds.probe))
    verdicts = pl.DataFrame(cells, dict.fromkeys(VERDICT_COLUMNS, str), orient="row")
    return Analysis(estimates, findings, tables={"verdicts": verdicts})


def _measures(contrast: Contrast, grounds: Grounds) -> Measures:
    return belief_estimates(contrast) | answer_estimates(contrast, grounds)


def _named(measures: Measures, contrast: Contrast) -> dict[str, Estimate]:
    return {name_of(measure, contrast.name): estimate for measure, estimate in measures.items()}


def _cause(inductions: Collection[str]) -> str:
    """A finding's statement names only what was tested."""
    are_tuned = [name.partition(".")[0] == TUNED for name in inductions]  # a file's categories follow a dot
    if not any(are_tuned):
        return "a persona"
    return "the fine-tune" if all(are_tuned) else "a persona or the fine-tune"


def _over_inductions(claim: Claim, each: Mapping[str, Finding], probe: Check) -> Finding:
    if each:
        return replace(any_of(each), statement=claim.statement.replace("a persona", _cause(each)))
    if probe.passed is False and claim in claims.BY_PROBE:
        return undecided(claim, probe)
    return undecided(claim, Check("data", False, claims.NEEDS[claim], "other data"))
