"""The changes between runs, such as between training stages, that a study wants `innersay compare` to decide."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

from innersay.common.documents import Document
from innersay.stats.contrasts import contrast, either_way
from innersay.stats.estimates import Estimate, for_several, unknown
from innersay.stats.findings import Role
from innersay.stats.verdicts import Check, Claim, Finding, Rival, decide
from innersay.study.results import Analysis

Direction = Literal["up", "down"]
# What a change's entry takes from its finding.
VERDICT_KEYS = (
    "id",
    "question",
    "verdict",
    "outcome",
    "summary",
    "reason",
    "smallest_effect",
    "items_needed",
    "checks",
)
ANY_DIRECTION = Rival(
    "not any direction", "the same change in its null directions, in their standard deviations", "lead", least=0
)


@dataclass(frozen=True)
class Change:
    """A claim that one of a study's estimates differs between two runs, up or down.

    Attributes:
        claim: The question, with the smallest change of interest.
        estimate: The name of the estimate.
        finding: The id of the finding whose preconditions and positive controls must hold in both runs.
        lead: For an estimate of a direction, the name of its lead over its null directions. That must move the same
            way, or any direction would have shown the change.
    """

    claim: Claim
    estimate: str
    finding: str
    lead: str = ""


@dataclass(frozen=True)
class Step:
    """Two runs of one study.

    Attributes:
        labels: What the earlier and the later run are called.
        analyses: Their analyses, in the same order.
        same_items: Whether they share their items, so that the difference is paired.
        checks: What else must hold for a difference to be put down to the models.
    """

    labels: tuple[str, str]
    analyses: tuple[Analysis, Analysis]
    same_items: bool
    checks: Sequence[Check] = ()


@dataclass(frozen=True)
class Decided:
    """The verdict on a change over one step.

    Attributes:
        finding: The verdict, on the size of the difference.
        direction: Which way it went, where it is found.
        before: The estimate in the earlier run.
        after: The estimate in the later run.
        difference: The later minus the earlier, with the interval that decided.
    """

    finding: Finding
    direction: Direction | None
    before: Estimate
    after: Estimate
    difference: Estimate

    def document(self) -> Document:
        """Returns its entry among the `changes` of comparison.json or diff.json."""
        finding = asdict(self.finding)
        return {key: finding[key] for key in VERDICT_KEYS} | {
            "direction": self.direction,
            "before": self.before.document(),
            "after": self.after.document(),
            "difference": self.difference.document(),
        }


def with_direction(finding: Finding, before: Estimate, after: Estimate, difference: Estimate) -> Decided:
    """Returns the verdict on a change, which has a direction only if it is found.

    Args:
        finding: The verdict on the size of the difference.
        before: The earlier estimate.
        after: The later one.
        difference: The later minus the earlier.
    """
    if finding.verdict != "found":
        return Decided(finding, None, before, after, difference)
    return Decided(finding, "up" if difference.value > 0 else "down", before, after, difference)


def decide_change(change: Change, step: Step, chances: int) -> Decided:
    """Returns the verdict on a change over one step.

    Args:
        change: What is to be decided.
        step: The two runs.
        chances: Over how many steps it is decided. The intervals are widened for that many chances.
    """
    before, after = _in_both(step, change.estimate)
    difference = for_several(contrast([before, after], (-1, 1), step.same_items), chances)
    went_up = difference.value > 0
    estimates = {change.estimate: either_way(difference)}
    rivals = []
    if change.lead:
        weights = (-1, 1) if went_up else (1, -1)
        estimates[ANY_DIRECTION.net] = contrast(_in_both(step, change.lead), weights, step.same_items)
        rivals.append(ANY_DIRECTION)

    earlier, later = step.labels
    finding = decide(
        change.claim,
        estimates,
        change.estimate,
        checks=[*step.checks, *_inherited(step, change.finding, "precondition"), *_measured(change, step)],
        rivals=rivals,
        controls=_inherited(step, change.finding, "positive control"),
        summary=f"It is {before} in {earlier}, and {after} in {later}.",
    )
    return with_direction(finding, before, after, difference)


def _in_both(step: Step, name: str) -> list[Estimate]:
    return [analysis.estimates.get(name, unknown("The run lacks it")) for analysis in step.analyses]


def _inherited(step: Step, finding_id: str, role: Role) -> list[Check]:
    """Returns each run's checks of one role, with the run named."""
    checks = []
    for label, analysis in zip(step.labels, step.analyses, strict=True):
        own = [check for finding in analysis.findings if finding.id == finding_id for check in finding.checks]
        checks += [replace(check, detail=f"In {label}: {check.detail}") for check in own if check.role == role]
    return checks


def _measured(change: Change, step: Step) -> list[Check]:
    """Returns a failed check for each run that lacks the estimate."""
    checks = []
    for label, analysis in zip(step.labels, step.analyses, strict=True):
        if change.estimate not in analysis.estimates:
            detail = f"{label} lacks {change.estimate}. For a run of an earlier release, try `innersay report` first."
            checks.append(Check("was measured", False, detail, "a new run"))
    return checks
