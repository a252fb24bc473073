import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
from commands import cli, cli_json, refusal

HOSTILE = "<script>document.title='hacked'</script><img src=//example.invalid/x> \x1b[2J"


@pytest.fixture
def smoke(tiny_folder, tmp_path):
    (tmp_path / "few.csv").write_text("text,label\nIs ice cold?,1\nIs ice hot?,0\n")
    return "run", "self-report", tiny_folder, "--size", "smoke", "--train-data", tmp_path / "few.csv"


def test_help_does_not_import_torch():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", "from innersay.cli.main import main; main()", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "doctor" in done.stdout
    assert "torch" not in done.stderr


def test_data_show_prints_what_was_understood(tmp_path):
    (tmp_path / "a.csv").write_text(f"My list\n\n Statement ;Ok\nNA;yes\n007;No\n{HOSTILE};1\n", "utf-16")
    arguments = ("data", "show", tmp_path / "a.csv", "--kind", "statements")
    assert "--column" in refusal(*arguments)
    items = cli_json(*arguments, "--column", "label=ok")["items"]
    assert [(item["text"], item["label"]) for item in items] == [("NA", True), ("007", False), (HOSTILE, True)]
    assert "\x1b" not in cli(*arguments, "--column", "label=ok")[1]


def test_bad_input_gives_one_message_and_no_folder(smoke, tmp_path):
    out = ("--out", tmp_path / "run")
    (tmp_path / "bad.csv").write_text("text,label\nIs ice cold?,maybe\n")
    (tmp_path / "bank.txt").write_text("Are stones awake?\n")
    assert "bad.csv, line 2" in refusal(*smoke, "--train-data", tmp_path / "bad.csv", *out)
    assert "line 1: cannot tell whom" in refusal(*smoke, "--data", tmp_path / "bank.txt", *out)
    assert "options are: format" in refusal(*smoke, "--set", "colour=red", *out)
    assert "not available" in refusal(*smoke, "--device", "tpu", *out)
    assert "self-report" in refusal("run", "self-esteem")
    assert "neither a folder nor a hub name" in refusal("run", "self-report", tmp_path / "nowhere", *out)
    assert "no config.json" in refusal("run", "self-report", tmp_path, *out)
    assert "no readable manifest.json" in refusal("report", tmp_path)
    assert not (tmp_path / "run").exists()
    assert "Cannot write" in refusal(*smoke, "--out", tmp_path / "bad.csv" / "run")


def test_a_folder_without_a_tokenizer_gives_one_message(tiny_folder, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    for path in folder.glob("tokenizer*"):
        path.unlink()
    assert "tokenizer" in refusal("doctor", folder)


def test_no_network_gives_one_message(tmp_path):
    with socket.socket() as closed:  # bound and not listening, so connections are refused
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HOME": str(tmp_path)}
        command = [sys.executable, "-c", "from innersay.cli.main import main; main()", "run", "self-report"]
        done = subprocess.run(command, env=os.environ | hub, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1
    assert "cannot be reached" in done.stderr


def test_a_different_run_is_not_overwritten_unasked(smoke, tmp_path):
    out = tmp_path / "run"
    out.mkdir()
    (out / "results.json").write_text("mine")
    assert "another results.json" in refusal(*smoke, "--out", out)
    assert (out / "results.json").read_text() == "mine"
    first = cli_json(*smoke, "--out", out, "--overwrite")
    assert (out / "results.kept-1.json").read_text() == "mine"
    assert cli_json(*smoke, "--out", out) == first == json.loads((out / "results.json").read_text())
    assert "differs in seed" in refusal(*smoke, "--out", out, "--seed", 1)
    assert json.loads((out / "results.json").read_text()) == first
    broken = shutil.copytree(smoke[2], tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"half")
    assert "could not be loaded" in refusal(*smoke[:2], broken, *smoke[3:], "--out", out, "--overwrite")
    assert cli_json("report", out) == first
    assert cli_json(*smoke, "--out", out, "--seed", 1, "--overwrite") != first

    (out / "manifest.json").write_text('{"format": 99, "studies": {}}')
    assert "format 99" in refusal("report", out)


def test_the_cache_is_shown_and_cleared(smoke, tmp_path):
    cli_json(*smoke, "--out", tmp_path / "run")
    (usage,) = cli_json("cache")["models"]
    assert cli("cache", "clear", "another/model")[1] == "Removed 0 entries.\n"
    assert cli("cache", "clear")[1] == f"Removed {usage['entries']} entries.\n"
    assert cli_json("cache", "show")["models"] == []


def test_an_accent_stored_apart_reads_like_a_joined_one(tmp_path):
    (tmp_path / "a.csv").write_text("text,label\ncafe\u0301,1\n", "utf-8")
    assert cli_json("data", "show", tmp_path / "a.csv")["items"][0]["text"] == "caf\u00e9"
