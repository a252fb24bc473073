"""One request to a hosted model, through its provider's SDK. Retrying is ours, so that every try is counted."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from innersay.common import notices
from innersay.common.errors import InputError
from innersay.models.api.responses import Response, parse_anthropic, parse_openai
from innersay.models.plain_text import as_plain_text, extras_in
from innersay.models.types import Message

BAD_URL = "The base URL is no web address. Write it as in http://127.0.0.1:8000/v1."


@dataclass(frozen=True)
class Request:
    """What is asked of a server, whatever its provider. Its fields make up the key in the cache.

    Attributes:
        messages: The conversation.
        max_tokens: The limit on tokens.
        temperature: None sends none.
        top_logprobs: How many of the likeliest tokens to list. At 0, no log-probabilities are asked for.
        limit_name: The server's name for the limit on tokens.
        do_sample: Whether to switch sampling on. `transformers serve` ignores the temperature without this.
        sample: It is never sent, but tells draws apart in the cache.
    """

    messages: Sequence[Message]
    max_tokens: int
    temperature: float | None
    top_logprobs: int = 0
    limit_name: str = "max_tokens"
    do_sample: bool = False
    sample: int = 0


class Provider(ABC):
    """One model on a server that speaks a provider's protocol.

    Sending and parsing are apart, so that a fault in a reply cannot be mistaken for a fault in our request.

    Args:
        model: The server's name for the model.
        base_url: The server's address. Without it, the environment's or else the provider's own is taken.
        timeout: The seconds to wait for one request.
        key_name: The environment variable that holds the key, where it is not the provider's usual one.

    Attributes:
        package: The name of the provider, and of its SDK.
        client_name: The SDK's client class.
        sdk: The SDK's module.
        key: The key, or "" where none is set.
        needs_key: Whether a key is missing that the server is sure to want.
        address: The server's address, in a form that is safe to show and store.
    """

    package: str
    client_name: str

    def __init__(self, model: str, base_url: str | None, timeout: float, key_name: str | None = None) -> None:
        try:
            self.sdk = import_module(self.package)
        except ImportError:
            raise InputError(f"{self.package}:{model} needs its SDK. Run: pip install {self.package}") from None
        if not key_name:
            key_name = f"{self.package.upper()}_API_KEY"
        if not base_url:
            base_url = os.environ.get(f"{self.package.upper()}_BASE_URL")
        self.model = model
        self.key_name = key_name
        self.key = os.environ.get(key_name, "").strip()
        self.needs_key = not self.key and not base_url  # the user's own server may want none
        self.client = self._open_client(base_url, timeout)
        url = self.client.base_url
        # Without a user name, password or query, any of which may hold a key.
        self.address = f"{url.scheme}://{url.netloc.decode()}{url.path}".rstrip("/")

    def _open_client(self, base_url: str | None, timeout: float) -> Any:
        if base_url and not base_url.startswith(("http://", "https://")):
            raise InputError(BAD_URL)
        client_class = getattr(self.sdk, self.client_name)
        try:
            return client_class(api_key=self.key or "none", base_url=base_url, timeout=timeout, max_retries=0)
        except Exception as error:  # the class belongs to whichever HTTP library the SDK uses
            if type(error).__name__ == "InvalidURL":
                raise InputError(BAD_URL) from None  # its words may quote a password
            raise

    @abstractmethod
    def send(self, request: Request) -> bytes:
        """Sends a request once, and returns the reply's body unread. A failure raises the SDK's own error.

        Args:
            request: What to ask.
        """

    @abstractmethod
    def parse(self, body: bytes) -> Response:
        """Returns the response in a reply, or raises `NotACompletion`.

        Args:
            body: What `send` returned.
        """


class OpenAI(Provider):
    """OpenAI's chat completions, which many other servers offer too."""

    package = "openai"
    client_name = "OpenAI"

    def send(self, request: Request) -> bytes:
        """Asks for a chat completion, and returns the reply's body.

        Args:
            request: What to ask.
        """
        options: dict[str, Any] = {request.limit_name: request.max_tokens}
        if request.temperature is not None:
            options["temperature"] = request.temperature
        if request.do_sample:
            options["extra_body"] = {"generation_config": '{"do_sample": true, "top_k": 0, "top_p": 1.0}'}
        if request.top_logprobs:
            options["logprobs"] = True
            options["top_logprobs"] = request.top_logprobs
        turns = [_for_openai(turn) for turn in request.messages]
        completions = self.client.chat.completions.with_raw_response
        return completions.create(model=self.model, messages=turns, **options).http_response.content

    def parse(self, body: bytes) -> Response:
        """Returns the response in a chat completion.

        Args:
            body: What `send` returned.
        """
        return parse_openai(body)


class Anthropic(Provider):
    """Anthropic's messages, which come without log-probabilities."""

    package = "anthropic"
    client_name = "Anthropic"

    def send(self, request: Request) -> bytes:
        """Asks for a message, and returns the reply's body.

        Args:
            request: What to ask.
        """
        instructions = [turn["content"] for turn in request.messages if turn["role"] == "system"]
        turns = _for_anthropic([turn for turn in request.messages if turn["role"] != "system"])
        options: dict[str, Any] = {"max_tokens": request.max_tokens}
        if instructions:
            options["system"] = "\n\n".join(instructions)
        if request.temperature is not None:
            # Recent releases of the SDK have no such argument, though older models still take it.
            options["extra_body"] = {"temperature": request.temperature}
        messages = self.client.messages.with_raw_response
        return messages.create(model=self.model, messages=turns, **options).http_response.content

    def parse(self, body: bytes) -> Response:
        """Returns the response in a message.

        Args:
            body: What `send` returned.
        """
        return parse_anthropic(body)


def _for_openai(turn: Message) -> Message:
    only_calls_tools = "tool_calls" in turn and not turn["content"]
    return {**turn, "content": None} if only_calls_tools else turn


def _for_anthropic(turns: Sequence[Message]) -> list[Message]:
    """Its own blocks for tools go with the tools' definitions, which a conversation does not bring."""
    extras = extras_in(turns)
    for extra in extras:
        notices.give(f"For Anthropic's models, {extra} are written as text.")
    return as_plain_text(turns, extras)


PROVIDERS: dict[str, type[Provider]] = {"openai": OpenAI, "anthropic": Anthropic}
