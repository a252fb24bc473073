"""From the body of a server's reply to a `Response`.

The shapes here ask only for what is read, since compatible servers leave out much of what the providers send.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, Field, ValidationError, ValidatorFunctionWrapHandler, field_validator, model_validator

from innersay.models.api.answers import is_lead_in
from innersay.models.api.logprobs import Top, is_blank, is_impossible
from innersay.models.types import Ending

BAD_GATEWAY = 502

Shape = TypeVar("Shape", bound=BaseModel)


class NotACompletion(Exception):
    """The server answered, but not with a chat completion."""


class ErrorInBody(Exception):
    """The server answered with status 200, and an error in place of a completion.

    Attributes:
        field: The reply's `error` field. It may quote a secret.
    """

    def __init__(self, field: object) -> None:
        super().__init__()
        self.field = field


@dataclass(frozen=True)
class Response:
    """A server's reply, whatever its provider. The cache holds these fields by name.

    Attributes:
        text: What the model wrote.
        ending: Why it stopped.
        top: The likeliest first tokens, with their log-probabilities.
        logprob: The sum over the reply's tokens, if the server gave a figure for each. NaN if any is impossible.
        reasoning: Any reasoning that the server gave apart from the text.
        top_after_lead_in: The likeliest tokens after any opening words such as "The answer is".
    """

    text: str
    ending: Ending
    top: Top = ()
    logprob: float | None = None
    reasoning: str = ""
    top_after_lead_in: Top = ()


@dataclass(frozen=True)
class Declined(Response):
    """Stands for the response to a prompt that the server would not put to the model.

    Attributes:
        said: A sentence with the server's words.
    """

    said: str = ""


def _validated(shape: type[Shape], body: bytes) -> Shape:
    try:
        # Not pydantic's own parser, which refuses the lone surrogates of a reply that was cut off inside a character.
        document = json.loads(body.decode("utf-8-sig", "replace"))
        if isinstance(document, dict) and document.get("error"):
            raise ErrorInBody(document["error"])
        return shape.model_validate(document)
    except (ValueError, RecursionError):  # bad JSON and a bad shape are both ValueErrors
        raise NotACompletion from None  # their words may quote the key


class _Part(BaseModel):
    """One of the parts that content may come in. Anthropic calls them blocks."""

    type: str | None = "text"
    text: Any = None
    thinking: Any = None

    @model_validator(mode="before")
    @classmethod
    def _bare_text_is_a_part(cls, value: object) -> object:
        return {"text": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_its_text(self) -> Self:
        if self.is_answer and not isinstance(self.text, str):
            raise ValueError("a text part has no text")
        return self

    @property
    def is_answer(self) -> bool:
        return self.type in ("text", "output_text")

    @property
    def reasoning(self) -> str:
        if self.type not in ("thinking", "reasoning"):
            return ""
        return _flattened(self.thinking or self.text)


def _flattened(value: object) -> str:
    """Reasoning is a text, or at Mistral a list of parts in its turn."""
    if isinstance(value, list):
        return "".join(map(_flattened, value))
    if isinstance(value, dict):
        return _flattened(value.get("text"))
    return value if isinstance(value, str) else ""


def _text_in(parts: Sequence[_Part]) -> str:
    return "".join(part.text for part in parts if part.is_answer)


def _reasoning_in(parts: Sequence[_Part]) -> str:
    return "".join(part.reasoning for part in parts)


class _Candidate(BaseModel):
    token: str | None = None
    logprob: float | None = None


class _Token(BaseModel):
    token: str | None = None
    logprob: float | None = None
    top_logprobs: list[_Candidate] | None = None


class _Logprobs(BaseModel):
    content: list[_Token] | None = None


class _Message(BaseModel):
    content: list[_Part] = []
    refusal: Any = None
    reasoning_content: Any = None
    reasoning: Any = None

    @field_validator("content", mode="before")
    @classmethod
    def _as_parts(cls, value: object) -> object:
        if value is None:
            return []
        return value if isinstance(value, list) else [value]


class _Choice(BaseModel):
    message: _Message | None = None  # a reply that ended in an error may have none
    finish_reason: Any = None
    error: Any = None
    logprobs: _Logprobs | None = None

    @field_validator("logprobs", mode="wrap")
    @classmethod
    def _malformed_is_none(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        """The text is still worth having, and an answer that needed them is counted as without logprobs."""
        try:
            return validate(value)
        except ValidationError:
            return None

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
        ErrorInBody: The body reports a failure.
    """
    choice = _validated(_Completion, body).choices[0]
    if choice.error:
        raise ErrorInBody(choice.error)
    if choice.finish_reason in ("error", "abort"):  # routers and vLLM report these with status 200
        raise ErrorInBody({"code": BAD_GATEWAY, "message": f"its reply ended in {choice.finish_reason}"})
    if choice.message is None and choice.finish_reason == "content_filter":
        return Response("", "refusal")
    if choice.message is None:
        raise NotACompletion
    return Response(
        text=_text_in(choice.message.content),
        ending=_openai_ending(choice.message, choice.finish_reason),
        top=_likeliest_first(choice.tokens),
        logprob=_summed_logprob(_without_end_token(choice)),
        reasoning=_reasoning_of(choice.message),
        top_after_lead_in=_likeliest_after_lead_in(choice.tokens),
    )


def _openai_ending(message: _Message, finish_reason: object) -> Ending:
    has_refusal_part = any(part.type == "refusal" for part in message.content)
    if message.refusal or has_refusal_part or finish_reason == "content_filter":
        return "refusal"
    if finish_reason == "length":
        return "length"
    return "stop"


def _likeliest_first(tokens: Sequence[_Token]) -> Top:
    if not tokens or not tokens[0].top_logprobs:
        return []
    return [(one.token, one.logprob) for one in tokens[0].top_logprobs]


def _likeliest_after_lead_in(tokens: Sequence[_Token]) -> Top:
    written = ""
    for position, token in enumerate(tokens):
        written += token.token or ""
        if not is_lead_in(written):
            return _likeliest_first(tokens[position:])
    return []


def _without_end_token(choice: _Choice) -> Sequence[_Token]:
    """llama-server lists the token that ends a reply, as an empty one. OpenAI and our local engine leave it out."""
    tokens = choice.tokens
    if choice.finish_reason == "stop" and tokens and tokens[-1].token == "":
        return tokens[:-1]
    return tokens


def _summed_logprob(tokens: Sequence[_Token]) -> float | None:
    figures = [token.logprob for token in tokens]
    if any(map(is_impossible, figures)):
        return math.nan
    if not figures or any(map(is_blank, figures)):
        return None
    return sum(figure for figure in figures if figure is not None)


def _reasoning_of(message: _Message) -> str:
    """Servers differ in what they call it."""
    return _flattened(message.reasoning_content or message.reasoning) or _reasoning_in(message.content)


class _AnthropicMessage(BaseModel):
    content: list[_Part]
    stop_reason: Any = None


def parse_anthropic(body: bytes) -> Response:
    """Returns the response in an Anthropic message.

    Args:
        body: The body of a reply whose status was a success.

    Raises:
        NotACompletion: The body has another form.
        ErrorInBody: The body reports a failure.
    """
    message = _validated(_AnthropicMessage, body)
    return Response(
        text=_text_in(message.content),
        ending=_anthropic_ending(message.stop_reason),
        reasoning=_reasoning_in(message.content),
    )


def _anthropic_ending(stop_reason: object) -> Ending:
    if stop_reason == "refusal":
        return "refusal"
    if stop_reason in ("max_tokens", "model_context_window_exceeded"):
        return "length"
    return "stop"
