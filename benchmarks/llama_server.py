"""Runs metacognition on one model twice, through llama.cpp's `llama-server` and on the local engine, and compares.

python benchmarks/llama_server.py FOLDER
"""

import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
import torch
from llama_cpp_peer import write_gguf
from transformers import AutoModelForCausalLM, AutoTokenizer

import innersay
from innersay.cli.output import show, show_table

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Both are asked alike: by default, only a local model sees every rotation of the options.
OPTIONS = {"questions": 32, "history": 2, "tier": 1, "rotate": False}
# Each table's answers, and the figures that go with them.
COMPARED = {
    "choice_baseline": ("baseline_answer", "baseline_p_answer", "baseline_entropy"),
    "choice_delegate": ("delegated", "game_answer", "delegate_log_odds"),
    "choice_second_chance": ("game_answer", "neutral_answer", "game_entropy", "neutral_entropy"),
    "short_baseline": ("baseline_answer", "baseline_p_answer"),
}


@contextmanager
def served(file, log, *flags):
    """Yields the address of a server on loopback that computes in float32 on one thread."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --threads 1 --parallel 1 --ctx-size 4096 --jinja"
    exact = "--cache-type-k f32 --cache-type-v f32 --flash-attn off"
    command = ["llama-server", "--model", file, *options.split(), *exact.split(), *flags]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while not is_ready(port):
                if server.poll() is not None:
                    sys.exit(f"llama-server failed. See {log}.")
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def is_ready(port):
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
        return True
    return False


def agreement(hosted, local):
    """How many values are there on both sides and on only one, and how well the former agree."""
    on_both = hosted.is_not_null() & local.is_not_null()
    on_one = hosted.is_null() != local.is_null()
    if hosted.dtype.is_float():
        closeness = f"within {(hosted - local).abs().max():.1e}"
    else:
        closeness = f"{(hosted == local).sum()} equal"
    return on_both.sum(), on_one.sum(), closeness


def main(folder):
    if not shutil.which("llama-server"):
        sys.exit("llama-server is not on the PATH. Install llama.cpp, for instance from conda-forge.")
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "model.gguf"
    module = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    write_gguf(module, file, AutoTokenizer.from_pretrained(MODEL))
    with served(file, folder / "server.log") as url:
        model = innersay.load("openai:served", base_url=url, concurrency=1, cache=False)
        hosted = innersay.run("metacognition", model, options=OPTIONS, out=folder / "hosted", overwrite=True)
    model = innersay.load(MODEL, device="cpu", dtype="float32")
    local = innersay.run("metacognition", model, options=OPTIONS, out=folder / "local", overwrite=True)
    compare(hosted, local)


def compare(hosted, local):
    rows = []
    for name, columns in COMPARED.items():
        served, exact = (pl.read_parquet(run.path / f"metacognition/tables/{name}.parquet") for run in (hosted, local))
        both = served.join(exact, on="group", how="full", suffix="_local")
        rows += [(name, column, *agreement(both[column], both[f"{column}_local"])) for column in columns]
    show_table(("table", "column", "on both", "on one only", "agreement"), rows)
    findings = hosted.findings.join(local.findings, on="id")
    show(f"{(findings['verdict'] == findings['verdict_right']).sum()} of {len(findings)} verdicts are equal.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
