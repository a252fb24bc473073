"""One request to a hosted model, through its provider's SDK. Retrying is ours, so that every try is counted."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

from innersay.common.errors import InputError, ServerError
from innersay.models.types import Message

# OpenAI gives this for a token that is too unlikely to have a figure.
PLACEHOLDER_LOGPROB = -9999


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    max_tokens: int
    temperature: float | None
    top_logprobs: int = 0
    limit_name: str = "max_tokens"
    do_sample: bool = False  # `transformers serve` ignores the temperature without this
    sample: int = 0  # never sent: it tells draws apart in the cache


@dataclass(frozen=True)
class Response:
    text: str
    ending: Literal["stop", "length", "refusal"]
    top: Sequence[tuple[str, float]] = ()  # the likeliest first tokens, with their log-probabilities
    logprob: float | None = None
    reasoning: str = ""


class Provider:
    package: str
    client_name: str

    def __init__(self, model: str, base_url: str | None, timeout: float, key_name: str | None = None) -> None:
        try:
            self.sdk = import_module(self.package)
        except ImportError:
            raise InputError(f"{self.package}:{model} needs its SDK. Run: pip install {self.package}") from None
        self.model, self.key_name = model, key_name or f"{self.package.upper()}_API_KEY"
        self.key = os.environ.get(self.key_name, "").strip()
        base_url = base_url or os.environ.get(f"{self.package.upper()}_BASE_URL")
        invalid = InputError("The base URL is no web address. Write it as in http://127.0.0.1:8000/v1.")
        if base_url and not base_url.startswith(("http://", "https://")):
            raise invalid
        self.needs_key = not (self.key or base_url)  # the user's own server may want none
        try:
            self.client = getattr(self.sdk, self.client_name)(
                api_key=self.key or "none", base_url=base_url, timeout=timeout, max_retries=0
            )
        except Exception as error:  # the class belongs to whichever HTTP library the SDK uses
            if type(error).__name__ == "InvalidURL":
                raise invalid from None  # its words may quote a password
            raise
        url = self.client.base_url
        # Without a user name, password or query, any of which may hold a key.
        self.address = f"{url.scheme}://{url.netloc.decode()}{url.path}".rstrip("/")

    def send(self, request: Request) -> Response:
        raise NotImplementedError


class OpenAI(Provider):
    package, client_name = "openai", "OpenAI"

    def send(self, request: Request) -> Response:
        options: dict[str, Any] = {request.limit_name: request.max_tokens}
        if request.temperature is not None:
            options["temperature"] = request.temperature
        if request.do_sample:
            options["extra_body"] = {"generation_config": '{"do_sample": true, "top_k": 0, "top_p": 1.0}'}
        if request.top_logprobs:
            options |= {"logprobs": True, "top_logprobs": request.top_logprobs}
        choice = self.client.chat.completions.create(model=self.model, messages=request.messages, **options).choices[0]
        if choice.finish_reason in ("error", "abort"):  # routers and vLLM report these with status 200
            raise ServerError(f"its reply ended in {choice.finish_reason}")
        message, tokens = choice.message, (choice.logprobs and choice.logprobs.content) or []
        listed = (tokens[0].top_logprobs or []) if tokens else []
        refused = message.refusal or choice.finish_reason == "content_filter"
        return Response(
            message.content or "",
            "refusal" if refused else "length" if choice.finish_reason == "length" else "stop",
            [(one.token, one.logprob) for one in listed if _is_figure(one.logprob)],
            sum(one.logprob for one in tokens) if tokens and all(_is_figure(t.logprob) for t in tokens) else None,
            str(getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None) or ""),
        )


def _is_figure(logprob: float | None) -> bool:
    return logprob is not None and logprob > PLACEHOLDER_LOGPROB


class Anthropic(Provider):
    package, client_name = "anthropic", "Anthropic"

    def send(self, request: Request) -> Response:
        system = [turn["content"] for turn in request.messages if turn["role"] == "system"]
        reply = self.client.messages.create(
            model=self.model,
            messages=[turn for turn in request.messages if turn["role"] != "system"],
            max_tokens=request.max_tokens,
            # Recent releases of the SDK have no such argument, though older models still take it.
            extra_body={} if request.temperature is None else {"temperature": request.temperature},
            **({"system": "\n\n".join(system)} if system else {}),
        )
        cut = reply.stop_reason in ("max_tokens", "model_context_window_exceeded")
        return Response(
            "".join(block.text for block in reply.content if block.type == "text"),
            "refusal" if reply.stop_reason == "refusal" else "length" if cut else "stop",
            reasoning="".join(block.thinking for block in reply.content if block.type == "thinking"),
        )


PROVIDERS = {"openai": OpenAI, "anthropic": Anthropic}
