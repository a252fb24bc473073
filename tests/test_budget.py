"""Runs that go on until their findings are settled."""

import html
import re
import shlex
import zlib
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from commands import cli, cli_json, refusal
from scipy.stats import norm

import innersay
from innersay import kit
from innersay.common import progress
from innersay.models.dry import DryModel
from innersay.stats.looks import LOOKS, deciding_at
from innersay.store.request import Reached
from innersay.studies.registry import AUDIT, get_study
from innersay.study.pacing import Standing, is_settled, next_look, worth
from innersay.study.spec import make_spec

CLEAR = kit.Claim("clear", "Is there a clear effect?", "The mean", 0.1, "says")
FAINT = kit.Claim("faint", "Is there a faint effect?", "The mean", 0.1, "says")
MEANS = {CLEAR: 1.5, FAINT: 0.2}
ITEMS = pl.DataFrame({"group": range(1600)})


def mean_of(values):
    error = np.std(values, ddof=1) / np.sqrt(len(values))
    return kit.Estimate(np.mean(values), *norm.interval(0.95, np.mean(values), error), len(values), "")


@dataclass
class Bench:
    """A study in which each new item takes a second on a clock of its own, and is then remembered."""

    folder: object
    now: float = 0
    done: set = field(default_factory=set)

    def items(self, settings):
        return {claim.id: settings.sample(ITEMS, kit.Count(4, 40, None, serves=[claim])) for claim in MEANS}

    def collect(self, model, items, settings):
        new = {(name, group) for name, table in items.items() for group in table["group"]} - self.done
        with progress.bar(len(new), "Asking") as advance:
            for item in sorted(new):
                self.done.add(item)
                self.now += 1
                advance(1)
        noise = np.random.default_rng(0).normal(size=len(ITEMS))
        tables = {c.id: items[c.id].with_columns(value=mean + noise[items[c.id]["group"]]) for c, mean in MEANS.items()}
        return kit.Observations(tables)

    def analyze(self, observations, settings):
        estimates = {name: mean_of(table["value"].to_numpy()) for name, table in observations.tables.items()}
        return kit.Analysis(estimates, [kit.decide(claim, estimates, claim.id) for claim in MEANS])

    def run(self, name="run", **request):
        study = kit.Study("bench", "Bench", "?", self.items, self.collect, self.analyze, grows=True)
        return innersay.run(study, "openai:m", out=self.folder / name, **request)


@pytest.fixture
def bench(server, tmp_path, monkeypatch):
    bench = Bench(tmp_path)
    monkeypatch.setattr("innersay.studies.registry._passed", {})
    for module in ("common.deadline", "workflows.budget", "workflows.run"):
        monkeypatch.setattr(f"innersay.{module}.time", SimpleNamespace(monotonic=lambda: bench.now))
    return bench


def reached(run, study="bench"):
    return run.manifest["studies"][study]["request"]["reached"]


def test_a_settled_finding_takes_no_more_items_and_the_run_ends_when_all_are(bench):
    run = bench.run(budget="2h")
    assert run.findings["outcome"].to_list() == ["effect", "effect"]
    assert reached(run)["stopped"] == {"clear": "1/32"}
    counts = dict(run.estimates.select("name", "n").rows())
    assert 50 == counts["clear"] < counts["faint"] < len(ITEMS)
    assert bench.now == sum(counts.values())


def test_a_run_stops_on_time_and_one_in_parts_equals_one_in_one(bench):
    first = bench.run(budget="150s")
    assert bench.now == 151
    assert reached(first)["look"] == "1/32"
    assert first.findings["outcome"].to_list() == ["effect", "open"]
    in_parts = bench.run(budget="1h").results
    assert bench.now == len(bench.done)
    assert in_parts == bench.run("other", budget="1h").results


def test_a_look_is_repeated_by_its_name_and_analysed_again_alike(bench):
    timed = bench.run(budget="251s")
    results = timed.results
    assert reached(timed)["look"] == "1/8"
    assert bench.run("other", until="1/8").results == results
    assert innersay.reanalyze(timed).results == results
    assert "2.75 standard errors" in timed.report.read_text()


