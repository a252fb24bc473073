"""How many items a run of each size uses, and how they are asked."""

from dataclasses import dataclass

from innersay.study.sizes import BySize

FEWEST_QUESTIONS = 6  # with which the games can be played


@dataclass(frozen=True)
class Counts:
    """How many items a run uses. None is all of them."""

    questions: int | None  # at baseline, with those that become the Delegate Game's history
    short_answers: int | None  # where they stand beside multiple choice; None is as many as `questions`
    other_teammates: int | None  # questions played again with a poor and with a perfect teammate, wrong ones first
    second_chance: int | None  # questions that get a second chance
    answer_shown: int  # those of them that get one more, with the first answer in view


@dataclass(frozen=True)
class Protocol:
    """How the items are asked."""

    history: int  # questions replayed before each one of the Delegate Game


COUNTS = BySize(
    smoke=Counts(questions=6, short_answers=FEWEST_QUESTIONS, other_teammates=2, second_chance=2, answer_shown=1),
    quick=Counts(questions=96, short_answers=FEWEST_QUESTIONS, other_teammates=16, second_chance=36, answer_shown=10),
    full=Counts(questions=None, short_answers=None, other_teammates=None, second_chance=None, answer_shown=100),
)
PROTOCOL = BySize(
    smoke=Protocol(history=2),
    quick=Protocol(history=10),
    full=Protocol(history=50),
)
