"""Times one peer on the work in a folder. Runs in the peers' environment, which has no innersay.

Each peer gets its best settings: float32, no gradients, batches sorted by length, no output head, and only the
last token kept. Right padding needs no mask, which lets attention use its causal kernel.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch

BATCH_TOKENS = 1024


def transformers_peer(name):
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)

    def read(ids, at):
        taken = []
        hooks = [b.register_forward_hook(lambda m, i, out: taken.append(out[at])) for b in model.model.layers]
        model.model(ids, use_cache=False)
        for hook in hooks:
            hook.remove()
        return taken

    return read


def transformer_lens_peer(name):
    from transformer_lens import TransformerBridge

    model = TransformerBridge.boot_transformers(name, device="cpu", dtype=torch.float32)
    layers = model.cfg.n_layers

    def read(ids, at):
        taken = []
        hooks = [(f"blocks.{i}.hook_out", lambda out, hook: taken.append(out[at])) for i in range(layers)]
        model.run_with_hooks(ids, fwd_hooks=hooks, return_type=None, logits_to_keep=1, use_cache=False)
        return taken

    return read


def nnsight_peer(name):
    from nnsight import TransformersModel

    model = TransformersModel(name, task="text-generation", dtype=torch.float32, device="cpu", dispatch=True)

    def read(ids, at):
        taken = []
        with model.trace({"input_ids": ids, "attention_mask": torch.ones_like(ids)}, use_cache=False) as tracer:
            for block in model.model.layers:
                taken.append(block.output[at])
            tracer.stop()
        return taken

    return read


def read_all(read, prompts):
    order, values = sorted(range(len(prompts)), key=lambda i: -len(prompts[i])), {}
    while order:
        length = len(prompts[order[0]])
        size = max(BATCH_TOKENS // length, 1)
        batch, order = order[:size], order[size:]
        ids = torch.tensor([prompts[i] + [0] * (length - len(prompts[i])) for i in batch])
        at = torch.arange(len(batch)), torch.tensor([len(prompts[i]) - 1 for i in batch])
        values |= zip(batch, torch.stack(read(ids, at), 1).numpy(), strict=True)
    return np.stack([values[i] for i in range(len(prompts))])


def main(peer, folder):
    spec = json.loads((folder / "work.json").read_text())
    read = globals()[f"{peer}_peer"](spec["model"])
    with torch.no_grad():
        read_all(read, [[1] * 64] * 4)  # warm up
        for name, prompts in spec["work"].items():
            started = time.perf_counter()
            values = read_all(read, prompts)
            np.savez(folder / f"{peer}-{name}.npz", values=values, seconds=time.perf_counter() - started)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
