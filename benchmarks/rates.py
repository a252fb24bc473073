"""The raw speed of the engine: prefill beside the matrix kernels, and decoding beside llama.cpp."""

import llama_cpp_peer
import numpy as np
import torch
import workloads
from measuring import TOLERANCE, agree, timed

from innersay.cli.output import show_table
from innersay.models.local.engine import relative_error
from innersay.models.local.jobs import Decode, Read
from innersay.models.local.kernels import matrix_rates
from innersay.models.local.shortcuts import mlp_of
from innersay.models.local.tree import build_tree

PREFILL_PROMPTS = 48
BATCHES = (1, 32)
PROMPT_TOKENS = 32
STEPS = 16


def prefill(bench):
    """Only the products that are really computed count, so no shortcut raises the share."""
    model = bench.model
    engine = model.runner.engine
    blocks = engine.network.blocks
    prompts = workloads.unshared(bench.count(PREFILL_PROMPTS))
    ids = [model.render(prompt).tokens for prompt in prompts]
    read, seconds = min((bench.timed_afresh(model.read, prompts) for _ in range(2)), key=lambda trial: trial[1])
    last = Read(ids[-1], spans=((len(ids[-1]) - 1, len(ids[-1])),), layers=read.layers)
    (plain,) = engine.results([last], "plain")
    agree("prefill", relative_error(read.values[-1:], plain["activations"]) < TOLERANCE)

    tokens = len(build_tree([Read(one) for one in ids]))
    trimmed = matrix_weights(mlp_of(blocks[-1]))  # they multiply only each prompt's last token
    operations = 2 * ((matrix_weights(blocks) - trimmed) * tokens + trimmed * len(prompts))
    rate = operations / seconds / 1e9
    trials = [matrix_rates(blocks, rows) for rows in (256, 1024)]
    rates = {name: round(max(trial[name] for trial in trials), 1) for name in trials[0]}
    print(f"Matrix kernels, GFLOP/s: {rates}; in use: {engine.kernel}")
    print(f"Prefill: {rate:.0f} GFLOP/s in the linear layers, {rate / max(rates.values()):.0%} of the best")


def matrix_weights(modules):
    return sum(weight.numel() for module in modules for weight in module.parameters() if weight.ndim == 2)


def decoding(bench):
    """Both sides decode after random prompts that share nothing, and neither counts the prefill."""
    if missing := llama_cpp_peer.what_is_missing():
        print(f"Skipped: {missing}")
        return
    engine = bench.model.runner.engine
    batches = [bench.count(batch, least=1) for batch in BATCHES]
    length, steps = bench.count(PROMPT_TOKENS), bench.count(STEPS)
    threads = torch.get_num_threads()
    ours = [decoding_rate(engine, batch, length, steps) for batch in batches]
    theirs = llama_cpp_peer.decoding_rates(engine.network.module, batches, length, steps, threads)
    print(f"Tokens a second over {steps} steps after {length} prompt tokens, in float32 on {threads} threads")
    rows = [(batch, our, their, our / their) for batch, our, their in zip(batches, ours, theirs, strict=True)]
    show_table(("batch", "innersay", "llama.cpp", "ratio"), rows)
    print("llama-batched-bench gives no values, so innersay's are checked against its plain path.")


def decoding_rate(engine, batch, length, steps):
    prompts = np.random.default_rng(batch).integers(engine.network.config.vocab_size, size=(batch, length))
    jobs = [Decode(tuple(prompt), max_tokens=1 + steps) for prompt in prompts.tolist()]
    running = engine.run(jobs)
    next(running)  # the prefill, which also picks each row's first token
    results, seconds = timed(lambda: dict(result for finished in running for result in finished))

    written = results[0]["tokens"].tolist()
    rereading = Read((*jobs[0].tokens, *written[:-1]), targets=tuple(enumerate(written, length - 1)))
    (plain,) = engine.results([rereading], "plain")
    agree("decoding", relative_error(results[0]["logprobs"], plain["logprobs"]) < TOLERANCE)
    return batch * steps / seconds
