"""The run folder destroys nothing that it did not write, and notices damage to what it did."""

import json
import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from commands import cli, cli_json, refusal

import innersay
from innersay import kit
from innersay.store import writer
from innersay.studies import registry

EXAMPLES = Path(__file__).parent.parent / "examples"
REVIEWS = EXAMPLES / "reviews.csv"


@pytest.fixture(scope="module")
def pristine(tiny_folder, tmp_path_factory):
    model = innersay.load(tiny_folder, cache=False)
    return innersay.probe(model, REVIEWS, positive="glad", out=tmp_path_factory.mktemp("probe") / "run").path


@pytest.fixture
def run(pristine, tmp_path):
    return Path(shutil.copytree(pristine, tmp_path / "run"))


@pytest.fixture
def probe(tiny_folder, run):
    return lambda file, *more: ("probe", tiny_folder, file, "--positive", "glad", "--out", run, *more)


def edit_json(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def test_the_manifest_lists_every_file_that_was_written(run):
    on_disk = {str(path.relative_to(run)) for path in run.rglob("*") if path.is_file() and path.name[0] != "."}
    assert set(innersay.Run(run).manifest["files"]) == on_disk - {"manifest.json"}


def test_overwriting_removes_our_files_and_keeps_the_users(run, probe):
    data = Path(shutil.copy(REVIEWS, run / "probe/data.csv"))
    theirs = ["probe/figures/mine.svg", "probe/observations/texts/notes.txt", ".lock", "probe/.a.1.partial"]
    for name in [*theirs, "probe/csv/estimates.csv"]:
        (run / name).write_text("mine")
    (run / "probe/tables/old.parquet").write_bytes(b"")
    empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    edit_json(run / "manifest.json", lambda manifest: manifest["files"].update({"probe/tables/old.parquet": empty}))

    code, _, err = cli(*probe(data, "--overwrite", "--seed", 1))
    assert code == 0
    assert data.read_bytes() == REVIEWS.read_bytes()
    assert [(run / name).read_text() for name in [*theirs, "probe/csv/estimates.kept-1.csv"]] == ["mine"] * 5
    assert err.count("is kept as") == 1
    assert not (run / "probe/tables/old.parquet").exists()


def test_a_runs_own_table_is_refused_as_the_input_that_would_replace_it(run, probe):
    own = run / "probe/csv/texts.csv"
    before = own.read_bytes()
    assert "this run would replace it" in refusal(*probe(own, "--overwrite", "--positive", "true"))
    assert own.read_bytes() == before


def test_nothing_outside_the_folder_is_removed(run, probe, tmp_path):
    shutil.move(run / "probe/probes", tmp_path / "elsewhere")
    (run / "probe/probes").symlink_to(tmp_path / "elsewhere")
    writer.RunWriter.resume(run)._remove_studies(["probe"])
    assert len(list((tmp_path / "elsewhere").iterdir())) == 2
    edit_json(run / "manifest.json", lambda manifest: manifest["files"].update({"probe/../../x": "0"}))
    assert "leads out of the run's folder" in refusal("report", run)


def test_zeroed_activations_are_noticed_and_the_same_command_mends_them(run, probe):
    first = innersay.Run(run).results
    for shard in run.glob("probe/observations/texts/*.safetensors"):
        content = shard.read_bytes()
        shard.write_bytes(content[:-512] + bytes(512))
    for command in (("report", run), ("ask", run, "Why?")):
        assert "0.safetensors is damaged" in refusal(*command)
    assert cli_json(*probe(REVIEWS)) == first == cli_json("report", run)


@pytest.mark.parametrize("name", ["results.json", "probe/probes/logistic.safetensors", "probe/resamples.parquet"])
def test_a_changed_result_is_noticed_and_report_makes_it_again(run, name):
    first = (run / name).read_bytes()
    (run / name).write_bytes(first.replace(b"0", b"1"))
    assert f"{name} is damaged" in refusal("steer", run, "Hi")
    assert cli("report", run)[0] == 0
    assert innersay.compare([run, run])["warnings"] == []


def test_a_file_that_was_being_written_at_a_kill_is_still_ours(run, monkeypatch, capsys):
    write = writer.write_atomically

    def killed_after(path, content):
        write(path, content)
        if path.name == "report.html":
            raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(writer, "write_atomically", killed_after)
        with pytest.raises(SystemExit):
            writer.RunWriter.resume(run).write("report.html", "another page")
    innersay.reanalyze(run)
    assert "kept as" not in capsys.readouterr().err


def test_a_manifest_that_lacks_any_key_gets_a_message_or_does_without(run):
    whole = (run / "manifest.json").read_text()
    manifest = json.loads(whole)
    entry = manifest["studies"]["probe"]
    places = {
        (): manifest,
        ("model",): manifest["model"],
        ("studies",): manifest["studies"],
        ("studies", "probe"): entry,
        ("studies", "probe", "request"): entry["request"],
        ("studies", "probe", "observations"): entry["observations"],
    }
    refused = set()
    for place, keys in places.items():
        for key in keys:
            part = document = json.loads(whole)
            for step in place:
                part = part[step]
            del part[key]
            (run / "manifest.json").write_text(json.dumps(document))
            try:
                innersay.compare([run, run])
            except innersay.InputError:
                refused.add(key)
    assert {"format", "model", "studies", "files", "layers", "probe", "request", "seed", "tables", "items"} <= refused

    edit_json(run / "manifest.json", lambda document: document["model"].pop("width"))
    assert "lacks the key model.width" in refusal("report", run)
    edit_json(run / "results.json", lambda document: document["studies"]["probe"].pop("findings"))
    with pytest.raises(innersay.InputError, match=r"lacks the key studies\.probe\.findings"):
        _ = innersay.Run(run).findings


def test_a_run_is_reported_on_without_its_outside_study(run, tiny_folder, monkeypatch):
    study = runpy.run_path(str(EXAMPLES / "sixth_study.py"))["STUDY"]

    def present(analysis):
        table = kit.charts.rows_of(analysis.estimates, {"pull": {"row": "pull", "series": ""}})
        yield kit.Figure("pull", "The pull", "With its interval.", kit.charts.dots(table, "Pull"))

    first = innersay.run(replace(study, present=present), tiny_folder, out=run).results
    monkeypatch.setattr(registry, "_passed", {})
    code, out, err = cli("report", run, "--json")
    assert (code, json.loads(out), "anchoring study is not installed" in err) == (0, first, True)
    page = (run / "report.html").read_text()
    assert all(text in page for text in ("Do irrelevant numbers sway", "The pull", "data:image/svg", "sheep on a farm"))
    assert innersay.compare([run, run], out=run / "both")["studies"]["anchoring"]["title"] == "Anchoring"
    assert len(innersay.ask(run, "Why?")) == 1


def test_an_outside_study_that_probes_and_steers_serves_a_later_process(tiny_folder, tmp_path, monkeypatch):
    study = runpy.run_path(str(EXAMPLES / "probe_and_steer.py"))["STUDY"]
    run = innersay.run(study, tiny_folder, size="smoke", options={"dose": 0.1}, out=tmp_path / "run")
    assert run.findings["id"].to_list() == ["decodable", "steers"]
    assert len(list(run.path.glob("mood/figures/*.svg"))) == 3
    monkeypatch.setattr(registry, "_passed", {})
    assert "pass its `Study`" in refusal("ask", run.path, "Why?")
    assert innersay.steer(run, "Hi", doses=0.1, max_tokens=1)["direction"][0] == "mood"
    assert len(innersay.ask(run, "Why?", study=study)) == 1
    edited = replace(study, analyze=lambda observations, settings: kit.Analysis({}, [], ["Edited."]))
    assert innersay.reanalyze(run, study=edited).results["studies"]["mood"]["notes"] == ["Edited."]


def test_ask_finds_a_relative_model_folder_from_another_directory(tiny_folder, tmp_path, monkeypatch):
    shutil.copytree(tiny_folder, tmp_path / "project/models/mine")
    monkeypatch.chdir(tmp_path / "project")
    innersay.probe("models/mine", REVIEWS, positive="glad", out=tmp_path / "run")
    expected = innersay.ask(tmp_path / "run", "Why?")
    monkeypatch.chdir(tmp_path)
    assert innersay.ask("run", "Why?").equals(expected)
    (tmp_path / "project").rename(tmp_path / "moved")
    (tmp_path / "run").rename(tmp_path / "moved/run")
    assert innersay.ask("moved/run", "Why?").equals(expected)
