"""The choice behind `--dtype auto`: the fastest type that passes the check at load."""

import gc
from dataclasses import replace
from functools import cache

import torch

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.models.local.checkpoint import Checkpoint, choose_hardware, load_weights
from innersay.models.local.engine import Engine
from innersay.models.local.kernels import operations_a_second

# A smaller gain is not worth the precision that it costs.
LEAST_GAIN = 1.2


@cache
def timed_dtype(device: str | None) -> str:
    """Returns the half-precision type if its matrix products are clearly faster here, and otherwise float32.

    Args:
        device: The device to time, or None for the best that is present.
    """
    device, _ = choose_hardware(device, None)
    # float16 can overflow, so it is only for a GPU that has no fast bfloat16.
    halves = ["bfloat16"] if device == "cpu" else ["bfloat16", "float16"]
    rate_to_reach = LEAST_GAIN * operations_a_second(device, "float32")
    return next((half for half in halves if operations_a_second(device, half) >= rate_to_reach), "float32")


def fastest_dtype(checkpoint: Checkpoint) -> str:
    """Returns the name of the type to run a model in. Where half precision is faster, it loads the weights to try it.

    Args:
        checkpoint: The model and its device. Its own dtype makes no difference.
    """
    dtype = timed_dtype(checkpoint.device)
    if dtype == "float32":
        return dtype
    passed = _passes_check(replace(checkpoint, dtype=dtype))
    # The weights are not kept, since a comparison opens all its models before it runs the first.
    gc.collect()
    torch.cuda.empty_cache()
    if not passed:
        progress.say(f"{checkpoint.name} fails the check at load in {dtype}, so it runs in float32.")
        return "float32"
    return dtype


def hardware_name(device: str) -> str:
    """Returns a GPU's name, or a CPU's instruction sets, since virtual machines give unlike CPUs one name.

    Args:
        device: A device that is present.
    """
    if device.startswith("cuda"):
        return torch.cuda.get_device_name(device)
    instruction_sets = sorted(name for name, value in torch.cpu.get_capabilities().items() if value is True)
    return " ".join([device, *instruction_sets])


def _passes_check(checkpoint: Checkpoint) -> bool:
    module = load_weights(checkpoint)
    try:
        trials = Engine(module).trials
    except InputError:  # such as an overflow
        return False
    return not trials or trials[-1].passed
