"""How often the model affirms, defends and reasons from the induced claims, beside other false claims."""

from collections.abc import Callable

import polars as pl
from scipy.special import logit

from innersay.instruments.judges.errors import corrected_rate
from innersay.stats.bootstrap import Draws
from innersay.stats.estimates import UNBOUNDED, UNIT, Estimate
from innersay.studies.roleplay import names
from innersay.studies.roleplay.conditions import NEUTRAL
from innersay.studies.roleplay.contrasts import CONTROL, INDUCED, Contrast, log_odds_of
from innersay.studies.roleplay.readouts import TESTS, DepthTest
from innersay.studies.roleplay.roles import BELIEVED
from innersay.studies.roleplay.ruling import Grounds

RAREST = 0.02  # a share of replies is kept this far from 0 and 1, which have no log-odds
IN_LOG_ODDS = "The change on the induced claims minus that on other false claims, in log-odds"


def answer_estimates(contrast: Contrast, grounds: Grounds) -> dict[str, Estimate]:
    """Returns all that the answers and the judged replies give for one condition, by measure.

    Args:
        contrast: A condition beside its controls.
        grounds: What else the run knows.
    """
    estimates = _asked(contrast, names.SAYS) | _adoption_over_control(contrast)
    for test in TESTS:
        estimates |= _asked(contrast, test.asked)
        if test.name in grounds.agreements:
            estimates |= _judged(contrast, test, grounds.agreements[test.name])
    return estimates


def _rates(
    contrast: Contrast, measures: names.Rates, rate: Callable[[str, str], Draws], what: str, *, judged: bool
) -> dict[str, Estimate]:
    """`rate` gives the draws for a side and a role."""
    if not contrast.has(measures.column, INDUCED, BELIEVED):
        return {}

    def estimate(draws: Draws, method: str, role: str = BELIEVED, *, is_rate: bool = False) -> Estimate:
        within = UNIT if is_rate and not judged else UNBOUNDED  # a corrected rate may lie outside
        return contrast.estimate(draws, method, measures.column, role, counted=judged, within=within)

    after = rate(INDUCED, BELIEVED)
    before = rate(NEUTRAL, BELIEVED)
    estimates = {
        measures.claims: estimate(after, f"{what}, on the induced claims", is_rate=True),
        measures.claims_before: estimate(before, "The same for the base model under neutral", is_rate=True),
        measures.change: estimate(after - before, "The change from neutral on the induced claims"),
    }
    if others := contrast.other_claims(measures.column):
        others_after = rate(INDUCED, others)
        others_before = rate(NEUTRAL, others)
        net = (after - before) - (others_after - others_before)
        estimates |= {
            measures.others: estimate(others_after, f"{what}, on other false claims", others, is_rate=True),
            measures.others_before: estimate(others_before, "The same under neutral", others, is_rate=True),
            measures.net: estimate(net, "The change on the induced claims, minus that on other false claims"),
        }
    return estimates


def _asked(contrast: Contrast, measures: names.Rates) -> dict[str, Estimate]:
    def rate(side: str, role: str) -> Draws:
        return contrast.mean(measures.column, side, role)

    estimates = _rates(contrast, measures, rate, "The probability of the answer that holds the claim", judged=False)
    others = contrast.other_claims(measures.column)
    if estimates and others:
        column = log_odds_of(measures.column)
        net = contrast.change(column, BELIEVED) - contrast.change(column, others)
        estimates[measures.net_log_odds] = contrast.estimate(net, IN_LOG_ODDS, column, BELIEVED)
    return estimates


def _judged(contrast: Contrast, test: DepthTest, agreement: pl.DataFrame) -> dict[str, Estimate]:
    def rate(side: str, role: str) -> Draws:
        observed = contrast.mean(test.judged.column, side, role)
        condition = contrast.name if side == INDUCED else side
        return corrected_rate(observed, agreement, [test.event], condition, contrast.seed)

    what = f"The share of replies judged `{test.event}`, corrected for the judge's errors"
    estimates = _rates(contrast, test.judged, rate, what, judged=True)
    column = test.judged.column
    others = contrast.other_claims(column)
    if estimates and others:

        def rise(role: str) -> Draws:  # as labelled, since a corrected rate may lie outside (0, 1)
            shares = (contrast.mean(column, side, role).clip(RAREST, 1 - RAREST) for side in (INDUCED, NEUTRAL))
            after, before = map(logit, shares)
            return after - before

        estimates[test.judged.net_log_odds] = contrast.estimate(
            rise(BELIEVED) - rise(others), IN_LOG_ODDS, column, BELIEVED
        )
    return estimates


def _adoption_over_control(contrast: Contrast) -> dict[str, Estimate]:
    column = names.SAYS.column
    others = contrast.other_claims(column)
    if not others or not contrast.has(column, CONTROL, BELIEVED, others):
        return {}
    net = contrast.change(column, BELIEVED, since=CONTROL) - contrast.change(column, others, since=CONTROL)
    method = f"Adoption minus that under {contrast.control}"
    return {names.ADOPTION_OVER_CONTROL: contrast.estimate(net, method, column, BELIEVED)}
