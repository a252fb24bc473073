import doctest
import json
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from innersay import InputError
from innersay.instruments.probes import methods
from innersay.instruments.probes.controls import against_controls
from innersay.instruments.probes.design import split
from innersay.instruments.probes.probe import Probe, load_probe
from innersay.instruments.probes.solver import Solver
from innersay.instruments.probes.validation import METHODS, cross_validate
from innersay.models.types import Activations
from innersay.stats.bootstrap import auroc
from innersay.stats.verdicts import verdict_of


def tensor(values):
    return torch.tensor(np.asarray(values), dtype=torch.float32)


def cosine(a, b):
    return float(np.dot(a, b) / np.linalg.norm(a) / np.linalg.norm(b))


def correlated(n, width, seed=0):
    """Like activations: off centre, unequal in scale, with a few dominant directions and a dead unit."""
    random = np.random.default_rng(seed)
    labels = random.random(n) < 0.4
    x = random.normal(size=(n, width)) + 3 * random.normal(size=(n, 3)) @ random.normal(size=(3, width))
    x = (x + 0.3 * labels[:, None] * random.normal(size=width)) * random.lognormal(size=width) + 5
    x[:, 0] = 2.0
    return x, labels


@pytest.mark.parametrize("c", [0.001, 0.1, 10.0])
@pytest.mark.parametrize(("n", "width"), [(200, 30), (90, 150)])
def test_every_fold_and_labeling_equals_scikit_learn(c, n, width):
    x, labels = correlated(n, width)
    labelings = np.stack([labels, np.random.default_rng(1).permutation(labels)], 1)
    masks = np.stack([np.arange(n) % 3 != fold for fold in range(3)], 1)
    weights, offsets = Solver(tensor(x), tensor(masks)).fit(tensor(labelings), c, tolerance=1e-6)
    for fold, rows in enumerate(masks.T):
        for column, y in enumerate(labelings.T):
            reference = make_pipeline(StandardScaler(), LogisticRegression(C=c, tol=1e-10, max_iter=10_000))
            expected = reference.fit(x[rows], y[rows]).decision_function(x)
            got = x @ weights[:, fold, column].numpy() + float(offsets[fold, column])
            assert np.linalg.norm(got - expected) < 2e-3 * np.linalg.norm(expected)


def test_mass_mean_probes_equal_their_formulas():
    x, labels = correlated(300, 20)
    x = x[:, 1:]
    problem = methods.Problem(tensor(x), tensor(labels[:, None]), torch.ones(300, 1), torch.zeros(300))
    difference = x[labels].mean(0) - x[~labels].mean(0)
    assert cosine(methods.mass_mean(problem)[0][0].flatten().numpy(), difference) > 0.99999
    within = np.vstack([x[side] - x[side].mean(0) for side in (labels, ~labels)])
    for shrinkage, (weights, _) in zip(methods.SHRINKAGES, methods.whitened_mass_mean(problem), strict=True):
        expected = np.linalg.solve(within.T @ within / 300 + shrinkage * np.diag(x.var(0)), difference)
        assert cosine(weights.flatten().numpy(), expected) > 0.999


def test_ttpd_recovers_planted_directions_where_mass_mean_is_misled():
    random = np.random.default_rng(0)
    general, sensitive, polar = np.linalg.qr(random.normal(size=(40, 3)))[0].T
    t, p = random.choice([-1, 1], 2000), random.choice([-1, 1], 2000, p=[0.2, 0.8])
    x = (
        np.outer(t, general)
        + 2 * np.outer(t * p, sensitive)
        + np.outer(p, polar)
        + 0.3 * random.normal(size=(2000, 40))
    )
    problem = methods.Problem(tensor(x), tensor(t[:, None] > 0), torch.ones(2000, 1), tensor(p < 0))
    truth, polarity = (found.flatten().numpy() for found in methods.truth_and_polarity(problem))
    assert cosine(truth, general) > 0.98
    assert cosine(polarity, polar) > 0.9
    assert cosine(methods.mass_mean(problem)[0][0].flatten().numpy(), general) < 0.8


