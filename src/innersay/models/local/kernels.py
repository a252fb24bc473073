"""The matrix kernel for float32 on a CPU, chosen by measuring. The winner depends on the processor and the model."""

import ctypes
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from innersay.models.local.checkpoint import choose_hardware

# Below this gain the difference may be noise, and the default kernel is the safer one.
WORTHWHILE = 1.1
TRIAL_WEIGHTS = 40_000_000  # about this many in each round of a trial
ROUNDS = 3
# Up to this many rows, as in decoding, another kernel may win than in prefill.
NARROW = 160
# The numbers by which glibc's mallopt knows these settings.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def _transposed(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = (weight @ x.reshape(-1, x.shape[-1]).T).T.contiguous().view(*x.shape[:-1], -1)
    return product if bias is None else product.add_(bias)


KERNELS: dict[str, Callable[[Tensor, Tensor, Tensor | None], Tensor]] = {
    "default": nn.functional.linear,
    "oneDNN": _onednn,
    "transposed": _transposed,
}


@dataclass(frozen=True)
class Kernel:
    """The kernels that a model's linear layers use, by their names in `KERNELS`.

    Attributes:
        narrow: The kernel for up to `NARROW` rows.
        wide: The kernel for more.
    """

    narrow: str = "default"
    wide: str = "default"

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Returns what `torch.nn.functional.linear` would, from the kernel for this many rows.

        Args:
            x: The layer's input.
            weight: Its weights.
            bias: Its bias, if any.
        """
        rows = x.numel() // x.shape[-1]
        if rows == 0:
            name = "default"
        elif rows <= NARROW:
            name = self.narrow
        else:
            name = self.wide
        return KERNELS[name](x, weight, bias)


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
    narrow = _fastest(matrix_rates(blocks, 64))
    wide = _fastest(matrix_rates(blocks, 480, ("default", "oneDNN")))  # transposing pays only for few rows
    return Kernel(narrow, wide)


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
