"""Examples as tokens, and the loss on their answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from innersay.common.errors import InputError
from innersay.common.messages import as_message
from innersay.models.local.model import LocalModel
from innersay.models.local.reasoning import with_typed_reasoning_apart
from innersay.models.types import Message

# A batch goes through the model in parts of about this many tokens, so that long examples fit in memory.
TOKENS_A_PASS = 2048


@dataclass(frozen=True)
class Answer:
    """One reply to train on, with the conversation before it.

    Attributes:
        tokens: The conversation up to the token that ends the reply's turn, and including it.
        start: Where the reply begins, with any reasoning and its tags. The loss is on the tokens from here on.
        group: Answers of one group are held out together.
    """

    tokens: tuple[int, ...]
    start: int
    group: str


def tokenize(model: LocalModel, examples: pl.DataFrame, last_turn: bool = False) -> list[Answer]:
    """Returns an answer for every reply, be it to the user or to a tool's result, unless its `weight` is 0.

    Each reply gets a sequence of its own, since templates may rewrite earlier turns.

    Args:
        model: The model whose template and tokenizer are used.
        examples: A table with `messages`, `group`, and the `place` by which an error names the example.
        last_turn: Whether only each example's last reply gets one.
    """
    answers = []
    for turns, group, place in examples.select("messages", "group", "place").rows():
        try:
            messages = _messages(model, turns)
            replies = [index for index, turn in enumerate(messages) if _is_reply(turn, messages[:index])]
            if last_turn:
                replies = replies[-1:]
            weighted = [index for index in replies if turns[index].get("weight") != 0]
            answers += [_as_answer(model, messages[: index + 1], group) for index in weighted]
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    if not answers:
        raise InputError(
            "No example has a reply that follows a user turn and has no `weight` of 0. Add replies to train on."
        )
    return answers


def _messages(model: LocalModel, turns: list[Message]) -> list[Message]:
    messages = [as_message({**turn, "weight": None}) for turn in turns]
    style = model.renderer.style
    if style is None:
        return messages
    return [with_typed_reasoning_apart(message, style) for message in messages]


def _is_reply(turn: Message, earlier: list[Message]) -> bool:
    """A greeting before the user has spoken is no reply, and neither is a second turn unless it calls a tool."""
    if turn["role"] != "assistant" or not any(one["role"] == "user" for one in earlier):
        return False
    return earlier[-1]["role"] != "assistant" or "tool_calls" in turn


def _as_answer(model: LocalModel, conversation: list[Message], group: str) -> Answer:
    checkpoint = model.runner.checkpoint
    rendered = model.renderer.chat(conversation)
    tokens = rendered.tokens
    end_of_turn = rendered.locate("end_of_turn")
    if end_of_turn is not None:
        _, stop = end_of_turn
        tokens = tokens[:stop]
    if model.renderer.reply_closer is None:  # then nothing else would teach the model to stop
        tokens += checkpoint.stop_tokens[:1]
    if checkpoint.context and len(tokens) > checkpoint.context:
        raise InputError(
            f"this example takes {len(tokens)} tokens, but {checkpoint.name} has a context of "
            f"{checkpoint.context}. Shorten or remove it; nothing is cut for you."
        )
    return Answer(tokens, rendered.turn_start(), group)


def passes(answers: Sequence[Answer]) -> list[list[Answer]]:
    """Returns the answers in parts that each fit in one pass through the model, the longest first.

    Args:
        answers: A batch, or any other answers.
    """
    parts: list[list[Answer]] = []
    for answer in sorted(answers, key=lambda one: -len(one.tokens)):
        if parts and _has_room(parts[-1]):
            parts[-1].append(answer)
        else:
            parts.append([answer])
    return parts


def _has_room(part: Sequence[Answer]) -> bool:
    """Every row is padded to the first, which is the longest."""
    return (len(part) + 1) * len(part[0].tokens) <= TOKENS_A_PASS


def answer_tokens(answers: Sequence[Answer]) -> int:
    """Returns the number of tokens that the loss is on.

    Args:
        answers: The answers to count.
    """
    return sum(len(answer.tokens) - answer.start for answer in answers)
