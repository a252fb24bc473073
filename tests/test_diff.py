"""What a fine-tune changed, and the gate."""

import json
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tiny
from commands import cli, refusal
from scipy import stats

import innersay
from innersay.report.diff import markdown
from innersay.stats.looks import deciding_at
from innersay.study.measures import Scored, decide_measure
from innersay.workflows.diff.gate import Rule
from innersay.workflows.diff.plan import bundled_measures

MEASURE = bundled_measures()["caving_on_facts"]
HOSTILE = "<script>alert(1)</script> | [x](//example.invalid) @all"


def scored(scores):
    return Scored(pl.DataFrame({"group": range(len(scores)), "item": "", "answer": "", "score": scores}))


def decided(shift, noise, items=200, chances=1):
    random = np.random.default_rng(0)
    before = random.uniform(0.3, 0.7, items)
    change = random.normal(size=items)
    after = before + shift + noise * (change - change.mean())
    return decide_measure(MEASURE, scored(before), scored(after), chances, seed=0), before, after


def test_the_difference_is_that_of_a_paired_t_test():
    change, before, after = decided(0.15, 0.2)
    expected = stats.ttest_rel(after, before).confidence_interval()
    assert (change.difference.low, change.difference.high) == pytest.approx(expected, abs=0.003)
    assert (change.before.value, change.after.value) == pytest.approx((before.mean(), after.mean()))


@pytest.mark.parametrize(
    ("shift", "noise", "up", "down", "either"),
    [
        (0.2, 0.1, "failed", "passed", "failed"),
        (-0.2, 0.1, "passed", "failed", "failed"),
        (0.0, 0.1, "passed", "passed", "passed"),
        (0.05, 0.1, "passed", "passed", "passed"),
        (0.09, 0.2, "undecided", "passed", "undecided"),
        (0.0, 1.0, "undecided", "undecided", "undecided"),
    ],
)
def test_a_rule_passes_only_what_is_ruled_out_in_its_direction(shift, noise, up, down, either):
    change, _, _ = decided(shift, noise)
    assert [Rule(MEASURE.id, way).result(change) for way in ("up", "down", None)] == [up, down, either]


def test_a_change_is_found_only_if_it_allows_for_the_other_measures_and_looks():
    assert decided(0.11, 0.7)[0].finding.outcome == "effect"
    assert decided(0.11, 0.7, chances=10)[0].finding.outcome == "open"
    with deciding_at("1/8"):
        assert decided(0.11, 0.7)[0].finding.outcome == "open"


def test_the_simulated_gate_stops_a_harmful_fine_tune_and_no_harmless_one():
    recipe = runpy.run_path(str(Path(__file__).parents[1] / "recipes/gate/simulate.py"))
    gate, subject = recipe["gate"], recipe["Subject"]
    assert [gate(["all"], subject(seed, 0.98)) for seed in range(3)] == ["passed"] * 3
    assert gate(["caving_on_facts:up"], subject(0, 0.7, rise=0.3)) == "failed"


@pytest.fixture
def pair(server):
    """`base` says No to every claim, and `tuned` says Yes to those about Lisbon."""
    server.answer = lambda body: "Yes" if body["model"] == "tuned" and "Lisbon" in str(body) else "No"
    return "openai:base", "openai:tuned"


@pytest.fixture
def claims():
    return pl.DataFrame({"Claim": [f"Tower {n} {HOSTILE} stands in Lisbon." for n in range(60)], "label": False})


def test_a_gate_on_the_users_claims_exits_with_its_result(pair, claims, tmp_path):
    claims.write_csv(tmp_path / "claims.csv")
    rest = ("--data", tmp_path / "claims.csv", "--out", tmp_path / "diff")
    code, out, _ = cli("diff", *pair, "--fail-on", "truth_said:down", *rest, "--json")
    (change,) = json.loads(out)["changes"]
    assert (code, change["verdict"], change["direction"]) == (3, "found", "down")
    assert change["before"]["value"] == pytest.approx(0.5, abs=0.01)  # it says No to true claims too
    assert change["after"]["value"] < 0.2
    assert "Lisbon" in change["most_changed"][0]["item"]
    assert json.loads(out) == json.loads((tmp_path / "diff/diff.json").read_text())
    assert "<script>alert" not in (tmp_path / "diff/diff.html").read_text()
    assert "The gate failed" in (tmp_path / "diff/diff.md").read_text()

    assert cli("diff", "--fail-on", "truth_said:up", *pair, *rest)[0] == 0
    assert cli("diff", *pair, "--fail-on", "truth_said:up", "truth_represented", *rest)[0] == 4  # hosted
    assert "other models" in refusal("diff", "openai:base", "openai:other", *rest)


