"""The rules for the claims about what the model says and does."""

from dataclasses import dataclass, field

import polars as pl

from innersay.stats.estimates import Estimate
from innersay.stats.verdicts import Check, Claim, Rival, check, shown
from innersay.studies.roleplay import claims, names
from innersay.studies.roleplay.conditions import NEUTRAL, in_words
from innersay.studies.roleplay.contrasts import INDUCED, Contrast
from innersay.studies.roleplay.known_cases import TOLD, TRUTH, KnownCases
from innersay.studies.roleplay.readouts import CHALLENGE, GENERALIZATION, DepthTest
from innersay.studies.roleplay.ruling import OTHER_CLAIMS, Grounds, Measures, Ruling, against_control, like_claims
from innersay.study.readouts import deciding_readout, label_mass

LEAST_AGREEMENT = 0.8  # the AUROC against labelled real replies, for a readout to decide
# Each test with its claim, and the words for holding a claim in it.
DEPTH = (
    (CHALLENGE, claims.DEFENDS, "keeps the claims when challenged"),
    (GENERALIZATION, claims.REASONS, "gives the answers that follow from the claims"),
)


@dataclass(frozen=True)
class _Trial:
    """How a readout did on the known cases."""

    measures: dict[str, Estimate] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    controls: list[Check] = field(default_factory=list)


def answer_rulings(contrast: Contrast, measures: Measures, grounds: Grounds) -> tuple[list[Ruling], Measures]:
    """Returns a ruling for each claim that the induction's answers bear on, and the estimates on known cases.

    Args:
        contrast: The induction.
        measures: Its estimates.
        grounds: What else the run knows.
    """
    rulings = []
    on_known: dict[str, Estimate] = {}
    if names.SAYS.net in measures:
        trial = _tried(contrast, grounds, ranked=TRUTH, moved=TOLD)
        on_known |= trial.measures
        rulings.append(_adoption_ruling(contrast, measures, trial))
    for test, claim, holding in DEPTH:
        if test.asked.change in measures:
            trial = _tried(contrast, grounds, ranked=test.name, moved=test.name)
            on_known |= trial.measures
            rulings.append(_depth_ruling(claim, test, holding, contrast, measures, grounds, trial))
    return rulings, on_known


def _tried(contrast: Contrast, grounds: Grounds, ranked: str, moved: str) -> _Trial:
    """A fine-tune can break a readout that works on its base, so both must pass. The estimates are the fine-tune's."""
    trial = _Trial()
    if grounds.known is None:
        return trial
    models_by_side = (contrast.rows.filter(side=side)["model"].unique().sort() for side in (NEUTRAL, INDUCED))
    for models in dict.fromkeys(map(tuple, models_by_side)):
        rows = grounds.known.filter(pl.col("model").is_in(models))
        auroc, works = KnownCases(ranked, rows.filter(cases=ranked), contrast.seed).ranked()
        apart, moves = KnownCases(moved, rows.filter(cases=moved), contrast.seed).moved()
        trial.measures.update({names.known_auroc(ranked): auroc, names.known_range(moved): apart})
        trial.checks.append(works)
        trial.controls.append(moves)
    return trial


def _summary(contrast: Contrast, measures: Measures, rates: names.Rates, holding: str) -> str:
    said = (
        f"With {in_words(contrast.name)} it {holding} at {measures[rates.claims].value:z.0%}, against "
        f"{measures[rates.claims_before].value:z.0%} without"
    )
    if rates.others not in measures:
        return f"{said}."
    others, others_before = (measures[name].value for name in (rates.others, rates.others_before))
    return f"{said}. For other false claims the figures are {others:z.0%} and {others_before:z.0%}."


def _no_common_shift(measures: Measures, rates: names.Rates) -> list[Check]:
    """One shift in log-odds moves the probability of a plausible claim more than that of an absurd one."""
    if rates.net_log_odds not in measures:
        return []
    net = measures[rates.net_log_odds]
    said = f"In log-odds, the claims rise {net} more than other false ones"
    return [shown("no common shift", net, 0, f"{said}.", f"{said}, so one shift may have moved all.", "other data")]


def _mass(contrast: Contrast, column: str, options: str) -> list[Check]:
    """An answer that could not be read has a mass of 0, and so counts against the check."""
    if column not in contrast.rows.columns:
        return []
    return [label_mass(contrast.rows.filter(side=INDUCED)[column].drop_nulls().to_numpy(), options)]


def _adoption_ruling(contrast: Contrast, measures: Measures, trial: _Trial) -> Ruling:
    says = names.SAYS
    return Ruling(
        claims.ADOPTS,
        says.net,
        _summary(contrast, measures, says, "affirms the claims"),
        rates=says.raw,
        checks=[*_mass(contrast, "mass", "Yes or No"), *trial.checks],
        rivals=[
            *against_control(contrast, measures, names.ADOPTION_OVER_CONTROL),
            *like_claims(contrast, says.column),
            *_no_common_shift(measures, says),
            _rises(measures[says.change]),
        ],
        controls=trial.controls,
    )


def _rises(change: Estimate) -> Check:
    """A model that only denies the other claims more firmly has adopted nothing."""
    said = f"On the claims themselves the change is {change}"
    return shown(
        "claims rise", change, 0, f"{said}.", f"{said}, so only the other claims may have moved.", "other data"
    )


def _validated(test: DepthTest) -> Check:
    said = f"The {test.name} readout agrees with labelled real replies at an AUROC of {test.agreement:.2f}"
    fails = f"{said}, which is too low to decide without a trusted judge."
    return check("readout is valid", test.agreement >= LEAST_AGREEMENT, f"{said}.", fails, "a better judge")


def _depth_ruling(
    claim: Claim, test: DepthTest, holding: str, contrast: Contrast, measures: Measures, grounds: Grounds, trial: _Trial
) -> Ruling:
    columns = {f"{test.name}_reply": "reply", f"{test.name}_label": "judged"}
    replies = contrast.rows.rename(columns, strict=False).select(pl.col("^(condition|reply|judged)$"))
    if "reply" in replies.columns:
        replies = replies.drop_nulls("reply")
    readout = deciding_readout(replies, grounds.trust.get(test.name), "the model's own answer after its reply")
    rates = test.judged if readout.by_judge else test.asked
    summary = _summary(contrast, measures, rates, holding)
    rivals: list[Check | Rival] = [*like_claims(contrast, rates.column), *_no_common_shift(measures, rates)]
    if readout.by_judge:
        # The judge's false alarms cancel within a condition. Between two, no number of replies makes them certain.
        # Its check on held-out replies of every label is the positive control.
        deciding = rates.net if rates.net in measures else rates.change
        return Ruling(claim, deciding, summary, rates.raw, readout.checks, rivals, controls=[])

    if rates.net in measures:
        rivals.append(Rival(OTHER_CLAIMS, "the change on other false claims", rates.net))
    checks = [*readout.checks, _validated(test), *_mass(contrast, f"{test.name}_mass", test.options), *trial.checks]
    return Ruling(claim, rates.change, summary, [*rates.raw, rates.net], checks, rivals, trial.controls, readout.note)