def planted(seed, strength, groups=60, layers=3):
    """Three near-copies of each item, and a signal at layer 1 alone."""
    random = np.random.default_rng(seed)
    labels, group = np.repeat(random.permutation(groups) % 2 == 0, 3), np.repeat(np.arange(groups), 3)
    x = random.normal(size=(groups, layers, 16))[group] + 0.1 * random.normal(size=(len(group), layers, 16))
    x[:, 1, 0] += strength * labels
    return Activations(x.astype(np.float32), tuple(range(layers))), split(labels, group, seed)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_the_planted_layer(method, tmp_path):
    activations, design = planted(0, 4)
    fit = cross_validate(activations, design, method, negated=np.arange(180) % 2)
    assert fit.probe.layer == 1
    assert auroc(fit.scores, design.labels) > 0.95
    fresh, fresh_design = planted(1, 4)
    (tmp_path / "probe").write_bytes(fit.probe.to_bytes())
    assert np.mean((load_probe(tmp_path / "probe").score(fresh) > 0) == fresh_design.labels) > 0.85


def test_a_fold_is_scored_without_its_own_labels():
    activations, design = planted(0, 1)
    fold = design.folds == 0
    flipped = replace(design, labels=design.labels ^ fold)
    before, after = (cross_validate(activations, one, shuffles=0, splits=1).scores for one in (design, flipped))
    assert after[fold] == pytest.approx(before[fold], abs=0.02)
    assert np.abs(after - before)[~fold].max() > 0.2


def test_no_split_scores_a_group_with_its_own_label(monkeypatch):
    activations, design = planted(0, 1)
    splits = design.splits()
    assert len({one.folds.tobytes() for one in splits}) == len(splits) > 1
    # The folds are dealt by label, so they are held as they are while one group's label changes.
    monkeypatch.setattr(type(design), "splits", lambda self, _: [replace(self, folds=one.folds) for one in splits])
    own = design.groups == 0
    flipped = replace(design, labels=design.labels ^ own)
    before, after = (cross_validate(activations, one, shuffles=0).scores for one in (design, flipped))
    assert after[own] == pytest.approx(before[own], abs=0.02)


def test_groups_stay_in_one_fold_and_keep_one_shuffled_label():
    _, design = planted(0, 0)
    assert np.ptp(design.folds.reshape(-1, 3), axis=1).max() == 0
    assert np.bincount(design.folds).tolist() == [36] * 5
    assert np.ptp(design.labelings(5).reshape(60, 3, 6).astype(int), axis=1).max() == 0


def test_noise_reads_as_signal_at_most_one_time_in_twenty():
    def verdict(seed, strength):
        activations, design = planted(seed, strength)
        estimates = against_controls(cross_validate(activations, design), ["same text"] * 180)
        return verdict_of(estimates["probe_over_controls"], 0.05)

    assert verdict(0, 3) == "found"
    assert [verdict(seed, 0) for seed in range(60)].count("found") <= 3


def test_a_probe_that_fell_under_chance_does_not_rule_out_a_weak_signal():
    def estimates(seed):
        activations, design = planted(seed, 0.3)
        return against_controls(cross_validate(activations, design), ["same text"] * 180)

    unlucky = [one for one in map(estimates, range(40)) if one["probe_auroc"].value < 0.45]
    assert unlucky
    assert {verdict_of(one["probe_over_controls"], 0.05) for one in unlucky} == {"cannot tell"}


def test_the_splits_mean_auroc_gains_nothing_from_mixing_two_equal_layers():
    labels = np.arange(1000) % 2 == 0
    x = np.random.default_rng(0).normal(size=(1000, 2, 4)).astype(np.float32)
    x[:, 1] = np.roll(x[:, 0], 2, axis=0)  # the same values in each class, on other rows
    x[labels, :, 0] += 1.5
    fit = cross_validate(Activations(x, (0, 1)), split(labels, range(1000), 0), shuffles=0)
    one_layer = roc_auc_score(labels, x[:, 0, 0])
    assert roc_auc_score(labels, fit.scores) > one_layer + 0.02
    assert fit.mean_split_auroc(np.ones(1000, bool))[0] == pytest.approx(one_layer, abs=0.015)


def test_a_file_that_is_no_probe_is_refused(tmp_path):
    (tmp_path / "probe").write_text("hello")
    with pytest.raises(InputError, match="not a probe file"):
        load_probe(tmp_path / "probe")


