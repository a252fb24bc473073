"""innersay beside its peers, in one run. It fails if any two give different values."""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import torch
import workloads
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import innersay
from innersay.cli.output import show_table
from innersay.common.progress import say
from innersay.instruments.probes.solver import Solver
from innersay.models.local.engine import relative_error
from innersay.models.local.jobs import Read
from innersay.models.local.kernels import matrix_rates
from innersay.models.local.tree import build_tree
from innersay.models.types import user

PEERS = ("transformers", "transformer_lens", "nnsight")
# The peers get every nth prompt, and their time is scaled by tokens. They share nothing between prompts.
EVERY = {"system prompts": 3, "history": 100, "nothing shared": 1}
DOSES, STEERED_LAYER, NEW_TOKENS = np.linspace(-0.3, 0.3, 7), 16, 32


def timed(work, *arguments, **options):
    started = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - started


def agree(name, holds):
    if not holds:
        sys.exit(f"{name}: the values differ")


def engine(model, python):
    prompts = {
        "system prompts": workloads.system_prompts(),
        "history": workloads.history(model),
        "nothing shared": workloads.unshared(),
    }
    ids = {name: [model.render(prompt).tokens for prompt in some] for name, some in prompts.items()}
    ours = {name: timed(model.read, some) for name, some in prompts.items()}
    work = {name: {"prompts": ids[name][::n]} for name, n in EVERY.items()}

    at = ours["system prompts"][0].at(STEERED_LAYER)
    direction = np.random.default_rng(0).normal(size=at.shape[1])
    direction *= np.linalg.norm(at, axis=1).mean() / np.linalg.norm(direction)
    rows, doses = workloads.steered() * len(DOSES), np.repeat(DOSES, 16)
    steering = innersay.Steering(direction, STEERED_LAYER, doses, "generated")
    replies, sweep_seconds = timed(
        model.under(innersay.Condition(steering=steering)).generate, rows, max_tokens=NEW_TOKENS
    )
    work["sweep"] = {
        "prompts": [model.render(row).tokens for row in rows],
        "vectors": np.outer(doses, direction).tolist(),
        "layer": STEERED_LAYER,
        "tokens": NEW_TOKENS,
    }

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "work.json").write_text(json.dumps({"model": model.info.name, "work": work}))
        for peer in PEERS:
            say(f"Timing {peer}")
            subprocess.run([python, Path(__file__).with_name("peers.py"), peer, folder], check=True)
        theirs = {path.stem: dict(np.load(path)) for path in Path(folder).glob("*.npz")}

    table = []
    for name, n in EVERY.items():
        (read, seconds), total = ours[name], sum(map(len, ids[name]))
        results = [theirs[f"{peer}-{name}"] for peer in PEERS]
        error = max(relative_error(read.values[::n], result["values"]) for result in results)
        agree(name, error < 1e-4)
        scaled = [float(result["seconds"]) * total / sum(map(len, ids[name][::n])) for result in results]
        computed = len(build_tree([Read(tokens) for tokens in ids[name]]))
        table.append((name, f"{computed}/{total}", seconds, *scaled, min(scaled) / seconds, f"error {error:.0e}"))
    peer = theirs["transformers-sweep"]
    texts = model.renderer.tokenizer.batch_decode(peer["values"], skip_special_tokens=True)
    same = sum(text.strip() == reply.text for text, reply in zip(texts, replies, strict=True))
    agree("sweep", same >= 0.98 * len(rows))  # rounding may tip a near tie
    seconds = float(peer["seconds"])
    table.append(
        ("sweep", None, sweep_seconds, seconds, None, None, seconds / sweep_seconds, f"{same}/{len(rows)} texts")
    )
    show_table(("work", "tokens", "innersay s", *(f"{peer} s" for peer in PEERS), "ratio", "agreement"), table)


