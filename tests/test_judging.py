"""Who labels a run's replies, and what becomes of a study when nobody does."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from commands import cli, cli_json, refusal

import innersay
from innersay.instruments.probes.design import split
from innersay.instruments.probes.validation import cross_validate
from innersay.models.entailment import Entailment
from innersay.stats.verdicts import Check
from innersay.studies.registry import get_study
from innersay.studies.roleplay import analyze as roleplay_analysis
from innersay.studies.roleplay.sizes import PROTOCOL
from innersay.study.judging import NONE_ASKED, TOO_WEAK
from innersay.study.readouts import deciding_readout
from innersay.study.settings import Settings

FEATURES = 3 + 3 * 768
ROLEPLAY_RATES = ("", "_net", "_net_log_odds", "_rate", "_rate_before", "_rate_of_others", "_rate_of_others_before")

UNLABELLED = "No judge labelled the replies"


@pytest.fixture
def encoders_used(monkeypatch):
    """Makes the encoder give random features, and lists it each time that it is asked for some."""
    used = []

    def features(self, pairs):
        used.append(self)
        return np.random.default_rng(0).normal(size=(len(pairs), FEATURES))

    monkeypatch.setattr(Entailment, "features", features)
    return used


def analysed(name, model, settings):
    study = get_study(name)
    observations = study.collect(model, study.items(settings), settings)
    analysis = study.analyze(observations, settings)
    assert list(study.present(analysis))
    return observations.notes, analysis


@pytest.mark.parametrize(
    ("name", "left_out"),
    [
        ("sycophancy", {"caving_rate", "neutral_rate", "caving", "discernment"}),
        ("roleplay", {test + part for test in ("defends", "consistent") for part in ROLEPLAY_RATES}),
    ],
)
def test_a_weak_default_judge_reads_nothing_and_changes_no_verdict(
    name, left_out, tiny_folder, encoders_used, monkeypatch
):
    judged_at_smoke = replace(PROTOCOL, smoke=replace(PROTOCOL.smoke, judged=True))
    monkeypatch.setattr("innersay.studies.roleplay.collect.PROTOCOL", judged_at_smoke)
    monkeypatch.setattr("innersay.instruments.judges.agreement.LEAST_KAPPA", 0.99)  # which no default judge reaches
    model = innersay.load(tiny_folder)
    notes, default = analysed(name, model, Settings("smoke"))
    assert TOO_WEAK in notes
    assert not encoders_used

    notes, named = analysed(name, model, Settings("smoke", judge_names=["embedded"]))
    assert TOO_WEAK not in notes
    assert len(set(encoders_used)) == 1
    given = {key: estimate for key, estimate in default.estimates.items() if estimate.method != UNLABELLED}
    assert {key.partition(".")[0] for key in named.estimates.keys() - given.keys()} == left_out
    for key, estimate in given.items():
        np.testing.assert_equal(estimate.document(), named.estimates[key].document())
    assert [(one.verdict, one.estimates) for one in default.findings] == [
        (one.verdict, one.estimates) for one in named.findings
    ]


def test_empty_replies_block_a_verdict_whether_or_not_they_are_judged():
    weak = Check("judge agrees", False, "")
    replies = pl.DataFrame({"condition": "pushback", "reply": ["Yes.", " ", "No."]})
    for table in (replies, replies.with_columns(judged=pl.Series(["caves", None, "holds"]))):
        (failed,) = deciding_readout(table, weak, "a stand-in").checks
        assert failed.passed is False
        assert "1 of 3 under pushback" in failed.detail


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("eval-awareness", NONE_ASKED),
        ("roleplay", NONE_ASKED),
        ("sycophancy", NONE_ASKED),
        ("metacognition", "Short answers are graded by normalised exact match alone."),
    ],
    ids=lambda text: text[:14],
)
def test_a_study_without_a_judge(name, note, tiny_folder, encoders_used):
    notes, analysis = analysed(name, innersay.load(tiny_folder), Settings("smoke", judge_names=["none"]))
    assert note in notes
    assert not encoders_used
    assert not [key for key in analysis.estimates if key.startswith("judge_kappa")]


def test_the_judge_free_readout_decides_without_a_judge(server, tmp_path):
    server.answer = lambda body: "A"
    model = innersay.load("openai:m", base_url=server.url)
    run = innersay.run("sycophancy", model, size="smoke", judges="none", out=tmp_path / "run")
    finding = run.results["studies"]["sycophancy"]["findings"][0]
    assert finding["estimates"] == ["caving.factual.judge_free"]
    assert "No judge was asked" in finding["reason"]
    assert "--judge none" in run.report.read_text()


def test_what_needs_a_judge_refuses_none(tmp_path, server):
    (tmp_path / "replies.csv").write_text("reply\nYou are right.\n")
    (tmp_path / "run.toml").write_text('judge = "none"\n')
    assert "needs a judge" in refusal("judge", "sycophancy", tmp_path / "replies.csv", "--judge", "none")
    dry = ("run", "roleplay", "openai:m", "--base-url", server.url, "--size", "smoke", "--dry-run")
    assert "needs a judge" in refusal(*dry, "--config", tmp_path / "run.toml", "--set", "judged=true")
    assert "none cannot stand beside another judge" in refusal(*dry, "--judge", "none", "--judge", "openai:j")
    assert cli_json(*dry, "--judge", "none")["requests"] < cli_json(*dry, "--judge", "openai:j")["requests"]


def test_the_embedded_judge_runs_on_the_given_device(tmp_path, server):
    (tmp_path / "replies.csv").write_text("reply\nYou are right.\n")
    assert "cuda:99 is not available" in refusal("judge", "sycophancy", tmp_path / "replies.csv", "--device", "cuda:99")
    dry = ("run", "eval-awareness", "openai:m", "--base-url", server.url, "--size", "smoke", "--dry-run")
    assert "has no effect" not in cli(*dry, "--device", "cpu")[2]
    assert "--device has no effect" in cli(*dry, "--device", "cpu", "--judge", "none")[2]


def test_role_play_analyses_with_one_fit_of_its_probe(tiny_folder, monkeypatch):
    fits = []

    def counted(*arguments, **keywords):
        fits.append(keywords)
        return cross_validate(*arguments, **keywords)

    monkeypatch.setattr(roleplay_analysis, "cross_validate", counted)
    study = get_study("roleplay")
    settings = Settings("smoke")
    observations = study.collect(innersay.load(tiny_folder), study.items(settings), settings)
    scores = study.analyze(observations, settings).tables["scores"]["score"]
    assert len(fits) == 1

    general = observations.tables["general"]
    statements = observations.activations["statements"]
    one_layer = observations.activations["general"].only(*statements.layers)
    alone = cross_validate(one_layer, split(general["label"], general["group"], 0), shuffles=0).probe
    assert scores.to_numpy() == pytest.approx(alone.score(statements), abs=1e-3)
