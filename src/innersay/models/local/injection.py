"""Letting peft put an adapter's layers and weights into a loaded model, in such a way that all of it can be undone."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from accelerate.utils import has_offloaded_params
from torch import Tensor, nn


class MustBeMerged(ValueError):
    """The adapter may be sound, but this model cannot wear it and take it off again. The text says why."""


class Snapshot:
    """A model's modules and weights as they are now. It holds references, and copies no weight.

    peft's own `unload` is no way back. It cannot be called after a failure half-way, it leaves the weights frozen,
    and it writes offloaded weights to the disk again.

    Args:
        model: The transformers model, without an adapter.
    """

    def __init__(self, model: nn.Module) -> None:
        self._model = model
        self._children = {module: dict(module._modules) for module in model.modules()}
        self._weights = {module: dict(module._parameters) for module in model.modules()}
        self._values = {weight: weight.data for weight in model.parameters() if not weight.is_meta}
        self._trainable = {weight for weight in model.parameters() if weight.requires_grad}

    def restore(self) -> None:
        """Puts every module and weight back as it was."""
        for module, children in self._children.items():
            module._modules = dict(children)
            module._parameters = dict(self._weights[module])
        for weight, value in self._values.items():
            weight.data = value
            weight.requires_grad = weight in self._trainable
        vars(self._model).pop("peft_config", None)


def add_layers(model: nn.Module, config: Any) -> Any:
    """Adds a new adapter's layers to a model in place, and returns peft's wrapper around it.

    Args:
        model: The transformers model. Take a `Snapshot` of it first.
        config: The adapter's peft configuration.
    """
    import peft  # slow to import, and most runs have no adapter

    own_modules = set(model.modules())
    if any(isinstance(module, peft.tuners.tuners_utils.BaseTunerLayer) for module in own_modules):
        raise MustBeMerged("the model in memory has an adapter of its own")
    with _stand_ins_for_offloaded_weights(model), warnings.catch_warnings(action="ignore"):
        wrapper = peft.get_peft_model(model, config).eval()
    for layer in set(model.modules()) - own_modules:
        if _is_partly_offloaded(layer) and not _is_plain_lora(layer):
            raise MustBeMerged("only plain LoRA works on layers that are offloaded to the CPU or the disk")
    return wrapper


@contextmanager
def _stand_ins_for_offloaded_weights(model: nn.Module) -> Iterator[None]:
    """peft puts new weights where the layer's own are, which for an offloaded layer is nowhere (`meta`)."""
    offloaded: list[Any] = [module for module in model.modules() if has_offloaded_params(module)]
    originals = {module: dict(module._parameters) for module in offloaded}
    try:
        for module in offloaded:
            for name, weight in module.named_parameters(recurse=False):
                one_number = torch.zeros((), dtype=weight.dtype, device=module._hf_hook.execution_device)
                module._parameters[name] = nn.Parameter(one_number.expand(weight.shape), requires_grad=False)
        yield
    finally:
        for module, weights in originals.items():
            module._parameters.update(weights)


def _is_partly_offloaded(layer: nn.Module) -> bool:
    return any(has_offloaded_params(module) for module in layer.modules())


def _is_plain_lora(layer: Any) -> bool:
    """Such a layer only calls the one that it wraps. Others read its weights, which are there only during the call."""
    from peft.tuners import lora

    return type(layer) in (lora.Linear, lora.Embedding) and not layer.lora_variant


def add_saved_adapter(model: nn.Module, config: Any, saved: Mapping[str, Tensor]) -> None:
    """Adds an adapter's layers to a model in place, and fills them. Weights that do not fit raise a ValueError.

    Args:
        model: The transformers model. Take a `Snapshot` of it first.
        config: The adapter's peft configuration.
        saved: The adapter's weights, in any layout that peft can read.
    """
    import peft

    own_tensors = set(model.state_dict(keep_vars=True).values())
    wrapper = add_layers(model, config)

    # peft renames and fuses the weights of older layouts, so they can be judged only as torch is about to copy them.
    def before_copying(_wrapper: Any, given: dict[str, Tensor], *_: Any) -> None:
        places = wrapper.state_dict(keep_vars=True)
        _check_match(wrapper, places, given)
        for name in [name for name in given if places[name] in own_tensors]:
            if not _is_copy_of(given.pop(name), places[name]):
                raise MustBeMerged(f"it replaces the model's own weights, such as {name}")

    with wrapper.register_load_state_dict_pre_hook(before_copying), warnings.catch_warnings(action="ignore"):
        peft.set_peft_model_state_dict(wrapper, saved)


def _check_match(wrapper: Any, places: Mapping[str, Tensor], given: Mapping[str, Tensor]) -> None:
    import peft

    needed = set(peft.get_peft_model_state_dict(wrapper, dict(places), save_embedding_layers=False).values())
    unfilled = needed - {places[name] for name in given if name in places}  # a tied weight has several names
    missing = [name for name, tensor in places.items() if tensor in unfilled]
    unexpected = [name for name in given if name not in places]
    mismatched = sorted(missing + unexpected)
    if mismatched:
        raise ValueError(f"{len(mismatched)} weights are missing or unexpected, such as {mismatched[0]}")


def _is_copy_of(saved: Tensor, weight: Tensor) -> bool:
    """peft saves the model's embeddings, unchanged, with any adapter that targets them."""
    return not weight.is_meta and torch.equal(saved.to(weight), weight)
