"""LoRA and other peft adapters. One that does not fit is an error, where peft only warns."""

import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file

from innersay.common.errors import InputError
from innersay.models.cache import digest
from innersay.models.local.hub import fetch, file_digest

WEIGHTS = "adapter_model.safetensors"
# The values of peft's `init_lora_weights` that leave the model's own weights as they are.
HARMLESS_INITIALISATIONS = (True, False, "gaussian", "orthogonal", "eva")


@dataclass(frozen=True)
class Adapter:
    """An adapter's files, found but not loaded.

    Attributes:
        name: The folder or hub name that the user gave.
        folder: Where the files are on this machine.
        digest: A digest of their contents, which is part of every cache key.
    """

    name: str
    folder: Path
    digest: str


def open_adapter(name: str, model: str) -> Adapter:
    """Returns an adapter, and refuses one that says it was trained on another model.

    Args:
        name: The adapter's folder or hub name.
        model: The folder or hub name of the model that is to wear it.
    """
    config = fetch(name, "adapter_config.json", "adapter")
    weights = fetch(name, WEIGHTS, "adapter")
    try:
        base = json.loads(config.read_bytes()).get("base_model_name_or_path")
    except (ValueError, AttributeError):
        raise InputError(f"{config} is not an adapter's configuration. Save the adapter again.") from None
    if base and _are_different_hub_models(base, model):
        raise InputError(
            f"The adapter {name} was trained on {base}, not on {model}. Use it with that model, or "
            "change base_model_name_or_path in its adapter_config.json if the two are the same."
        )
    return Adapter(name, weights.parent, digest(file_digest(config), file_digest(weights))[:16])


def _are_different_hub_models(base: str, model: str) -> bool:
    """Sibling models have equal shapes, so only the name can tell them apart."""
    base_is_on_hub = base.count("/") == 1 and not Path(base).exists()
    if not base_is_on_hub or Path(model).expanduser().is_dir():  # a folder's name says nothing
        return False
    repository = model.partition("@")[0]
    return _without_owner(base) != _without_owner(repository)  # mirrors differ in the owner alone


def _without_owner(repository: str) -> str:
    return repository.split("/")[-1].lower()


class Attached:
    """The one adapter that a model wears. Taking it off restores the model's own modules.

    Args:
        module: The transformers model, without an adapter.
    """

    def __init__(self, module: Any) -> None:
        self._module = module
        self._digest: str | None = None
        self._wrapper: Any = None

    def switch_to(self, adapter: Adapter | None) -> None:
        """Puts an adapter on in place of the present one. If it does not fit, the model is left without any.

        Args:
            adapter: The adapter to wear, or None for none.
        """
        wanted_digest = adapter.digest if adapter else None
        if wanted_digest == self._digest:
            return
        self._take_off()
        if adapter is None:
            return
        try:
            self._put_on(adapter)
        except (ValueError, RuntimeError, KeyError, TypeError, SafetensorError) as error:
            self._take_off()
            cause = " ".join(str(error).split())[:200]
            raise InputError(
                f"The adapter {adapter.name} does not fit this model ({cause}). "
                "Use it with the model that it was trained on."
            ) from error
        self._digest = adapter.digest

    def _take_off(self) -> None:
        if self._wrapper is not None:
            self._wrapper.unload()
        self._wrapper = None
        self._digest = None

    def _put_on(self, adapter: Adapter) -> None:
        import peft  # slow to import, and most runs have no adapter

        config = peft.PeftConfig.from_pretrained(adapter.folder)
        _check_supported(config)
        config.inference_mode = True
        weights = load_file(adapter.folder / WEIGHTS)
        with warnings.catch_warnings(action="ignore"):
            self._wrapper = peft.get_peft_model(self._module, config).eval()
            expected = peft.get_peft_model_state_dict(self._wrapper, save_embedding_layers=False)
            # Any other weight would overwrite the model's own, and stay when the adapter comes off.
            mismatched = sorted(expected.keys() ^ weights.keys())
            if mismatched:
                raise ValueError(f"{len(mismatched)} weights are missing or unexpected, such as {mismatched[0]}")
            peft.set_peft_model_state_dict(self._wrapper, weights)


def _check_supported(config: Any) -> None:
    if config.is_prompt_learning:
        raise ValueError("prompt-tuning adapters add tokens, and are not supported")
    if getattr(config, "megatron_config", None):  # peft would import the module that the adapter names
        raise ValueError("Megatron adapters load code, and are not supported")
    trains_biases = getattr(config, "bias", "none") != "none"
    initialisation = getattr(config, "init_lora_weights", True)
    if trains_biases or initialisation not in HARMLESS_INITIALISATIONS:
        raise ValueError("it changes the model's own weights; merge it and name the merged folder as the model")
