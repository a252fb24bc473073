"""From a model's name to a model."""

from collections.abc import Sequence
from functools import cache as once
from pathlib import Path
from typing import Any, cast

from innersay.common.errors import InputError
from innersay.models.api.capabilities import discover
from innersay.models.api.client import Cap, Client
from innersay.models.api.model import HostedModel
from innersay.models.api.providers import PROVIDERS
from innersay.models.cache import Cache
from innersay.models.types import DEFAULT_MODEL, Condition, Model, Ray

ModelLike = Model | str | Path


def is_hosted(name: str) -> bool:
    return name.partition(":")[0] in PROVIDERS and ":" in name


def load(
    name: str | Path = DEFAULT_MODEL,
    *,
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
    """Opens a Hugging Face name, name@revision, folder, openai:NAME or anthropic:NAME.

    No weights are loaded and no request is sent until an answer is missing from the cache.
    """
    if min(1 if thinking_budget is None else thinking_budget, concurrency, max_samples) < 1 or timeout <= 0:
        raise InputError("The thinking budget, concurrency, samples and time-out must be positive. Correct them.")
    name, store = str(name), Cache() if cache else None
    model: Model
    if is_hosted(name):
        provider, _, hosted = name.partition(":")
        if not hosted:
            raise InputError(f"{name} names no model. Write it as {provider}:NAME.")
        if ray:
            raise InputError(f"{name} is hosted, so Ray has nothing to share out. Use --concurrency instead.")
        cap = max_requests if isinstance(max_requests, Cap) else Cap(max_requests)
        client = Client(PROVIDERS[provider](hosted, base_url, timeout, api_key_env), store, concurrency, cap)
        model = HostedModel(client, once(lambda: discover(client)), max_samples, thinking_budget or 4096)
    elif base_url:
        raise InputError(f"--base-url is for a hosted model. Write the name as openai:{name}.")
    else:
        # Imported here so that hosted models start without torch.
        from innersay.models.local.checkpoint import open_checkpoint
        from innersay.models.local.model import LocalModel
        from innersay.models.local.rendering import Renderer
        from innersay.models.local.runner import Runner

        # The workers' hardware decides the dtype, and this machine may have no GPU.
        checkpoint = open_checkpoint(
            name, device, dtype or ("bfloat16" if ray and ray.gpus else None), trust_remote_code
        )
        model = LocalModel(Runner(checkpoint, store, ray), Renderer(checkpoint.tokenizer), thinking_budget or 512)
    return model.under(Condition(adapter=adapter, thinking=thinking))


def as_model(model: ModelLike, **loading: Any) -> Model:
    """A model as it is, or a name loaded with those arguments."""
    return load(model, **loading) if isinstance(model, str | Path) else model


def as_models(models: ModelLike | Sequence[ModelLike]) -> list[Model]:
    several = isinstance(models, Sequence) and not isinstance(models, str)
    return [as_model(model) for model in cast(Sequence[ModelLike], models if several else [models])]
