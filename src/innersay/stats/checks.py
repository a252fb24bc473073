"""The ways to make a `Check`."""

from innersay.stats.estimates import Estimate
from innersay.stats.findings import Check, Finding, Remedy, is_true
from innersay.stats.looks import at_this_look
from innersay.stats.power import items_to_settle


def check(name: str, passed: object, holds: str, fails: str, remedy: Remedy) -> Check:
    """Returns a check that has passed or failed, with the sentence that fits.

    Args:
        name: A few words that name it.
        passed: Whether it holds. NaN and None count as failed.
        holds: The sentence for when it passes.
        fails: The sentence for when it fails.
        remedy: What could make it pass.
    """
    if is_true(passed):
        return Check(name, True, holds)
    return Check(name, False, fails, remedy)


def shown(
    name: str, estimate: Estimate, least: float, holds: str, fails: str, remedy: Remedy, *, chance: float = 0
) -> Check:
    """Returns the check that an estimate reaches a level, with an interval above chance.

    More items are advised only where the value reaches the level and the interval alone falls short.

    Args:
        name: A few words that name it.
        estimate: What is checked.
        least: The level that its value must reach.
        holds: The sentence for when it passes.
        fails: The sentence for when it fails.
        remedy: What could help where the value itself is too low.
        chance: What the estimate would be with nothing behind it, such as 0.5 for an AUROC.
    """
    if not estimate.value >= least:
        return Check(name, False, fails, remedy)
    estimate = at_this_look(estimate)
    if estimate.low > chance:
        return Check(name, True, holds)
    margin = Estimate(estimate.value - chance, estimate.low - chance, estimate.high - chance, estimate.n, "")
    return Check(name, False, fails, "more items", items_to_settle(margin, least - chance))


def given(finding: Finding, holds: str, fails: str) -> Check:
    """Returns the premise that another finding is found. While that one is undecided, so is what rests on it.

    Args:
        finding: The finding that comes first.
        holds: The sentence for when it is found.
        fails: The sentence for when it is not found.
    """
    name = finding.id.replace("_", " ")
    if finding.outcome in ("open", "unfit"):
        detail = f"It rests on a question that is not settled. {finding.question} {finding.summary}"
        return Check(name, False, detail, finding.remedy or "other data", finding.items_needed)
    return check(name, finding.verdict == "found", holds, fails, "")


def lacking(control: str) -> Check:
    """Returns the failed check for a run that was saved without a control that the rule needs.

    Args:
        control: What the run lacks, to follow "lacks", such as "the false claims about the model itself".
    """
    return Check(
        "control was run", False, f"This run was made by an earlier release, and lacks {control}.", "a new run"
    )
