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


@dataclass(frozen=True)
class Adapter:
    name: str
    folder: Path
    digest: str


def open_adapter(name: str, model: str) -> Adapter:
    config, weights = fetch(name, "adapter_config.json", "adapter"), fetch(name, WEIGHTS, "adapter")
    try:
        base = json.loads(config.read_bytes()).get("base_model_name_or_path") or ""
    except (ValueError, AttributeError):
        raise InputError(f"{config} is not an adapter's configuration. Save the adapter again.") from None
    # Sibling models have equal shapes, so only the name can tell. Mirrors differ in the owner alone,
    # and a folder's name says nothing.
    both_on_hub = base.count("/") == 1 and not Path(base).exists() and not Path(model).expanduser().is_dir()
    if both_on_hub and base.split("/")[-1].lower() != model.partition("@")[0].split("/")[-1].lower():
        raise InputError(
            f"The adapter {name} was trained on {base}, not on {model}. Use it with that model, or "
            "change base_model_name_or_path in its adapter_config.json if the two are the same."
        )
    return Adapter(name, weights.parent, digest(file_digest(config), file_digest(weights))[:16])


class Attached:
    """The one adapter that a model wears. Taking it off restores the model's own modules."""

    def __init__(self, module: Any) -> None:
        self._module = module
        self._digest: str | None = None
        self._wrapper: Any = None

    def switch_to(self, adapter: Adapter | None) -> None:
        if (adapter and adapter.digest) == self._digest:
            return
        if self._wrapper is not None:
            self._wrapper.unload()
        self._digest = self._wrapper = None
        if adapter:
            try:
                self._attach(adapter)
            except (ValueError, RuntimeError, KeyError, TypeError, SafetensorError) as error:
                if self._wrapper is not None:
                    self._wrapper.unload()
                    self._wrapper = None
                cause = " ".join(str(error).split())[:200]
                raise InputError(
                    f"The adapter {adapter.name} does not fit this model ({cause}). "
                    "Use it with the model that it was trained on."
                ) from error
            self._digest = adapter.digest

    def _attach(self, adapter: Adapter) -> None:
        import peft  # slow to import, and most runs have no adapter

        config = peft.PeftConfig.from_pretrained(adapter.folder)
        if config.is_prompt_learning:
            raise ValueError("prompt-tuning adapters add tokens, and are not supported")
        if getattr(config, "megatron_config", None):  # peft would import the module that the adapter names
            raise ValueError("Megatron adapters load code, and are not supported")
        start = getattr(config, "init_lora_weights", True)
        if getattr(config, "bias", "none") != "none" or start not in (True, False, "gaussian", "orthogonal", "eva"):
            raise ValueError("it changes the model's own weights; merge it and name the merged folder as the model")
        config.inference_mode = True
        weights = load_file(adapter.folder / WEIGHTS)
        with warnings.catch_warnings(action="ignore"):
            self._wrapper = peft.get_peft_model(self._module, config).eval()
            expected = peft.get_peft_model_state_dict(self._wrapper, save_embedding_layers=False)
            # Any other weight would overwrite the model's own, and stay when the adapter comes off.
            if odd := sorted(expected.keys() ^ weights.keys()):
                raise ValueError(f"{len(odd)} weights are missing or unexpected, such as {odd[0]}")
            peft.set_peft_model_state_dict(self._wrapper, weights)
