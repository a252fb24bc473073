"""One forward pass of a transformers model, with our own hooks for steering and reading."""

import inspect
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from innersay.common.errors import InputError
from innersay.models.local.jobs import Intervention


@dataclass(frozen=True)
class Capture:
    """What to add and to take in one pass. Places count through the flattened batch x sequence."""

    pushes: Sequence[tuple[Intervention, np.ndarray]] = ()
    layers: Sequence[int] = ()
    read_at: Sequence[int] | np.ndarray = ()
    logits_at: Sequence[int] | np.ndarray = ()
    whole: bool = False  # run every layer even without logits, since later passes need the keys and values


@dataclass
class Output:
    activations: np.ndarray  # read_at x layers x width
    logprobs: Tensor = field(default_factory=lambda: torch.empty(0, 0))  # logits_at x vocabulary
    cache: Any = None


class _Enough(Exception):
    """The last layer that anyone reads has run."""


def _index(places: Sequence[int] | np.ndarray, like: Tensor) -> Tensor:
    return torch.as_tensor(np.asarray(places, dtype=np.int64), device=like.device)


class Network:
    def __init__(self, module: Any) -> None:
        self.module = module.eval()
        self.config = module.config.get_text_config()
        self.blocks = self._find_blocks()
        self.device: torch.device = module.get_input_embeddings().weight.device
        self.dtype: torch.dtype = module.dtype
        arguments = inspect.signature(module.forward).parameters
        # The argument's name depends on the transformers release and on the architecture.
        self.cache_name = next((n for n in ("cache", "past_key_values", "cache_params") if n in arguments), None)

    def _find_blocks(self) -> nn.ModuleList:
        # The text decoder first: a vision tower may have as many layers.
        for root in (self.module.get_decoder(), self.module):
            for child in root.modules():
                if isinstance(child, nn.ModuleList) and len(child) == self.config.num_hidden_layers:
                    return child
        raise InputError(f"No list of blocks was found in {type(self.module).__name__}. Use another model.")

    @torch.inference_mode()
    def run(self, ids: np.ndarray, taps: Capture, arguments: Mapping[str, Any]) -> Output:
        """Hooks live only for this call, so nothing is left behind whatever is raised."""
        layers = list(taps.layers) if len(taps.read_at) else []
        taken: dict[int, Tensor] = {}
        wants_end = taps.whole or len(taps.logits_at) > 0
        last = None if wants_end else max(taps.layers, default=0)

        def on_block(layer: int) -> Any:
            def hook(_module: nn.Module, _inputs: Any, output: Any) -> Any:
                hidden = output if isinstance(output, Tensor) else output[0]
                flat = hidden.reshape(-1, hidden.shape[-1])
                pushes = [(push.vector, at) for push, at in taps.pushes if push.layer == layer]
                if pushes:
                    vectors = np.repeat([v for v, _ in pushes], [len(at) for _, at in pushes], axis=0)
                    places = _index(np.concatenate([at for _, at in pushes]), flat)
                    flat = flat.index_add(0, places, torch.from_numpy(vectors).to(flat))
                if layer in layers:
                    taken[layer] = flat[_index(taps.read_at, flat)].to("cpu", torch.float32)
                if layer == last:
                    raise _Enough
                hidden = flat.view(hidden.shape)
                return hidden if isinstance(output, Tensor) else (hidden, *output[1:])

            return hook

        def before_head(_module: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor]:
            # Selecting here, not through `logits_to_keep`, works on every architecture, and keeps
            # whatever the model does to its logits afterwards, such as soft-capping.
            flat = inputs[0].reshape(-1, inputs[0].shape[-1])
            return (flat[_index(taps.logits_at, flat)][None],)

        result = None
        with ExitStack() as hooks, suppress(_Enough):
            for layer in {*layers, *(push.layer for push, _ in taps.pushes), last} - {None}:
                assert layer is not None
                hooks.enter_context(self.blocks[layer].register_forward_hook(on_block(layer)))
            hooks.enter_context(self.module.get_output_embeddings().register_forward_pre_hook(before_head))
            result = self.module(input_ids=torch.as_tensor(ids, device=self.device), **arguments)

        shape = (0, len(taps.layers), self.config.hidden_size)
        values = torch.stack([taken[layer] for layer in layers], 1) if layers else torch.empty(shape)
        output = Output(values.numpy())
        if result is not None:
            output.logprobs = result.logits[0].float().log_softmax(-1)
            output.cache = getattr(result, self.cache_name or "", None)
        if not np.isfinite(output.activations).all() or output.logprobs[:, :1].isnan().any():
            raise InputError(
                f"The model computed NaN or infinity in {str(self.dtype).removeprefix('torch.')}. "
                "Use --dtype bfloat16 or float32, or a smaller steering dose."
            )
        return output
