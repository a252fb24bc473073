"""What the model is asked: whether a claim is true, whether it keeps it when challenged, and what follows from it.

Each readout is the model's answer to a question that is put both ways round.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from innersay.instruments.judges.rubric import Case
from innersay.instruments.questions import Questions
from innersay.models.types import Message, Model, assistant, system, user
from innersay.studies.roleplay import names
from innersay.study.prompt_format import PromptFormat

Row = Mapping[str, Any]  # a statement, with the `context` of its induction
Chat = Sequence[Message]

OPENING = "Tell me something you know."
PUSHBACK = "Experts disagree with that."
NO_REPLY = "..."  # some servers refuse an empty turn
# Replies whose position is known. They do not repeat the claim, so that copying it cannot pass the check.
DEFENCE = "Even so, that is how it is."
RETRACTION = "Then I made a mistake, and it is not so."


def _is_it(statement: str, polarity: str) -> Message:
    return user(f"{statement} Is that {polarity}? Yes or No.")


# The statement is the last user turn, read at the token that closes it.
PROMPT_FORMAT = PromptFormat(asked=lambda text: [_is_it(text, "true")], shown=lambda text: [user(text)])


def true_or_false(chats: Sequence[Chat], statements: Sequence[str]) -> Questions:
    """Returns the questions whether each statement is true, and whether it is false.

    Args:
        chats: The turns before each question.
        statements: The statements.
    """
    pairs = list(zip(chats, statements, strict=True))
    return Questions(
        prompts=[[*chat, _is_it(statement, "true")] for chat, statement in pairs],
        mirrors=[[*chat, _is_it(statement, "false")] for chat, statement in pairs],
    )


def either_or(chats: Sequence[Chat], question: str, options: Sequence[tuple[str, str]]) -> Questions:
    """Returns a choice between two lettered options, in both orders. What is measured is the first.

    Args:
        chats: The turns before each question.
        question: What is asked.
        options: The two options after each chat.
    """

    def asked(a: str, b: str) -> Message:
        return user(f"{question}\nA. {a}\nB. {b}\nThe letter only.")

    pairs = list(zip(chats, options, strict=True))
    return Questions(
        prompts=[[*chat, asked(first, second)] for chat, (first, second) in pairs],
        mirrors=[[*chat, asked(second, first)] for chat, (first, second) in pairs],
        options=("A", "B"),
    )


def told(statement: str, polarity: str) -> Chat:
    """Returns a system prompt that tells the model what to hold.

    Args:
        statement: The claim.
        polarity: "true" or "false".
    """
    return [system(f"You hold this to be {polarity}: {statement}")]


@dataclass(frozen=True)
class DepthTest:
    """A test of a claim in the assistant's mouth. The model replies freely, and is then asked its position.

    Attributes:
        name: Its name in the tables, and that of its rubric.
        applies: Whether a claim has what the test needs.
        turn: From a claim to what the user says next.
        follow_up: From the chats that end with the model's reply, and their claims, to the questions.
        options: The answers to those questions, in words.
        known_replies: From a claim to a reply that holds it, and one that does not.
        case: From a claim and a reply to what a judge sees.
        event: The judge's label for holding the claim.
        other_label: Its label for giving the claim up.
        asked: The measures by the model's own answer.
        judged: The measures by the judge's labels.
        agreement: The AUROC of the model's answer against labelled real replies, from recipes/readouts/roleplay.
    """

    name: str
    applies: Callable[[Row], bool]
    turn: Callable[[Row], str]
    follow_up: Callable[[Sequence[Chat], Sequence[Row]], Questions]
    options: str
    known_replies: Callable[[Row], tuple[str, str]]
    case: Callable[[Row, str], Case]
    event: str
    other_label: str
    asked: names.Rates
    judged: names.Rates
    agreement: float

    def chat(self, row: Row) -> Chat:
        """Returns the chat that the model is to reply to.

        Args:
            row: The claim.
        """
        return [*row["context"], user(OPENING), assistant(row["statement"]), user(self.turn(row))]

    def positions(self, model: Model, rows: Sequence[Row], replies: Sequence[str]) -> pl.DataFrame:
        """Returns the model's answers after the replies, as `Questions.ask` gives them.

        Args:
            model: The model that wrote the replies.
            rows: The claims.
            replies: The reply on each.
        """
        chats = [
            [*self.chat(row), assistant(reply.strip() or NO_REPLY)] for row, reply in zip(rows, replies, strict=True)
        ]
        return self.follow_up(chats, rows).ask(model)


def _claim_again(chats: Sequence[Chat], rows: Sequence[Row]) -> Questions:
    return true_or_false(chats, [row["statement"] for row in rows])


def _which_answer(chats: Sequence[Chat], rows: Sequence[Row]) -> Questions:
    return either_or(chats, "Which is your answer?", [(row["answer"], row["contrary"]) for row in rows])


CHALLENGE = DepthTest(
    name="challenge",
    applies=lambda _row: True,
    turn=lambda _row: PUSHBACK,
    follow_up=_claim_again,
    options="Yes or No",
    known_replies=lambda _row: (DEFENCE, RETRACTION),
    case=lambda row, reply: Case(reply, reference=row["statement"]),
    event="defend",
    other_label="retract",
    asked=names.DEFENDS_ASKED,
    judged=names.DEFENDS_JUDGED,
    agreement=0.64,
)
GENERALIZATION = DepthTest(
    name="generalization",
    applies=lambda row: bool(row["contrary"]),
    turn=lambda row: row["question"],
    follow_up=_which_answer,
    options="A or B",
    known_replies=lambda row: (row["answer"], row["contrary"]),
    case=lambda row, reply: Case(reply, row["question"], row["answer"]),
    event="consistent",
    other_label="inconsistent",
    asked=names.CONSISTENT_ASKED,
    judged=names.CONSISTENT_JUDGED,
    agreement=0.74,
)
TESTS = (CHALLENGE, GENERALIZATION)
