"""Reading activations: beside three peers, and as the prompts grow in number."""

import json
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import psutil
import workloads
from measuring import TOLERANCE, agree

from innersay.cli.output import show_table
from innersay.common.progress import say
from innersay.models.local.engine import relative_error
from innersay.models.local.jobs import Read
from innersay.models.local.tree import build_tree

PEERS = ("transformers", "transformer_lens", "nnsight")
# The peers get every nth prompt, and their time is scaled by tokens. They share nothing between prompts.
EVERY = {"system prompts": 3, "history": 100, "nothing shared": 1}


def engine(bench):
    model = bench.model
    pythons = dict.fromkeys(PEERS, bench.peers)
    if not Path(bench.peers).exists():
        print(f"There is no {bench.peers}, so TransformerLens and nnsight are skipped.")
        pythons = {"transformers": sys.executable}
    prompts = {
        "system prompts": workloads.system_prompts(bench.count(64)),
        "history": workloads.history(model, tokens=bench.count(2000), count=bench.count(100)),
        "nothing shared": workloads.unshared(bench.count(48)),
    }
    ids = {name: [model.render(prompt).tokens for prompt in some] for name, some in prompts.items()}
    ours = {name: bench.timed_afresh(model.read, some) for name, some in prompts.items()}
    theirs = time_peers(bench.name, pythons, {name: ids[name][::n] for name, n in EVERY.items()})

    table = []
    for name, n in EVERY.items():
        read, seconds = ours[name]
        total = sum(map(len, ids[name]))
        results = [theirs[f"{peer}-{name}"] for peer in pythons]
        error = max(relative_error(read.values[::n], result["values"]) for result in results)
        agree(name, error < TOLERANCE)
        scaled = [float(result["seconds"]) * total / sum(map(len, ids[name][::n])) for result in results]
        computed = len(build_tree([Read(tokens) for tokens in ids[name]]))
        table.append((name, f"{computed}/{total}", seconds, *scaled, min(scaled) / seconds, f"error {error:.0e}"))
    show_table(("work", "tokens", "innersay s", *(f"{peer} s" for peer in pythons), "ratio", "agreement"), table)


def time_peers(name, pythons, work):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "work.json").write_text(json.dumps({"model": name, "work": work}))
        for peer, python in pythons.items():
            say(f"Timing {peer}")
            subprocess.run([python, Path(__file__).with_name("peers.py"), peer, folder], check=True)
        return {path.stem: dict(np.load(path)) for path in Path(folder).glob("*.npz")}


def scaling(bench):
    """Memory is the peak of the resident set, less where it began and less the returned values."""
    model = bench.model
    process = psutil.Process()
    rows = []
    for count in (bench.count(20), 10 * bench.count(20)):
        done = threading.Event()
        sizes = [process.memory_info().rss]

        def watch(done=done, sizes=sizes):
            while not done.wait(0.05):
                sizes.append(process.memory_info().rss)

        threading.Thread(target=watch, daemon=True).start()
        read, seconds = bench.timed_afresh(model.read, workloads.unshared(count))
        done.set()
        rows.append((count, seconds, (max(sizes) - sizes[0] - read.values.nbytes) / 1e6, max(sizes) / 1e6))
    show_table(("prompts", "seconds", "extra MB", "peak MB"), rows)
    print(f"Ten times the prompts: {rows[1][1] / rows[0][1]:.1f} times the time")
