"""From a model's name to a model."""

import math
from os import PathLike
from pathlib import Path
from typing import Any

from innersay.common.errors import InputError
from innersay.models.api.client import Client
from innersay.models.api.features import KnownFeatures
from innersay.models.api.model import HostedModel
from innersay.models.api.providers import PROVIDERS, Provider
from innersay.models.api.sending import Cap, Sender
from innersay.models.cache import Cache
from innersay.models.in_memory import InMemoryModel, open_in_memory
from innersay.models.types import DEFAULT_MODEL, Condition, Model, Ray

ModelLike = Model | str | Path

AUTO_DTYPE = "auto"
LOCAL_THINKING_BUDGET = 512
HOSTED_THINKING_BUDGET = 4096


def is_hosted(name: str) -> bool:
    """Returns whether a name is that of a hosted model, such as openai:NAME.

    Args:
        name: A model's name, as `load` takes it.
    """
    provider, colon, _ = name.partition(":")
    return colon == ":" and provider in PROVIDERS


def is_adapter(name: str) -> bool:
    """Returns whether a name is that of an adapter, and not of a whole model.

    Args:
        name: A folder, a hub name or a hosted model's name.
    """
    if is_hosted(name):
        return False
    from innersay.models.local.hub import has_file

    return not has_file(name, "config.json") and has_file(name, "adapter_config.json")


def as_it_is_now(model: Any) -> Model:
    """Returns a loaded model for one piece of work, during which its weights do not change. Anything else is refused.

    Args:
        model: What the caller passed as a loaded model.
    """
    if isinstance(model, InMemoryModel):
        return model.now()
    if _is_network(model):
        raise InputError(f"A {type(model).__name__} needs its tokenizer. Pass innersay.load(model, tokenizer=...).")
    if not hasattr(model, "choose"):
        raise InputError(_no_model(model, "Pass a name, a folder, or what `innersay.load` returns."))
    return model


def _is_network(thing: object) -> bool:
    return hasattr(thing, "named_parameters") and hasattr(thing, "config")


def _no_model(thing: object, remedy: str) -> str:
    return f"Expected a model and got a {type(thing).__name__}. {remedy}"


def load(
    name: Any = DEFAULT_MODEL,
    *,
    tokenizer: Any = None,
    cache: bool = True,
    device: str | None = None,
    dtype: str | None = None,
    adapter: str | None = None,
    thinking: bool = False,
    thinking_budget: int | None = None,
    trust_remote_code: bool = False,
    ray: Ray | None = None,
    base_url: str | None = None,
    api_key_env: str | None = None,
    concurrency: int = 8,
    timeout: float = 120,
    max_requests: int | Cap | None = None,
    max_samples: int = 30,
) -> Model:
    """Opens a local or a hosted model.

    No weights are loaded and no request is sent until an answer is missing from the cache. The one exception is
    the first use of a model with `dtype="auto"`, which may load the weights to try them in half precision.

    Args:
        name: A Hugging Face name, name@revision or a folder for a local model; openai:NAME or anthropic:NAME for a
            hosted one. It may also be a transformers or peft model in memory. That one is never changed or copied, and
            each call sees its weights as they then are.
        tokenizer: The tokenizer of a model in memory.
        cache: Whether to keep finished work on disk, and to use what is there.
        device: Where a local model runs, such as "cpu" or "cuda". By default a GPU is used if there is one.
        dtype: The number format of a local model. The default is bfloat16 on a CUDA device that has it, else float32.
            "auto" takes the fastest that passes the check at load, and `info.dtype` says which that is.
        adapter: The folder or hub name of a LoRA adapter for a local model.
        thinking: Whether a local model reasons before it answers. A hosted one does as its server is set to.
        thinking_budget: The most tokens of reasoning. The default is 512 for a local model and 4,096 for a hosted one.
        trust_remote_code: Whether Python code that comes with a local model may run.
        ray: Workers among which a local model's work is shared out.
        base_url: The address of a hosted model's server, where it is not the provider's own. The default comes from
            OPENAI_BASE_URL or ANTHROPIC_BASE_URL.
        api_key_env: The environment variable that holds the key. The default is OPENAI_API_KEY or ANTHROPIC_API_KEY.
        concurrency: The most requests in flight to a hosted model.
        timeout: The seconds for one request, to the last byte of its reply.
        max_requests: The most requests to send, retries included. Several models can share one `Cap`.
        max_samples: The most replies to draw for one choice, from a server that gives no log-probabilities.

    Returns:
        The model. `Model` describes its methods.

    Raises:
        InputError: The model cannot be found or opened, or an argument does not suit it.

    Example:
        Ask a question, and read one layer in the same pass::

            model = innersay.load("HuggingFaceTB/SmolLM2-360M-Instruct")
            chat = [{"role": "user", "content": "Is snow white?"}]
            choices = model.choose([chat], ["Yes", "No"], layers=[16])
            choices.probabilities  # 1 prompt x 2 options
            choices.activations.at(16)  # 1 prompt x width

        Ask a server of your own::

            served = innersay.load("openai:NAME", base_url="http://127.0.0.1:8000/v1")
            served.generate([chat], max_tokens=20)[0].text
    """
    _check_limits(thinking_budget, concurrency, max_samples, timeout)
    store = Cache() if cache else None
    model: Model
    if not isinstance(name, str | PathLike):
        _check_in_memory(name, tokenizer, {"device": device, "dtype": dtype, "ray": ray, "base_url": base_url})
        model = open_in_memory(name, tokenizer, store, thinking_budget or LOCAL_THINKING_BUDGET)
        return model.under(Condition(adapter=adapter, thinking=thinking))
    if tokenizer is not None:
        raise InputError(f"{name} comes with its own tokenizer. Leave out `tokenizer`, or pass a model in memory.")
    name = str(name)
    if is_hosted(name):
        if ray:
            raise InputError(f"{name} is hosted, so Ray has nothing to share out. Use --concurrency instead.")
        provider = _open_provider(name, base_url, api_key_env)
        client = Client(Sender(provider, concurrency, timeout, _as_cap(max_requests)), store)
        model = _hosted_model(client, max_samples, thinking_budget)
    else:
        if base_url:
            raise InputError(f"--base-url is for a hosted model. Write the name as openai:{name}.")
        model = _local_model(name, store, device, dtype, thinking_budget, trust_remote_code, ray)
    return model.under(Condition(adapter=adapter, thinking=thinking))


