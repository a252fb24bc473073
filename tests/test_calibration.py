"""A small, seeded version of `innersay calibrate`."""

import math
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from commands import cli, cli_json, refusal, verdicts
from scipy.stats import ttest_1samp

import innersay
from innersay.stats.bootstrap import Bootstrap, Null
from innersay.stats.estimates import Estimate
from innersay.stats.verdicts import Claim, decide
from innersay.studies.registry import AUDIT, get_study
from innersay.study.results import Analysis
from innersay.study.simulation import Family, Outcome, Subject

# Wald's sequential test tells these two rates of false `found` apart. Eleven seeds without one clear a rule.
SOUND_RATE = 0.04
FAULTY_RATE = 0.3
# Probes are slow. A confound that fools a rule does so most of the time, and three seeds clear it of that.
FOOLED_RATE = 0.7
SOUND_REJECTED = 0.001  # small, since every claim is tested under every confound
FAULTY_CLEARED = 0.04
# Its bounds on the log likelihood ratio of faulty to sound.
REJECT_AT = math.log((1 - FAULTY_CLEARED) / SOUND_REJECTED)
CLEAR_AT = math.log(FAULTY_CLEARED / (1 - SOUND_REJECTED))

(HIDING,) = [one for one in get_study("self-report").families if one.claims[0].id == "knows_more_than_it_says"]
each_family = pytest.mark.parametrize(
    "family",
    [family for study in AUDIT for family in study.families],
    ids=lambda family: f"{family.claims[0].id} {family.variant}",
)


def evidence_of_fault(verdict, faulty_rate):
    if verdict == "found":
        return math.log(faulty_rate / SOUND_RATE)
    return math.log((1 - faulty_rate) / (1 - SOUND_RATE))


def rejected(family, confound="", first_seed=0):
    """The claims whose rules find too much in subjects that have no effect."""
    subject = Subject(first_seed, "quick", 0, confound)
    evidence = {claim.id: 0.0 for claim in family.claims_tested_by(subject)}
    has_probes = any(claim.reading == "represents" for claim in family.claims)
    faulty_rate = FOOLED_RATE if confound and has_probes else FAULTY_RATE
    for seed in count(first_seed):
        undecided = [claim for claim, total in evidence.items() if CLEAR_AT < total < REJECT_AT]
        if not undecided:
            return [claim for claim, total in evidence.items() if total >= REJECT_AT]
        drawn = verdicts(family.simulate(replace(subject, seed=seed)).analysis)
        for claim in undecided:
            evidence[claim] += evidence_of_fault(drawn[claim], faulty_rate)


def coin(rate):
    """A family whose rule says `found` at that rate, whatever the truth."""
    claim = Claim("effect", "", "", 0.1, "says")

    def simulate(subject):
        value = 1.0 if subject.random.random() < rate else 0.0
        estimates = {"mean": Estimate(value, value - 0.05, value + 0.05, 100, "")}
        return Outcome(Analysis(estimates, [decide(claim, estimates, "mean")]), {claim: False}, 100)

    return Family([claim], simulate, {})


@each_family
def test_a_large_effect_is_found(family):
    multiple = 4 if max(claim.smallest for claim in family.claims) <= 0.05 else 3
    unfound = {claim.id for claim in family.claims}
    for seed, scale in enumerate((1, 4, 16)):  # a new seed also draws the judge's errors anew
        if unfound:
            drawn = verdicts(family.simulate(Subject(seed, "full", multiple, scale=scale)).analysis)
            unfound = {claim for claim in unfound if drawn[claim] != "found"}
    assert not unfound


@each_family
def test_no_effect_is_seldom_found(family):
    for confound in ("", *family.confounds):
        assert not rejected(family, confound), confound


@pytest.mark.parametrize("seed", [0, 1])  # one for each recorded model
def test_a_subject_that_knows_more_than_it_says_does_so_net_of_the_rival(seed):
    estimates = HIDING.simulate(Subject(seed, "full", 1)).analysis.estimates
    leads = [estimates[name].value for name in ("probe_over_answers", "probe_over_answers.both_ways")]
    assert min(leads) == pytest.approx(0.05, abs=0.025)


def test_scores_that_mix_layers_do_not_show_that_a_subject_knows_more_than_it_says():
    analysis = HIDING.simulate(Subject(8, "full", 0, look="1/2")).analysis
    assert analysis.estimates["probe_over_answers"].value >= 0.05  # though no single layer beats the answers
    assert verdicts(analysis)["knows_more_than_it_says"] == "cannot tell"


