"""Running on the weights of the user's own model, without touching that model.

The engine freezes weights, sets hooks and swaps the attention. It does all that to a twin, whose modules are copies and
whose tensors share the originals' memory. So there is nothing to put back, whatever is raised.
"""

import copy
import json
from collections import Counter, OrderedDict
from collections.abc import Iterator
from itertools import chain
from typing import Any

import torch
import xxhash
from torch import nn

from innersay.common import notices
from innersay.common.errors import InputError
from innersay.models.cache import Cache
from innersay.models.local.checkpoint import Checkpoint, stop_tokens_among
from innersay.models.local.model import LocalModel
from innersay.models.local.rendering import Renderer
from innersay.models.local.runner import Runner
from innersay.store.manifest import IN_MEMORY

# These libraries' hooks serve training and `output_hidden_states`, and change no result.
HARMLESS_HOOKS = ("transformers.", "peft.")
# Attributes that say how a module is trained or watched, and not what it computes.
NO_PART_OF_THE_MODEL = {"training", "use_cache", "gradient_checkpointing", "_output_capturing_hooks_installed"}


class Borrowed:
    """The user's model, with our twin of it as it last was.

    Args:
        module: A transformers or peft model.
        tokenizer: Its tokenizer.
        cache: Where results are kept, if anywhere.
        thinking_budget: The most tokens of reasoning, with thinking on.
    """

    def __init__(self, module: Any, tokenizer: Any, cache: Cache | None, thinking_budget: int) -> None:
        self._module = module
        self._tokenizer = tokenizer
        self._cache = cache
        self._thinking_budget = thinking_budget
        self._usage: Counter[str] = Counter()
        self._last: tuple[object, LocalModel] | None = None

    @property
    def network(self) -> Any:
        """The user's transformers model, inside any wrappers."""
        return _language_model(self._module)

    def present(self) -> LocalModel:
        """Returns a model of the weights as they are now. It is a new one if they have changed or moved."""
        network = self.network
        if any(_has_own_hook(part) or _patches(part) for part in network.modules()):
            notices.give("The model in memory has hooks or a `forward` of yours. It is measured without them.")
        revision = IN_MEMORY + fingerprint(network, self._tokenizer)
        state = (revision, [tensor.data_ptr() for tensor in network.parameters()])
        if self._last is None or self._last[0] != state:
            checkpoint = _checkpoint(_twin(network), copy.deepcopy(self._tokenizer), revision)
            runner = Runner(checkpoint, self._cache)
            runner.usage = self._usage
            self._last = (state, LocalModel(runner, Renderer(checkpoint.tokenizer), self._thinking_budget))
        return self._last[1]


def _language_model(module: Any) -> Any:
    """Returns the transformers model inside any wrappers. peft puts its layers into that one."""
    module = getattr(module, "_orig_mod", module)  # torch.compile's
    for config in getattr(module, "peft_config", {}).values():
        if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
            raise InputError("The model's adapter acts through tokens, which is not supported. Use a LoRA adapter.")
    if hasattr(module, "get_base_model"):
        module = module.get_base_model()
    if not module.can_generate() or module.config.is_encoder_decoder:
        raise InputError(f"A {type(module).__name__} is no causal language model. Load it with AutoModelForCausalLM.")
    if any(getattr(part, "merged", False) and getattr(part, "disable_adapters", False) for part in module.modules()):
        # Its next pass would unmerge the adapter, in weights that the twin shares.
        raise InputError("The model's adapter is merged and also disabled. Call unmerge_adapter() first.")
    if any(weight.is_meta for weight in module.parameters()):
        raise InputError("Some of the model's weights are offloaded. Save it, and give `innersay.load` that folder.")
    return module


def _hooks(part: nn.Module) -> list[dict[int, Any]]:
    return [part._forward_hooks, part._forward_pre_hooks]


def _patches(part: nn.Module) -> list[str]:
    """Returns the attributes that replace a module's `forward`. A copy of one would still call the original module."""
    if hasattr(part, "_hf_hook"):  # accelerate's, which moves tensors between GPUs, and is copied rightly
        return []
    return [name for name in ("forward", "_original_forward") if name in vars(part)]


def _loose_tensors(network: nn.Module) -> list[tuple[str, torch.Tensor]]:
    """Returns those that are neither weights nor buffers."""
    return [(name, one) for part in network.modules() for name, one in vars(part).items() if torch.is_tensor(one)]


def _has_own_hook(part: nn.Module) -> bool:
    hooks = [hook for kind in _hooks(part) for hook in kind.values()]
    return any(not getattr(hook, "__module__", "").startswith(HARMLESS_HOOKS) for hook in hooks)


def fingerprint(network: Any, tokenizer: Any) -> str:
    """Returns a digest of all that a model's results depend on.

    Every weight is read, since a change through `.data`, as peft makes when it merges, leaves no other trace.

    Args:
        network: The transformers model.
        tokenizer: Its tokenizer.
    """
    config = {name: value for name, value in network.config.to_dict().items() if name not in NO_PART_OF_THE_MODEL}
    tokens = [tokenizer.chat_template, len(tokenizer), tokenizer.special_tokens_map, tokenizer.encode("Hi")]
    settings = [config, tokens, network.generation_config.eos_token_id, list(_switches(network))]
    digest = xxhash.xxh3_128(json.dumps(settings, default=str).encode())
    for name, tensor in chain(network.named_parameters(), network.named_buffers(), _loose_tensors(network)):
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode())
        digest.update(tensor.detach().reshape(-1).cpu().view(torch.uint8).numpy().data)
    return digest.hexdigest()[:16]


def _switches(network: nn.Module) -> Iterator[tuple[str, object]]:
    """Yields each module's plain attributes, such as which adapter is on, and at what scale."""
    for part in network.modules():
        yield "type", type(part).__name__
        for name, value in vars(part).items():
            if name not in NO_PART_OF_THE_MODEL and _is_plain(value) and value:
                yield name, value


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | str)


@torch.inference_mode(False)  # a twin made in a caller's inference mode would never give a gradient
def _twin(network: nn.Module) -> Any:
    # `deepcopy` takes these in place of making copies.
    stand_ins: dict[int, Any] = {id(buffer): buffer for buffer in network.buffers()}
    for weight in network.parameters():
        is_quantised = type(weight) is not nn.Parameter  # such a one is frozen, and carries its own scales
        stand_ins[id(weight)] = weight if is_quantised else nn.Parameter(weight.data, requires_grad=False)
    for part in network.modules():
        stand_ins |= {id(hooks): OrderedDict() for hooks in _hooks(part)}
        stand_ins |= {id(vars(part)[name]): None for name in _patches(part)}
    stand_ins |= {id(tensor): tensor.detach() for _, tensor in _loose_tensors(network)}
    twin = copy.deepcopy(network, stand_ins)
    for part in twin.modules():
        for name in _patches(part):
            del vars(part)[name]
    return twin


def _checkpoint(twin: Any, tokenizer: Any, revision: str) -> Checkpoint:
    return Checkpoint(
        name=twin.config.name_or_path or type(twin).__name__,
        source="",
        revision=revision,
        config=twin.config,
        tokenizer=tokenizer,
        device=str(twin.device),
        dtype=str(twin.dtype).removeprefix("torch."),
        stop_tokens=stop_tokens_among(twin.generation_config.eos_token_id, tokenizer),
        trusted=True,
        in_folder=False,
        module=twin,
    )
