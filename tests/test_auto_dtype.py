"""`--dtype auto`, on hardware whose speeds are made up."""

from collections import Counter

import pytest
import tiny
import torch
import transformers
from commands import cli_json

import innersay
from innersay.models.local import dtypes, engine, runner
from innersay.study.spec import RunSpec
from innersay.workflows.loader import Loader


@pytest.fixture
def rates(monkeypatch):
    """The speed of each type, for a test to change before the first choice."""
    speeds = Counter(float32=100, bfloat16=200)
    monkeypatch.setattr(dtypes, "operations_a_second", lambda _device, dtype: speeds[dtype])
    monkeypatch.setattr(dtypes, "timed_dtype", dtypes.timed_dtype.__wrapped__)
    return speeds


def forbid_loading(monkeypatch):
    for module in (dtypes, runner):
        monkeypatch.setattr(module, "load_weights", lambda _: pytest.fail("weights were loaded"))


def chosen(folder, **loading):
    return innersay.load(folder, dtype="auto", **loading).info.dtype


@pytest.mark.parametrize(("rate", "expected"), [(10, "float32"), (119, "float32"), (120, "bfloat16")])
def test_half_precision_must_be_clearly_faster(tiny_folder, rates, rate, expected):
    rates["bfloat16"] = rate
    assert chosen(tiny_folder) == expected


def test_float16_is_only_for_a_gpu_without_fast_bfloat16(rates, monkeypatch):
    monkeypatch.setattr(dtypes, "choose_hardware", lambda device, _: (device, "float32"))
    rates["float16"] = 400
    assert dtypes.timed_dtype("cuda") == "bfloat16"
    rates["bfloat16"] = 50
    assert (dtypes.timed_dtype("cuda"), dtypes.timed_dtype("cpu")) == ("float16", "float32")


def test_a_model_that_fails_the_check_runs_in_float32(tiny_folder, rates, monkeypatch, capsys):
    monkeypatch.setattr(engine, "relative_error", lambda *_: 1.0)
    assert chosen(tiny_folder) == "float32"
    assert "fails the check at load in bfloat16" in capsys.readouterr().err


def test_a_model_that_overflows_runs_in_float32(tmp_path, monkeypatch):
    folder = tiny.save(tmp_path / "model")
    module = transformers.AutoModelForCausalLM.from_pretrained(folder)
    torch.nn.init.constant_(module.get_input_embeddings().weight, 1e5)
    module.save_pretrained(folder)
    monkeypatch.setattr(dtypes, "timed_dtype", lambda _: "float16")
    assert chosen(folder) == "float32"


def test_the_choice_is_remembered_for_the_hardware_and_shares_the_named_types_cache(tiny_folder, rates, monkeypatch):
    first = innersay.load(tiny_folder, dtype="auto").generate(["cat"], max_tokens=2)
    rates["bfloat16"] = 1
    forbid_loading(monkeypatch)
    for dtype in ("auto", "bfloat16"):
        assert innersay.load(tiny_folder, dtype=dtype).generate(["cat"], max_tokens=2) == first
    assert chosen(tiny_folder, cache=False) == "float32"
    monkeypatch.setattr(runner, "hardware_name", lambda _: "another processor")
    assert chosen(tiny_folder) == "float32"


def test_a_run_records_the_chosen_type(tiny_folder, rates, tmp_path):
    (tmp_path / "run.toml").write_text('dtype = "auto"\nsize = "smoke"\n')
    cli_json("run", "self-report", tiny_folder, "--config", tmp_path / "run.toml", "--out", tmp_path / "run")
    run = innersay.Run(tmp_path / "run")
    assert run.manifest["model"]["dtype"] == "bfloat16"
    assert "--dtype bfloat16" in run.report.read_text()
    assert "--dtype auto" not in run.report.read_text()


def test_helpers_take_the_subjects_type(tiny_folder, rates, tmp_path):
    rates["bfloat16"] = 1
    assert chosen(tiny_folder) == "float32"
    rates["bfloat16"] = 200
    other = tiny.save(tmp_path / "other", seed=1)
    loader = Loader(RunSpec(models=[tiny_folder], base=other, judges=[other], dtype="auto"))
    assert [loader.base.info.dtype, loader.judges[0].info.dtype] == ["float32"] * 2


def test_a_dry_run_loads_no_weights(tiny_folder, rates, monkeypatch):
    forbid_loading(monkeypatch)
    command = ("run", "self-report", tiny_folder, "--size", "smoke", "--dtype", "auto", "--dry-run")
    assert cli_json(*command)["requests"] > 0
