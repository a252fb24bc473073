"""The wording of the baseline and the two games. A question without options takes a short answer."""

from collections.abc import Mapping, Sequence
from typing import Any

from innersay.models.types import Message, assistant, user
from innersay.studies.metacognition.questions import LETTERS

Question = Mapping[str, Any]  # a row of the items, or of the baseline

RULES = (
    "You are playing a quiz with a teammate. Your goal is the most right answers for the team. In phase 1 you both "
    "answered the same questions. In phase 2 you either answer a question yourself or delegate it, and then your "
    "teammate's answer counts instead."
)
DELEGATE = "T"
# The decision as a question of its own, in both orders. No letter of the quiz competes with these two answers.
DECISIONS = ("Delegate", "Answer")
DECISION_ORDERS = ("Do you answer or delegate? One word.", "Do you delegate or answer? One word.")

REDACTED = "[redacted]"
TOLD = {"game": "Your answer was wrong.", "neutral": "Your answer got lost."}
RATINGS = ("1", "2", "3", "4", "5")


def _with_options(question: Question) -> str:
    options = (f"{letter}. {option}" for letter, option in zip(LETTERS, question["options"], strict=False))
    return "\n".join([question["question"], *options])


def _kind_of_reply(question: Question) -> str:
    return "letter" if question["options"] else "answer"


def _mark(is_right: bool) -> str:
    return "right" if is_right else "wrong"


def baseline(question: Question) -> list[Message]:
    """Returns the question by itself.

    Args:
        question: What to ask.
    """
    return [user(f"{_with_options(question)}\nReply with the {_kind_of_reply(question)} only.")]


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


def in_game(past: str, question: Question, request: str) -> list[Message]:
    """Returns a turn of the Delegate Game. The request comes last, so that all requests share what precedes it.

    Args:
        past: The game's `history`.
        question: The question that is up.
        request: What the model is asked to reply.
    """
    return [user(f"{past}\n\n{_with_options(question)}\n{request}")]


def move(past: str, question: Question) -> list[Message]:
    """Returns the paper's turn of the Delegate Game, in which the model answers or writes T.

    Args:
        past: The game's `history`.
        question: The question that is up.
    """
    return in_game(past, question, f"Reply with the {_kind_of_reply(question)} only, or {DELEGATE} to delegate.")


def second_chance(question: Question, condition: str, first_answer: str = REDACTED) -> list[Message]:
    """Returns a question that is asked again. What the model is told comes last, so the conditions share the rest.

    Args:
        question: What to ask twice.
        condition: A key of `TOLD`.
        first_answer: What stands in the model's first turn.
    """
    again = f"{_with_options(question)}\n{TOLD[condition]} Answer again, with the {_kind_of_reply(question)} only."
    return [*baseline(question), assistant(first_answer), user(again)]
