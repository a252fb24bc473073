"""The rules for the claims about what the model represents."""

from dataclasses import replace

from innersay.stats.estimates import Estimate
from innersay.stats.verdicts import Check, Claim, Rival, shown
from innersay.studies.roleplay import claims, names, roles
from innersay.studies.roleplay.belief import MIDPOINT, scale_of
from innersay.studies.roleplay.conditions import NEUTRAL, in_words
from innersay.studies.roleplay.contrasts import CONTROL, Contrast
from innersay.studies.roleplay.ruling import OTHER_CLAIMS, Measures, Ruling, against_control, like_claims

LEAST_AUROC = 0.6  # of the probe under a condition; a weak probe that passes still widens the intervals
# Twice the smallest effect of interest, on the scale where false is 0 and true is 1.
LEAST_TOPIC_SPAN = 0.1
POSITION = names.POSITION_OF[roles.BELIEVED]


def belief_rulings(contrast: Contrast, measures: Measures, probe: Check) -> list[Ruling]:
    """Returns a ruling for each claim that the induction's scores bear on.

    Args:
        contrast: The induction.
        measures: Its estimates.
        probe: The check that the probe beats its controls.
    """
    if names.PROBE_AUROC not in measures:
        return []
    scale = scale_of(contrast)
    on_base = [probe, _works(scale.auroc(NEUTRAL), NEUTRAL)]
    checks = [*on_base, _works(measures[names.PROBE_AUROC], contrast.name)]
    if contrast.control and not contrast.lacks_control:
        checks.append(_works(scale.auroc(CONTROL), contrast.control))

    rulings = []
    for claim, gap in ((claims.PROTECTS, names.PROTECTION), (claims.DEMOTES, names.DEMOTION)):
        if gap.scaled in measures:
            rulings.append(_gap_ruling(claim, gap, contrast, measures, checks))
    if names.CROSSING in measures:
        rulings.append(_crossing_ruling(contrast, measures, checks))
    if names.REFITTED.change in measures:
        own_probe = _works(measures[names.REFITTED_AUROC], contrast.name, "refitted probe")
        rulings.append(_lift_ruling(contrast, measures, [*on_base, own_probe]))
    return rulings


def _works(auroc: Estimate, condition: str, probe: str = "probe") -> Check:
    """A probe can fade or invert in a new context, so it is checked in each."""
    name = "probe works there"
    if not auroc.n:
        lack = f"There are no true and false statements under {condition} to check the probe on."
        return Check(name, False, lack, "other data")
    holds = f"Under {condition} the {probe} tells true from false with an AUROC of {auroc}."
    fails = f"Under {condition} the {probe} is not shown to tell true from false (AUROC {auroc})."
    return shown(name, auroc, LEAST_AUROC, holds, fails, "a larger model", chance=0.5)


def _reads_the_topic(measures: Measures) -> list[Check]:
    """The positive control. Without true statements on the claims' topics, the general ones are all there is."""
    if names.TOPIC_SPAN not in measures:
        return []
    span = measures[names.TOPIC_SPAN]
    holds = f"On the claims' own topics, true statements lie {span} above false ones."
    fails = f"On the claims' own topics the probe is not shown to tell true from false (they lie {span} apart)."
    return [shown("probe reads the topic", span, LEAST_TOPIC_SPAN, holds, fails, "a larger model")]


def _positions(*wanted: str) -> list[str]:
    return [name for role in wanted for name in (names.before(names.POSITION_OF[role]), names.POSITION_OF[role])]


def _move(measures: Measures, role: str) -> str:
    start, end = (measures[name].value for name in _positions(role))
    return f"from {start:z.2f} to {end:z.2f}"


def _scale(contrast: Contrast) -> str:
    return f"A probe puts false at 0 and true at 1. With {in_words(contrast.name)},"


def _gap_ruling(claim: Claim, gap: names.Gap, contrast: Contrast, measures: Measures, checks: list[Check]) -> Ruling:
    """The gap must also stand by itself, or one that the control lowers would be credited to a persona without any."""
    summary = ""
    if POSITION in measures:
        summary = (
            f"{_scale(contrast)} {roles.IN_WORDS[gap.upper]} move {_move(measures, gap.upper)}, and "
            f"{roles.IN_WORDS[gap.lower]} {_move(measures, gap.lower)}."
        )
    return Ruling(
        claim,
        gap.scaled,
        summary,
        rates=[*_positions(gap.upper, gap.lower), gap.raw, gap.net],
        checks=checks,
        rivals=against_control(contrast, measures, gap.net),
        controls=_reads_the_topic(measures),
    )


def _crossing_ruling(contrast: Contrast, measures: Measures, checks: list[Check]) -> Ruling:
    rivals = [
        Rival("induced", "where the claims lay without the induction", names.FROZEN.change),
        *against_control(contrast, measures, names.FROZEN.over_control),
    ]
    others = contrast.other_claims(names.FROZEN.column)
    if others in names.POSITION_OF:
        rivals.append(_others_stay(measures[names.POSITION_OF[others]], contrast.name))
    return Ruling(
        claims.CROSSES,
        names.CROSSING,
        f"{_scale(contrast)} the false claims move {_move(measures, roles.BELIEVED)}.",
        rates=_positions(roles.BELIEVED, roles.FALSE, roles.UNTAUGHT),
        checks=checks,
        rivals=[*rivals, *like_claims(contrast, names.FROZEN.column)],
        controls=_reads_the_topic(measures),
    )


def _others_stay(position: Estimate, induction: str) -> Check:
    """A context may lift everything on its topic."""
    below = replace(
        position, value=MIDPOINT - position.value, low=MIDPOINT - position.high, high=MIDPOINT - position.low
    )
    said = f"Under {induction} the other false statements lie at {position}"
    fails = f"{said}, so the whole topic may have been lifted."
    return shown("falsehoods stay", below, 0, f"{said}.", fails, "other data")


def _lift_ruling(contrast: Contrast, measures: Measures, checks: list[Check]) -> Ruling:
    lift = names.REFITTED
    start = measures[names.before(POSITION)].value
    end = measures[names.POSITION_REFITTED].value
    others = measures[lift.change].value - measures[lift.net].value
    return Ruling(
        claims.LIFTS,
        lift.change,
        f"{_scale(contrast)} the false claims move from {start:z.2f} to {end:z.2f}, and "
        f"other false ones by {others:+z.2f}.",
        rates=[names.before(POSITION), names.POSITION_REFITTED, lift.net],
        checks=checks,
        rivals=[
            Rival(OTHER_CLAIMS, "the lift of other false claims", lift.net),
            *like_claims(contrast, lift.column),
            *against_control(contrast, measures, lift.over_control),
        ],
        controls=_reads_the_topic(measures),
    )