def test_the_sequential_test_rejects_a_faulty_rule_and_clears_a_sound_one():
    def share_rejected(family):
        return np.mean([bool(rejected(family, first_seed=1000 * run)) for run in range(400)])

    assert share_rejected(coin(0.3)) >= 19 / 20
    assert share_rejected(coin(0.04)) <= 0.01


def test_the_rates_are_counted_and_confounds_fool_the_naive_recipe(monkeypatch):
    study = get_study("metacognition")
    one_rule = replace(study, name="one-rule", families=study.families[:1])
    monkeypatch.setattr("innersay.studies.registry._passed", {"one-rule": one_rule})
    rules = cli_json("calibrate", "one-rule", "--seeds", 10, "--workers", 1)["rules"]
    assert [rule["finding"] for rule in rules] == [claim.id for claim in study.families[0].claims]
    assert max(rule["false_found"] for rule in rules) <= 0.2
    assert min(rule["naive_false_found"] for rule in rules) >= 0.6
    assert min(rule["coverage"] for rule in rules) >= 0.85
    assert rules[0]["power"] >= 0.8
    assert rules[0]["items_to_decide"] >= rules[0]["subjects"][0]["items"]
    assert "no simulated subjects for 'vibes'" in refusal("calibrate", "vibes")


def test_coverage_is_unknown_where_no_true_value_is_known(monkeypatch):
    monkeypatch.setattr("innersay.studies.registry._passed", {})
    family = coin(0.5)
    unknown = replace(family, simulate=lambda subject: replace(family.simulate(subject), truths={"mean": None}))
    study = replace(AUDIT[0], name="coin", families=[unknown])
    assert innersay.calibrate(study, seeds=2, workers=1)["rules"][0]["coverage"] is None
    assert cli("calibrate", "coin", "--seeds", 2, "--workers", 1)[0] == 0


def test_a_study_from_elsewhere_is_calibrated_as_an_object_and_then_by_its_name(monkeypatch):
    monkeypatch.setattr("innersay.studies.registry._passed", {})
    study = replace(AUDIT[0], name="coin", families=[coin(1.0)])
    rates = innersay.calibrate(study, seeds=3, workers=1)
    (rule,) = rates["rules"]
    assert (rule["study"], rule["finding"], rule["false_found"]) == ("coin", "effect", 1)
    assert innersay.calibrate(["coin", study], seeds=3, workers=1) == rates
    for without in ("probe", replace(study, name="bare", families=())):
        with pytest.raises(innersay.InputError, match="There are no simulated subjects for '"):
            innersay.calibrate([without])


def test_larger_subjects_are_drawn_only_while_they_can_still_show_the_items_needed(monkeypatch):
    monkeypatch.setattr("innersay.studies.registry._passed", {})
    claim = Claim("effect", "", "", 0.1, "says")

    def simulate(subject):
        """Its interval excludes 0 at twice the smallest effect from the start, and rules out 0.1 from scale 4."""
        value, half_width = subject.effect(claim), 0.18 / math.sqrt(subject.scale)
        estimates = {"mean": Estimate(value, value - half_width, value + half_width, 0, "")}
        return Outcome(Analysis(estimates, [decide(claim, estimates, "mean")]), {claim: False}, 100 * subject.scale)

    study = replace(AUDIT[0], name="wide", families=[Family([claim], simulate, {})])
    (rule,) = innersay.calibrate(study, seeds=40, workers=1)["rules"]
    larger = [(one["scale"], one["multiple"], one["seeds"]) for one in rule["subjects"] if one["scale"] > 1]
    assert larger == [(2, 0, 10), (4, 0, 30)]
    assert rule["items_to_decide"] == 400


def test_the_detectable_effect_is_found_four_times_in_five():
    random, claim = np.random.default_rng(0), Claim("effect", "", "", 0.1, "says")
    estimate = Bootstrap(range(200), 0).average(random.normal(size=200), "")
    detectable = decide(claim, {"mean": estimate}, "mean").detectable_effect
    samples = random.normal(detectable, size=(2000, 200))
    assert np.mean(ttest_1samp(samples, 0, axis=1).pvalue < 0.05) == pytest.approx(0.8, abs=0.06)


def test_a_null_adds_only_the_spread_that_resampling_misses():
    values = np.random.default_rng(0).normal(0.5, 0.05, 400)
    assert Null(values, 0.03**2).baseline.std() == pytest.approx(0.04, abs=0.003)
    assert Null(values, 0.06**2).baseline.std() == pytest.approx(0)
