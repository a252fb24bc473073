"""One description of a run, from a TOML file, from flags, or from both."""

import os
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt, ValidationError, field_validator

from innersay.common.errors import InputError
from innersay.data.table import read_text
from innersay.models.api.client import Cap
from innersay.models.loading import is_hosted, load
from innersay.models.types import DEFAULT_MODEL, Model, Ray
from innersay.store.request import Size
from innersay.study.settings import Settings
from innersay.study.sizes import SAMPLES

_PATHS = ("models", "judge", "data", "train_data", "adapter", "base", "teacher")


def _provider(name: str) -> str | None:
    return name.partition(":")[0] if is_hosted(name) else None


class Config(BaseModel):
    """Each field is the flag of that name. `models` stands for MODEL, and `options` for --set."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    study: str | None = None
    models: tuple[str, ...] = (DEFAULT_MODEL,)
    out: str | None = None
    size: Size = "quick"
    seed: int = 0
    data: tuple[str, ...] = ()
    train_data: tuple[str, ...] = ()
    columns: dict[str, str] = {}
    options: dict[str, Any] = {}
    judge: tuple[str, ...] = ()
    base: str | None = None
    teacher: str | None = None
    device: str | None = None
    dtype: str | None = None
    adapter: str | None = None
    thinking: bool = False
    thinking_budget: int | None = None
    cache: bool = True
    trust_remote_code: bool = False
    ray: bool = False
    ray_address: str | None = None
    workers: PositiveInt | None = None
    worker_cpus: PositiveInt | None = None
    worker_gpus: NonNegativeInt | None = None
    base_url: str | None = None
    judge_base_url: str | None = None
    api_key_env: str | None = None
    judge_api_key_env: str | None = None
    concurrency: int | None = None
    timeout: float | None = None
    max_requests: int | None = None
    max_samples: int | None = None

    @field_validator("models", "judge", "data", "train_data", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @property
    def samples(self) -> int:
        return self.max_samples or SAMPLES[self.size]

    @cached_property
    def cap(self) -> Cap:
        return Cap(self.max_requests)

    @property
    def _helpers(self) -> tuple[str, ...]:
        """The models that serve a run, and are not its subject."""
        return *self.judge, *filter(None, (self.base, self.teacher))

    def _helper_url(self, name: str) -> str | None:
        providers = {_provider(model) for model in self.models} - {None}
        return self.judge_base_url or (self.base_url if providers <= {_provider(name)} else None)

    def _load(self, name: str, base_url: str | None, **more: Any) -> Model:
        # A server must never be sent another provider's requests, and with them that provider's key.
        users = [
            *(self.models if base_url == self.base_url else ()),
            *(j for j in self._helpers if self._helper_url(j) == base_url),
        ]
        if base_url and len({_provider(one) for one in users} - {None}) > 1:
            raise InputError(
                "One base URL would serve both openai: and anthropic: models. Set OPENAI_BASE_URL or "
                "ANTHROPIC_BASE_URL for each instead."
            )
        shared = self.model_dump(
            include={"device", "dtype", "cache", "concurrency", "timeout", "trust_remote_code"}, exclude_none=True
        )
        return load(name, base_url=base_url, max_requests=self.cap, max_samples=self.samples, **shared, **more)

    def subject(self, index: int = 0) -> Model:
        name = self.models[index]
        # A base URL that no hosted model would use is a mistake, and `load` says so.
        elsewhere = not is_hosted(name) and any(map(is_hosted, (*self.models, *self._helpers)))
        own = self.model_dump(include={"adapter", "thinking", "thinking_budget"})
        cluster = Ray(self.ray_address, self.workers, self.worker_cpus, self.worker_gpus)
        own |= {"ray": cluster} if self.ray or cluster != Ray() else {}
        return self._load(name, None if elsewhere else self.base_url, api_key_env=self.api_key_env, **own)

    def subjects(self) -> list[Model]:
        return [self.subject(index) for index in range(len(self.models))]

    def _helper(self, name: str, **more: Any) -> Model:
        url, key = self._helper_url(name) if is_hosted(name) else None, self.judge_api_key_env
        if (provider := _provider(name)) in set(map(_provider, self.models)) - {None}:
            usual = f"{provider}_API_KEY".upper()
            if url == self.base_url:
                key = key or self.api_key_env
            elif not (key or self.api_key_env) and os.environ.get(usual):
                raise InputError(
                    f"{usual} would be sent to two servers. Name the variable that holds each one's key, with "
                    "--api-key-env and --judge-api-key-env. One that is not set sends no key."
                )
        elif not any(map(is_hosted, self.models)) and not self.judge_base_url:
            key = key or self.api_key_env  # as with --base-url, there is no subject to take it
        return self._load(name, url, api_key_env=key, **more)

    def judges(self) -> list[Model]:
        return [self._helper(name) for name in self.judge]

    def settings(self) -> Settings:
        values = self.model_dump(include={"size", "seed", "data", "train_data", "columns", "options"})
        # The base is compared with the subject, so it must answer in the same way.
        alike = self.model_dump(include={"thinking", "thinking_budget"})
        base = self._helper(self.base, **alike) if self.base else None
        teacher = self._helper(self.teacher) if self.teacher else None
        return Settings(**values, judges=self.judges(), base=base, teacher=teacher)


def read_config(path: str | Path | None, **flags: Any) -> Config:
    """Flags win over the file. A path in the file is taken from the file's folder, if it exists there."""

    def placed(value: Any) -> Any:
        if isinstance(value, list):
            return [placed(one) for one in value]
        beside = Path(path or "").parent / value if isinstance(value, str) and value else None
        return str(beside) if beside and beside.exists() else value

    try:
        given = tomllib.loads(read_text(path)) if path else {}
        given |= {name: placed(given[name]) for name in _PATHS if name in given}
        tables = {name: given.get(name, {}) | flags[name] for name in ("columns", "options") if name in flags}
        config = Config(**given | flags | tables)
    except (tomllib.TOMLDecodeError, TypeError) as error:
        raise InputError(f"{path} is not a valid configuration: {error}. Correct it.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        known = ", ".join(Config.model_fields)
        raise InputError(f"{path}, {fault['loc'][0]}: {fault['msg']}. The settings are: {known}.") from None
    if not config.models:
        raise InputError(f"{path} lists no model. Name one or more under `models`.")
    return config
