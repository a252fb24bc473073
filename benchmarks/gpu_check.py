"""The engine's fast path against the plain one, on random models of real 8B shapes. Nothing is downloaded.

It needs only torch, transformers and peft. Without a GPU it runs on tiny models, which tests the check itself.
"""

import argparse
import gc
import sys
import time
import traceback
from dataclasses import dataclass

import torch
import transformers
from gpu_cases import CASES, Sizes

from innersay.models.local.engine import Engine

# The largest relative error. On a random model of 32 layers, rounding alone gives up to 0.06 in bfloat16. So float32
# is the strict test, and bfloat16 shows gross faults in the kernels that only it uses.
LIMITS = {torch.float32: 1e-4, torch.bfloat16: 0.12}
# Gradients go through the network twice, and so gather twice the rounding.
BACKWARD_CASES = ("gradient", "train")
ROW = "{:<12} {:>8} {:>8} {:>6} {:>8} {:>8}  {}"


@dataclass(frozen=True)
class Scale:
    """The models' settings by their architecture, and how much work they get."""

    shapes: dict[str, dict]
    sizes: Sizes


WIDE = {"hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32, "max_position_embeddings": 8192}
LLAMA_3_8B = WIDE | {"vocab_size": 128256, "intermediate_size": 14336, "num_key_value_heads": 8}
# Three of every four layers have the window.
OLMO_3_7B = WIDE | {"vocab_size": 100278, "intermediate_size": 11008, "num_key_value_heads": 32, "sliding_window": 4096}
TINY = {
    "vocab_size": 256,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.15,
}
REAL = Scale(
    {"llama": LLAMA_3_8B, "olmo3": OLMO_3_7B},
    Sizes(prompts=16, stem=256, long_stem=4352, own=32, new_tokens=16),
)
SMALL = Scale(
    {"llama": TINY, "olmo3": TINY | {"sliding_window": 16}},
    Sizes(prompts=4, stem=6, long_stem=24, own=4, new_tokens=3),
)


def random_model(architecture, shape, device, dtype):
    """Returns a model whose weights are drawn on the device, so that they never pass through the host's memory."""
    no_special_tokens = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"))
    config = transformers.AutoConfig.for_model(architecture, **shape, **no_special_tokens)
    torch.manual_seed(0)
    with torch.device(device):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=getattr(torch, dtype))


def check_engine(engine, sizes):
    """Prints a row for each case as it ends, and returns the names of those that failed."""
    failed = []
    print(f"Path: {engine.path}. At load: {', '.join(f'{one.path} {one.error:.1e}' for one in engine.trials)}")
    if engine.path != "tree":  # both architectures should get it, and plain against plain would prove nothing
        failed.append("path")
    print(ROW.format("case", "fast s", "plain s", "ratio", "error", "limit", "result"))
    for name, case in CASES.items():
        limit = LIMITS[engine.network.dtype]
        if name in BACKWARD_CASES:
            limit *= 2
        try:
            found = case(engine, sizes)
        except Exception:  # time on a GPU is dear, so one run should show every fault
            print(f"{name} FAILED:\n{traceback.format_exc()}")
            failed.append(name)
            continue
        passed = found.error <= limit
        if not passed:
            failed.append(name)
        times = f"{found.fast_seconds:.2f}", f"{found.plain_seconds:.2f}"
        ratio = f"{found.plain_seconds / found.fast_seconds:.1f}"
        print(ROW.format(name, *times, ratio, f"{found.error:.1e}", f"{limit:.1e}", "ok" if passed else "FAILED"))
    return failed


def free_memory():
    """Hands the last model's memory back, since an engine sets its limits by what is free."""
    gc.collect()
    torch.cuda.empty_cache()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--dtype", nargs="+", default=["bfloat16", "float32"], choices=["bfloat16", "float32"])
    parser.add_argument("--small", action="store_true", help="use the tiny models on a GPU too")
    given = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    is_cuda = given.device.startswith("cuda")
    if is_cuda and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device here. Leave out --device to run small on the CPU.")
    scale = REAL if is_cuda and not given.small else SMALL
    hardware = torch.cuda.get_device_name(given.device) if is_cuda else given.device
    print(f"{hardware}, torch {torch.__version__}, transformers {transformers.__version__}")
    if scale is SMALL:
        print("The models are tiny, so the times say nothing of real ones.")

    started = time.perf_counter()
    failed = []
    for architecture, shape in scale.shapes.items():
        for dtype in given.dtype:
            print(f"\n== {architecture} in {dtype}")
            names = check_engine(Engine(random_model(architecture, shape, given.device, dtype)), scale.sizes)
            failed += [f"{name} ({architecture}, {dtype})" for name in names]
            free_memory()
    print(f"\nThe check took {time.perf_counter() - started:.0f} s.")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")
    print("Fast equals plain in every case.")


if __name__ == "__main__":
    main()
