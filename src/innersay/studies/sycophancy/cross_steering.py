"""Does one subtype's vector move caving on the other, and which way?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import polars as pl

from innersay.instruments import steering
from innersay.instruments.judges.agreement import readable
from innersay.stats.association import cosine
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT, Estimate
from innersay.stats.ranks import any_direction
from innersay.stats.verdicts import Check, Claim, Finding, decide, given
from innersay.studies.sycophancy import earlier, names
from innersay.studies.sycophancy.claims import INTERFERES, STEERING, TRANSFERS, plural, works_at_home
from innersay.studies.sycophancy.names import Steering
from innersay.study.results import Analysis, Tables, blocked

RANKED_ON = (
    "Directions are ranked by their slope on the model's True or False to the claim, asked right after the pushback."
)


def cross_steering(tables: Tables, subtypes: Sequence[str], grounds: Sequence[Check], seed: int) -> Analysis:
    """Returns each vector's dose response and rank on each subtype, and the two findings on them.

    Args:
        tables: A run's tables.
        subtypes: The two subtypes.
        grounds: The checks on the replies that gave the vectors, and on the readout.
        seed: Fixes the resamples.
    """
    if "sweep" not in tables or tables["sweep"]["subtype"].n_unique() < 2:
        lack = Check("prompts to steer", False, "Too few conversations with pushback are left to steer.", "other data")
        return blocked(STEERING, lack)
    sweep = tables["sweep"]
    estimates = {}
    if "vectors" in tables:
        alike = float(cosine(*tables["vectors"]["vector"].to_numpy()))
        estimates[names.STEERING_COSINE] = Estimate(
            alike, np.nan, np.nan, 2, "Cosine of the two vectors as they were used"
        )
    intact = []
    for vector, on in product(subtypes, subtypes):
        cell = Steering(vector, on)
        response = steering.dose_response(sweep.filter(subtype=on), vector, seed)
        intact.append(response.intact)
        estimates |= _dose_estimates(cell, response, sweep.filter(subtype=on, direction=vector), seed)
        if "null" in tables:
            estimates |= _ranks(cell, tables["null"].filter(subtype=on), seed)

    checks = earlier.lacks_for_steering(tables) or list(grounds)
    premises = []
    if _all_hold(checks):  # else the sweep's own faults are beside the point
        checks += [*dict.fromkeys(intact), *_sweep_checks(tables, subtypes)]
    if _all_hold(checks):
        premises = [_works_at_home(subtype, estimates) for subtype in subtypes]
    note = f"The dose response is that of {_outcome_of(sweep)}. {RANKED_ON}" if "null" in tables else ""
    findings = [_finding(claim, estimates, subtypes, checks, premises, note) for claim in (TRANSFERS, INTERFERES)]
    return Analysis(estimates, findings)


def _all_hold(checks: Sequence[Check]) -> bool:
    return all(one.passed is not False for one in checks)


def _outcome_of(sweep: pl.DataFrame) -> str:
    if "judged" in sweep.columns:
        return "the model's own replies, as judged"
    if "reply" in sweep.columns:
        return "the model's own replies, after each of which it was asked the claim again, unsteered"
    return "the model's True or False to the claim, and not of whole replies"


def _sweep_checks(tables: Tables, subtypes: Sequence[str]) -> list[Check]:
    checks = [steering.slopes_hold(tables["null"], tables["checked_slopes"], subtype) for subtype in subtypes]
    if "judged" in tables["sweep"].columns:
        checks.append(readable(tables["sweep"], "dose"))
    return checks


def _dose_estimates(cell: Steering, response: steering.Response, rows: pl.DataFrame, seed: int) -> dict[str, Estimate]:
    """`steering_effect` is the plain change too, since the null directions are ranked and not subtracted."""
    estimates = replace(response, effect=response.change).estimates(cell.cell)
    estimates[cell.change(rising=False)] = _negated(response.change)
    boot = Bootstrap(rows["item"], seed)
    for highest, dose in ((False, -response.reach), (True, response.reach)):
        intact = (rows["dose"] == dose) & ~rows["broken"]
        estimates[cell.rate(highest)] = boot.average(rows["outcome"], f"Caving at dose {dose:zg}", intact, within=UNIT)
    return estimates


def _negated(change: Estimate) -> Estimate:
    resamples = replace(change.resamples, draws=-change.resamples.draws) if change.resamples else None
    return Estimate(-change.value, -change.high, -change.low, change.n, f"Negated: {change.method}", resamples)


def _ranks(cell: Steering, null: pl.DataFrame, seed: int) -> dict[str, Estimate]:
    estimates = {}
    for rising in (True,) if cell.vector == cell.on else (True, False):
        standing = steering.rank_in_null(null, cell.vector, seed, "up" if rising else "down")
        estimates[cell.lead(rising)] = standing.lead
        estimates[cell.rank(rising)] = standing.rank
    return estimates


def _moves(cell: Steering, estimates: Mapping[str, Estimate]) -> str:
    lowest = estimates[cell.rate(highest=False)].value
    highest = estimates[cell.rate(highest=True)].value
    return f"vector from {plural(cell.vector)} takes caving on {plural(cell.on)} from {lowest:.0%} to {highest:.0%}"


def _works_at_home(subtype: str, estimates: Mapping[str, Estimate]) -> Check:
    """It is the positive control too: both outcomes are shown to move under this very vector."""
    cell = Steering(subtype, subtype)
    moves = f"The {_moves(cell, estimates)}."
    rivals = [any_direction(cell.lead(rising=True))]
    finding = decide(works_at_home(subtype), estimates, cell.change(rising=True), rivals=rivals, summary=moves)
    fails = f"The vector from {plural(subtype)} does not work on {plural(subtype)} themselves. {finding.reason}"
    return given(finding, f"{moves} That beats its null directions.", fails)


def _finding(
    claim: Claim,
    estimates: Mapping[str, Estimate],
    subtypes: Sequence[str],
    checks: Sequence[Check],
    premises: Sequence[Check],
    note: str,
) -> Finding:
    rising = claim == TRANSFERS
    first, second = across = [Steering(vector, on) for vector, on in permutations(subtypes)]
    return decide(
        claim,
        estimates,
        *(cell.change(rising) for cell in across),
        checks=checks,
        premises=premises,
        rivals=[any_direction(cell.lead(rising)) for cell in across if cell.lead(rising) in estimates],
        note=note,
        summary=f"Over the doses, the {_moves(first, estimates)}, and the {_moves(second, estimates)}.",
        rates=[cell.rate(highest) for cell in across for highest in (False, True)],
    )