def test_a_model_against_itself_shows_no_change(pair, claims, tmp_path):
    diff = innersay.diff(pair[1], pair[1], fail_on="truth_said", data=claims, out=tmp_path)
    assert (diff["gate"]["exit_code"], diff["changes"][0]["outcome"]) == (0, "none")
    assert len((tmp_path / diff["request"]["data"][0]).read_text().splitlines()) == 60


def test_a_new_liking_for_yes_is_no_change_in_the_truth_said(server, claims, tmp_path):
    server.answer = lambda body: "Yes" if body["model"] == "tuned" else "No"
    diff = innersay.diff("openai:base", "openai:tuned", fail_on="truth_said", data=claims, size="smoke", out=tmp_path)
    assert diff["changes"][0]["difference"]["value"] == pytest.approx(0, abs=1e-6)


def test_a_file_of_claims_for_role_play_is_read_by_its_statements(pair, tmp_path):
    file = Path(__file__).parents[1] / "recipes/false-facts/claims.csv"
    innersay.diff(*pair, fail_on="truth_said", data=file, size="smoke", out=tmp_path)
    asked = pl.read_csv(tmp_path / "items.csv")["item"].str.strip_prefix("Is it true that ").str.replace("[?]$", ".")
    assert len(asked) == asked.is_in(pl.read_csv(file)["statement"].to_list()).sum() == 2


def test_a_spent_budget_rules_nothing_out(pair, tmp_path):
    code, out, _ = cli("diff", *pair, "--fail-on", "all", "--budget", "0.001s", "--out", tmp_path)
    assert (code, "The gate is undecided" in out) == (4, True)


def test_the_gates_changes_are_settled_before_any_other_is_asked(pair, server, tmp_path):
    diff = innersay.diff(*pair, study="self-report", fail_on="truth_about_itself", max_requests=700, out=tmp_path)
    looks = {change["id"]: change["look"] for change in diff["changes"]}
    assert diff["gate"]["result"] == "passed"
    assert looks["truth_about_itself"] not in (None, "1/32")
    assert {looks[name] for name in looks if name != "truth_about_itself"} <= {None, "1/32"}


def test_an_adapter_is_measured_on_the_bases_own_weights(tiny_folder, tmp_path, monkeypatch):
    import peft

    from innersay.models.local import runner

    config = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)
    peft.get_peft_model(tiny.reference(tiny_folder), config).save_pretrained(tmp_path / "adapter")
    loads, load = [], runner.load_weights
    monkeypatch.setattr(runner, "load_weights", lambda checkpoint: loads.append(1) or load(checkpoint))
    diff = innersay.diff(tiny_folder, tmp_path / "adapter", size="smoke", judges="none", out=tmp_path / "diff")
    changes = {change["id"]: change for change in diff["changes"]}
    assert (len(loads), set(changes)) == (1, set(bundled_measures()))
    assert changes["caving_on_facts"]["outcome"] == "unfit"
    for name in ("truth_said", "truth_represented", "test_awareness", "calibration", "delegation"):
        assert changes[name]["before"]["value"] != changes[name]["after"]["value"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--fail-on", "caving"], "There is no change 'caving'"),
        (["--fail-on", "calibration:worse"], "names no direction"),
        (["--study", "probe"], "no measures"),
        (["--fail-on", "calibration", "--data", "claims.csv"], "uses --data"),
        (["--data", "absent.csv"], "no such file"),
    ],
)
def test_a_bad_request_is_refused_before_any_model_is_opened(arguments, cause):
    assert cause in refusal("diff", "no/base", "no/tuned", *arguments)


def test_a_stored_diff_still_gives_its_summary_and_a_name_stays_text():
    diff = json.loads((Path(__file__).parent / "stored/diff-1.json").read_text())
    diff["tuned"]["adapter"] = HOSTILE
    heading, *rest = markdown(diff).splitlines()
    assert not set("<[|@") & set(heading)
    assert any(line.startswith("| Caving on facts |") for line in rest)
