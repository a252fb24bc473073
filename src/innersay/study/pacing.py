"""Which findings of a budgeted run still need items, and which study is worth the next stretch of time."""

from collections.abc import Sequence
from dataclasses import dataclass

from innersay.stats.findings import Finding
from innersay.stats.looks import FIRST_LOOK, LOOKS, LookName, looks_after
from innersay.store.request import Reached
from innersay.study.results import Analysis

# An `unfit` with one of these may be owed to having few items, as where a probe had little to learn from.
DOUBTFUL_REMEDIES = ("a larger model", "other data")


def is_settled(finding: Finding, look: LookName) -> bool:
    """Returns whether a finding needs no more items.

    Args:
        finding: The finding.
        look: The look that gave it. The first is too small to show that the model or the data are unfit.
    """
    if finding.outcome == "unfit" and look == FIRST_LOOK:
        return finding.remedy not in DOUBTFUL_REMEDIES
    return finding.outcome != "open"


def next_look(reached: Reached, findings: Sequence[Finding]) -> Reached | None:
    """Returns a study's next look, or None if its findings are settled or its items are used up.

    Args:
        reached: Its last look.
        findings: What that gave.
    """
    later = looks_after(reached.look)
    settled = [finding.id for finding in findings if is_settled(finding, reached.look)]
    if not later or len(settled) == len(findings):
        return None
    return Reached(look=later[0], stopped={name: reached.stopped.get(name, reached.look) for name in settled})


@dataclass(frozen=True)
class Standing:
    """A study after a look.

    Attributes:
        reached: The look.
        analysis: What it gave.
        seconds: How long it took.
    """

    reached: Reached
    analysis: Analysis
    seconds: float


def worth(standing: Standing, seconds_left: float) -> tuple[float, float]:
    """Returns a key that is greatest for the study which should go on next.

    That is the one which is expected to settle the most findings a second, within the time that is left. Where none
    is expected to settle any, it is the one whose next look comes soonest.

    Args:
        standing: A study that has a next look.
        seconds_left: What is left of the budget.
    """
    look = standing.reached.look
    unsettled = [finding for finding in standing.analysis.findings if not is_settled(finding, look)]
    needed = [_share_needed(finding, standing) for finding in unsettled]
    seconds = {later: _seconds_to(later, standing) for later in looks_after(look)}
    rates = [
        sum(share <= LOOKS[later].share for share in needed) / seconds[later]
        for later in seconds
        if seconds[later] <= seconds_left
    ]
    return max(rates, default=0), -min(seconds.values())


def _share_needed(finding: Finding, standing: Standing) -> float:
    """Returns the share of the items that would settle a finding. Where that is unknown, the next look may."""
    estimates = standing.analysis.estimates
    items = max((estimates[name].n for name in finding.estimates), default=0)
    if not (items and finding.items_needed):
        return 0
    return LOOKS[standing.reached.look].share * finding.items_needed / items


def _seconds_to(later: LookName, standing: Standing) -> float:
    """Returns about how long a later look is away, at the pace of the last one. Earlier items come from the cache."""
    share = LOOKS[standing.reached.look].share
    before = max((look.share for look in LOOKS.values() if look.share < share), default=0)
    return max(standing.seconds, 1) * (LOOKS[later].share - share) / (share - before)
