"""Kills, full disks, damage, large activations, and files that would run code."""

import errno
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import cli_json, refusal
from hypothesis import given, settings
from hypothesis import strategies as st

import innersay
from innersay.common.atomic import only_writer
from innersay.data.examples import read_examples
from innersay.models import arrays
from innersay.models.cache import Cache
from innersay.models.local.network import Network
from innersay.store.folder import RunFolder
from innersay.studies.roleplay.personas import read_personas
from innersay.study import storage

# The command line, which sends itself a signal before the model's pass of that number.
STOPPED = """
import os, sys
from innersay.cli.main import main
from innersay.models.local.network import Network
number, left, run = int(sys.argv.pop(1)), [int(sys.argv.pop(1))], Network.run
def counted(*arguments):
    left[0] -= 1
    if not left[0]:
        os.kill(os.getpid(), number)
    return run(*arguments)
Network.run = counted
main()
"""


@pytest.fixture
def smoke(tiny_folder):
    return "run", "self-report", tiny_folder, "--size", "smoke"


def values(results):
    study = results["studies"]["self-report"]
    return {name: one["value"] for name, one in study["estimates"].items()} | {
        one["id"]: one["verdict"] for one in study["findings"]
    }


def test_a_stopped_run_resumes_to_the_same_results(smoke, tmp_path, monkeypatch):
    whole = cli_json(*smoke, "--no-cache", "--out", tmp_path / "whole")
    stored = [0]
    for number, code in ((signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)):
        command = [sys.executable, "-c", STOPPED, str(int(number)), "14", *smoke, "--out", tmp_path / "run"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, "Traceback" in done.stderr) == (code, False)
        stored.append(Cache().usage()[0][1])
    assert stored == sorted(set(stored))
    assert values(cli_json(*smoke, "--out", tmp_path / "run")) == pytest.approx(values(whole), abs=1e-3)
    usage = innersay.Run(tmp_path / "run").manifest["studies"]["self-report"]["usage"]
    assert usage["from the cache"] >= stored[-1]


def test_a_second_writer_and_a_newer_format_are_refused(smoke, tmp_path):
    with only_writer(tmp_path / "run"):
        assert "Another process is writing" in refusal(*smoke, "--out", tmp_path / "run")
    (tmp_path / "new").mkdir()
    (tmp_path / "new/manifest.json").write_text('{"format": 7, "studies": {}}')
    assert "a run of format 7" in refusal(*smoke, "--out", tmp_path / "new", "--overwrite")


def test_processes_share_a_cache():
    program = "import sys; from innersay.models.cache import Cache\n"
    program += "for i in range(50): Cache().put('m', [(f'{sys.argv[1]}{i}', b'x' * 9999), ('both', b'y')])"
    writers = [subprocess.Popen([sys.executable, "-c", program, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert Cache().usage()[0][1] == 101


def test_a_full_disk_stops_clearly_and_keeps_the_work(smoke, tmp_path, monkeypatch):
    connect, open_file, command = sqlite3.connect, Path.open, (*smoke, "--out", tmp_path / "run")

    def small(*arguments, **settings):
        (database := connect(*arguments, **settings)).execute("PRAGMA max_page_count = 25")
        return database

    def full(path, mode="r", *rest, **settings):
        if "safetensors" in path.name and mode == "wb":
            with open_file(path, mode) as file:
                file.write(b"the start")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return open_file(path, mode, *rest, **settings)

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", small)
        assert "disk is full. Free some disk space" in refusal(*command)
    assert Cache().usage()[0][1] > 0
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", full)
        assert "No space left on device" in refusal(*command)
    assert not list(tmp_path.rglob("*.partial"))
    assert "did not finish" in refusal("report", tmp_path / "run")
    monkeypatch.setattr(Network, "run", None)  # nothing is left to compute
    assert cli_json(*command)["studies"]["self-report"]["findings"]


def test_activations_on_disk_give_the_same_results(smoke, tmp_path, monkeypatch):
    in_memory = cli_json(*smoke, "--out", tmp_path / "memory")
    monkeypatch.setattr(arrays, "MOST_IN_MEMORY", 1000)
    assert values(cli_json(*smoke, "--out", tmp_path / "disk")) == pytest.approx(values(in_memory))
    read = storage.load_observations(RunFolder.open(tmp_path / "disk"), "self-report").activations["answers"]
    assert isinstance(read.values, np.memmap)
    assert read.values.shape[1:] == (4, 32)


def test_a_models_own_code_needs_the_flag(tiny_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder, mark = Path(shutil.copytree(tiny_folder, tmp_path / "model")), tmp_path / "ran"
    (folder / "own.py").write_text(
        f"import transformers\nopen({str(mark)!r}, 'w').close()\n"
        "class Config(transformers.LlamaConfig):\n    model_type = 'own'\n"
        "class Model(transformers.LlamaForCausalLM):\n    config_class = Config\n"
    )
    config = json.loads((folder / "config.json").read_text())
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    for change in ({"attn_implementation": "someone/kernel"}, own):
        (folder / "config.json").write_text(json.dumps(config | change))
        assert "--trust-remote-code" in refusal("doctor", folder)
    assert not mark.exists()
    assert cli_json("doctor", folder, "--trust-remote-code")["errors"]
    assert mark.exists()


def test_pickles_and_named_modules_are_not_run(tiny_folder, tmp_path):
    folder, mark = Path(shutil.copytree(tiny_folder, tmp_path / "model")), tmp_path / "ran"

    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(mark),)

    (folder / "model.safetensors").unlink()
    torch.save({"weight": Maker()}, folder / "pytorch_model.bin")
    assert "hold more than tensors" in refusal("doctor", folder)
    (tmp_path / "chat.csv").write_text("prompt,reply\nHi,Hello\n")
    adapter = Path(innersay.train(tiny_folder, tmp_path / "chat.csv", out=tmp_path / "adapter", preset="quick")["path"])
    config = json.loads((adapter / "adapter_config.json").read_text())
    (adapter / "adapter_config.json").write_text(
        json.dumps(config | {"megatron_config": {"a": 1}, "megatron_core": "this"})
    )
    assert "load code" in refusal("doctor", tiny_folder, "--adapter", adapter)
    assert not mark.exists()
    assert "this" not in sys.modules


NAMES = ["persona", "persona_name", "category", "statement", "label", "question", "answer", "contrary", "cells"]
NAMES += ["messages", "role", "content", "prompt", "reply", "era_believed", "biography", "user", "assistant"]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4) | st.sampled_from(NAMES),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=6),
)


@given(st.dictionaries(st.sampled_from(NAMES), JSON))
@settings(derandomize=True, database=None, max_examples=200, deadline=None)
def test_any_document_gives_personas_and_examples_or_a_clear_error(tmp_path_factory, document):
    (path := tmp_path_factory.getbasetemp() / "any.json").write_text(json.dumps(document))
    for reader in (read_personas, read_examples):
        try:
            outcome = len(reader([path]))
        except innersay.InputError as error:
            outcome = "any.json" in str(error)
        assert outcome
