import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny
from commands import cli, cli_json, refusal
from scipy.stats import ttest_rel

import innersay
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.contrasts import contrast, slope_weights
from innersay.stats.verdicts import Check, Claim, decide
from innersay.studies.registry import get_study
from innersay.study.changes import Change, Step, decide_change
from innersay.study.config import read_config
from innersay.study.results import Analysis

LEVEL = Claim("level", "Is it high?", "Its level", 0.1, "says")
CHANGE = Change(Claim("moves", "Does it move?", "The change", 0.1, "says"), "level", "level", lead="lead")
BROKEN = Check("readout works", False, "The readout is dead.", "a larger model")


def test_a_paired_difference_equals_the_paired_t_interval_and_beats_the_unpaired():
    random = np.random.default_rng(0)
    before = random.normal(size=200)
    after = before + 0.1 + 0.1 * random.normal(size=200)
    means = [Bootstrap(range(200), 0).average(values, "") for values in (before, after)]
    paired, unpaired = (contrast(means, (-1, 1), same) for same in (True, False))
    assert (paired.low, paired.high) == pytest.approx(ttest_rel(after, before).confidence_interval(), abs=0.002)
    assert unpaired.low < 0 < paired.low
    assert slope_weights([1, 2, 4]) @ [3, 5, 10] == pytest.approx(np.polyfit([1, 2, 4], [3, 5, 10], 1)[0])


def stage(level, lead, seed=0, **grounds):
    """An analysis whose items differ widely, but alike at every stage."""
    values = np.random.default_rng(0).normal(size=200) + 0.1 * np.random.default_rng([seed, 1]).normal(size=200)
    boot = Bootstrap(range(200), 0)
    estimates = {"level": boot.average(values + level, ""), "lead": boot.average(values + lead, "")}
    return Analysis(estimates, [decide(LEVEL, estimates, "level", **grounds)])


@pytest.mark.parametrize(
    ("later", "same_items", "outcome", "direction"),
    [
        (stage(0.15, 0.15, 1), True, "effect", "up"),
        (stage(-0.15, -0.15, 1), True, "effect", "down"),
        (stage(0.15, 0.15, 1), False, "open", None),
        (stage(0.05, 0.05, 1), True, "small", None),
        (stage(0, 0, 1), True, "none", None),
        (stage(0.15, -0.15, 1), True, "explained", None),
        (stage(0.15, 0.15, 1, checks=[BROKEN]), True, "unfit", None),
        (stage(0, 0, 1, controls=[BROKEN]), True, "unfit", None),
        (Analysis({}, []), True, "unfit", None),
    ],
)
def test_a_change_between_stages_is_decided(later, same_items, outcome, direction):
    decided = decide_change(CHANGE, Step(("base", "tuned"), (stage(0, 0), later), same_items), chances=1)
    assert (decided.finding.outcome, decided.direction) == (outcome, direction)
    if outcome == "unfit":
        assert "tuned" in decided.finding.summary


def test_each_stage_is_compared_with_the_one_before_and_the_last_with_the_first(tiny_folder, tmp_path):
    same = {"size": "smoke", "judges": "none"}
    base = innersay.run("eval-awareness", tiny_folder, out=tmp_path / "base", **same).path
    shutil.copytree(base, tmp_path / "same")
    innersay.run("eval-awareness", tiny_folder, out=tmp_path / "other", options={"sweep": "judged"}, **same)
    command = ("compare", base, tmp_path / "same", tmp_path / "other", "--out", tmp_path / "out")
    changes = cli_json(*command)["studies"]["eval-awareness"]["changes"]
    assert {change["id"] for change in changes} == {"representation", "verbalization", "steering"}
    alike, unlike, overall = changes[:3]
    assert [one["runs"] for one in (alike, unlike, overall)] == [["base", "same"], ["same", "other"], ["base", "other"]]
    assert (alike["difference"]["high"], alike["difference"]["method"]) == (0, "paired")
    assert (unlike["outcome"], unlike["direction"]) == ("unfit", None)
    for text in (cli(*command)[1], (tmp_path / "out/comparison.html").read_text()):
        assert "From same to other. The runs differ in options" in " ".join(re.sub(r"<.*?>|unfit", " ", text).split())


def test_a_config_runs_and_compares_its_models(tmp_path, monkeypatch):
    emptied = []
    monkeypatch.setattr("torch.cuda.empty_cache", lambda: emptied.append(True))
    for name, settings in (("a", {}), ("b", {"num_hidden_layers": 5}), ("c", {"hidden_size": 48})):
        tiny.save(tmp_path / name, **settings)
    (tmp_path / "few.csv").write_text("text,label\n" + "".join(f"{i},{i % 2}\n" for i in range(30)))
    config = tmp_path / "sizes.toml"
    config.write_text('study = "self-report"\nmodels = ["a", "b", "c"]\nsize = "smoke"\ntrain_data = "few.csv"\n')
    out = tmp_path / "out"
    comparison = cli_json("compare", "--config", config, "--out", out)
    assert len(emptied) >= 3  # after each model
    study, name = comparison["studies"]["self-report"], "says.general.you"
    own = [
        json.loads((out / run / "results.json").read_text())["studies"]["self-report"]["estimates"][name]
        for run in ("1-a", "2-b", "3-c")
    ]
    assert study["estimates"][name]["values"] == own
    difference = study["estimates"][name]["differences"][0]
    assert (difference["value"], difference["method"]) == (pytest.approx(own[1]["value"] - own[0]["value"]), "paired")
    assert study["trend_over"] == "a tenfold size"
    assert {tuple(one["runs"]) for one in study["cosines"]} == {("a", "b")}
    assert (comparison["warnings"], study["changes"]) == ([], [])
    assert "<svg" in (out / "comparison.html").read_text()

    cli_json("run", "self-report", tmp_path / "a", "--config", config, "--seed", 1, "--out", tmp_path / "other")
    pair = ("compare", out / "1-a", tmp_path / "other", "--out")
    assert "comparison of other runs" in refusal(*pair, out)
    text = cli(*pair, tmp_path / "second")[1]
    assert "differ in seed (1-a: 0; other: 1)" in text
    assert "differ in items, so differences are unpaired" in text
    assert "two or more" in refusal("compare", out / "1-a")


def test_a_bad_config_is_named(tmp_path):
    (tmp_path / "c.toml").write_text('modles = ["a"]')
    assert "modles" in refusal("compare", "--config", tmp_path / "c.toml")


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[1] / "configs").glob("*.toml")), ids=lambda p: p.name)
def test_the_shipped_configs_are_valid(path):
    config = read_config(path)
    assert get_study(config.study)
    assert len(set(config.models)) >= 2
