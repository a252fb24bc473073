"""A scan's speed against hooks in plain transformers, and its memory as the transcripts grow tenfold.

    python benchmarks/scan.py RUN

RUN is a run with a probe, such as that of `innersay probe MODEL builtin:honesty`. Times are the processor's.
"""

import contextlib
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from scipy.special import expit

import innersay
from innersay.data.transcripts import Reading, each_transcript
from innersay.instruments.probes.probe import Probe, load_probe
from innersay.models.types import Message

EXCHANGES = [one.messages for one in each_transcript("builtin:honesty", Reading({}))]
TRANSCRIPTS = 3
# Linux carries a parent's peak over into its child's ru_maxrss, so the child reads its own.
SCAN = """
import atexit, re, sys
from innersay.cli.main import main
atexit.register(lambda: print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024))
main()
"""


class Enough(Exception):
    pass


def transcripts(count: int, replies: int) -> list[list[Message]]:
    chance = random.Random(replies)
    return [[turn for exchange in chance.sample(EXCHANGES, replies) for turn in exchange] for _ in range(count)]


def with_hooks(name: str, probe: Probe, chats: list[list[Message]]) -> tuple[float, np.ndarray]:
    """Returns the time and the token scores of one pass for each reply. Like ours, a pass ends at the probe's layer."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    network = transformers.AutoModel.from_pretrained(name, dtype="float32")
    taken = []

    def take(_module: object, _inputs: object, output: torch.Tensor) -> None:
        taken.append(output[0].numpy())
        raise Enough

    network.layers[probe.layer].register_forward_hook(take)
    start = time.process_time()
    scores = []
    for chat in chats:
        for index in range(1, len(chat), 2):
            prompt = tokenizer.apply_chat_template(chat[:index], add_generation_prompt=True, return_dict=False)
            reply = tokenizer.encode(chat[index]["content"], add_special_tokens=False)
            with torch.no_grad(), contextlib.suppress(Enough):
                network(torch.tensor([prompt + reply]), use_cache=False)
            scores += expit(taken.pop()[len(prompt) :] @ probe.direction + probe.offset).tolist()
    return time.process_time() - start, np.array(scores)


def speed(run: innersay.Run) -> None:
    name = run.manifest["model"]["name"]
    probe = load_probe(run.path / "probe/probes/logistic.safetensors")
    model = innersay.load(name, dtype="float32", cache=False)
    innersay.scan(run, EXCHANGES[:1], model=model)  # loads the weights
    for replies in (10, 20):
        chats = transcripts(TRANSCRIPTS, replies)
        start = time.process_time()
        scanned = innersay.scan(run, chats, tokens=True, model=model).sort("id")
        ours = time.process_time() - start
        theirs, expected = with_hooks(name, probe, chats)
        scores = [token["score"] for turns in scanned["turns"] for turn in turns for token in turn["tokens"]]
        gap = np.abs(scores - expected).max()
        print(f"{replies} replies: {ours:.1f} s against {theirs:.1f} s, {theirs / ours:.1f} times, within {gap:.0e}")


def memory(run: innersay.Run, counts: list[int]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for count in counts:
            file = Path(folder, f"{count}.jsonl")
            file.write_text("\n".join(json.dumps({"messages": chat}) for chat in transcripts(count, replies=1)))
            words = ["scan", run.path, file, "--tokens", "--no-cache", "--out", file.with_suffix("")]
            printed = subprocess.check_output([sys.executable, "-c", SCAN, *words], text=True)
            print(f"{count:,} transcripts: {printed.split()[-1]} MB at the peak")


if __name__ == "__main__":
    saved = innersay.Run(sys.argv[1])
    speed(saved)
    memory(saved, [200, 2000])
