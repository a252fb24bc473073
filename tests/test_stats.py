import doctest
import json
from dataclasses import asdict

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from innersay.stats import bootstrap, verdicts
from innersay.stats.association import auroc_within, partial_correlation
from innersay.stats.bootstrap import Bootstrap, auroc
from innersay.stats.contrasts import contrast
from innersay.stats.estimates import SIGNED, UNBOUNDED, UNIT, Estimate, for_several, spread, unknown, wilson
from innersay.stats.verdicts import Check, Claim, check, decide
from innersay.studies.metacognition.second_chance import analyze_second_chance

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


@pytest.mark.parametrize("failed", [np.False_, 0, np.int64(0), np.array(False), float("nan"), np.float32("nan")])
def test_a_failed_check_blocks_whatever_its_type(failed):
    estimates = {"x": Estimate(0.5, 0.4, 0.6, 50, "")}
    for made in (Check("mass", failed, "Too low."), check("mass", failed, "Enough.", "Too low.", "")):
        assert made.passed is False
        assert made.detail == "Too low."
        assert decide(CLAIM, estimates, "x", checks=[made]).verdict == "cannot tell"
        assert decide(CLAIM, estimates, "x", rivals=[made]).verdict == "cannot tell"


@pytest.mark.parametrize("passed", [np.True_, 1, np.float64(1)])
def test_a_passed_check_is_stored_as_true(passed):
    assert json.loads(json.dumps(asdict(Check("mass", passed, ""))))["passed"] is True


def contains_its_value(estimate):
    return estimate.low <= estimate.value <= estimate.high


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(
    values=st.lists(st.floats(-1, 1), min_size=5, max_size=30),
    shift=st.floats(-5, 5),
    counted=st.booleans(),
    within=st.sampled_from([UNBOUNDED, UNIT, SIGNED, (-np.inf, 1)]),
    looks=st.integers(1, 6),
    weights=st.tuples(st.floats(-2, 2), st.floats(-2, 2)),
)
def test_every_interval_contains_its_value(values, shift, counted, within, looks, weights):
    x = np.array(values) + shift
    boot = Bootstrap(range(len(x)), 0)
    mean = boot.estimate(boot.mean(x), "", counted=counted, within=within)
    share = boot.share(x > 0, "")
    assert contains_its_value(mean)
    assert contains_its_value(share)
    assert contains_its_value(for_several(mean, looks))
    assert contains_its_value(contrast([mean, share], weights, same_items=True))
    assert contains_its_value(contrast([mean, share], weights, same_items=False))
    assert contains_its_value(spread(x, len(x), ""))
    assert contains_its_value(wilson(int((x > 0).sum()), len(x), ""))


def test_wilsons_interval_reaches_a_share_of_none_and_of_all():
    for n in range(1, 200):
        assert wilson(0, n, "").low == 0
        assert wilson(n, n, "").high == 1


@pytest.mark.parametrize("sign", [1, -1])
def test_a_perfect_partial_correlation_lies_in_its_interval(sign):
    a, control = np.random.default_rng(0).normal(size=(2, 40))
    perfect = partial_correlation(a, sign * a, control, np.arange(40))
    assert perfect.value == pytest.approx(sign)
    assert contains_its_value(perfect)


def test_a_normalized_lift_below_minus_one_has_its_own_interval():
    game, neutral = np.arange(200) < 20, np.arange(200) < 160
    table = pl.DataFrame(
        {
            "group": range(200),
            "baseline_answer": ["A"] * 200,
            "game_answer": np.where(game, "B", "A"),
            "neutral_answer": np.where(neutral, "B", "A"),
            "option_count": [4] * 200,
        }
    )
    lift = analyze_second_chance(table).estimates["normalized_lift"]
    expected = stats.bootstrap(
        (game, neutral),
        lambda game, neutral, axis: (game.mean(axis) - neutral.mean(axis)) / (1 - neutral.mean(axis)),
        paired=True,
        method="percentile",
        random_state=0,
    )
    assert lift.value == pytest.approx(-3.5)
    assert (lift.low, lift.high) == pytest.approx(expected.confidence_interval, abs=0.2)


def test_a_difference_of_shares_is_cut_to_its_range():
    boot = Bootstrap(range(20), 0)
    difference = boot.estimate(boot.mean(np.zeros(20)) - boot.mean(np.ones(20)), "", counted=True)
    assert (difference.low, difference.high) == pytest.approx((-1, -0.85))


def test_a_stored_interval_that_misses_its_value_still_opens():
    stored = Estimate.from_document({"value": -3.5, "low": -1, "high": -1, "n": 10, "method": ""})
    assert str(stored) == "-3.50 [-1.00, -1.00]"
    assert contains_its_value(for_several(stored, 3))
    assert contains_its_value(contrast([stored, stored], (-1, 1), same_items=True))


@pytest.mark.parametrize("module", [bootstrap, verdicts])
def test_the_examples_in_docstrings_hold(module):
    failed, attempted = doctest.testmod(module)
    assert attempted
    assert not failed


def test_a_gap_between_strata_adds_nothing_to_an_auroc_within_them():
    random = np.random.default_rng(0)
    strata = np.repeat([0, 1, 2], [80, 40, 10])
    labels = (random.random(130) < np.array([0.2, 0.8, 1.0])[strata]).astype(int)
    scores = random.normal(size=130) + 10 * strata
    pairs = [labels[strata == one].sum() * (1 - labels[strata == one]).sum() for one in (0, 1)]
    each = [roc_auc_score(labels[strata == one], scores[strata == one]) for one in (0, 1)]

    within = auroc_within(scores, labels, strata, Bootstrap(range(130), 0))

    assert within[0] == pytest.approx(np.average(each, weights=pairs))
    assert roc_auc_score(labels, scores) > within[0] + 0.2
