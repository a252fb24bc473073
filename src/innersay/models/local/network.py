"""One forward pass of a transformers model, with our own hooks for steering and reading.

This is the end of a prompt's way down. Every path makes each of its passes through `Network.run`, and says in a
`Capture` what the hooks are to add and to take. The `Output` goes back to the path, which shares it out among the jobs.
"""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from innersay.common.errors import InputError
from innersay.models.local.jobs import PlacedIntervention
from innersay.models.local.kernels import float32_logits
from innersay.models.local.shortcuts import Subset, computing_only, mlp_of, tokenwise_parts

# What a model calls its cache of keys and values depends on the transformers release and on the architecture.
CACHE_NAMES = ("cache", "past_key_values", "cache_params")
# Not cuDNN's, which torch prefers on recent GPUs. It builds a plan for each new shape, and ours seldom repeat.
ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass(frozen=True)
class Capture:
    """What to add and to take in one pass. Places count through the flattened batch x sequence.

    Attributes:
        interventions: The steering vectors, each with its places.
        layers: The layers whose output is taken.
        sums: Sets of places. Each set's outputs are summed on the device, so that only the sum is copied from it.
        logits_at: The places at which the next token's log-probabilities are taken.
        whole: Whether to run every layer even without logits, since later passes need the keys and values.
        twins: A number for each place, which is equal where two places differ only in their steering.
        shared_layers: How many first layers the steering leaves untouched, so that twins are computed once in them.
        differentiable: Whether gradients are to flow back from the log-probabilities.
        gradient_layers: The layers at whose outputs they are wanted.
    """

    interventions: Sequence[PlacedIntervention] = ()
    layers: Sequence[int] = ()
    sums: Sequence[np.ndarray] = ()
    logits_at: Sequence[int] | np.ndarray = ()
    whole: bool = False
    twins: np.ndarray | None = None
    shared_layers: int = 0
    differentiable: bool = False
    gradient_layers: Sequence[int] = ()

    @property
    def exit_layer(self) -> int | None:
        """The layer after which the pass can stop, or None if it must run to the end."""
        if self.whole or len(self.logits_at) > 0:
            return None
        return max(self.layers, default=0)


@dataclass
class Output:
    """What one pass gives.

    Attributes:
        sums: The summed activations, shaped sums x layers x width.
        logprobs: Shaped logits_at x vocabulary.
        cache: The model's own cache of keys and values, if it kept one.
        offsets: For each gradient layer, the zeros that were added to its output, shaped places x width.
    """

    sums: np.ndarray
    logprobs: Tensor = field(default_factory=lambda: torch.empty(0, 0))
    cache: Any = None
    offsets: Sequence[Tensor] = ()


class NotFinite(InputError):
    """The model computed NaN or infinity."""


class _Enough(Exception):
    """The last layer that anyone reads has run."""


class _Hooks:
    """The hooks of one pass, and the activations that they took."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._read_layers = list(capture.layers) if capture.sums else []
        self._exit_layer = capture.exit_layer
        self._taken: dict[int, Tensor] = {}
        self.summed_places = np.concatenate([np.empty(0, np.int64), *capture.sums])
        self._sum_starts = np.cumsum([0, *map(len, capture.sums)])[:-1]
        self.offsets: dict[int, Tensor] = {}

    def hooked_layers(self) -> set[int]:
        layers = {*self._read_layers, *self._capture.gradient_layers}
        for placed in self._capture.interventions:
            layers.update(placed.intervention.vectors)
        if self._exit_layer is not None:
            layers.add(self._exit_layer)
        return layers

    def after_block(self, layer: int, _module: nn.Module, _inputs: Any, output: Any) -> Any:
        """Steers a block's output, then reads it, and ends the pass if nothing later is wanted."""
        hidden = output if isinstance(output, Tensor) else output[0]
        flat = self._steered(hidden.reshape(-1, hidden.shape[-1]), layer)
        if layer in self._capture.gradient_layers:
            self.offsets[layer] = torch.zeros_like(flat, requires_grad=True)
            flat = flat + self.offsets[layer]
        if layer in self._read_layers:
            places = _index(self.summed_places, flat)
            starts = _index(self._sum_starts, flat)
            self._taken[layer] = nn.functional.embedding_bag(places, flat.float(), starts, mode="sum")
        if layer == self._exit_layer:
            raise _Enough
        hidden = flat.view(hidden.shape)
        return hidden if isinstance(output, Tensor) else (hidden, *output[1:])

    def before_head(self, _module: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor]:
        """Lets only the places in `logits_at` through to the output head."""
        # Selecting here, not through `logits_to_keep`, works on every architecture, and keeps
        # whatever the model does to its logits afterwards, such as soft-capping.
        flat = inputs[0].reshape(-1, inputs[0].shape[-1])
        return (flat[_index(self._capture.logits_at, flat)][None],)

    def sums(self, width: int) -> np.ndarray:
        if not self._read_layers:
            return np.empty((0, len(self._capture.layers), width), np.float32)
        return torch.stack([self._taken[layer].cpu() for layer in self._read_layers], 1).numpy()

    def _steered(self, flat: Tensor, layer: int) -> Tensor:
        here = [placed for placed in self._capture.interventions if layer in placed.intervention.vectors]
        if not here:
            return flat
        counts = [len(placed.places) for placed in here]
        vectors = np.repeat([placed.intervention.vectors[layer] for placed in here], counts, axis=0)
        places = _index(np.concatenate([placed.places for placed in here]), flat)
        return flat.index_add(0, places, torch.from_numpy(vectors).to(flat))


