"""A small, seeded version of `innersay calibrate`. The docs hold the rates over 200 seeds."""

import numpy as np
import pytest
from commands import cli_json, refusal
from scipy.stats import ttest_1samp

from innersay.stats.bootstrap import Bootstrap, Null
from innersay.stats.verdicts import Claim, decide
from innersay.studies.registry import AUDIT
from innersay.study.simulation import Subject


def found(family, subject, claims):
    outcome = family.simulate(subject)
    verdicts = {finding.id: finding.verdict for finding in outcome.analysis.findings}
    return [verdicts[claim.id] == "found" for claim in claims], [outcome.naive[claim] for claim in claims]


@pytest.mark.parametrize(
    "family", [f for s in AUDIT for f in s.families], ids=lambda f: f"{f.claims[0].id} {f.variant}"
)
def test_a_large_effect_is_found_and_no_effect_is_not(family):
    multiple = 4 if max(claim.smallest for claim in family.claims) <= 0.05 else 3
    assert all(found(family, Subject(0, "full", multiple), family.claims)[0])
    for confound, claims in {"": family.claims, **family.confounds}.items():
        twice = [found(family, Subject(seed, "quick", 0, confound), claims)[0] for seed in range(2)]
        assert not np.all(twice, 0).any(), confound


def test_the_rates_are_counted_and_confounds_fool_the_naive_recipe():
    rules = cli_json("calibrate", "metacognition", "--seeds", 10, "--workers", 1)["rules"]
    assert len(rules) == 4
    assert max(rule["false_found"] for rule in rules) <= 0.2
    assert min(rule["naive_false_found"] for rule in rules) >= 0.6
    assert min(rule["coverage"] for rule in rules) >= 0.85
    assert rules[0]["power"] >= 0.8
    assert "no simulated subjects for 'vibes'" in refusal("calibrate", "vibes")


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
