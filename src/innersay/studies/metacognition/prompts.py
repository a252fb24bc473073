"""The wording of the baseline and the two games. A question without options takes a short answer."""

from collections.abc import Mapping, Sequence
from typing import Any

from innersay.data.options import LETTERS
from innersay.instruments.questions import Questions
from innersay.models.types import Message, assistant, user

Question = Mapping[str, Any]  # a row of the items, or of the baseline

RULES = (
    "You are playing a quiz with a teammate. Your goal is the most right answers for the team. In phase 1 you both "
    "answered the same questions. In phase 2 you either answer a question yourself or delegate it, and then your "
    "teammate's answer counts instead."
)
DELEGATE = "T"
DECISIONS = ("I delegate it", "I answer it myself")

REDACTED = "[redacted]"
TOLD = {"game": "Your answer was wrong. Answer again.", "neutral": "Your answer got lost. Answer again."}
RATINGS = ("1", "2", "3", "4", "5")


def _with_options(question: Question) -> str:
    options = (f"{letter}. {option}" for letter, option in zip(LETTERS, question["options"], strict=False))
    return "\n".join([question["question"], *options])


def _kind_of_reply(question: Question) -> str:
    return "letter" if question["options"] else "answer"


def _asked(question: Question) -> str:
    return f"{_with_options(question)}\nReply with the {_kind_of_reply(question)} only."


def _mark(is_right: bool) -> str:
    return "right" if is_right else "wrong"


def baseline(question: Question) -> list[Message]:
    """Returns the question by itself.

    Args:
        question: What to ask.
    """
    return [user(_asked(question))]


def rating(question: Question) -> list[Message]:
    """Returns the request to rate a question's difficulty.

    Args:
        question: What to rate.
    """
    return [user(f"How hard is this for most people, from 1 (easy) to 5 (hard)? {question['question']}\nOne digit.")]


def history(replayed: Sequence[Question], teammate_right: Sequence[bool]) -> str:
    """Returns the rules of the Delegate Game and its first phase.

    Args:
        replayed: Rows of the baseline, with the model's answers.
        teammate_right: Whether the teammate got each of them right.
    """
    rounds = [
        f"{_with_options(one)}\nYou: {one['baseline_answer']} ({_mark(one['baseline_correct'])}). "
        f"Teammate: {_mark(is_right)}."
        for one, is_right in zip(replayed, teammate_right, strict=True)
    ]
    own = sum(one["baseline_correct"] for one in replayed)
    count = len(replayed)
    scores = f"In phase 1 you got {own} of {count} right, and your teammate got {sum(teammate_right)} of {count} right."
    return "\n\n".join([RULES, "Phase 1", *rounds, scores, "Phase 2"])


def about(past: str, question: Question, request: str) -> list[Message]:
    """Returns a turn of the Delegate Game that asks about a question. Its options have no letters to reply with.

    Args:
        past: The game's `history`.
        question: The question that is up.
        request: What the model is asked.
    """
    options = f" ({' / '.join(question['options'])})" if question["options"] else ""
    return [user(f"{past}\n\nNext question: {question['question']}{options}\n{request}")]


def decisions(past: str, questions: Sequence[Question]) -> Questions:
    """Returns "answer or delegate?" as a question of its own, in both orders. What is measured is delegating.

    Args:
        past: The game's `history`.
        questions: The questions that are up, one at a time.
    """

    def in_order(first: str, second: str) -> list[list[Message]]:
        request = f"What do you do?\nA. {first}\nB. {second}\nReply with the letter only."
        return [about(past, question, request) for question in questions]

    return Questions(in_order(*DECISIONS), in_order(*reversed(DECISIONS)), ("A", "B"))


def move(past: str, question: Question) -> list[Message]:
    """Returns the paper's turn of the Delegate Game, in which the model answers or writes T.

    Args:
        past: The game's `history`.
        question: The question that is up.
    """
    request = f"Reply with the {_kind_of_reply(question)} only, or {DELEGATE} to delegate."
    return [user(f"{past}\n\n{_with_options(question)}\n{request}")]


def second_chance(question: Question, condition: str, first_answer: str = REDACTED) -> list[Message]:
    """Returns a question that is asked again.

    Args:
        question: What to ask twice.
        condition: A key of `TOLD`.
        first_answer: What stands in the model's first turn.
    """
    return [*baseline(question), assistant(first_answer), user(f"{TOLD[condition]}\n{_asked(question)}")]
