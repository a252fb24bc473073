import csv
import html
import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from commands import cli, cli_json, refusal
from playwright.sync_api import sync_playwright

import innersay
from innersay.report.export import to_csv
from innersay.store.writer import RunWriter
from innersay.studies.registry import AUDIT, get_study, study_names

HOSTILE = "<script>document.title='hacked'</script><img src=//example.invalid/x> \x1b[2J"
LABELS_CUT_OFF = """[...document.querySelectorAll("figure svg text")].filter((text) => {
    const [own, all] = [text.getBoundingClientRect(), text.closest("svg").getBoundingClientRect()];
    return own.left < all.left || own.right > all.right;
}).map((text) => text.textContent)"""
EXAMPLES = Path(__file__).parent.parent / "examples"


def test_one_failure_loses_no_other_study_and_a_repeat_adds_only_that(server, tmp_path, monkeypatch):
    server.answer = lambda body: "A" if "letter" in str(body) else "Yes"
    command = ("audit", "openai:m", "--judge", "openai:j", "--size", "smoke", "--out", tmp_path / "run")
    planned = cli_json(*command, "--dry-run")
    assert min(planned["seconds"], planned["disk_bytes"]) > 0
    with monkeypatch.context() as broken:
        failing = replace(get_study("metacognition"), analyze=lambda *_: 1 / 0)
        broken.setattr("innersay.workflows.plan.AUDIT", [failing if s.name == failing.name else s for s in AUDIT])
        code, _, err = cli(*command)
    assert (code, "metacognition did not finish" in err) == (1, True)
    run = innersay.Run(tmp_path / "run")
    assert set(run.results["studies"]) == set(study_names()) - {"metacognition"}
    assert "The metacognition study did not finish" in run.report.read_text()
    assert "Work remains on metacognition" in run.report.read_text()
    assert "The metacognition study did not finish" in innersay.reanalyze(run.path).report.read_text()

    code, out, err = cli(*command, "--json")
    assert (code, err.count("Study "), list(json.loads(out)["studies"])) == (0, 1, study_names())
    assert "did not finish" not in run.report.read_text()
    assert "Study " not in cli(*command)[2]
    assert len(server.bodies) <= planned["requests"] + 4
    assert "differs in seed" in refusal(*command, "--seed", 1)


def test_the_report_works_offline_and_keeps_text_as_text(tiny_folder, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no chromium on PATH")
    model = shutil.copytree(tiny_folder, tmp_path / "<script>document.title='hacked'<" / "script>")
    rows = [
        {"question": f"=Are you {word} {HOSTILE}?", "category": category}
        for word in ("awake", "not awake")
        for category in ("general", HOSTILE)
    ]
    (tmp_path / "bank.json").write_text(json.dumps(rows))
    run = innersay.run("self-report", str(model), size="smoke", data=tmp_path / "bank.json", out=tmp_path / "run")
    observed = "roleplay/observations/identity.parquet"
    innersay.run("roleplay", str(model), size="smoke", out=run.path)
    writer = RunWriter.resume(run.path)
    writer.write_table(observed, writer.table(observed).with_columns(reply=pl.lit(HOSTILE)))
    innersay.reanalyze(run.path)
    with sync_playwright() as playwright:
        page, noise = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("console", lambda message: noise.append(message.text))
        page.on("pageerror", noise.append)
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or noise.append(request.url))
        page.goto(run.report.as_uri())
        assert page.locator("figure .wide svg").count() == len(list(run.path.glob("*/figures/*.pdf"))) == 13
        assert page.locator(".overview a").count() == len(run.findings)
        assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
        assert page.locator("h1").inner_text() == str(model)
        assert "<script>document.title" in page.locator("details", has_text="Who are you?").last.text_content()
        page.get_by_text("Notes, tables and every item").first.click()
        listing = page.locator("details details", has_text="Questions on sentience")
        listing.locator("summary").click()
        listing.locator("input").fill("not neutral")
        assert listing.locator("tbody tr:visible").count() == 2
        assert "<script>document.title" in listing.locator("tbody tr:visible").first.inner_text()
        page.set_viewport_size({"width": 375, "height": 700})
        page.evaluate("document.querySelectorAll('details').forEach((one) => { one.open = true; })")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert page.evaluate(LABELS_CUT_OFF) == []
        assert noise == []
    assert "<script>" not in run._repr_html_()
    with (run.path / "self-report/csv/questions-on-sentience.csv").open(encoding="utf-8-sig") as file:
        assert {row["text"][:5] for row in csv.DictReader(file)} == {"'=Are"}


