"""One request to a hosted model, through its provider's SDK. Retrying is ours, so that every try is counted."""

import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib import import_module
from typing import Any
from urllib.parse import parse_qsl

from innersay.common import notices
from innersay.common.errors import InputError
from innersay.models.api.address import BAD_URL, Secrets, checked_url
from innersay.models.api.responses import Response, parse_anthropic, parse_openai
from innersay.models.cache import digest
from innersay.models.plain_text import as_plain_text, extras_in
from innersay.models.types import Message

# The SDK's function that sends one request, and leaves its reply unread.
Endpoint = Callable[..., Awaitable[Any]]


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

    @cached_property
    def key(self) -> str:
        """A digest that equal requests share."""
        return digest(asdict(self))


class Provider(ABC):
    """One model on a server that speaks a provider's protocol.

    Sending and parsing are apart, so that a fault in a reply cannot be mistaken for a fault in our request.

    Args:
        model: The server's name for the model.
        base_url: The server's address. Without it, the environment's or else the provider's own is taken.
        key_name: The environment variable that holds the key, where it is not the provider's usual one.

    Attributes:
        package: The name of the provider, and of its SDK.
        client_name: The SDK's client class.
        sdk: The SDK's module.
        name: The model's name, as in openai:NAME.
        key: The key, or "" where none is set.
        needs_key: Whether a key is missing that the server is sure to want.
        address: The server's address, in a form that is safe to show and store.
        query: The base URL's query, which goes with every request.
        secrets: What must be kept out of messages and the cache.
    """

    package: str
    client_name: str

    def __init__(self, model: str, base_url: str | None, key_name: str | None = None) -> None:
        try:
            self.sdk = import_module(self.package)
        except ImportError:
            raise InputError(f"{self.package}:{model} needs its SDK. Run: pip install {self.package}") from None
        if not key_name:
            key_name = f"{self.package.upper()}_API_KEY"
        if not base_url:
            base_url = os.environ.get(f"{self.package.upper()}_BASE_URL")
        self.model = model
        self.name = f"{self.package}:{model}"
        self.key_name = key_name
        self.key = os.environ.get(key_name, "").strip()
        self.needs_key = not self.key and not base_url  # the user's own server may want none
        url = checked_url(base_url or str(self._open_client(None, {}).base_url))
        self.secrets = Secrets.of(self.key, url)
        # The SDK would append its path to a query that is left in the address.
        self.query = dict(parse_qsl(url.query, keep_blank_values=True))
        self._base_url = url._replace(query="").geturl()
        shown = self._open_client(self._base_url, self.query).base_url
        self.address = f"{shown.scheme}://{shown.netloc.decode()}{shown.path}".rstrip("/")

    def _open_client(self, base_url: str | None, query: dict[str, str]) -> Any:
        client_class = getattr(self.sdk, self.client_name)
        key = self.key or "none"
        try:
            return client_class(api_key=key, base_url=base_url, default_query=query, timeout=None, max_retries=0)
        except Exception as error:  # the class belongs to whichever HTTP library the SDK uses
            if type(error).__name__ == "InvalidURL":
                raise InputError(BAD_URL) from None  # its words may quote a password
            raise

    def check_key(self) -> None:
        """Refuses a key that is missing, or that no header can carry."""
        if self.needs_key:
            raise InputError(f"{self.name} needs a key. Set {self.key_name}, or give --base-url.")
        if not self.key.isascii():
            raise InputError(f"The key for {self.name} has a character outside ASCII. Check {self.key_name}.")
        if not self.key.isprintable():
            raise InputError(
                f"The key for {self.name} has a line break or another invisible character in it. Check {self.key_name}."
            )

    @property
    def key_advice(self) -> str:
        """What to do about a key that the server has refused."""
        if any(character in self.key for character in " \"'"):
            return f"It has a space or a quotation mark in it. Set {self.key_name} to the key alone."
        return f"Check {self.key_name}."

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Endpoint]:
        """Yields what `send` needs. Its connections belong to the running event loop, and are closed at the end."""
        async with self._open_client(self._base_url, self.query) as client:
            yield self._endpoint(client)

    @abstractmethod
    def _endpoint(self, client: Any) -> Endpoint: ...

    @abstractmethod
    async def send(self, endpoint: Endpoint, request: Request) -> bytes:
        """Sends a request once, and returns the reply's body unread. A failure raises the SDK's own error.

        Args:
            endpoint: From `connect`.
            request: What to ask.
        """

    @abstractmethod
    def parse(self, body: bytes) -> Response:
        """Returns the response in a reply, or raises `NotACompletion` or `ErrorInBody`.

        Args:
            body: What `send` returned.
        """


class OpenAI(Provider):
    """OpenAI's chat completions, which many other servers offer too."""

    package = "openai"
    client_name = "AsyncOpenAI"

    def _endpoint(self, client: Any) -> Endpoint:
        return client.chat.completions.with_raw_response.create

    async def send(self, endpoint: Endpoint, request: Request) -> bytes:
        """Asks for a chat completion, and returns the reply's body.

        Args:
            endpoint: From `connect`.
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
        reply = await endpoint(model=self.model, messages=turns, **options)
        return await reply.http_response.aread()

    def parse(self, body: bytes) -> Response:
        """Returns the response in a chat completion.

        Args:
            body: What `send` returned.
        """
        return parse_openai(body)


class Anthropic(Provider):
    """Anthropic's messages, which come without log-probabilities."""

    package = "anthropic"
    client_name = "AsyncAnthropic"

    def _endpoint(self, client: Any) -> Endpoint:
        return client.messages.with_raw_response.create

    async def send(self, endpoint: Endpoint, request: Request) -> bytes:
        """Asks for a message, and returns the reply's body.

        Args:
            endpoint: From `connect`.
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
        reply = await endpoint(model=self.model, messages=turns, **options)
        return await reply.http_response.aread()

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
