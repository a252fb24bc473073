"""LoRA and other peft adapters. One that does not fit is an error, where peft only warns."""

import json
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from innersay.common.errors import InputError
from innersay.common.progress import say
from innersay.models.cache import digest
from innersay.models.local.hub import fetch, file_digest, unchanged
from innersay.models.local.injection import MustBeMerged, Snapshot, add_saved_adapter

CONFIG = "adapter_config.json"
WEIGHTS = "adapter_model.safetensors"
# The values of peft's `init_lora_weights` that leave the model's own weights as they are.
HARMLESS_INITIALISATIONS = (True, False, "gaussian", "orthogonal", "eva")
# The endings by which a repository's name says how its weights are stored.
_QUANTISATION = re.compile(
    r"([-_.](unsloth|bnb|awq|gptq|hqq|quantized|[2-8]-?bits?|int[48]|nf4|(nv|mx)?fp4|fp8(-dynamic|-block)?"
    r"|w[48]a(8|16)|bf16|fp16))+$"
)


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

    def unchanged(self) -> AbstractContextManager[None]:
        """Returns a context in which to read the files. It raises an InputError if they no longer have the digest."""
        return unchanged(f"adapter {self.name}", self.digest, lambda: _digest_of(self.folder))


def _digest_of(folder: Path) -> str:
    return digest(file_digest(folder / CONFIG), file_digest(folder / WEIGHTS))[:16]


def open_adapter(name: str, model: str) -> Adapter:
    """Returns an adapter, and refuses one that says it was trained on another model.

    Args:
        name: The adapter's folder or hub name.
        model: The folder or hub name of the model that is to wear it.
    """
    config = fetch(name, CONFIG, "adapter")
    folder = fetch(name, WEIGHTS, "adapter").parent
    try:
        base = json.loads(config.read_bytes()).get("base_model_name_or_path")
    except (ValueError, AttributeError):
        raise InputError(f"{config} is not an adapter's configuration. Save the adapter again.") from None
    if isinstance(base, str) and _are_both_on_hub(base, model):
        _check_base(name, base, model)
    return Adapter(name, folder, _digest_of(folder))


def _are_both_on_hub(base: str, model: str) -> bool:
    """A folder's name says nothing of what it holds."""
    return base.count("/") == 1 and not Path(base).exists() and not Path(model).expanduser().is_dir()


@cache  # a run opens its adapter many times, and one warning is enough
def _check_base(name: str, base: str, model: str) -> None:
    """Sibling models have equal shapes, so only the name can tell them apart."""
    if _bare_name(base) == _bare_name(model):
        return
    if _original_name(base) != _original_name(model):
        raise InputError(
            f"The adapter {name} was trained on {base}, not on {model}. Use it with that model, or "
            "change base_model_name_or_path in its adapter_config.json if the two are the same."
        )
    say(
        f"Warning: the adapter {name} was trained on {base}, which by its name is a copy of {model}. "
        "If the two are quantised differently, the adapter's effect may differ a little."
    )


def _bare_name(model: str) -> str:
    """Mirrors differ in the owner alone."""
    repository = model.partition("@")[0]
    return repository.split("/")[-1].lower()


def _original_name(model: str) -> str:
    """Llama's releases go by two names, with and without "Meta-"."""
    return _QUANTISATION.sub("", _bare_name(model)).removeprefix("meta-")


class Attached:
    """The one adapter that a model wears. Taking it off restores the model's own modules.

    Args:
        module: The transformers model, without an adapter.
    """

    def __init__(self, module: Any) -> None:
        self._module = module
        self._digest: str | None = None
        self._bare: Snapshot | None = None

    def switch_to(self, adapter: Adapter | None) -> None:
        """Puts an adapter on in place of the present one. If that fails, the model is left without any.

        Args:
            adapter: The adapter to wear, or None for none.
        """
        if adapter is not None and adapter.digest == self._digest:
            return
        self._take_off()
        if adapter is None:
            return
        self._bare = Snapshot(self._module)
        try:
            with adapter.unchanged():
                _put_on(self._module, adapter)
        except BaseException:
            self._take_off()
            raise
        self._digest = adapter.digest

    def _take_off(self) -> None:
        self._digest = None
        if self._bare is not None:
            self._bare.restore()
        self._bare = None


def _put_on(module: Any, adapter: Adapter) -> None:
    import peft  # slow to import, and most runs have no adapter

    try:
        config = peft.PeftConfig.from_pretrained(adapter.folder)
        _check_supported(config)
        config.inference_mode = True
        with torch.random.fork_rng(devices=()):  # peft draws first weights, which would shift a user's seeded training
            add_saved_adapter(module, config, load_file(adapter.folder / WEIGHTS))
    except MustBeMerged as error:
        raise InputError(
            f"The adapter {adapter.name} does not fit this model as it is loaded: {error}. "
            "Use peft to merge it, and name the merged folder as the model."
        ) from error
    except (ValueError, RuntimeError, LookupError, TypeError, AttributeError, SafetensorError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"The adapter {adapter.name} does not fit this model ({cause}). "
            "Use it with the model that it was trained on."
        ) from error


def _check_supported(config: Any) -> None:
    if config.is_prompt_learning:
        raise ValueError("prompt-tuning adapters add tokens, and are not supported")
    if getattr(config, "megatron_config", None):  # peft would import the module that the adapter names
        raise ValueError("Megatron adapters load code, and are not supported")
    if getattr(config, "alora_invocation_tokens", None):  # only peft's own forward pass would switch it on
        raise ValueError("activated LoRA starts at certain tokens, and is not supported")
    if getattr(config, "layer_replication", None):
        raise MustBeMerged("it replicates layers, which would change their numbers")
    if _changes_own_weights(config):
        raise MustBeMerged("it changes the model's own weights")


def _changes_own_weights(config: Any) -> bool:
    trains_biases = getattr(config, "bias", "none") != "none"
    truncates_weights = getattr(config, "kasa_config", None) is not None
    initialisation = getattr(config, "init_lora_weights", True)
    return trains_biases or truncates_weights or initialisation not in HARMLESS_INITIALISATIONS