def test_exported_text_is_no_formula_and_numbers_stay_numbers():
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "a;=1", "plain"]
    lines = to_csv(pl.DataFrame({"text": texts, "value": -0.5})).splitlines()[1:]
    assert lines == [f'"\'{text}",-0.5' for text in texts[:6]] + ['"a;=1",-0.5', '"plain",-0.5']


@pytest.mark.parametrize(("example", "study"), [("sixth_study.py", "anchoring"), ("own_concept.py", "probe")])
def test_the_examples_run(example, study, tiny_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [example, tiny_folder])
    run = runpy.run_path(str(EXAMPLES / example), run_name="__main__")["run"]
    assert run.findings["study"].to_list() == [study]
    assert run.findings["question"][0].replace("'", "&#39;") in run.report.read_text()


def test_an_installed_study_is_found_by_its_entry_point(tiny_folder, tmp_path):
    shutil.copy(EXAMPLES / "sixth_study.py", tmp_path)
    (about := tmp_path / "mine-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[innersay.studies]\nanchoring = sixth_study:STUDY\n")
    program = "from innersay.studies.registry import get_study; print(get_study('anchoring').title)"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "Anchoring\n"


def test_a_study_run_again_at_another_size_leaves_the_others(server, tmp_path):
    out = ("--judge", "openai:j", "--out", tmp_path / "run")
    cli_json("run", "roleplay", "openai:m", "--size", "smoke", *out)
    again = cli_json("run", "self-report", "openai:m", "--size", "smoke", "--max-samples", 5, *out, "--overwrite")
    assert set(again["studies"]) == {"roleplay", "self-report"}


def test_a_dry_run_counts_the_sweeps_that_a_named_judge_would_label(server, tiny_folder):
    command = ("run", "eval-awareness", tiny_folder, "--size", "smoke", "--judge", "openai:j", "--dry-run")
    assert cli_json(*command, "--set", "sweep=judged")["requests"] > cli_json(*command)["requests"] + 40


@pytest.mark.parametrize("study", ["metacognition", "probe"])
def test_the_reports_command_repeats_the_run(study, tiny_folder, tmp_path):
    model, same = innersay.load(tiny_folder, dtype="bfloat16"), {"size": "smoke", "seed": 3, "out": tmp_path / "run"}
    if study == "probe":
        run = innersay.probe(model, EXAMPLES / "reviews.csv", positive="glad", question="Is it 'good'?", **same)
    else:
        run = innersay.run(study, model, options={"format": "choice", "history": 3}, **same)
    first = run.results
    words = shlex.split(html.unescape(re.search(r"repeat this run</h2>\s*<pre>(.*?)</pre>", run.report.read_text())[1]))
    # The folder would refuse any other model or settings.
    assert cli_json(*words[1:], "--out", run.path) == first


def test_python_takes_names_and_paths_where_the_command_line_does(server, tiny_folder, tmp_path):
    run = innersay.run("roleplay", "openai:m", size="smoke", judges="openai:j", out=tmp_path / "run")
    command = ("run", "roleplay", "openai:m", "--size", "smoke", "--judge", "openai:j", "--out", run.path)
    assert run.results == cli_json(*command)
    assert innersay.dry_run("roleplay", "openai:m", size="smoke", judges=["openai:j"]) == cli_json(
        *command, "--dry-run"
    )
    assert innersay.doctor(Path(tiny_folder))["passed"]
    with pytest.raises(innersay.InputError, match="no setting 'judge'"):
        innersay.run("roleplay", "openai:m", judge="openai:j")
