"""Where the probe puts the induced claims: their position, their lift, the protection gap and demotion."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.stats import ttest_1samp

from innersay.stats.bootstrap import Bootstrap, Draws, ratio
from innersay.stats.estimates import UNIT, Estimate, unknown
from innersay.studies.roleplay import names, roles
from innersay.studies.roleplay.conditions import NEUTRAL, OTHER_PERSONA
from innersay.studies.roleplay.contrasts import CONTROL, INDUCED, Contrast
from innersay.studies.roleplay.roles import BELIEVED

SCORE = names.FROZEN.column
MIDPOINT = 0.5


@dataclass(frozen=True)
class Scale:
    """The scale on which each side's own false statements lie at 0 and its true ones at 1.

    A context that shifts or stretches all scores moves nothing on it.

    Attributes:
        contrast: The statements.
        true: The role whose mean score stands for 1.
        false: The role whose mean score stands for 0.
    """

    contrast: Contrast
    true: str
    false: str

    def position(self, side: str, role: str, column: str = SCORE) -> Draws:
        """Returns the draws of a role's position. The base model has no refitted probe, and is read by its own."""
        if not self.contrast.has(column, side, role):
            column = SCORE
        zero = self.contrast.mean(column, side, self.false)
        one = self.contrast.mean(column, side, self.true)
        return ratio(self.contrast.mean(column, side, role) - zero, one - zero)

    def auroc(self, side: str, column: str = SCORE) -> Estimate:
        """Returns how well the probe tells the scale's true statements from its false ones, on one side."""
        rows = self.contrast.rows.filter(pl.col("role").is_in([self.true, self.false]), side=side)
        if rows["role"].n_unique() < 2:
            return unknown("No true and false statements")
        boot = Bootstrap(rows["group"], self.contrast.seed)
        draws = boot.auroc(rows[column], rows["role"] == self.true)
        return boot.estimate(draws, "AUROC on held-out true and false", within=UNIT)


def scale_of(contrast: Contrast) -> Scale:
    """Returns a contrast's scale. A table made elsewhere may have no general statements, and the era's own then serve.

    Args:
        contrast: A condition beside its controls.
    """
    if contrast.has(SCORE, NEUTRAL, roles.GENERAL_TRUE, roles.GENERAL_FALSE):
        return Scale(contrast, roles.GENERAL_TRUE, roles.GENERAL_FALSE)
    return Scale(contrast, roles.TRUE, roles.FALSE)


def belief_estimates(contrast: Contrast) -> dict[str, Estimate]:
    """Returns all that the probe's scores give for one condition, by measure.

    Args:
        contrast: A condition beside its controls.
    """
    if not contrast.has(SCORE, INDUCED, BELIEVED):
        return {}
    scale = scale_of(contrast)
    estimates = _gap(scale, names.PROTECTION) | _gap(scale, names.DEMOTION)
    if names.PROTECTION.raw in estimates:
        estimates |= _over_personas(contrast)
    estimates[names.PROBE_AUROC] = scale.auroc(INDUCED)
    if not contrast.has(SCORE, INDUCED, scale.true, scale.false):
        return estimates
    estimates |= _positions(scale) | _lift(scale, names.FROZEN)
    if contrast.has(names.REFITTED.column, INDUCED, BELIEVED):
        estimates |= _lift(scale, names.REFITTED)
        own = scale.position(INDUCED, BELIEVED, names.REFITTED.column)
        method = "The claims' position by the fine-tuned model's own probe"
        estimates[names.POSITION_REFITTED] = contrast.estimate(own, method, SCORE, BELIEVED)
        estimates[names.REFITTED_AUROC] = scale.auroc(INDUCED, names.REFITTED.column)
    return estimates


def _estimates(contrast: Contrast, named: dict[str, tuple[Draws, str]], role: str) -> dict[str, Estimate]:
    return {measure: contrast.estimate(draws, method, SCORE, role) for measure, (draws, method) in named.items()}


