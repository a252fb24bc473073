"""The matrix products.

For float32 on a CPU the kernel is chosen by measuring, since the winner depends on the processor, the model and the
number of rows. In other types the output head is lifted to float32.
"""

import bisect
import ctypes
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn

from innersay.models.local.checkpoint import choose_hardware

# Below this gain the difference may be noise, and the default kernel is the safer one.
WORTHWHILE = 1.1
TRIAL_WEIGHTS = 40_000_000  # about this many in each round of a trial
ROUNDS = 2
# Decoding multiplies few rows and prefill many. Each class of size ends at one of these, and the last is open.
SIZE_CLASSES = (4, 24, 96)
TRIAL_ROWS = (1, 12, 48, 320)  # one for each class
HEAD_WEIGHTS_A_STEP = 2**22  # how many are held in float32 at once, on a CPU
# The numbers by which glibc's mallopt knows these settings.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3

# From the input, the weights and the bias to the output of a linear layer.
Product = Callable[[Tensor, Tensor, Tensor | None], Tensor]


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def _transposed(kernel: Product, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """A kernel repacks its second matrix on every call. With few rows of input it is cheaper to make that the input."""
    product = kernel(weight, x.reshape(-1, x.shape[-1]), None).T.contiguous().view(*x.shape[:-1], -1)
    return product if bias is None else product.add_(bias)


KERNELS: dict[str, Product] = {
    "default": nn.functional.linear,
    "oneDNN": _onednn,
    "transposed": partial(_transposed, nn.functional.linear),
    "oneDNN transposed": partial(_transposed, _onednn),
}


@dataclass(frozen=True)
class Kernel:
    """The kernels that a model's linear layers use, by their names in `KERNELS`.

    Attributes:
        by_size: The kernel for each of the classes of size that `SIZE_CLASSES` divide.
    """

    by_size: tuple[str, ...] = ("default",) * len(TRIAL_ROWS)

    def __str__(self) -> str:
        narrow = [f"{name} (to {rows} rows)" for name, rows in zip(self.by_size, SIZE_CLASSES, strict=False)]
        return f"{self.by_size[-1]} (prefill) and {', '.join(narrow)}"

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Returns what `torch.nn.functional.linear` would, from the kernel for this many rows.

        Args:
            x: The layer's input.
            weight: Its weights.
            bias: Its bias, if any.
        """
        rows = x.numel() // x.shape[-1]
        if rows == 0 or x.requires_grad or weight.requires_grad:  # only the default kernel has a gradient
            return nn.functional.linear(x, weight, bias)
        return KERNELS[self.by_size[bisect.bisect_left(SIZE_CLASSES, rows)]](x, weight, bias)


def _linears(module: nn.Module) -> list[nn.Linear]:
    """Returns the linear layers that nothing else has taken over."""
    return [one for one in module.modules() if type(one) is nn.Linear and "forward" not in vars(one)]


def _trial_weights(blocks: nn.Module) -> list[Tensor]:
    """Returns the first matrices, as many as it takes to reach `TRIAL_WEIGHTS`."""
    weights: list[Tensor] = [linear.weight for linear in _linears(blocks)]
    running_total = np.cumsum([weight.numel() for weight in weights])
    return weights[: int(np.searchsorted(running_total, TRIAL_WEIGHTS)) + 1]


@torch.inference_mode()
def matrix_rates(blocks: nn.Module, rows: int, names: Sequence[str] = tuple(KERNELS)) -> dict[str, float]:
    """Returns the GFLOP/s of each kernel, and 0 for one that does not work here.

    Args:
        blocks: The model's own layers, since the winner depends on their shapes and on their being out of cache.
        rows: The rows of input for each product.
        names: The kernels to time.
    """
    rates = dict.fromkeys(names, 0.0)
    weights = _trial_weights(blocks)
    if not weights:
        return rates
    random = torch.Generator().manual_seed(0)
    inputs = [torch.randn(rows, weight.shape[1], generator=random) for weight in weights]
    operations = 2 * rows * sum(weight.numel() for weight in weights)
    for name in list(names) * ROUNDS:  # in turns, so that a busy moment hits all
        started = time.perf_counter()
        try:
            products = [KERNELS[name](x, weight, None) for x, weight in zip(inputs, weights, strict=True)]
        except (AttributeError, RuntimeError):  # oneDNN's operator is not stable API
            continue
        seconds = time.perf_counter() - started
        is_correct = torch.allclose(products[0][:2], inputs[0][:2] @ weights[0].T, rtol=1e-3, atol=1e-3)
        if is_correct:
            rates[name] = max(rates[name], operations / seconds / 1e9)
    return rates


def operations_a_second(device: str | None, dtype: str) -> float:
    """Returns the speed of the best kernel on one large matrix product. No model is needed.

    Args:
        device: The device to time, or None for the best that is present.
        dtype: The name of the type to compute in.
    """
    device, _ = choose_hardware(device, dtype)
    x = torch.ones(512, 2048, device=device, dtype=getattr(torch, dtype))
    weight = torch.ones(4096, 2048, device=device, dtype=getattr(torch, dtype))
    names = ["default"]
    if device == "cpu" and dtype == "float32":
        names.append("oneDNN")
    rates = []
    for name in names * ROUNDS:
        started = time.perf_counter()
        with suppress(AttributeError, RuntimeError):
            KERNELS[name](x, weight, None)[0, 0].item()  # waits for the device
            rates.append(2 * len(x) * weight.numel() / (time.perf_counter() - started))
    return max(rates, default=0.0)


def choose_kernel(blocks: nn.Module, device: torch.device, dtype: torch.dtype) -> Kernel:
    """Returns the fastest kernels for a model. For a large model on a CPU it also tunes the memory allocator.

    Args:
        blocks: The model's layers.
        device: Where they are.
        dtype: The type of their weights.
    """
    too_small_to_time = sum(weight.numel() for weight in blocks.parameters()) < TRIAL_WEIGHTS
    if device.type != "cpu" or too_small_to_time:
        return Kernel()
    _keep_freed_pages()
    if dtype != torch.float32:
        return Kernel()
    *decoding_rows, prefill_rows = TRIAL_ROWS
    names = [_fastest(matrix_rates(blocks, rows)) for rows in decoding_rows]
    names.append(_fastest(matrix_rates(blocks, prefill_rows, ("default", "oneDNN"))))  # transposing would not pay
    return Kernel(tuple(names))


def _fastest(rates: dict[str, float]) -> str:
    favoured = rates | {"default": rates["default"] * WORTHWHILE}
    return max(favoured, key=lambda name: favoured[name])


def _keep_freed_pages() -> None:
    """glibc would hand each large tensor's pages back when it is freed, and fault them in again for the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(M_TRIM_THRESHOLD, 256 * 2**20)


@contextmanager
def using_kernel(module: nn.Module, kernel: Kernel) -> Iterator[None]:
    """Makes a model's linear layers use a kernel inside the context.

    Modules and weights stay as they are, so adapters still attach and no memory is doubled.

    Args:
        module: The model.
        kernel: The kernels to use.
    """
    changed = [] if kernel == Kernel() else _linears(module)
    for linear in changed:
        vars(linear)["forward"] = partial(kernel.linear, weight=linear.weight, bias=linear.bias)
    try:
        yield
    finally:
        for linear in changed:
            del vars(linear)["forward"]


def _float32_linear(linear: nn.Linear, x: Tensor) -> Tensor:
    """Lifts the weights a few rows at a time, since a float32 copy of a large head would take gigabytes."""
    step = HEAD_WEIGHTS_A_STEP if x.device.type == "cpu" else 16 * HEAD_WEIGHTS_A_STEP
    exact = x.float()
    parts = linear.weight.split(max(step // linear.in_features, 1))
    logits = torch.cat([nn.functional.linear(exact, part.float()) for part in parts], -1)
    return logits if linear.bias is None else logits + linear.bias.float()


@contextmanager
def float32_logits(head: nn.Module) -> Iterator[None]:
    """Makes the output head compute in float32 inside the context. bfloat16 rounds a logit of 20 to an eighth.

    Args:
        head: The model's output head. A quantised one is left as it is.
    """
    linear = getattr(head, "base_layer", head)
    if type(linear) is not nn.Linear or linear.weight.dtype == torch.float32:
        yield
        return
    # Where accelerate has wrapped the layer to move its weights, it calls this in place of `forward`.
    name = "_old_forward" if hasattr(linear, "_old_forward") else "forward"
    with mock.patch.dict(vars(linear), {name: partial(_float32_linear, linear)}):
        yield
