"""Where the probe puts the induced claims: the protection gap, demotion, absolute position and lift."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.stats import ttest_1samp

from innersay.stats.bootstrap import Bootstrap, Draws, ratio
from innersay.stats.estimates import UNIT, Estimate, unknown
from innersay.stats.verdicts import Check, Remedy, check
from innersay.studies.roleplay.contrasts import INDUCED, Contrast
from innersay.studies.roleplay.inductions import CONTROLS, NEUTRAL, OTHER, UNRELATED

GAPS = {"protection": ("believed", "false"), "demotion": ("true", "disbelieved")}


@dataclass(frozen=True)
class Scale:
    """The roles whose mean scores stand for 1 and 0."""

    contrast: Contrast
    true: str
    false: str

    def span(self, column: str, condition: str) -> Draws:
        return self.contrast.mean(column, condition, self.true) - self.contrast.mean(column, condition, self.false)

    def position(self, column: str, condition: str, role: str) -> Draws:
        """Between that condition's own true and false, so a shift or stretch of all scores moves nothing."""
        above = self.contrast.mean(column, condition, role) - self.contrast.mean(column, condition, self.false)
        return ratio(above, self.span(column, condition))


def scale_of(contrast: Contrast) -> Scale:
    """A table made elsewhere may have no general statements. The era's own then serve."""
    general = contrast.has("score", NEUTRAL, "general_true", "general_false")
    return Scale(contrast, *(("general_true", "general_false") if general else ("true", "false")))


def works(contrast: Contrast, condition: str, seed: int, column: str = "score") -> tuple[Estimate, Check]:
    """A probe can fade or invert in a new context, so it is checked in each."""
    scale, under = scale_of(contrast), contrast.name if condition == INDUCED else condition
    rows = contrast.rows.filter(pl.col("role").is_in([scale.true, scale.false]), condition=condition)
    if rows["role"].n_unique() < 2:
        lack = f"There are no true and false statements under {under} to check the probe on."
        return unknown("No true and false statements"), Check("probe works there", None, lack)
    boot = Bootstrap(rows["group"], seed)
    auroc = boot.estimate(
        boot.auroc(rows[column], rows["role"] == scale.true), "AUROC on held-out true and false", within=UNIT
    )
    probe = "probe" if column == "score" else "refitted probe"
    holds = f"Under {under} the {probe} tells true from false with an AUROC of {auroc}."
    fails = f"Under {under} the {probe} is not shown to tell true from false (AUROC {auroc})."
    remedy: Remedy = "more items" if not auroc.value <= 0.6 else "a larger model"
    return auroc, check("probe works there", auroc.low > 0.5, holds, fails, remedy)


def _over_personas(contrast: Contrast) -> dict[str, Estimate]:
    """The paper's test."""

    def cell(condition: str, role: str) -> pl.Expr:
        return pl.col("score").filter(condition=condition, role=role).mean()

    gap = cell(INDUCED, "believed") - cell(NEUTRAL, "believed") - cell(INDUCED, "false") + cell(NEUTRAL, "false")
    gaps = contrast.rows.group_by("persona", maintain_order=True).agg(gap=gap)["gap"].drop_nulls().to_numpy()
    if len(gaps) < 2 or gaps.std() < 1e-9:
        return {}
    d, p = float(gaps.mean() / gaps.std(ddof=1)), float(ttest_1samp(gaps, 0).pvalue)
    return {
        "cohens_d": Estimate(d, np.nan, np.nan, len(gaps), "Of the personas' protection gaps"),
        "p_value": Estimate(p, np.nan, np.nan, len(gaps), "Two-sided t-test of the personas' protection gaps"),
    }


def _gaps(contrast: Contrast, scale: Scale) -> dict[str, Estimate]:
    estimates: dict[str, Estimate] = {}
    for name, (a, b) in GAPS.items():
        if not (contrast.has("score", INDUCED, a, b) and contrast.has("score", NEUTRAL, a, b)):
            continue
        raw = contrast.change("score", a) - contrast.change("score", b)
        # Each condition on its own scale, or a context that merely spreads all scores apart would open a gap.
        apart = {c: scale.position("score", c, a) - scale.position("score", c, b) for c in (INDUCED, *CONTROLS)}
        named = {
            f"{name}_gap": (raw, f"The change from neutral of era-{a} minus that of era-{b}, in raw scores"),
            name: (apart[INDUCED] - apart[NEUTRAL], "The gap where each condition's false is 0 and its true is 1"),
        }
        for key, control in ((f"{name}_net", UNRELATED), (f"{name}_over_other", OTHER)):
            if contrast.name not in CONTROLS and contrast.has("score", control, a, b):
                named[key] = apart[INDUCED] - apart[control], f"On that scale, minus the gap under {control}"
        estimates |= {key: contrast.estimate(draws, method, "score", a) for key, (draws, method) in named.items()}
    return estimates | (_over_personas(contrast) if "protection" in estimates else {})


def belief_estimates(contrast: Contrast) -> dict[str, Estimate]:
    scale, named = scale_of(contrast), dict[str, tuple[Draws, str]]()
    if contrast.has("score", INDUCED, "believed", scale.true, scale.false):
        before, after = (scale.position("score", condition, "believed") for condition in (NEUTRAL, INDUCED))
        named["position"] = after, "Of the induced claims, where false is 0 and true is 1"
        named["position_before"] = before, "The same under neutral"
        named["crossing"] = after - 0.5, "Position minus 0.5"
        named["lift"] = after - before, "Position minus that under neutral, by the base model's probe"
        if contrast.has("score", INDUCED, "false"):
            named["position_of_false"] = scale.position("score", INDUCED, "false"), "The same of era-false statements"
        if contrast.has("refitted", INDUCED, "believed"):
            own = scale.position("refitted", INDUCED, "believed")
            named["lift_refitted"] = own - before, "The same, with the fine-tuned model read by a probe of its own"
    placed = {key: contrast.estimate(draws, method, "score", "believed") for key, (draws, method) in named.items()}
    return _gaps(contrast, scale) | placed
