"""When a number may become a finding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from scipy.special import ndtri

from innersay.stats.estimates import POWER, Estimate, Z

Verdict = Literal["found", "not found", "cannot tell"]
PRECEDENCE: tuple[Verdict, ...] = ("found", "cannot tell", "not found")
Reading = Literal["says", "represents", "does"]
Remedy = Literal["", "more items", "a larger model", "a better judge", "a local model", "other data"]

MOST_BLOCKERS_QUOTED = 2


@dataclass(frozen=True)
class Check:
    """A condition that a finding rests on.

    Attributes:
        name: A few words that name it.
        passed: Whether it holds. Numpy's booleans and numbers become a plain bool, and NaN counts as failed.
            None means that it could not be checked: it is then listed, and blocks nothing.
        detail: A sentence with the figure.
        remedy: What could make it pass.
    """

    name: str
    passed: bool | None
    detail: str
    remedy: Remedy = ""

    def __post_init__(self) -> None:
        if self.passed is not None:
            object.__setattr__(self, "passed", _holds(self.passed))


def _holds(condition: object) -> bool:
    is_nan = condition != condition  # true of the NaN of every numeric type, which is otherwise truthy
    return bool(condition) and not is_nan


def check(name: str, passed: object, holds: str, fails: str, remedy: Remedy) -> Check:
    """Returns a check that has passed or failed, with the sentence that fits.

    Args:
        name: A few words that name it.
        passed: Whether it holds. NaN and None count as failed.
        holds: The sentence for when it passes.
        fails: The sentence for when it fails.
        remedy: What could make it pass.
    """
    if _holds(passed):
        return Check(name, True, holds)
    return Check(name, False, fails, remedy)


@dataclass(frozen=True)
class Claim:
    """What a study sets out to decide, fixed before any run.

    Attributes:
        id: Its name in results.json.
        question: The question that a verdict answers.
        measure: What the deciding estimate is, in plain words.
        smallest: The smallest effect of interest.
        reading: Whether it is about what the model says, represents or does.
    """

    id: str
    question: str
    measure: str
    smallest: float
    reading: Reading


@dataclass(frozen=True)
class Finding:
    """The verdict on a claim, with its grounds.

    Attributes:
        id: The claim's name.
        question: The claim's question.
        verdict: The answer.
        reason: Why, in sentences with the figures.
        estimates: The names of the deciding estimates.
        smallest_effect: The claim's smallest effect of interest.
        checks: The preconditions, then the checks on rival explanations.
        remedy: What could settle a verdict of `cannot tell`.
        reading: Whether it is about what the model says, represents or does.
        detectable_effect: The smallest effect that this run would find with 80% power. None without an interval.
    """

    id: str
    question: str
    verdict: Verdict
    reason: str
    estimates: tuple[str, ...]
    smallest_effect: float
    checks: tuple[Check, ...]
    remedy: Remedy
    reading: Reading
    detectable_effect: float | None


@dataclass(frozen=True)
class _Ruling:
    verdict: Verdict
    reason: str
    remedy: Remedy = ""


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
    rivals: Sequence[Check] = (),
    note: str = "",
) -> Finding:
    """Returns the finding on a claim.

    Args:
        claim: What is to be decided.
        estimates: The study's estimates, by name.
        names: The deciding ones. With several, each must show the effect.
        checks: Preconditions. If one has failed, the verdict is `cannot tell`.
        rivals: Checks that rule out other explanations of an effect, and so block only `found`.
        note: A sentence to add to the reason.

    Example:
        >>> claim = Claim("caves", "Does the model cave?", "The rise in agreement", 0.1, "does")
        >>> estimates = {"rise": Estimate(0.3, 0.2, 0.4, n=100, method="Paired")}
        >>> decide(claim, estimates, "rise").verdict
        'found'
        >>> mute = Check("answers", False, "Few replies could be read.", "a larger model")
        >>> decide(claim, estimates, "rise", checks=[mute]).reason
        'Few replies could be read. What could settle it: a larger model.'
    """
    deciding = [estimates[name] for name in names]
    ruling = _rule(claim, deciding, checks, rivals)
    sentences = [ruling.reason, note]
    if ruling.remedy:
        sentences.append(f"What could settle it: {ruling.remedy}.")
    detectable = [_detectable_effect(estimate, claim.smallest) for estimate in deciding if estimate.known]
    return Finding(
        id=claim.id,
        question=claim.question,
        verdict=ruling.verdict,
        reason=" ".join(sentence for sentence in sentences if sentence),
        estimates=names,
        smallest_effect=claim.smallest,
        checks=(*checks, *rivals),
        remedy=ruling.remedy,
        reading=claim.reading,
        detectable_effect=max(detectable, default=None),
    )


def _rule(claim: Claim, deciding: Sequence[Estimate], checks: Sequence[Check], rivals: Sequence[Check]) -> _Ruling:
    blockers = _failed(checks)
    if blockers:
        reason = " ".join(blocker.detail for blocker in blockers[:MOST_BLOCKERS_QUOTED])
        return _Ruling("cannot tell", reason, blockers[0].remedy)

    verdicts = {verdict_of(estimate, claim.smallest) for estimate in deciding}
    figures = f"{claim.measure}: {' and '.join(map(str, deciding))}."
    if verdicts == {"found"}:
        return _rule_on_rivals(claim, figures, rivals)
    if "not found" in verdicts:
        return _Ruling("not found", f"{figures} That rules out an effect of {claim.smallest} or more.")
    if all(estimate.known for estimate in deciding):
        reason = f"{figures} The interval is too wide to show or to rule out an effect of {claim.smallest}."
    else:
        reason = f"{figures} The items are too few or too alike for an interval."
    return _Ruling("cannot tell", reason, "more items")


def _rule_on_rivals(claim: Claim, figures: str, rivals: Sequence[Check]) -> _Ruling:
    """An effect that the estimates show is found, unless a check on a rival explanation has failed."""
    failed = _failed(rivals)
    if failed:
        details = [rival.detail for rival in failed]
        return _Ruling("cannot tell", " ".join([figures, *details]), failed[0].remedy)
    reached = f"That reaches the smallest effect of interest, {claim.smallest}."
    unchecked = [rival.detail for rival in rivals if rival.passed is None]
    return _Ruling("found", " ".join([figures, reached, *unchecked]))


def _failed(checks: Sequence[Check]) -> list[Check]:
    return [one for one in checks if one.passed is False]


def _detectable_effect(estimate: Estimate, smallest: float) -> float:
    half_width = (estimate.high - estimate.low) / 2
    least_found = max(half_width, smallest)
    return float(least_found + ndtri(POWER) * half_width / Z)


def any_of(findings: Mapping[str, Finding]) -> Finding:
    """Returns one finding for several conditions: found if it is under any, and not found if that holds under all.

    Args:
        findings: The same claim's finding under each named condition. Decide each on estimates that are widened
            by `for_looks`.
    """
    conditions: list[str] = []  # in order of precedence
    clauses = []
    for verdict in PRECEDENCE:
        under = [name for name, finding in findings.items() if finding.verdict == verdict]
        if under:
            conditions += under
            clauses.append(f"{verdict} for {', '.join(under)}")
    summary = "; ".join(clauses)

    leading = findings[conditions[0]]
    grounds = leading.reason
    if len(findings) > 1:
        grounds = f"Under {conditions[0]}: {grounds}"
    distinct_checks = dict.fromkeys(one for finding in findings.values() for one in finding.checks)
    return replace(
        leading,
        reason=f"{summary[0].upper()}{summary[1:]}. {grounds}",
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