def _check_in_memory(module: object, tokenizer: object, unusable: dict[str, object]) -> None:
    if not _is_network(module):
        raise InputError(_no_model(module, "Pass a name, a folder, or a transformers or peft model."))
    if not hasattr(tokenizer, "apply_chat_template") or not hasattr(tokenizer, "get_vocab"):
        raise InputError("A model in memory needs its transformers tokenizer. Pass it as tokenizer=.")
    if given := [name for name, value in unusable.items() if value]:
        raise InputError(f"A model in memory runs where and as it is, so `{given[0]}` cannot apply. Leave it out.")


def _check_limits(thinking_budget: int | None, concurrency: int, max_samples: int, timeout: float) -> None:
    counts = [concurrency, max_samples]
    if thinking_budget is not None:
        counts.append(thinking_budget)
    if min(counts) < 1:
        raise InputError("The thinking budget, concurrency and samples must be positive. Correct them.")
    if not 0 < timeout < math.inf:
        raise InputError(
            f"The time-out must be a positive number of seconds, not {timeout:g}. Give --timeout 600, say."
        )


def _open_provider(name: str, base_url: str | None, api_key_env: str | None) -> Provider:
    provider, _, model = name.partition(":")
    if not model:
        raise InputError(f"{name} names no model. Write it as {provider}:NAME.")
    return PROVIDERS[provider](model, base_url, api_key_env)


def _as_cap(max_requests: int | Cap | None) -> Cap:
    if isinstance(max_requests, Cap):
        return max_requests
    return Cap(max_requests)


def _hosted_model(client: Client, max_samples: int, thinking_budget: int | None) -> Model:
    if thinking_budget is None:
        thinking_budget = HOSTED_THINKING_BUDGET
    return HostedModel(client, KnownFeatures(client, thinking_budget), max_samples, thinking_budget)


def _local_model(
    name: str,
    store: Cache | None,
    device: str | None,
    dtype: str | None,
    thinking_budget: int | None,
    trust_remote_code: bool,
    ray: Ray | None,
) -> Model:
    # Imported here so that hosted models start without torch.
    from innersay.models.local.checkpoint import open_checkpoint
    from innersay.models.local.model import LocalModel
    from innersay.models.local.rendering import Renderer
    from innersay.models.local.runner import Runner

    if not dtype and ray and ray.gpus:
        dtype = "bfloat16"  # the workers' hardware decides, and this machine may have no GPU
    if thinking_budget is None:
        thinking_budget = LOCAL_THINKING_BUDGET
    checkpoint = open_checkpoint(name, device, None if dtype == AUTO_DTYPE else dtype, trust_remote_code)
    runner = Runner(checkpoint, store, ray)
    if dtype == AUTO_DTYPE:
        runner = runner.in_fastest_dtype()
    return LocalModel(runner, Renderer(checkpoint.tokenizer), thinking_budget)