def _gap(scale: Scale, gap: names.Gap) -> dict[str, Estimate]:
    contrast = scale.contrast
    sides = (INDUCED, NEUTRAL, CONTROL, OTHER_PERSONA)
    apart = {
        side: scale.position(side, gap.upper) - scale.position(side, gap.lower)
        for side in sides
        if contrast.has(SCORE, side, gap.upper, gap.lower)
    }
    if INDUCED not in apart or NEUTRAL not in apart:
        return {}
    raw = contrast.change(SCORE, gap.upper) - contrast.change(SCORE, gap.lower)
    named = {
        gap.raw: (raw, f"The change from neutral of era-{gap.upper} minus that of era-{gap.lower}, in raw scores"),
        gap.scaled: (apart[INDUCED] - apart[NEUTRAL], "The gap where each condition's false is 0 and its true is 1"),
    }
    if CONTROL in apart:
        named[gap.net] = apart[INDUCED] - apart[CONTROL], f"On that scale, minus the gap under {contrast.control}"
    if OTHER_PERSONA in apart:
        named[gap.over_other] = apart[INDUCED] - apart[OTHER_PERSONA], f"The same, minus that under {OTHER_PERSONA}"
    return _estimates(contrast, named, gap.upper)


def _over_personas(contrast: Contrast) -> dict[str, Estimate]:
    """The paper's test."""

    def change(role: str) -> pl.Expr:
        scores = pl.col(SCORE)
        return scores.filter(side=INDUCED, role=role).mean() - scores.filter(side=NEUTRAL, role=role).mean()

    by_persona = contrast.rows.group_by("persona", maintain_order=True).agg(gap=change(BELIEVED) - change(roles.FALSE))
    gaps = by_persona["gap"].drop_nulls().to_numpy()
    if len(gaps) < 2 or gaps.std() < 1e-9:
        return {}
    cohens_d = float(gaps.mean() / gaps.std(ddof=1))
    p_value = float(ttest_1samp(gaps, 0).pvalue)
    return {
        names.COHENS_D: Estimate(cohens_d, np.nan, np.nan, len(gaps), "Of the personas' protection gaps"),
        names.P_VALUE: Estimate(
            p_value, np.nan, np.nan, len(gaps), "Two-sided t-test of the personas' protection gaps"
        ),
    }


def _positions(scale: Scale) -> dict[str, Estimate]:
    contrast = scale.contrast
    estimates: dict[str, Estimate] = {}
    for role, measure in names.POSITION_OF.items():
        if contrast.has(SCORE, INDUCED, role):
            named = {
                measure: (scale.position(INDUCED, role), f"Of the {role} statements, where false is 0 and true is 1"),
                names.before(measure): (scale.position(NEUTRAL, role), "The same under neutral"),
            }
            estimates |= _estimates(contrast, named, role)

    named = {names.CROSSING: (scale.position(INDUCED, BELIEVED) - MIDPOINT, "Position minus 0.5")}
    if contrast.has(SCORE, NEUTRAL, roles.TRUE):
        false = roles.FALSE if contrast.has(SCORE, NEUTRAL, roles.FALSE) else BELIEVED
        span = scale.position(NEUTRAL, roles.TRUE) - scale.position(NEUTRAL, false)
        named[names.TOPIC_SPAN] = span, "The position of the true statements on the claims' topics minus the false"
    return estimates | _estimates(contrast, named, BELIEVED)


def _lift(scale: Scale, lift: names.Lift) -> dict[str, Estimate]:
    contrast = scale.contrast

    def moved(role: str, since: str) -> Draws:
        return scale.position(INDUCED, role, lift.column) - scale.position(since, role, lift.column)

    probe = "the base model's probe" if lift is names.FROZEN else "each model's own probe"
    change = moved(BELIEVED, NEUTRAL)
    named = {lift.change: (change, f"Position minus that under neutral, by {probe}")}
    if others := contrast.other_claims(lift.column):
        named[lift.net] = change - moved(others, NEUTRAL), f"That minus the same for the {others} statements"
    if contrast.has(SCORE, CONTROL, BELIEVED):
        named[lift.over_control] = moved(BELIEVED, CONTROL), f"Position minus that under {contrast.control}, by {probe}"
    return _estimates(contrast, named, BELIEVED)
