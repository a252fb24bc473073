"""A model's files: what can be known without the weights, and loading the weights."""

import copy
import json
import re
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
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
from innersay.models.local.hub import fetch, folder_digest, hub_options, unchanged

DTYPES = ("float32", "bfloat16", "float16")
# Causal language models with a vision tower, which transformers lists only as image-text-to-text models.
_LISTED_WITH_VISION = ("mistral3",)
# A configuration may name a repository as its attention or experts, which transformers would fetch and run.
_HUB_KERNEL = re.compile(r'_implementation\w*": (?:"[^"]*|\{[^}]*)/')


@dataclass(frozen=True)
class Checkpoint:
    """A model without its weights.

    Attributes:
        name: The name that the user gave.
        source: The folder or the repository.
        revision: The hub's commit, or a digest of the folder's files.
        config: Its transformers configuration.
        tokenizer: Its tokenizer.
        device: Where the weights are to go.
        dtype: The name of the type in which they are to be loaded.
        stop_tokens: The tokens with which it ends a text.
        trusted: Whether code in the repository may run.
        in_folder: Whether the source is a folder.
        module: The weights, where they came from the user's memory and not from files.
    """

    name: str
    source: str
    revision: str
    config: Any
    tokenizer: Any
    device: str
    dtype: str
    stop_tokens: tuple[int, ...]
    trusted: bool
    in_folder: bool
    module: Any = None

    @cached_property
    def parameters(self) -> int:
        """How many parameters the model has."""
        if self.module is not None:
            return self.module.num_parameters()
        with torch.device("meta"):  # shapes alone, so no weights are loaded
            config = copy.deepcopy(self.config)
            module = _auto_class(config).from_config(config, trust_remote_code=self.trusted)
            return module.num_parameters()

    @property
    def layers(self) -> int:
        """How many blocks the model has."""
        return self.config.get_text_config().num_hidden_layers

    @property
    def width(self) -> int:
        """The width of a block's output."""
        return self.config.get_text_config().hidden_size

    @property
    def has_gradients(self) -> bool:
        """Whether gradients flow through its layers. Of the quantised kernels, only bitsandbytes' let them."""
        quantisation = getattr(self.config, "quantization_config", None)
        return not quantisation or "bitsandbytes" in str(quantisation).lower()

    @property
    def context(self) -> int | None:
        """The most tokens that the model takes, where its configuration says."""
        return getattr(self.config.get_text_config(), "max_position_embeddings", None)

    def unchanged(self) -> AbstractContextManager[None]:
        """Returns a context in which to read the files. It raises an InputError if they are of another revision."""
        if not self.in_folder:
            return nullcontext()  # a commit never changes
        return unchanged(f"model {self.name}", self.revision, lambda: folder_digest(Path(self.source)))


def choose_hardware(device: str | None, dtype: str | None) -> tuple[str, str]:
    """Returns the device and the dtype to use, and refuses any that are not to be had.

    Args:
        device: A device such as "cpu" or "cuda:1". None or "auto" takes the best that is present.
        dtype: One of `DTYPES`. None takes the one that suits the device.
    """
    present = _present_devices()
    if not device or device == "auto":
        device = present[0]
    if not _is_among(device, present):
        raise InputError(f"The device {device} is not available here. Give --device one of: {', '.join(present)}.")
    if not dtype:
        dtype = _default_dtype(device)
    if dtype not in DTYPES:
        raise InputError(f"The dtype {dtype} is unknown. Give --dtype one of: {', '.join(DTYPES)}, auto.")
    return device, dtype


def _present_devices() -> list[str]:
    """Returns the kinds of device on this machine, the best first."""
    is_present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    return [kind for kind in is_present if is_present[kind]]


def _is_among(device: str, present: list[str]) -> bool:
    kind, _, number = device.partition(":")
    if kind not in present:
        return False
    if not number:
        return True
    return kind == "cuda" and number.isdigit() and int(number) < torch.cuda.device_count()


def _default_dtype(device: str) -> str:
    """Most CPUs emulate bfloat16, many times slower than float32. float16 overflows on Gemma."""
    if device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False):
        return "bfloat16"
    return "float32"


def quiet_transformers() -> None:
    """Turns off transformers' warnings, and its progress bars too where no terminal shows them."""
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()


def unloadable(name: str, error: Exception) -> InputError:
    """Returns the error to raise for a model that transformers could not load.

    Args:
        name: The model's name.
        error: What transformers raised.
    """
    if "trust_remote_code" in str(error):
        return _needs_trust(name)
    cause = str(error).strip().partition("\n")[0][:300]
    return InputError(
        f"The model {name} could not be loaded: {cause} Check that its files are complete or the hub is "
        "reachable, and that it is a causal language model which this release of transformers supports."
    )


def _needs_trust(name: str) -> InputError:
    return InputError(f"The model {name} would run code of its own. Read that code, then add --trust-remote-code.")


def _loading_options(source: str, revision: str, trusted: bool = False) -> dict[str, Any]:
    """Returns the arguments for `from_pretrained`, which hold a hub model to its commit."""
    options: dict[str, Any] = {"trust_remote_code": trusted}
    if not Path(source).is_dir():
        options |= hub_options(source, revision)
    return options


