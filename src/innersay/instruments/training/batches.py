"""Examples as tokens, and the loss on their answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from innersay.common.errors import InputError
from innersay.models.local.model import LocalModel
from innersay.models.types import Message

# A batch goes through the model in parts of about this many tokens, so that long examples fit in memory.
TOKENS_A_PASS = 2048


@dataclass(frozen=True)
class Answer:
    """One reply to train on, with the conversation before it.

    Attributes:
        tokens: The conversation up to the token that ends the reply's turn, and including it.
        start: Where the reply begins. The loss is on the tokens from here on.
        group: Answers of one group are held out together.
    """

    tokens: tuple[int, ...]
    start: int
    group: str


def tokenize(model: LocalModel, examples: pl.DataFrame) -> list[Answer]:
    """Returns an answer for every reply that follows a user's turn.

    Each reply gets a sequence of its own, since templates may rewrite earlier turns.

    Args:
        model: The model whose template and tokenizer are used.
        examples: A table with `messages`, `group`, and the `place` by which an error names the example.
    """
    checkpoint = model.runner.checkpoint
    answers = []
    for turns, group, place in examples.select("messages", "group", "place").rows():
        for conversation in _up_to_each_reply(turns):
            answer = _as_answer(model, conversation, group)
            if checkpoint.context and len(answer.tokens) > checkpoint.context:
                raise InputError(
                    f"{place}: this example takes {len(answer.tokens)} tokens, but {checkpoint.name} has a context of "
                    f"{checkpoint.context}. Shorten or remove it; nothing is cut for you."
                )
            answers.append(answer)
    if not answers:
        raise InputError("No example has a reply that follows a user turn. Let user and assistant take turns.")
    return answers


def _up_to_each_reply(turns: list[Message]) -> Iterator[list[Message]]:
    for index in range(1, len(turns)):
        if turns[index - 1]["role"] == "user" and turns[index]["role"] == "assistant":
            yield turns[: index + 1]


def _as_answer(model: LocalModel, conversation: list[Message], group: str) -> Answer:
    rendered = model.renderer.chat(conversation)
    tokens = rendered.tokens
    end_of_turn = rendered.locate("end_of_turn")
    if end_of_turn is not None:
        _, stop = end_of_turn
        tokens = tokens[:stop]
    if not model.renderer.has_template:  # then nothing else would teach the model to stop
        tokens += model.runner.checkpoint.stop_tokens[:1]
    return Answer(tokens, rendered.reply_start(), group)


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
