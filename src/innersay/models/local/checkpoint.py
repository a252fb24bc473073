"""A model's files: what can be known without the weights, and loading the weights."""

import copy
import json
import re
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.models.local.hub import fetch, folder_digest

DTYPES = ("float32", "bfloat16", "float16")
# A configuration may name a repository as its attention or experts, which transformers would fetch and run.
_HUB_KERNEL = re.compile(r'_implementation\w*": (?:"[^"]*|\{[^}]*)/')


@dataclass(frozen=True)
class Checkpoint:
    name: str
    source: str  # the folder or the repository
    revision: str
    config: Any
    tokenizer: Any
    device: str
    dtype: str
    stop_tokens: tuple[int, ...]
    trusted: bool  # whether code in the repository may run

    @cached_property
    def parameters(self) -> int:
        with torch.device("meta"):  # shapes alone, so no weights are loaded
            return transformers.AutoModelForCausalLM.from_config(
                copy.deepcopy(self.config), trust_remote_code=self.trusted
            ).num_parameters()

    @property
    def context(self) -> int | None:
        return getattr(self.config.get_text_config(), "max_position_embeddings", None)


def choose_hardware(device: str | None, dtype: str | None) -> tuple[str, str]:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    device = device if device and device != "auto" else next(name for name in present if present[name])
    kind, _, number = device.partition(":")
    known = not number or (kind == "cuda" and number.isdigit() and int(number) < torch.cuda.device_count())
    if not present.get(kind) or not known:
        available = ", ".join(name for name in present if present[name])
        raise InputError(f"The device {device} is not available here. Give --device one of: {available}.")
    if dtype and dtype not in DTYPES:
        raise InputError(f"The dtype {dtype} is unknown. Give --dtype one of: {', '.join(DTYPES)}.")
    # Most CPUs emulate bfloat16, many times slower than float32. float16 overflows on Gemma.
    native = kind == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return device, dtype or ("bfloat16" if native else "float32")


def quiet_transformers() -> None:
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()


def _pinned(source: str, revision: str, trusted: bool = False) -> dict[str, Any]:
    return {"trust_remote_code": trusted} | ({} if Path(source).is_dir() else {"revision": revision})


def _needs_trust(name: str) -> InputError:
    return InputError(f"The model {name} would run code of its own. Read that code, then add --trust-remote-code.")


def unloadable(name: str, error: Exception) -> InputError:
    if "trust_remote_code" in str(error):
        return _needs_trust(name)
    cause = str(error).strip().partition("\n")[0][:300]
    return InputError(
        f"The model {name} could not be loaded: {cause} Check that its files are complete or the hub is "
        "reachable, and that it is a causal language model which this release of transformers supports."
    )


def open_checkpoint(name: str, device: str | None, dtype: str | None, trusted: bool = False) -> Checkpoint:
    device, dtype = choose_hardware(device, dtype)
    folder = fetch(name, "config.json", "model").parent
    if Path(name).expanduser().is_dir():
        if (folder / "adapter_config.json").exists():  # transformers would put it on without a word
            raise InputError(f"{name} holds an adapter beside the model. Move it to a folder of its own for --adapter.")
        source, revision = str(folder), folder_digest(folder)
    else:  # a snapshot's folder is named after its commit
        source, revision = name.partition("@")[0], folder.name
    quiet_transformers()
    try:
        config = transformers.AutoConfig.from_pretrained(source, **_pinned(source, revision, trusted))
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, **_pinned(source, revision, trusted))
    except (OSError, ValueError, ImportError) as error:
        raise unloadable(name, error) from error
    if not trusted and _HUB_KERNEL.search(json.dumps(json.loads((folder / "config.json").read_bytes()))):
        raise _needs_trust(name)
    own_class = trusted and "AutoModelForCausalLM" in getattr(config, "auto_map", ())
    if not (own_class or type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING) or config.is_encoder_decoder:
        raise InputError(f"{name} is a {config.model_type} model. Name a causal language model.")
    if len(tokenizer) < config.get_text_config().vocab_size / 2:  # transformers makes an empty one without a word
        raise InputError(f"{name} has no tokenizer of its own. Save the base model's tokenizer into that folder.")
    try:
        stops = transformers.GenerationConfig.from_pretrained(source, **_pinned(source, revision)).eos_token_id
    except (OSError, ValueError):
        stops = getattr(config.get_text_config(), "eos_token_id", None)
    stops = {*(stops if isinstance(stops, list) else [stops]), tokenizer.eos_token_id} - {None}
    return Checkpoint(name, source, revision, config, tokenizer, device, dtype, tuple(sorted(stops)), trusted)


def load_weights(checkpoint: Checkpoint) -> Any:
    progress.say(f"Loading {checkpoint.name} on {checkpoint.device} in {checkpoint.dtype}")
    try:
        module, report = transformers.AutoModelForCausalLM.from_pretrained(
            checkpoint.source,
            dtype=getattr(torch, checkpoint.dtype),
            # Plain "cuda" lets accelerate spread the model over every visible GPU.
            device_map="auto" if checkpoint.device == "cuda" else checkpoint.device,
            output_loading_info=True,
            **_pinned(checkpoint.source, checkpoint.revision, checkpoint.trusted),
        )
    except torch.OutOfMemoryError as error:
        raise InputError(f"{checkpoint.name} does not fit on {checkpoint.device}. Try --dtype bfloat16.") from error
    except UnpicklingError:
        raise InputError(
            f"The weights of {checkpoint.name} hold more than tensors. Use a copy in safetensors."
        ) from None
    except (OSError, ValueError, ImportError, RuntimeError, SafetensorError) as error:
        raise unloadable(checkpoint.name, error) from error
    if missing := sorted(report["missing_keys"]):  # transformers would fill them with random numbers
        raise InputError(
            f"The model {checkpoint.name} lacks {len(missing)} weights, such as {missing[0]}. "
            "Name a complete checkpoint of a causal language model."
        )
    if checkpoint.device == "cuda" and {"cpu", "disk"} & set(getattr(module, "hf_device_map", {}).values()):
        progress.say(f"Warning: {checkpoint.name} does not fit on the GPUs. Part of it runs off them, which is slow.")
    return module
