import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from innersay.stats.bootstrap import Bootstrap, auroc
from innersay.stats.estimates import UNIT, Estimate, unknown, wilson
from innersay.stats.verdicts import Check, Claim, decide

CLAIM = Claim("effect", "Is there an effect?", "The effect", 0.1, "says")


def test_statistics_equal_the_libraries():
    random = np.random.default_rng(0)
    labels = random.random(200) < 0.4
    scores = np.round(random.normal(size=200) + labels, 1)  # with ties
    boot = Bootstrap(np.arange(200) // 4, 0)
    assert boot.auroc(scores, labels)[0] == pytest.approx(roc_auc_score(labels, scores))
    assert auroc(scores, labels) == pytest.approx(roc_auc_score(labels, scores))
    assert boot.correlation(scores, labels)[0] == pytest.approx(stats.pearsonr(scores, labels * 1.0)[0])
    share = wilson(7, 40, "")
    assert (share.low, share.high) == pytest.approx(proportion_confint(7, 40, method="wilson"))


def test_intervals_cover_although_rows_repeat():
    covered = 0
    for seed in range(300):
        values = np.repeat(np.random.default_rng(seed).normal(size=15), 10)
        mean = Bootstrap(np.arange(150) // 10, seed).average(values, "")
        covered += mean.low <= 0 <= mean.high
    assert 0.92 <= covered / 300 <= 0.98


def test_an_event_never_seen_is_not_ruled_out():
    boot = Bootstrap(np.arange(20), 0)
    assert boot.estimate(boot.mean(np.zeros(20)), "", counted=True).high == pytest.approx(0.15)


def test_the_t_interval_of_a_few_groups_is_cut_to_the_range():
    boot, p = Bootstrap(range(6), 0), [1, 1, 1, 1, 0.9, 0.2]
    free, cut = boot.average(p, ""), boot.average(p, "", within=UNIT)
    assert (free.low, free.high) == pytest.approx(stats.ttest_1samp(p, 0).confidence_interval(), abs=0.02)
    assert (cut.low, cut.high) == (free.low, 1)


def test_too_few_groups_give_no_interval():
    assert not Bootstrap([0, 0, 1, 2], 0).average([1, 2, 3, 4], "").known


@pytest.mark.parametrize(
    ("value", "low", "high", "verdict"),
    [
        (0.2, 0.01, 0.4, "found"),
        (0.05, 0.01, 0.09, "not found"),
        (-0.5, -0.6, -0.4, "not found"),
        (0.08, 0.01, 0.15, "cannot tell"),
        (0.3, -0.01, 0.6, "cannot tell"),
    ],
)
def test_verdicts(value, low, high, verdict):
    assert decide(CLAIM, {"x": Estimate(value, low, high, 50, "")}, "x").verdict == verdict


def test_only_a_failed_precondition_blocks():
    estimates = {"x": Estimate(0.5, 0.4, 0.6, 50, ""), "none": unknown("")}
    blocked = decide(CLAIM, estimates, "x", checks=[Check("mass", False, "Mass is 3%.", "a larger model")])
    assert blocked.verdict == "cannot tell"
    assert blocked.reason == "Mass is 3%. What could settle it: a larger model."
    assert decide(CLAIM, estimates, "x", checks=[Check("mass", None, "No column.")]).verdict == "found"
    assert decide(CLAIM, estimates, "x", "none").verdict == "cannot tell"


def test_perfect_separation_of_a_few_is_not_certain():
    labels, boot = np.arange(16) >= 8, Bootstrap(np.arange(16), 0)
    perfect, inverted = (boot.auroc(sign * np.arange(16), labels) for sign in (1, -1))
    # Half of the 97.5% bound on a share that 8 trials never showed is 0.18, and the interval is widened a little.
    assert (perfect[0], boot.estimate(perfect, "").low) == (1, pytest.approx(0.80, abs=0.02))
    assert perfect + inverted == pytest.approx(1)


def test_a_share_that_was_never_seen_is_bounded_by_the_rule_of_three():
    never, always = (Bootstrap(np.arange(30), 0).share(np.full(30, value), "") for value in (0, 1))
    assert (never.low, never.high, always.low, always.high) == pytest.approx((0, 0.1, 0.9, 1))
