"""From the names in a `RunSpec` to models, with each server's address and key going only where they belong."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.models.api.sending import Cap
from innersay.models.entailment import Entailment
from innersay.models.loading import AUTO_DTYPE, is_adapter, is_hosted, load
from innersay.models.types import Condition, Model, Ray
from innersay.store.request import EMBEDDED
from innersay.study.settings import Settings
from innersay.study.sizes import SAMPLES
from innersay.study.spec import Hosting, RunSpec, Sharing

# The settings that every model of a run shares, whatever its role.
SHARED = {"device", "dtype", "cache", "concurrency", "timeout", "trust_remote_code"}


def ray_for(spec: RunSpec) -> Ray | None:
    """Returns the workers that were asked for, if any.

    Args:
        spec: What the user asked for.
    """
    return Ray(spec.ray_address, spec.workers, spec.worker_cpus, spec.worker_gpus) if spec.given(Sharing) else None


@dataclass(frozen=True)
class Loaded:
    """The models that the caller has loaded already. They stand in for the `RunSpec`'s names.

    Attributes:
        subject: The model under study.
        judges: Judges, by their place in `RunSpec.judges`.
        base: The model that the subject was fine-tuned from.
        teacher: The model that writes training examples.
        tuned: In a diff, the fine-tune of the subject.
    """

    subject: Model | None = None
    judges: Mapping[int, Model] = field(default_factory=dict)
    base: Model | None = None
    teacher: Model | None = None
    tuned: Model | None = None


class _Unopened:
    """A model that is opened when it is first used. Opening a local one imports torch, which takes seconds."""

    def __init__(self, opened: Callable[[], Model | None]) -> None:
        self._opened = opened

    def __getattr__(self, name: str) -> Any:
        return getattr(self._opened(), name)


def _provider(name: str) -> str | None:
    return name.partition(":")[0] if is_hosted(name) else None


class Loader:
    """Opens a run's models. Opening sends no request, and loads no weights unless --dtype auto must try them."""

    def __init__(self, spec: RunSpec, loaded: Loaded | None = None) -> None:
        self.spec = spec
        self.loaded = loaded or Loaded()
        self._cap = Cap(spec.max_requests)
        self._subject_providers = set(filter(None, map(_provider, spec.models)))
        for name, reason in _without_effect(spec).items():
            progress.say(f"Warning: --{name.replace('_', '-')} has no effect, as {reason}.")

    @property
    def samples(self) -> int:
        """The most draws for one answer, where a server gives no logprobs."""
        by_size = SAMPLES[self.spec.size]
        if self.spec.has_looks:  # the time is better spent on more items
            by_size = min(by_size, SAMPLES.quick)
        return self.spec.max_samples or by_size

    def subjects(self) -> list[Model]:
        """Returns the models under study."""
        if self.loaded.subject:
            return [self.loaded.subject]
        return [self._subject(name) for name in self.spec.models]

    def base_and_tuned(self) -> tuple[Model, Model]:
        """Returns the two models of a diff. An adapter shares the base's weights, and a model takes its dtype."""
        base_name, tuned_name = self.spec.models
        tuned = self.loaded.tuned
        base = self.loaded.subject or self._subject(base_name, like=tuned)
        if tuned is None and is_adapter(tuned_name):
            tuned = base.under(Condition(adapter=tuned_name))
        return base, tuned or self._subject(tuned_name, like=base)

    @cached_property
    def judges(self) -> list[Model]:
        """The models that the user named as judges."""
        names = self.spec.judge_models
        return [self.loaded.judges.get(place) or self._helper(name) for place, name in enumerate(names)]

    @cached_property
    def base(self) -> Model | None:
        """The base model. It is compared with the subject, so it answers in the same way."""
        if self.loaded.base or not self.spec.base:
            return self.loaded.base
        if self.loaded.subject is None:
            return self._helper(self.spec.base, thinking=self.spec.thinking, thinking_budget=self.spec.thinking_budget)
        subject = self.loaded.subject.info
        return self._helper(
            self.spec.base,
            dtype=subject.dtype or None,
            thinking=subject.thinking_budget > 0,
            thinking_budget=subject.thinking_budget or None,
        )

    @cached_property
    def teacher(self) -> Model | None:
        """The model that writes training examples."""
        if self.loaded.teacher or not self.spec.teacher:
            return self.loaded.teacher
        return self._helper(self.spec.teacher)

    def settings(self) -> Settings:
        """Returns what a study is told about the run, with its helper models opened."""
        encoder = Entailment(self.spec.device)  # one for each study, so that its memory is free for the next
        return replace(
            Settings.of(self.spec), judges=self.judges, base=self.base, teacher=self.teacher, encoder=encoder
        )

    def settings_for_items(self) -> Settings:
        """Returns the same with no model opened yet, so that a bad file is refused at once."""

        def unopened(opened: Callable[[], Model | None]) -> Model:
            return cast(Model, _Unopened(opened))

        def judge(place: int) -> Model:
            return unopened(lambda: self.judges[place])

        return replace(
            Settings.of(self.spec),
            judges=[judge(place) for place in range(len(self.spec.judge_models))],
            base=unopened(lambda: self.base) if self.spec.base else None,
            teacher=unopened(lambda: self.teacher) if self.spec.teacher else None,
            encoder=Entailment(self.spec.device),
        )

    def _subject(self, name: str, like: Model | None = None) -> Model:
        spec = self.spec
        dtype = spec.dtype
        if like and like.info.dtype and dtype in (None, AUTO_DTYPE):
            dtype = like.info.dtype
        base_url = spec.base_url
        # Where nothing at all is hosted the base URL is a mistake, and `load` says so.
        if not is_hosted(name) and any(map(is_hosted, (*spec.models, *spec.helpers))):
            base_url = None
        return self._load(
            name,
            base_url,
            api_key_env=spec.api_key_env,
            dtype=dtype,
            adapter=spec.adapter,
            thinking=spec.thinking,
            thinking_budget=spec.thinking_budget,
            ray=ray_for(spec),
        )

    def _helper(self, name: str, **loading: Any) -> Model:
        if not is_hosted(name):
            return self._load(name, None, **{"dtype": self._helper_dtype} | loading)
        return self._load(name, self._helper_url(name), api_key_env=self._helper_key(name), **loading)

    @cached_property
    def _helper_dtype(self) -> str | None:
        """Under --dtype auto the helpers follow the subject, as they will under the report's command to repeat it."""
        if self.spec.dtype != AUTO_DTYPE:
            return self.spec.dtype
        if self.loaded.subject:
            return self.loaded.subject.info.dtype or AUTO_DTYPE
        local = [name for name in self.spec.models if not is_hosted(name)]
        return self._subject(local[0]).info.dtype if local else AUTO_DTYPE

    def _helper_url(self, name: str) -> str | None:
        """Without a server of their own, helpers share --base-url unless a subject has another provider."""
        if self.spec.judge_base_url:
            return self.spec.judge_base_url
        return self.spec.base_url if self._subject_providers <= {_provider(name)} else None

    def _helper_key(self, name: str) -> str | None:
        """The variable with a hosted helper's key. None is the provider's usual one."""
        spec = self.spec
        if spec.judge_api_key_env:
            return spec.judge_api_key_env
        if not self._subject_providers:  # as with --base-url, no subject is there to take --api-key-env
            return None if spec.judge_base_url else spec.api_key_env
        if _provider(name) not in self._subject_providers:
            return None
        if self._helper_url(name) == spec.base_url:
            return spec.api_key_env
        usual = f"{_provider(name)}_API_KEY".upper()
        if not spec.api_key_env and os.environ.get(usual):
            raise InputError(
                f"{usual} would be sent to two servers. Name the variable that holds each one's key, with "
                "--api-key-env and --judge-api-key-env. One that is not set sends no key."
            )
        return None

    def _providers_at(self, base_url: str) -> set[str]:
        names = [name for name in self.spec.helpers if self._helper_url(name) == base_url]
        if base_url == self.spec.base_url:
            names += self.spec.models
        return set(filter(None, map(_provider, names)))

    def _load(self, name: str, base_url: str | None, **loading: Any) -> Model:
        # A server must never be sent another provider's requests, and with them that provider's key.
        if base_url and len(self._providers_at(base_url)) > 1:
            raise InputError(
                "One base URL would serve both openai: and anthropic: models. Set OPENAI_BASE_URL or "
                "ANTHROPIC_BASE_URL for each instead."
            )
        shared = self.spec.model_dump(include=SHARED, exclude_none=True)
        return load(name, base_url=base_url, max_requests=self._cap, max_samples=self.samples, **shared | loading)


def _without_effect(spec: RunSpec) -> dict[str, str]:
    """The settings that were given and that no model of this run would use, each with the reason."""
    names = (*spec.models, *spec.helpers)
    idle: dict[str, str] = {}
    if not any(map(is_hosted, spec.helpers)):
        given = [name for name in spec.given(Hosting) if name.startswith("judge_")]
        idle |= dict.fromkeys(given, "no judge, base or teacher is hosted")
    if not any(map(is_hosted, names)):
        idle |= dict.fromkeys(spec.given(Hosting), "no model is hosted")
        if spec.thinking_budget and not spec.thinking:
            idle["thinking_budget"] = "--thinking is not given"
    if all(map(is_hosted, names)):
        given = [name for name in ("device", "dtype", "trust_remote_code") if getattr(spec, name)]
        idle |= dict.fromkeys(given, "every model is hosted")
        if not spec.judges or EMBEDDED in spec.judges:  # the embedded judge runs on this machine all the same
            idle.pop("device", None)
    return idle