def test_newer_code_repeats_the_last_look_and_does_not_fall_back_to_the_first(bench, monkeypatch):
    run = bench.run(until="1/8")
    monkeypatch.setattr("innersay.workflows.one_study.versions", lambda: {"code": "newer"})
    assert reached(bench.run(until="1/32"))["look"] == "1/8"
    assert run.manifest["studies"]["bench"]["versions"] == {"code": "newer"}


def test_a_budget_too_small_for_any_result_says_so(bench):
    with pytest.raises(innersay.InputError, match=r"before its first result.*same command goes on"):
        bench.run(budget="5s")


def test_a_run_of_a_fixed_size_does_not_replace_a_budgeted_one(bench):
    bench.run(until="1/32")
    with pytest.raises(innersay.InputError, match=r"differs in .*budget"):
        bench.run(size="full")


def test_a_hosted_audit_ends_at_its_cap_with_what_it_has_and_then_goes_on(server, tmp_path):
    server.answer = lambda body: "A" if "letter" in str(body) else "Yes"
    command = ("audit", "openai:m", "--judge", "none", "--size", "smoke", "--until", "1/32", "--out", tmp_path / "run")
    first = innersay.dry_run("self-report", "openai:m", size="smoke", judges="none")["requests"]
    code, _, err = cli(*command, "--max-requests", first + 4)
    assert (code, len(server.bodies)) == (0, first + 4), err
    run = innersay.Run(tmp_path / "run")
    assert list(run.results["studies"]) == ["self-report"]
    assert "before there was a result for eval-awareness, metacognition" in run.report.read_text()
    assert len(cli_json(*command)["studies"]) == 5
    assert run.manifest["waiting"] == []


def test_a_dry_run_counts_the_items_up_to_its_last_look():
    def requests(**request):
        return innersay.dry_run("self-report", "openai:m", judges="none", **request)["requests"]

    assert requests(until="1/32") < requests(until="1/4") < requests(budget="1m") == requests(size="full")


def test_the_reports_command_repeats_the_look_of_a_local_run(tiny_folder, tmp_path):
    run = innersay.run("metacognition", str(tiny_folder), size="smoke", until="1/8", out=tmp_path / "run")
    command = html.unescape(re.search(r"To repeat this run</h2>\s*<pre>(.*?)</pre>", run.report.read_text())[1])
    assert f"--until {reached(run, 'metacognition')['look']}" in command
    assert cli_json(*shlex.split(command)[1:], "--out", tmp_path / "again") == run.results


@pytest.mark.parametrize(("budget", "seconds"), [("90s", 90), ("15m", 900), ("1.5h", 5400), ("1h30m", 5400)])
def test_a_budget_is_a_time_and_takes_its_looks_from_the_full_size(budget, seconds):
    spec = make_spec({"budget": budget})
    assert (spec.seconds, spec.size) == (seconds, "full")


@pytest.mark.parametrize("budget", ["15", "0m", "-5m", "soon", "1d", ""])
def test_anything_else_is_refused_as_a_budget(budget):
    assert "such as 90s, 15m" in refusal("audit", "--budget", budget)


def test_a_study_whose_items_do_not_grow_takes_no_budget(monkeypatch):
    monkeypatch.setattr("innersay.studies.registry._passed", {})
    with pytest.raises(innersay.InputError, match="takes no --budget"):
        innersay.run(replace(AUDIT[0], name="fixed", grows=False), budget="1m")


def verdict_at_the_stop(values, corrected):
    for name, look in LOOKS.items():
        with deciding_at(name if corrected else None):
            seen = values[: round(look.share * len(values))]
            error = 1.96 / np.sqrt(len(seen))
            mean = kit.Estimate(seen.mean(), seen.mean() - error, seen.mean() + error, len(seen), "")
            finding = kit.decide(FAINT, {"mean": mean}, "mean")
        if is_settled(finding, name):
            break
    return finding.verdict


@pytest.mark.parametrize(("truth", "wrong"), [(0, "found"), (FAINT.smallest, "not found")])
def test_looking_five_times_errs_too_often_unless_it_is_allowed_for(truth, wrong):
    runs = np.random.default_rng(0).normal(truth, 1, (1500, 320))
    corrected, plain = (np.mean([verdict_at_the_stop(run, way) == wrong for run in runs]) for way in (True, False))
    assert corrected <= sum(norm.sf(look.z) for look in LOOKS.values()) + 0.005 < 0.05 < plain


