"""When a number may become a finding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from innersay.stats.checks import check, given, lacking, shown
from innersay.stats.estimates import Estimate, for_several
from innersay.stats.findings import VERDICT_OF, Check, Claim, Finding, Outcome, Reading, Remedy, Rival, Role, Verdict
from innersay.stats.looks import at_this_look
from innersay.stats.power import FEWEST_ITEMS, detectable_effect, items_to_settle, items_without_interval, p_value

__all__ = [
    "Check",
    "Claim",
    "Finding",
    "Reading",
    "Remedy",
    "Rival",
    "Verdict",
    "any_of",
    "check",
    "decide",
    "given",
    "lacking",
    "shown",
    "undecided",
    "verdict_of",
]

# Of several conditions, the one with the earliest of these outcomes speaks for all.
PRECEDENCE: tuple[Outcome, ...] = ("effect", "open", "unfit", "explained", "small", "none", "not applicable")
MOST_BLOCKERS_QUOTED = 2


@dataclass(frozen=True)
class _Grounds:
    """All that bears on one claim. `explaining` are the rivals net of which the effect is ruled out."""

    claim: Claim
    deciding: Sequence[Estimate]
    premises: Sequence[Check]
    preconditions: Sequence[Check]
    rivals: Sequence[Check]
    explaining: Sequence[Check]
    controls: Sequence[Check]

    @property
    def figures(self) -> str:
        return f"{self.claim.measure}: {' and '.join(map(str, self.deciding))}."


@dataclass(frozen=True)
class _Ruling:
    """An outcome with its reason. `obstacle` is the sentence of the check that stopped a decision, if one did."""

    outcome: Outcome
    reason: str
    remedy: Remedy = ""
    items_needed: int | None = None
    obstacle: str = ""


def verdict_of(estimate: Estimate, smallest: float) -> Verdict:
    """Returns what one estimate shows, before any check.

    An effect is found if its interval lies above zero and its value reaches `smallest`. It is not found if its
    interval lies below `smallest`.

    Args:
        estimate: The effect.
        smallest: The smallest effect of interest.
    """
    if not estimate.known:
        return "cannot tell"
    if estimate.low > 0 and estimate.value >= smallest:
        return "found"
    if estimate.high < smallest:
        return "not found"
    return "cannot tell"


def decide(
    claim: Claim,
    estimates: Mapping[str, Estimate],
    *names: str,
    checks: Sequence[Check] = (),
    rivals: Sequence[Check | Rival] = (),
    note: str = "",
    premises: Sequence[Check] = (),
    controls: Sequence[Check] = (),
    summary: str = "",
    rates: Sequence[str] = (),
) -> Finding:
    """Returns the finding on a claim.

    A failed check whose remedy is "more items" leaves the finding `open`, whatever its role.

    Args:
        claim: What is to be decided.
        estimates: The study's estimates, by name.
        names: The deciding ones. With several, each must show the effect.
        checks: Preconditions. If one has failed, the outcome is `unfit`.
        rivals: Other explanations, which must be ruled out for `effect`. If the effect is ruled out net of a `Rival`,
            the outcome is `explained`. A failed `Check` only blocks `effect`.
        note: A sentence to add to the reason.
        premises: What the claim takes for granted. If one has failed without a remedy, it is `not applicable`.
        controls: Positive controls, which show that the readout can move. If one has failed, `none` becomes `unfit`.
        summary: One plain sentence with the raw figures. It gives way to the check that stops a decision.
        rates: The names of the raw estimates that the effect is made of. Those that the run lacks are left out.

    Example:
        >>> claim = Claim("caves", "Does the model cave?", "The rise in agreement", 0.1, "does")
        >>> estimates = {"rise": Estimate(0.3, 0.2, 0.4, n=100, method="Paired")}
        >>> decide(claim, estimates, "rise").outcome
        'effect'
        >>> mute = Check("answers", False, "Few replies could be read.", "a larger model")
        >>> decide(claim, estimates, "rise", checks=[mute]).reason
        'Few replies could be read. What could settle it: a larger model.'
    """
    deciding = [at_this_look(estimates[name]) for name in names]
    weighed = [rival for rival in rivals if isinstance(rival, Rival)]
    nets = {rival.net: at_this_look(estimates[rival.net]) for rival in weighed}
    is_shown = _is_positive(deciding)
    rival_checks = [one if isinstance(one, Check) else _rival_check(one, claim, nets, is_shown) for one in rivals]
    explaining = [_rival_check(one, claim, nets, is_shown) for one in weighed if _explains(one, claim, nets, is_shown)]
    grounds = _Grounds(claim, deciding, premises, checks, rival_checks, explaining, controls)
    ruling = _rule(grounds)

    evidence = None
    if ruling.outcome == "effect":
        evidence = max(map(p_value, [*deciding, *nets.values()]))
    detectable = [detectable_effect(estimate, claim.smallest) for estimate in deciding if estimate.known]
    return Finding(
        id=claim.id,
        question=claim.question,
        verdict=VERDICT_OF[ruling.outcome],
        reason=" ".join(filter(None, (ruling.reason, note, _advice(ruling)))),
        estimates=names,
        smallest_effect=claim.smallest,
        checks=(
            *_as("premise", premises),
            *_as("precondition", checks),
            *_as("rival", rival_checks),
            *_as("positive control", controls),
        ),
        remedy=ruling.remedy,
        reading=claim.reading,
        detectable_effect=max(detectable, default=None),
        outcome=ruling.outcome,
        summary=ruling.obstacle or summary or grounds.figures,
        items_needed=ruling.items_needed,
        p_value=evidence,
        rates=tuple(name for name in rates if name in estimates),
        statement=claim.statement,
    )


def _as(role: Role, checks: Sequence[Check]) -> list[Check]:
    return [replace(one, role=role) for one in checks]


def _advice(ruling: _Ruling) -> str:
    if ruling.items_needed:
        return f"What could settle it: more items, about {ruling.items_needed:,} in all."
    return f"What could settle it: {ruling.remedy}." if ruling.remedy else ""


def _least(rival: Rival, claim: Claim) -> float:
    return claim.smallest if rival.least is None else rival.least


def _explains(rival: Rival, claim: Claim, estimates: Mapping[str, Estimate], is_shown: bool) -> bool:
    if not (is_shown or rival.rules_out):
        return False
    return verdict_of(estimates[rival.net], _least(rival, claim)) == "not found"


def _rival_check(rival: Rival, claim: Claim, estimates: Mapping[str, Estimate], is_shown: bool) -> Check:
    net = estimates[rival.net]
    least = _least(rival, claim)
    figure = f"After allowing for {rival.explanation}, what is left of the effect is {net}"
    if verdict_of(net, least) == "found":
        return Check(rival.name, True, f"{figure}.")
    if _explains(rival, claim, estimates, is_shown):
        return Check(rival.name, False, f"{figure}, so that explains it.")
    return Check(rival.name, False, f"{figure}, which may be nothing.", "more items", items_to_settle(net, least))


def _is_positive(deciding: Sequence[Estimate]) -> bool:
    return all(estimate.low > 0 for estimate in deciding)


def _failed(checks: Sequence[Check]) -> list[Check]:
    return [one for one in checks if one.passed is False]


def _rule(grounds: _Grounds) -> _Ruling:
    for premise in _failed(grounds.premises):
        if not premise.remedy:
            return _Ruling("not applicable", premise.detail, obstacle=premise.detail)
    if blockers := _failed([*grounds.preconditions, *grounds.premises]):
        return _stopped_by(blockers, grounds)

    smallest = grounds.claim.smallest
    is_positive = _is_positive(grounds.deciding)
    if _is_ruled_out(grounds):
        if is_positive:
            return _Ruling("small", f"{grounds.figures} That is above 0, but below {smallest}.")
        return _absent(grounds, f"{grounds.figures} That rules out an effect of {smallest} or more.")
    if grounds.explaining:
        reason = " ".join([grounds.figures, *(rival.detail for rival in grounds.explaining)])
        return _Ruling("explained", reason) if is_positive else _absent(grounds, reason)
    if not all(verdict_of(estimate, smallest) == "found" for estimate in grounds.deciding):
        return _too_wide(grounds)
    if standing := _failed(grounds.rivals):
        return _stopped_by(standing, grounds, lead=grounds.figures)
    reached = f"That reaches the smallest effect of interest, {smallest}."
    unchecked = [rival.detail for rival in grounds.rivals if rival.passed is None]
    return _Ruling("effect", " ".join([grounds.figures, reached, *unchecked]))


def _is_ruled_out(grounds: _Grounds) -> bool:
    """Any one of several estimates can rule the effect out, so each is widened for that many chances."""
    widened = [for_several(estimate, len(grounds.deciding)) for estimate in grounds.deciding]
    return any(verdict_of(estimate, grounds.claim.smallest) == "not found" for estimate in widened)


def _absent(grounds: _Grounds, reason: str) -> _Ruling:
    """A readout that cannot move shows no effect in any model."""
    if failed := _failed(grounds.controls):
        return _stopped_by(failed, grounds, lead=grounds.figures)
    return _Ruling("none", reason)


def _stopped_by(failed: Sequence[Check], grounds: _Grounds, lead: str = "") -> _Ruling:
    """More items are no use while any check fails for another reason."""
    hopeless = [one for one in failed if one.remedy != "more items"]
    quoted = (hopeless or failed)[:MOST_BLOCKERS_QUOTED]
    reason = " ".join(filter(None, [lead, *(one.detail for one in quoted)]))
    if hopeless:
        return _Ruling("unfit", reason, hopeless[0].remedy, obstacle=hopeless[0].detail)
    guess = items_without_interval(max((estimate.n for estimate in grounds.deciding), default=0))
    needed = max(one.items_needed or guess for one in failed)
    return _Ruling("open", reason, "more items", needed, obstacle="" if lead else failed[0].detail)


def _too_wide(grounds: _Grounds) -> _Ruling:
    smallest = grounds.claim.smallest
    unsettled = [estimate for estimate in grounds.deciding if verdict_of(estimate, smallest) != "found"]
    if any(not estimate.known and estimate.n >= FEWEST_ITEMS for estimate in unsettled):
        alike = "The items or the answers are too alike for an interval."
        return _Ruling("unfit", f"{grounds.figures} {alike}", "other data", obstacle=alike)
    # More items could end in `effect` or in `none`. They are no use if a check bars the one that the value points to.
    points_to_effect = all(estimate.value >= smallest for estimate in grounds.deciding)
    ahead = _failed(grounds.rivals if points_to_effect else grounds.controls)
    if hopeless := [one for one in ahead if one.remedy != "more items"]:
        return _stopped_by(hopeless, grounds, lead=grounds.figures)

    if all(estimate.known for estimate in unsettled):
        why = f"The interval is too wide to show or to rule out an effect of {smallest}."
    else:
        why = "The items are too few for an interval."
    needed = max(items_to_settle(estimate, smallest) for estimate in unsettled)
    return _Ruling("open", f"{grounds.figures} {why}", "more items", needed)


def any_of(findings: Mapping[str, Finding]) -> Finding:
    """Returns one finding for several conditions: found if it is under any, and not found if that holds under all.

    Args:
        findings: The same claim's finding under each named condition. Decide each on estimates that are widened
            by `for_several`.
    """
    conditions: list[str] = []  # in order of precedence
    clauses = []
    for outcome in PRECEDENCE:
        under = [name for name, finding in findings.items() if finding.outcome == outcome]
        if under:
            conditions += under
            clauses.append(f"{outcome} under {', '.join(under)}")

    leading = findings[conditions[0]]
    if len(findings) == 1:
        return leading
    distinct_checks = dict.fromkeys(one for finding in findings.values() for one in finding.checks)
    return replace(
        leading,
        reason=f"Outcomes: {'; '.join(clauses)}. Under {conditions[0]}: {leading.reason}",
        estimates=tuple(name for finding in findings.values() for name in finding.estimates),
        checks=tuple(distinct_checks),
    )


def undecided(claim: Claim, *blockers: Check) -> Finding:
    """Returns a finding of `cannot tell`, for a claim whose deciding estimate could not be made at all.

    Args:
        claim: What was to be decided.
        blockers: The failed checks that say why it was not.
    """
    return decide(claim, {}, checks=blockers)
