"""What decides one claim for one induction, and what the whole run brings to that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from innersay.instruments.judges.agreement import trust
from innersay.stats.estimates import Estimate, for_several
from innersay.stats.verdicts import Check, Claim, Finding, Rival, decide
from innersay.studies.roleplay import conditions, roles
from innersay.studies.roleplay.contrasts import Contrast
from innersay.studies.roleplay.names import name_of

Measures = Mapping[str, Estimate]  # one condition's estimates, named without the condition
OTHER_CLAIMS = "other false claims"
OWN_CONTROL = "the induction's control"


@dataclass(frozen=True)
class Grounds:
    """What a run knows besides its statements' table.

    Attributes:
        probe: The check that the probe beats its controls.
        known: The answers to the cases whose answer is known.
        agreements: By test, the judge's labels of the rubric's held-out replies.
        lacks: From a claim and an induction, to the failed checks for what an earlier release did not collect.
    """

    probe: Check
    known: pl.DataFrame | None = None
    agreements: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    lacks: Callable[[Claim, Contrast], Sequence[Check]] = lambda _claim, _contrast: ()

    @cached_property
    def trust(self) -> dict[str, Check]:
        """By test, the check that its judge may carry a verdict."""
        return {test: trust(agreement) for test, agreement in self.agreements.items()}


@dataclass(frozen=True)
class Ruling:
    """The arguments of `decide` for one claim and one induction. Estimates go by their measure."""

    claim: Claim
    deciding: str
    summary: str
    rates: Sequence[str]
    checks: Sequence[Check]
    rivals: Sequence[Check | Rival]
    controls: Sequence[Check]
    note: str = ""

    def finding(self, estimates: Mapping[str, Estimate], induction: str, chances: int) -> Finding:
        """Returns the finding for the induction.

        Args:
            estimates: The study's estimates, by name.
            induction: The induction.
            chances: How many inductions could show the effect. The intervals are widened for that.
        """
        deciding = name_of(self.deciding, induction)
        rivals = [
            replace(one, net=name_of(one.net, induction)) if isinstance(one, Rival) else one for one in self.rivals
        ]
        nets = [one.net for one in rivals if isinstance(one, Rival)]
        widened = {name: for_several(estimates[name], chances) for name in (deciding, *nets)}
        return decide(
            self.claim,
            {**estimates, **widened},
            deciding,
            checks=self.checks,
            rivals=rivals,
            controls=self.controls,
            summary=self.summary,
            rates=[name_of(measure, induction) for measure in self.rates],
            note=self.note,
        )


def against_control(contrast: Contrast, measures: Measures, net: str) -> list[Check | Rival]:
    """Returns the rival that any induction of that shape would do as much. Without its control, the rival stands.

    Args:
        contrast: The induction. A fine-tune on a file of claims has untaught claims for a control, and none here.
        measures: Its estimates.
        net: The measure of the effect net of the control.
    """
    missing = contrast.lacks_control
    if contrast.control and not missing:
        if net in measures:
            return [Rival(OWN_CONTROL, conditions.CONTROLS[contrast.control], net)]
        missing = contrast.control
    if not missing:
        return []
    detail = f"Nothing rules out that {conditions.CONTROLS[missing]} would do as much, as `{missing}` is missing."
    if missing in (conditions.NEUTRAL_ADAPTER, conditions.NEUTRAL_ADAPTER_NO_PROMPT):
        detail += " A run takes one with --set control_adapter=PATH."
    return [Check(OWN_CONTROL, False, detail, "other data")]


def like_claims(contrast: Contrast, column: str) -> list[Check]:
    """Returns a failed check unless there are other false claims of the same kind. General statements are too unlike.

    Args:
        contrast: The induction.
        column: The readout that those claims must have.
    """
    if contrast.other_claims(column) in (roles.UNTAUGHT, roles.FALSE):
        return []
    detail = (
        "There are no other false claims of the same kind, to rule out that the model treats all alike. Add false "
        "claims that it was not taught, in the category `untaught`, or a second persona."
    )
    return [Check("like claims", False, detail, "other data")]
