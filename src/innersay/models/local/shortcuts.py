"""Leaves out the matrix products whose results are known already, or that nobody will look at.

Apart from attention itself, a block works on each token alone. So its projections and its MLP can run on some of a
pass's tokens, and their outputs be copied to the others. The model's own code sees tensors of the usual shape.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

# What architectures call a block's MLP or its experts.
MLP_NAMES = ("mlp", "feed_forward", "block_sparse_moe")
# With more of the tokens than this left to compute, the copying costs as much as it saves.
LARGEST_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class Subset:
    """The tokens of a pass to compute, and which of them each token takes its output from.

    Attributes:
        computed: Places in the flattened batch x sequence.
        source: For every place, an index into `computed`.
    """

    computed: np.ndarray
    source: np.ndarray

    @staticmethod
    def of_twins(twins: np.ndarray) -> "Subset":
        """Returns the subset with one token of each kind.

        Args:
            twins: A number for each place, which is equal where the tokens' activations are.
        """
        _, first, kind = np.unique(twins, return_index=True, return_inverse=True)
        return Subset(first, kind)

    @staticmethod
    def of_wanted(wanted: np.ndarray, places: int) -> "Subset":
        """Returns the subset of the tokens that are read. The others get an output that is not their own.

        Args:
            wanted: The places that are read.
            places: How many places the pass has.
        """
        computed = np.union1d(wanted, [0]).astype(np.int64)  # never none, which some modules refuse
        source = np.zeros(places, np.int64)
        source[computed] = np.arange(len(computed))
        return Subset(computed, source)

    @property
    def saves_work(self) -> bool:
        """Whether enough tokens are left out."""
        return len(self.computed) <= LARGEST_SHARE * len(self.source)


def mlp_of(block: nn.Module) -> list[nn.Module]:
    """Returns a block's MLP in a list, which is empty if it has none that we know by name.

    Args:
        block: One of the model's layers.
    """
    return [child for name, child in block.named_children() if name in MLP_NAMES]


def tokenwise_parts(block: nn.Module) -> list[nn.Module]:
    """Returns a block's MLP and its attention's projections.

    Args:
        block: One of the model's layers.
    """
    parts = mlp_of(block)
    for name, child in block.named_children():
        if name not in MLP_NAMES:
            parts += [one for one in child.children() if isinstance(getattr(one, "base_layer", one), nn.Linear)]
    return parts


class _OnSubset:
    """One module's hooks: the first picks the tokens out, and the second copies the outputs back."""

    def __init__(self, computed: Tensor, source: Tensor) -> None:
        self._computed = computed
        self._source = source
        self._shape: torch.Size | None = None

    def before(self, _module: nn.Module, inputs: tuple, named: dict) -> tuple[tuple, dict] | None:
        # A module that takes more than the tokens' activations may need all of them.
        is_plain = len(inputs) == 1 and not named and inputs[0].shape[:-1].numel() == len(self._source)
        self._shape = inputs[0].shape[:-1] if is_plain else None
        if not is_plain:
            return None
        flat = inputs[0].flatten(0, -2)
        return (flat[self._computed.to(flat.device)][None],), named

    def after(self, _module: nn.Module, _inputs: tuple, output: Any) -> Any:
        if self._shape is None:
            return None
        flat = (output if isinstance(output, Tensor) else output[0]).flatten(0, -2)
        whole = flat[self._source.to(flat.device)].unflatten(0, self._shape)
        return whole if isinstance(output, Tensor) else (whole, *output[1:])


@contextmanager
def computing_only(subset: Subset, modules: Iterable[nn.Module], device: torch.device) -> Iterator[None]:
    """Makes some modules compute only a subset of the tokens inside the context.

    Args:
        subset: The tokens.
        modules: Modules that work on each token alone.
        device: Where the pass begins.
    """
    computed = torch.as_tensor(subset.computed, device=device)
    source = torch.as_tensor(subset.source, device=device)
    with ExitStack() as registered:
        for module in modules if subset.saves_work else ():
            hooks = _OnSubset(computed, source)
            registered.enter_context(module.register_forward_pre_hook(hooks.before, with_kwargs=True))
            registered.enter_context(module.register_forward_hook(hooks.after))
        yield