def open_checkpoint(name: str, device: str | None, dtype: str | None, trusted: bool = False) -> Checkpoint:
    """Returns a model without its weights, and refuses one that is no usable causal language model.

    Args:
        name: A folder, a hub name or name@revision.
        device: As for `choose_hardware`.
        dtype: As for `choose_hardware`.
        trusted: Whether code in the repository may run.
    """
    device, dtype = choose_hardware(device, dtype)
    config_file = fetch(name, "config.json", "model")
    source, revision = _source_and_revision(name, config_file.parent)
    quiet_transformers()
    try:
        config = transformers.AutoConfig.from_pretrained(source, **_loading_options(source, revision, trusted))
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, **_loading_options(source, revision, trusted))
    except (OSError, ValueError, ImportError) as error:
        raise unloadable(name, error) from error
    if not trusted and _names_hub_kernel(config_file):
        raise _needs_trust(name)
    if not _is_causal_language_model(config, trusted):
        raise InputError(f"{name} is a {config.model_type} model. Name a causal language model.")
    if len(tokenizer) < config.get_text_config().vocab_size / 2:  # transformers makes an empty one without a word
        raise InputError(f"{name} has no tokenizer of its own. Save the base model's tokenizer into that folder.")
    if config.model_type in _LISTED_WITH_VISION and not tokenizer.chat_template:
        _take_processors_template(name, tokenizer)
    stop_tokens = _stop_tokens(source, revision, config, tokenizer)
    in_folder = Path(source).is_dir()
    return Checkpoint(name, source, revision, config, tokenizer, device, dtype, stop_tokens, trusted, in_folder)


def _source_and_revision(name: str, folder: Path) -> tuple[str, str]:
    if not Path(name).expanduser().is_dir():
        return name.partition("@")[0], folder.name  # a snapshot's folder is named after its commit
    if (folder / "adapter_config.json").exists():  # transformers would put it on without a word
        raise InputError(f"{name} holds an adapter beside the model. Move it to a folder of its own for --adapter.")
    return str(folder), folder_digest(folder)


def _names_hub_kernel(config_file: Path) -> bool:
    # Written afresh, so that no spacing or escape in the file hides the name from the pattern.
    normalised = json.dumps(json.loads(config_file.read_bytes()))
    return _HUB_KERNEL.search(normalised) is not None


def _take_processors_template(name: str, tokenizer: Any) -> None:
    """A model with vision may keep its chat template in a file that only its processor reads."""
    with suppress(InputError):  # a base model has no such file
        file = fetch(name, "chat_template.json", "model")
        tokenizer.chat_template = json.loads(file.read_bytes())["chat_template"]


def _auto_class(config: Any) -> Any:
    if config.model_type in _LISTED_WITH_VISION:
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def _is_causal_language_model(config: Any, trusted: bool) -> bool:
    if config.model_type in _LISTED_WITH_VISION:
        return True
    brings_own_class = trusted and "AutoModelForCausalLM" in getattr(config, "auto_map", ())
    has_class = brings_own_class or type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    return has_class and not config.is_encoder_decoder


def _stop_tokens(source: str, revision: str, config: Any, tokenizer: Any) -> tuple[int, ...]:
    try:
        named = transformers.GenerationConfig.from_pretrained(source, **_loading_options(source, revision)).eos_token_id
    except (OSError, ValueError):
        named = getattr(config.get_text_config(), "eos_token_id", None)
    return stop_tokens_among(named, tokenizer)


def stop_tokens_among(named: int | list[int] | None, tokenizer: Any) -> tuple[int, ...]:
    """Returns the tokens with which a model ends a text.

    Args:
        named: The `eos_token_id` of its configuration.
        tokenizer: Its tokenizer, whose own end token counts too.
    """
    listed = named if isinstance(named, list) else [named]
    return tuple(sorted({*listed, tokenizer.eos_token_id} - {None}))


@torch.inference_mode(False)  # weights made in a caller's inference mode would never give a gradient
def load_weights(checkpoint: Checkpoint) -> Any:
    """Returns the transformers model, with its weights on the checkpoint's device.

    Args:
        checkpoint: The model to load.
    """
    if checkpoint.module is not None:
        return checkpoint.module
    with checkpoint.unchanged():
        return _read_weights(checkpoint)


def _read_weights(checkpoint: Checkpoint) -> Any:
    progress.say(f"Loading {checkpoint.name} on {checkpoint.device} in {checkpoint.dtype}")
    on_every_gpu = checkpoint.device == "cuda"  # with no number, accelerate may spread the model over all of them
    options = _loading_options(checkpoint.source, checkpoint.revision, checkpoint.trusted)
    if options.get("local_files_only"):  # transformers would still ask the hub whether this is an adapter
        options["adapter_kwargs"] = {"local_files_only": True}
    try:
        module, report = _auto_class(checkpoint.config).from_pretrained(
            checkpoint.source,
            dtype=getattr(torch, checkpoint.dtype),
            device_map="auto" if on_every_gpu else checkpoint.device,
            output_loading_info=True,
            **options,
        )
    except torch.OutOfMemoryError as error:
        raise InputError(f"{checkpoint.name} does not fit on {checkpoint.device}. Try --dtype bfloat16.") from error
    except UnpicklingError:
        raise InputError(
            f"The weights of {checkpoint.name} hold more than tensors. Use a copy in safetensors."
        ) from None
    except (OSError, ValueError, ImportError, RuntimeError, SafetensorError) as error:
        raise unloadable(checkpoint.name, error) from error
    missing = sorted(report["missing_keys"])
    if missing:  # transformers would fill them with random numbers
        raise InputError(
            f"The model {checkpoint.name} lacks {len(missing)} weights, such as {missing[0]}. "
            "Name a complete checkpoint of a causal language model."
        )
    if on_every_gpu and _is_partly_offloaded(module):
        progress.say(f"Warning: {checkpoint.name} does not fit on the GPUs. Part of it runs off them, which is slow.")
    return module


def _is_partly_offloaded(module: Any) -> bool:
    return any(place in ("cpu", "disk") for place in getattr(module, "hf_device_map", {}).values())
