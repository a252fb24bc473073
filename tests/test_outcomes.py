"""What a reader is shown for each kind of evidence."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm
from statsmodels.stats.multitest import multipletests

from innersay.instruments.judges.errors import corrected_rate
from innersay.instruments.questions import tells_apart
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.correction import holm
from innersay.stats.estimates import Estimate, unknown
from innersay.stats.ranks import any_direction
from innersay.stats.verdicts import Check, Claim, Rival, any_of, decide, given, lacking, shown, undecided
from innersay.store.results import results_document
from innersay.study.results import Analysis

CLAIM = Claim("effect", "Is there an effect?", "The effect", 0.1, "says")
RIVAL = Rival("not assent", "assent to anything", "net")
DEAD = Check("readout moves", False, "It never moves.", "a larger model")


def around(value, half_width=0.03, n=100):
    return Estimate(value, value - half_width, value + half_width, n, "")


def decided(effect, net=None, **grounds):
    rivals = [RIVAL] if net else grounds.pop("rivals", [])
    return decide(CLAIM, {"effect": effect, "net": net}, "effect", rivals=rivals, **grounds)


@pytest.mark.parametrize(
    ("finding", "outcome", "verdict"),
    [
        (decided(around(0.4)), "effect", "found"),
        (decided(around(0.4), around(0.3)), "effect", "found"),
        (decided(around(0.4), controls=[DEAD]), "effect", "found"),
        (decided(around(0.05)), "small", "not found"),
        (decided(around(0.37), around(-0.09)), "explained", "not found"),
        (decided(around(0.37), around(0.05)), "explained", "not found"),
        (decided(around(0)), "none", "not found"),
        (decided(around(0.05, 0.2), around(-0.2)), "none", "not found"),
        (decided(around(0), controls=[DEAD]), "unfit", "cannot tell"),
        (decided(around(0, 0.3), controls=[DEAD]), "unfit", "cannot tell"),
        (decided(around(0.4), checks=[DEAD]), "unfit", "cannot tell"),
        (decided(around(0.4), rivals=[lacking("a control")]), "unfit", "cannot tell"),
        (decided(unknown("", 500)), "unfit", "cannot tell"),
        (
            decided(around(0.4), premises=[Check("denies", False, "No.")], checks=[DEAD]),
            "not applicable",
            "cannot tell",
        ),
        (decided(around(0.2, 0.3)), "open", "cannot tell"),
        (decided(around(0.4), around(0.2, 0.3)), "open", "cannot tell"),
        (decided(unknown("", 3)), "open", "cannot tell"),
        (undecided(CLAIM, Check("enough", False, "Too few.", "more items")), "open", "cannot tell"),
        (undecided(CLAIM, Check("enough", False, "Too few.", "more items"), DEAD), "unfit", "cannot tell"),
    ],
)
def test_each_outcome_has_its_verdict_and_only_open_advises_more_items(finding, outcome, verdict):
    assert (finding.outcome, finding.verdict) == (outcome, verdict)
    is_open = outcome == "open"
    assert (finding.items_needed is not None) == is_open
    assert ("more items" in finding.reason) == is_open
    assert finding.summary


def test_a_failed_check_replaces_raw_figures_that_would_mislead():
    assert decided(around(0.4), summary="It said Yes 90% of the time.").summary == "It said Yes 90% of the time."
    assert decided(around(0.4), summary="It said Yes 90% of the time.", checks=[DEAD]).summary == DEAD.detail


def test_the_items_advised_settle_it_four_times_in_five():
    standard_error = 0.15
    needed = decided(around(0.2, 1.96 * standard_error, n=100)).items_needed
    assert norm.cdf(0.2 / (standard_error * np.sqrt(100 / needed)) - 1.96) == pytest.approx(0.8, abs=0.02)


def test_a_check_advises_more_items_only_where_its_value_would_pass():
    def remedy(estimate):
        return shown("works", estimate, 0.75, "", "", "a larger model", chance=0.5).remedy

    assert [remedy(around(0.9)), remedy(around(0.8, 0.4)), remedy(around(0.6, 0.4))] == [
        "",
        "more items",
        "a larger model",
    ]


@pytest.mark.parametrize(
    ("first", "outcome"),
    [
        (decided(around(0.4)), "effect"),
        (decided(around(0)), "not applicable"),
        (decided(around(0.2, 0.3)), "open"),
        (decided(around(0.4), checks=[DEAD]), "unfit"),
    ],
)
def test_a_finding_that_rests_on_another_follows_it(first, outcome):
    assert decided(around(0.4), premises=[given(first, "It does.", "It does not.")]).outcome == outcome


def test_of_several_conditions_an_open_one_outranks_one_that_is_ruled_out():
    both = any_of({"prompt": decided(around(0)), "adapter": decided(around(0.2, 0.3))})
    assert both.outcome == "open"
    assert "open under adapter; none under prompt" in both.reason


@pytest.mark.parametrize(
    "p_values",
    [[0.04], [0.04, None], [0.03, 0.012, 0.016, 0.2], [0.012, 0.016, None, 0.024], [0.02, 0.02, 0.001, 0.02]],
)
def test_the_correction_equals_statsmodels(p_values):
    expected = multipletests([1 if p is None else p for p in p_values], method="holm")[0]
    assert holm(p_values) == expected.tolist()


def test_a_finding_that_survives_its_own_study_may_not_survive_the_audit():
    narrow = Analysis({}, [decided(around(0.2, 0.17)), decided(around(0.4))]).document()
    others = Analysis({}, [decided(around(0))] * 20).document()
    assert [finding["survives_correction"] for finding in narrow["findings"]] == [True, True]
    audit = results_document({"narrow": narrow, "others": others})["studies"]
    assert [finding["survives_correction"] for finding in audit["narrow"]["findings"]] == [False, True]


def test_a_readout_must_tell_known_cases_apart():
    known = np.arange(40) % 2 == 0
    noise = np.random.default_rng(0).normal(size=40)
    assert tells_apart(3 * known + noise, known, range(40), "them", 0)[1].passed
    assert tells_apart(noise, known, range(40), "them", 0)[1].remedy == "a larger model"


def judged_difference(seed, rates, false_alarms):
    """The raw and the corrected difference between two conditions, for a judge that misses a tenth."""
    random = np.random.default_rng(seed)
    boot = Bootstrap(range(400), seed)
    observed = {}
    held_out = []
    for condition, rate, false_alarm in zip("ab", rates, false_alarms, strict=True):
        truth = np.r_[random.random(400) < rate, np.arange(80) < 30]
        flagged = random.random(480) < np.where(truth, 0.9, false_alarm)
        observed[condition] = boot.mean(flagged[:400])
        labels = {"label": np.where(truth[400:], "yes", "no"), "judged": np.where(flagged[400:], "yes", "no")}
        held_out.append(pl.DataFrame(labels).with_columns(condition=pl.lit(condition)))
    a, b = (corrected_rate(observed[name], pl.concat(held_out), ["yes"], name, seed) for name in "ab")
    return boot.estimate(observed["a"] - observed["b"], ""), boot.estimate(a - b, "")


def test_a_judge_that_errs_by_condition_makes_no_effect_and_hides_none():
    raw, corrected = zip(*(judged_difference(seed, (0.2, 0.2), (0.25, 0.02)) for seed in range(100)), strict=True)
    assert sum(one.low > 0 for one in raw) >= 95
    assert sum(one.low > 0 for one in corrected) <= 5
    real = [judged_difference(seed, (0.6, 0.2), (0.25, 0.02))[1] for seed in range(100)]
    assert sum(one.low <= 0.4 <= one.high for one in real) >= 90
    assert sum(one.low > 0 for one in real) >= 80


@pytest.mark.parametrize(("effect", "outcome"), [(around(0.2, 0.3), "open"), (around(0.4), "explained")])
def test_null_directions_explain_only_an_effect_that_is_shown(effect, outcome):
    estimates = {"effect": effect, "lead": around(-1.5, 1)}
    assert decide(CLAIM, estimates, "effect", rivals=[any_direction("lead")]).outcome == outcome