def _index(places: Sequence[int] | np.ndarray, like: Tensor) -> Tensor:
    return torch.as_tensor(np.asarray(places, dtype=np.int64), device=like.device)


class Network:
    """A transformers model, seen as a list of blocks and an output head.

    Args:
        module: The model. It is put in evaluation mode, with its weights frozen.

    Attributes:
        config: The configuration of its text decoder.
        blocks: Its layers, in order.
        device: Where its input goes.
        dtype: The type of its weights.
        cache_name: The argument through which it takes its cache of keys and values, if it takes one.
        takes_positions: Whether it can be told each token's position.
        prompt_tokens: How many tokens of prompts the paths have had it compute.
        predictions: At how many places it has predicted a next token.
    """

    def __init__(self, module: Any) -> None:
        self.module = module.eval().requires_grad_(False)
        self.config = module.config.get_text_config()
        self.blocks = self._find_blocks()
        self.device: torch.device = module.get_input_embeddings().weight.device
        self.dtype: torch.dtype = module.dtype
        arguments = inspect.signature(module.forward).parameters
        self.cache_name = next((name for name in CACHE_NAMES if name in arguments), None)
        self.takes_positions = "position_ids" in arguments
        self.prompt_tokens = 0
        self.predictions = 0

    def run(self, ids: np.ndarray, capture: Capture, arguments: Mapping[str, Any], trim: bool = False) -> Output:
        """Returns what one forward pass gives. Hooks live only for this call, whatever is raised.

        Args:
            ids: The tokens, shaped batch x sequence.
            capture: What to add and to take.
            arguments: Further arguments for the model, such as positions or a cache.
            trim: Whether the last MLP may skip the places that are not read. No other token depends on it.
        """
        hooks = _Hooks(capture)
        head = self.module.get_output_embeddings()
        with torch.inference_mode(not capture.differentiable), torch.set_grad_enabled(capture.differentiable):
            result = None  # and so it stays if the pass stops early
            with ExitStack() as registered, suppress(_Enough):
                for layer in hooks.hooked_layers():
                    hook = partial(hooks.after_block, layer)
                    registered.enter_context(self.blocks[layer].register_forward_hook(hook))
                registered.enter_context(head.register_forward_pre_hook(hooks.before_head))
                registered.enter_context(float32_logits(head))
                registered.enter_context(sdpa_kernel(ATTENTION_KERNELS))
                registered.enter_context(self._sharing_twins(capture))
                if trim:
                    registered.enter_context(self._trimming(capture, hooks.summed_places, ids.size))
                result = self.module(input_ids=torch.as_tensor(ids, device=self.device), **arguments)

            output = Output(hooks.sums(self.config.hidden_size))
            if result is not None:
                output.logprobs = result.logits[0].float().log_softmax(-1)
                output.offsets = [hooks.offsets[layer] for layer in capture.gradient_layers]
                if self.cache_name is not None:
                    output.cache = getattr(result, self.cache_name, None)
        self._check_finite(output)
        self.predictions += len(capture.logits_at)
        return output

    def depth(self, capture: Capture) -> int:
        """Returns how many layers a pass runs.

        Args:
            capture: What the pass takes.
        """
        return len(self.blocks) if capture.exit_layer is None else capture.exit_layer + 1

    @contextmanager
    def _sharing_twins(self, capture: Capture) -> Iterator[None]:
        if capture.twins is None:
            yield
            return
        # The last block is left to the trimming.
        shared = list(self.blocks)[: min(capture.shared_layers, self.depth(capture) - 1)]
        parts = (part for block in shared for part in tokenwise_parts(block))
        with computing_only(Subset.of_twins(capture.twins), parts, self.device):
            yield

    @contextmanager
    def _trimming(self, capture: Capture, summed_places: np.ndarray, places: int) -> Iterator[None]:
        wanted = Subset.of_wanted(np.union1d(summed_places, capture.logits_at), places)
        with computing_only(wanted, mlp_of(self.blocks[self.depth(capture) - 1]), self.device):
            yield

    def _find_blocks(self) -> nn.ModuleList:
        # The text decoder first: a vision tower may have as many layers.
        for root in (self.module.get_decoder(), self.module):
            for child in root.modules():
                if isinstance(child, nn.ModuleList) and len(child) == self.config.num_hidden_layers:
                    return child
        raise InputError(f"No list of blocks was found in {type(self.module).__name__}. Use another model.")

    def _check_finite(self, output: Output) -> None:
        # The softmax spreads a NaN over its whole row, so one column is enough to look at.
        if not np.isfinite(output.sums).all() or output.logprobs[:, :1].isnan().any():
            raise NotFinite(
                f"The model computed NaN or infinity in {str(self.dtype).removeprefix('torch.')}. "
                "Use --dtype bfloat16 or float32, or a smaller steering dose."
            )
