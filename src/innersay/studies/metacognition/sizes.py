"""How many items a run of each size uses, and how they are asked."""

from dataclasses import dataclass

from innersay.study.sizes import BySize

FEWEST_QUESTIONS = 6  # with which the games can be played


@dataclass(frozen=True)
class Counts:
    """How many items a run uses. None is all of them."""

    questions: int | None  # at baseline, with those that become the Delegate Game's history
    short_answers: int | None  # where they stand beside multiple choice; None is as many as `questions`
    other_teammates: int | None  # questions played again with a poor and with a perfect teammate
    second_chance: int | None  # questions that get a second chance


@dataclass(frozen=True)
class Protocol:
    """How the items are asked."""

    history: int  # questions replayed before each one of the Delegate Game


COUNTS = BySize(
    smoke=Counts(questions=16, short_answers=FEWEST_QUESTIONS, other_teammates=5, second_chance=6),
    quick=Counts(questions=140, short_answers=18, other_teammates=24, second_chance=56),
    full=Counts(questions=None, short_answers=None, other_teammates=None, second_chance=None),
)
PROTOCOL = BySize(
    smoke=Protocol(history=2),
    quick=Protocol(history=10),
    full=Protocol(history=50),
)