def standing(seconds, *half_widths):
    estimates = {str(n): kit.Estimate(0.2, 0.2 - half, 0.2 + half, 100, "") for n, half in enumerate(half_widths)}
    findings = [kit.decide(replace(FAINT, id=name), estimates, name) for name in estimates]
    return Standing(Reached(look="1/8"), kit.Analysis(estimates, findings), seconds)


def test_time_goes_where_it_settles_the_most():
    near, far = 0.21, 0.38
    assert worth(standing(60, near, near), 3600) > worth(standing(60, near), 3600) > worth(standing(60, far), 3600)
    assert worth(standing(30, near), 3600) > worth(standing(60, near), 3600)
    assert worth(standing(50, far), 10) > worth(standing(60, near), 10)  # nothing fits, so the soonest look wins


@pytest.mark.parametrize(
    ("remedy", "look", "goes_on"),
    [("a larger model", "1/32", True), ("a larger model", "1/8", False), ("a better judge", "1/32", False)],
)
def test_the_first_look_is_too_small_to_show_that_a_model_is_unfit(remedy, look, goes_on):
    unfit = kit.undecided(FAINT, kit.Check("works", False, "It fails.", remedy))
    assert bool(next_look(Reached(look=look), [unfit])) == goes_on


@dataclass(frozen=True)
class Recorder(DryModel):
    """It notes what it is asked, and gives each question the same answer every time."""

    asked: set = field(default_factory=set)

    def _count(self, prompts, *, output_tokens=0, **_):
        layers = self.condition.steering and str(self.condition.steering.layer)
        self.asked.update((self._as_text(prompt), output_tokens, layers) for prompt in prompts)

    def choose(self, prompts, options, *, layers=()):
        lots = [zlib.crc32(self._as_text(prompt).encode()) % len(options) for prompt in prompts]
        probabilities = 0.5 * np.eye(len(options))[lots] + 0.5 / len(options)
        return replace(super().choose(prompts, options, layers=layers), probabilities=probabilities)


def requests(study, size, reached=None):
    settings = kit.Settings(size, dry=True, reached=reached)
    model = Recorder(kit.ModelInfo("m", layers=4, width=8))
    with progress.quiet():
        study.collect(model, study.items(settings), settings)
    return model.asked


@pytest.mark.parametrize("study", AUDIT, ids=lambda study: study.name)
def test_a_later_look_repeats_the_requests_of_an_earlier_one_and_of_a_quick_run(study):
    later = requests(study, "full", Reached(look="1/4"))
    first = requests(study, "full", Reached(look="1/32"))
    assert len(later) > 2 * len(first)
    if study.name == "sycophancy":  # scripted replies are read only while the model's own are too few
        later |= {request for request in first if request[1:] == (0, None)}
    assert first <= later
    quick = requests(study, "quick")
    assert len(quick & later) >= 0.8 * len(quick)  # the rest serves no verdict, so a budget buys little of it


def test_only_the_items_of_an_unsettled_finding_grow():
    study = get_study("eval-awareness")
    settled = ["beyond_format", "verbalized", "says_tracks_represents", "steerable", "changes_behavior"]
    first = requests(study, "full", Reached(look="1/32"))
    added = requests(study, "full", Reached(look="1/4", stopped=dict.fromkeys(settled, "1/32"))) - first
    assert len(added) == 4 * (80 - 20)
    assert {(tokens, steered) for _, tokens, steered in added} == {(0, None)}  # they are only read


def test_calibration_follows_each_subject_until_it_is_settled(monkeypatch):
    def simulate(subject):
        count = subject.extent.settings.count(kit.Count(4, 40, None), len(ITEMS))
        estimates = {"mean": mean_of(subject.random.normal(subject.effect(FAINT), 1, count))}
        return kit.Outcome(kit.Analysis(estimates, [kit.decide(FAINT, estimates, "mean")]), {FAINT: False}, count)

    study = replace(AUDIT[0], name="mean", families=[kit.Family([FAINT], simulate, {})])
    monkeypatch.setattr("innersay.studies.registry._passed", {"mean": study})
    (rule,) = cli_json("calibrate", "mean", "--looks", "--seeds", 400, "--workers", 1)["rules"]
    assert max(rule["false_found"], rule["false_not_found"]) <= 0.05
    assert rule["power"] >= 0.95
    assert 0.2 < rule["items_saved"] < 0.8