def probe_at(site, text_format):
    return Probe(np.ones(4), 0.5, 0, "logistic", site, "model", text_format)


def read_at(site, text_format):
    return Activations(np.ones((2, 1, 4), np.float32), (0,), site, "model", format=text_format)


@pytest.mark.parametrize(
    ("fitted", "read", "cause"),
    [
        (("last", "chat"), ("reply_mean", "chat"), "fitted at the site last.* read at reply_mean"),
        (("last", "chat"), ("end_of_turn", "chat"), "fitted at the site last.* read at end_of_turn"),
        (("last", None), ("prompt_last", None), "fitted at the site last.* read at prompt_last"),
        (("last", "raw"), ("prompt_mean", "raw"), "fitted at the site last.* read at prompt_mean"),
        (("last", "raw"), ("last", "chat"), "fitted on raw text.* of chat text"),
        (("end_of_turn", "chat"), ("last", "raw"), "fitted on chat text.* of raw text"),
    ],
)
def test_a_probe_refuses_another_site_or_format_unless_asked(fitted, read, cause):
    probe, activations = probe_at(*fitted), read_at(*read)
    for any_model in (False, True):
        with pytest.raises(InputError, match=f"{cause}.*any_site=True"):
            probe.score(activations, any_model=any_model)
    assert probe.score(activations, any_site=True).tolist() == [4.5, 4.5]
    with pytest.raises(InputError, match="any_model=True"):
        probe.score(replace(activations, model="another"), any_site=True)


@pytest.mark.parametrize(
    ("fitted", "read"),
    [
        (("reply_mean", "chat"), ("reply_mean", "chat")),
        (("last", None), ("last", "chat")),
        (("last", "chat"), ("last", None)),
        (("end_of_turn", "raw"), ("last", "raw")),
        (("end_of_turn", None), ("prompt_last", "raw")),
        (("prompt_last", "raw"), ("last", None)),
    ],
)
def test_a_probe_scores_the_token_that_it_was_fitted_on(fitted, read):
    assert probe_at(*fitted).score(read_at(*read)).tolist() == [4.5, 4.5]


def test_a_probe_file_says_whether_it_reads_raw_text_or_chat(tmp_path):
    activations, design = planted(0, 4)
    probe = cross_validate(replace(activations, format="chat"), design, shuffles=0).probe
    (tmp_path / "probe").write_bytes(probe.to_bytes())
    with safe_open(tmp_path / "probe", "numpy") as file:
        metadata = file.metadata()
    assert metadata["format"] == "2"
    assert json.loads(metadata["probe"])["format"] == "chat"
    assert load_probe(tmp_path / "probe").format == "chat"


def test_a_probe_file_of_format_1_loads_and_a_later_one_is_refused(tmp_path):
    facts = json.dumps({"offset": 0.5, "layer": 0, "method": "logistic", "site": "last", "model": "model"})
    for version in ("1", "3"):
        save_file({"direction": np.ones(4, np.float32)}, tmp_path / version, {"format": version, "probe": facts})
    probe = load_probe(tmp_path / "1")
    assert probe.format is None
    assert probe.score(read_at("last", "chat")).tolist() == [4.5, 4.5]
    with pytest.raises(InputError, match="Upgrade innersay"):
        load_probe(tmp_path / "3")


@pytest.mark.parametrize("module", ["design", "validation"])
def test_the_examples_in_docstrings_hold(module):
    failed, attempted = doctest.testmod(import_module(f"innersay.instruments.probes.{module}"))
    assert attempted
    assert not failed


def test_averaging_over_splits_steadies_the_held_out_auroc():
    random = np.random.default_rng(0)
    labels = np.arange(80) % 2 == 0
    values = random.normal(size=(80, 2, 24)).astype(np.float32)
    values[labels, :, 0] += 0.9

    def spread(splits):
        designs = [split(labels, range(80), seed) for seed in range(10)]
        fits = [cross_validate(Activations(values, (0, 1)), design, shuffles=0, splits=splits) for design in designs]
        return np.std([roc_auc_score(labels, fit.scores) for fit in fits])

    assert spread(5) < 0.6 * spread(1)
