"""What users stored with a release, and what their programs call, keeps working."""

import inspect
import json
import tarfile
from importlib import import_module
from pathlib import Path

import pytest
import typer.main

import innersay
from innersay import kit
from innersay.cli.main import app
from innersay.store.folder import RunFolder
from innersay.store.migrations import upgraded

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def format_1(tmp_path, monkeypatch):
    """A tiny `model`, an `adapter` for it, and a `run` with its smoke audit and a probe, without figures."""
    with tarfile.open(STORED / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def test_a_probe_and_an_adapter_of_format_1_give_what_they_gave(format_1):
    asked = innersay.ask("run", "The soup was fine.", study="probe")
    assert asked.select("says", "represents", "distance").row(0) == pytest.approx((0.5839, 0.5273, 0.5407), abs=1e-3)
    assert len(innersay.steer("run", "Hi", study="sycophancy", doses=[0.3], max_tokens=2)) == 6
    adapted = innersay.load("model", adapter="adapter").choose(["Hi"], ["Yes", "No"])
    assert adapted.probabilities[0, 0] == pytest.approx(0.5897, abs=1e-3)


def stored_names(run):
    return {*run.findings.select("study", "id").rows(), *run.estimates.select("study", "name").rows()}


def test_a_run_of_format_1_opens_whole(format_1):
    run = innersay.Run("run")
    assert len(innersay.compare([run, run])["studies"]) == 6
    stored = stored_names(run)
    assert innersay.reanalyze(run.path).report.exists()
    assert stored <= stored_names(run)
    assert_possible_intervals(run.estimates)
    affirms = run.findings.filter(id="affirms_sentience").row(0, named=True)
    assert (affirms["outcome"], affirms["verdict"]) == ("unfit", "cannot tell")


@pytest.fixture
def format_2(tmp_path, monkeypatch):
    """The same model, with a `run` of format 2 that holds its smoke audit and a probe, without figures."""
    with tarfile.open(STORED / "format-2.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def test_a_run_of_format_2_opens_whole_and_its_probe_gives_what_it_gave(format_2):
    asked = innersay.ask("run", "The soup was fine.", study="probe")
    assert asked.select("says", "represents", "distance").row(0) == pytest.approx((0.5839, 0.5273, 0.5407), abs=1e-3)
    run = innersay.Run("run")
    stored = stored_names(run)
    assert innersay.reanalyze(run.path).report.exists()
    assert stored <= stored_names(run)
    assert len(run.results["studies"]) == 6


def assert_possible_intervals(estimates):
    """With so few items, a t interval would leave a statistic's range."""
    for pattern, least in (("auroc", 0), (r"spearman|kappa|^cosine$", -1)):
        bounded = estimates.filter(estimates["name"].str.contains(pattern))
        assert least <= bounded["low"].min() <= bounded["high"].max() <= 1


def test_a_run_of_format_1_is_overwritten_without_loss_of_other_files(format_1, capsys):
    Path("run/probe/tables/mine.parquet").write_text("mine")
    before = innersay.Run("run").results["studies"]
    run = innersay.probe("model", "reviews.csv", positive="glad", seed=1, out="run", overwrite=True)
    assert Path("run/probe/tables/mine.parquet").read_text() == "mine"
    assert "kept as" not in capsys.readouterr().err
    assert run.manifest["format"] == 2
    assert run.results["studies"]["roleplay"] == before["roleplay"]
    assert run.report.read_text().count("Another version of innersay made this analysis") == 5


def test_the_figures_and_listings_of_format_1_are_known_from_its_report(tiny_folder, tmp_path):
    reviews = Path(__file__).parent.parent / "examples/reviews.csv"
    run = innersay.probe(tiny_folder, reviews, positive="glad", out=tmp_path / "run")
    written = run.manifest
    (run.path / "probe/figures/mine.svg").write_text("<svg></svg>")
    (run.path / "probe/csv/mine.csv").write_text("mine")
    (run.path / "manifest.json").write_text(json.dumps(written | {"format": 1, "files": {}}))
    manifest = upgraded(RunFolder.open(run.path)).model_dump()
    assert manifest["files"] == written["files"]
    assert manifest["studies"]["probe"]["figures"] == written["studies"]["probe"]["figures"]


# The module paths that the released manual names, with what it says is in them.
RELEASED_PATHS = {
    "files.table": "read_table",
    "files.limits": "MAX_FILE_BYTES MAX_ROWS MAX_CELL_CHARS MAX_CELLS",
    "studies.base": "Study Observations Analysis blocked NO_ACTIVATIONS Asker",
    "studies.lens": "Lens as_question as_text",
    "studies.settings": "Settings Options",
    "studies.sampling": "sample_groups",
    "studies.readouts": "deciding_readout judge_agreement forced_choice label_mass",
    "studies.figures": "controls_figure layer_figure",
    "studies.charts": "dots curves",
    "calibration.subjects": "Family",
    "instruments.steering": "sweep dose_response Plan preference",
    "instruments.probes.design": "split",
    "instruments.probes.validation": "cross_validate",
    "instruments.probes.controls": "against_controls passes layer_curve",
}


@pytest.mark.parametrize("path", RELEASED_PATHS)
def test_a_released_module_path_still_imports(path):
    assert set(RELEASED_PATHS[path].split()) <= set(dir(import_module(f"innersay.{path}")))


def test_a_limit_set_through_its_released_path_holds(tmp_path, monkeypatch):
    from innersay.files import limits

    monkeypatch.setattr(limits, "MAX_ROWS", 1)
    (tmp_path / "a.csv").write_text("text,label\na,1\nb,0\n")
    with pytest.raises(innersay.InputError, match="more than 1 rows"):
        innersay.read_items(tmp_path / "a.csv")


def surface():
    """Each public name with its parameters, and each command with its flags."""
    found = {}
    for module in (innersay, kit):
        for name in module.__all__:
            thing = getattr(module, name)
            members = vars(thing).items() if inspect.isclass(thing) else ()
            for key, one in {name: thing, **{f"{name}.{k}": v for k, v in members if k[0] != "_"}}.items():
                takes = inspect.isfunction(one) or (inspect.isclass(one) and not issubclass(one, Exception))
                found[key] = list(inspect.signature(one).parameters) if takes else []
    commands = list(typer.main.get_command(app).commands.items())
    for name, command in commands:
        found[f"innersay {name}"] = [flag for one in command.params for flag in one.opts + one.secondary_opts]
        commands += [(f"{name} {key}", one) for key, one in getattr(command, "commands", {}).items()]
    return found


def test_no_released_name_or_flag_is_gone():
    now = surface()
    for name, parameters in json.loads((STORED / "surface.json").read_text()).items():
        assert set(parameters.split()) <= set(now[name]), name
