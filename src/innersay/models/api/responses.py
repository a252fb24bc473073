"""From the body of a server's reply to a `Response`.

The shapes here ask only for what is read, since compatible servers leave out much of what the providers send.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self, TypeGuard, TypeVar

from pydantic import BaseModel, Field, field_validator, model_validator

from innersay.common.errors import ServerError
from innersay.models.types import Ending

# OpenAI gives this for a token that is too unlikely to have a figure.
PLACEHOLDER_LOGPROB = -9999

Shape = TypeVar("Shape", bound=BaseModel)


class NotACompletion(Exception):
    """The server answered, but not with a chat completion."""


@dataclass(frozen=True)
class Response:
    """A server's reply, whatever its provider. The cache holds these fields by name.

    Attributes:
        text: What the model wrote.
        ending: Why it stopped.
        top: The likeliest first tokens, with their log-probabilities.
        logprob: The sum over the reply's tokens, if the server gave a figure for each.
        reasoning: Any reasoning that the server gave apart from the text.
    """

    text: str
    ending: Ending
    top: Sequence[tuple[str, float]] = ()
    logprob: float | None = None
    reasoning: str = ""


def _validated(shape: type[Shape], body: bytes) -> Shape:
    try:
        # Not pydantic's own parser, which refuses the lone surrogates of a reply that was cut off inside a character.
        return shape.model_validate(json.loads(body))
    except (ValueError, RecursionError):  # bad bytes, bad JSON and a bad shape are all ValueErrors
        raise NotACompletion from None  # their words may quote the key


class _Candidate(BaseModel):
    token: str = ""
    logprob: float | None = None


class _Token(BaseModel):
    logprob: float | None = None
    top_logprobs: list[_Candidate] | None = None


class _Logprobs(BaseModel):
    content: list[_Token] | None = None


class _Message(BaseModel):
    content: str | None = None
    refusal: Any = None
    reasoning_content: Any = None
    reasoning: Any = None


class _Choice(BaseModel):
    message: _Message | None = None  # a reply that ended in an error may have none
    finish_reason: Any = None
    logprobs: _Logprobs | None = None

    @field_validator("logprobs", mode="before")
    @classmethod
    def _empty_is_none(cls, value: object) -> object:
        return value or None

    @property
    def tokens(self) -> list[_Token]:
        if self.logprobs is None or self.logprobs.content is None:
            return []
        return self.logprobs.content


class _Completion(BaseModel):
    choices: Annotated[list[_Choice], Field(min_length=1)]


def parse_openai(body: bytes) -> Response:
    """Returns the response in an OpenAI chat completion.

    Args:
        body: The body of a reply whose status was a success.

    Raises:
        NotACompletion: The body has another form.
        ServerError: The completion reports that it failed.
    """
    choice = _validated(_Completion, body).choices[0]
    if choice.finish_reason in ("error", "abort"):  # routers and vLLM report these with status 200
        raise ServerError(f"its reply ended in {choice.finish_reason}")
    if choice.message is None:
        raise NotACompletion
    return Response(
        text=choice.message.content or "",
        ending=_openai_ending(choice.message, choice.finish_reason),
        top=_likeliest_first(choice.tokens),
        logprob=_summed_logprob(choice.tokens),
        reasoning=_reasoning_of(choice.message),
    )


def _openai_ending(message: _Message, finish_reason: object) -> Ending:
    if message.refusal or finish_reason == "content_filter":
        return "refusal"
    if finish_reason == "length":
        return "length"
    return "stop"


def _likeliest_first(tokens: Sequence[_Token]) -> list[tuple[str, float]]:
    if not tokens or not tokens[0].top_logprobs:
        return []
    return [(one.token, one.logprob) for one in tokens[0].top_logprobs if _is_figure(one.logprob)]


def _summed_logprob(tokens: Sequence[_Token]) -> float | None:
    figures = [token.logprob for token in tokens if _is_figure(token.logprob)]
    if not tokens or len(figures) < len(tokens):
        return None
    return sum(figures)


def _is_figure(logprob: float | None) -> TypeGuard[float]:
    return logprob is not None and logprob > PLACEHOLDER_LOGPROB


def _reasoning_of(message: _Message) -> str:
    """Servers differ in what they call it."""
    for reasoning in (message.reasoning_content, message.reasoning):
        if reasoning:
            return str(reasoning)
    return ""


class _Block(BaseModel):
    type: str | None = None
    text: Any = None
    thinking: Any = None

    @model_validator(mode="after")
    def _has_its_content(self) -> Self:
        if self.type in ("text", "thinking") and not isinstance(getattr(self, self.type), str):
            raise ValueError("the block lacks the field that its type names")
        return self


class _AnthropicMessage(BaseModel):
    content: list[_Block]
    stop_reason: Any = None


def parse_anthropic(body: bytes) -> Response:
    """Returns the response in an Anthropic message.

    Args:
        body: The body of a reply whose status was a success.

    Raises:
        NotACompletion: The body has another form.
    """
    message = _validated(_AnthropicMessage, body)
    return Response(
        text="".join(block.text for block in message.content if block.type == "text"),
        ending=_anthropic_ending(message.stop_reason),
        reasoning="".join(block.thinking for block in message.content if block.type == "thinking"),
    )


def _anthropic_ending(stop_reason: object) -> Ending:
    if stop_reason == "refusal":
        return "refusal"
    if stop_reason in ("max_tokens", "model_context_window_exceeded"):
        return "length"
    return "stop"