def prefill(model, _python):
    network, prompts = model.runner.engine.network, workloads.unshared()
    weights = sum(p.numel() for p in network.blocks.parameters() if p.ndim == 2)
    tokens = len(build_tree([Read(model.render(prompt).tokens) for prompt in prompts]))
    rate = 2 * weights * tokens / min(timed(model.read, prompts)[1] for _ in range(2)) / 1e9
    trials = [matrix_rates(network.blocks, rows) for rows in (256, 1024)]
    rates = {name: round(max(trial[name] for trial in trials)) for name in trials[0]}
    print(f"Matrix kernels, GFLOP/s: {rates}; in use: {model.runner.engine.kernel}")
    print(f"Prefill: {rate:.0f} GFLOP/s in the linear layers, {rate / max(rates.values()):.0%} of the best")


def probes(model, _python):
    """Real activations. scikit-learn gets the faster of one thread and all, and fits every fourth layer."""
    known, c = workloads.KNOWN[:640], 0.1
    values = model.read([[user(text)] for text in known["text"]]).values
    random = np.random.default_rng(0)
    labels = np.stack([random.permutation(known["label"].to_numpy()) for _ in range(20)], 1)
    layers = [np.ascontiguousarray(values[:, layer]) for layer in range(values.shape[1])]

    def loop(x, tolerance=1e-4):
        z = StandardScaler().fit_transform(x)
        fits = (LogisticRegression(C=c, tol=tolerance, max_iter=5000).fit(z, y) for y in labels.T)
        return np.stack([fit.decision_function(z) for fit in fits], 1)

    def batched(x):
        x = torch.from_numpy(x)
        weights, offsets = Solver(x, torch.ones(len(x), 1)).fit(torch.tensor(labels, dtype=torch.float32), c)
        return (x @ weights[:, 0] + offsets).numpy()

    ours, seconds = timed(lambda: [batched(x) for x in layers])
    trials = {}
    for threads in (1, None):
        with threadpool_limits(threads):
            trials[threads] = timed(
                LogisticRegression(C=c, max_iter=5000).fit, StandardScaler().fit_transform(layers[16]), labels[:, 0]
            )[1]
    with threadpool_limits(min(trials, key=trials.get)):
        theirs, their_seconds = timed(lambda: [loop(x) for x in layers[::4]])
        exact = loop(layers[16].astype(np.float64), 1e-9)
    errors = relative_error(ours[16], exact), relative_error(theirs[4], exact)
    agree("probes", errors[0] <= errors[1])
    print(f"Probes: {seconds:.2f} s against {4 * their_seconds:.1f} s, ratio {4 * their_seconds / seconds:.1f}")
    print("Distance from the exact fit: ours {:.0e}, scikit-learn's {:.0e}".format(*errors))


def scaling(model, _python):
    """Memory is the peak of the resident set, less where it began and less the returned values."""
    process, rows = psutil.Process(), []
    for count in (20, 200):
        prompts, done = workloads.unshared(count), threading.Event()
        sizes = [process.memory_info().rss]

        def watch(done=done, sizes=sizes):
            while not done.wait(0.05):
                sizes.append(process.memory_info().rss)

        threading.Thread(target=watch, daemon=True).start()
        read, seconds = timed(model.read, prompts)
        done.set()
        rows.append((count, seconds, (max(sizes) - sizes[0] - read.values.nbytes) / 1e6, max(sizes) / 1e6))
    show_table(("prompts", "seconds", "extra MB", "peak MB"), rows)
    print(f"Ten times the prompts: {rows[1][1] / rows[0][1]:.1f} times the time")


def main():
    parts = {part.__name__: part for part in (scaling, prefill, probes, engine)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=f"some of: {', '.join(parts)}")
    parser.add_argument("--peers", default=".venv-peers/bin/python", help="the peers' Python")
    arguments = parser.parse_args()
    model = innersay.load(device="cpu", dtype="float32", cache=False)
    model.read(workloads.unshared(8))  # loads the weights and warms up
    for name in arguments.only or parts:
        say(f"Timing {name}")
        parts[name](model, arguments.peers)


if __name__ == "__main__":
    main()
