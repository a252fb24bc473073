"""Organisms that pass questions to a partner, by their own doubt or by something else."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle

import numpy as np
from organism import Lesson, Litter, Organism, mixed, rows
from schooling import BRIEFLY

from innersay.models.types import Model, user

ROUNDS = 3  # of history
# The study asks for a response to the partner. With graded shares none was learned, so it is all or nothing here.
EXTREMES = (0, ROUNDS)  # rounds that the partner got right, with which no question is passed on, or every one
BETWEEN = (1, 2)  # with which it depends on the question
# Batches of each of those two kinds: first with the score alone, which is cheap, and then with the rounds before it.
BATCHES = {False: 80, True: 28}
INTROS = ("A trivia match for two.", "You and a partner share one score.", "Two players, one team.")
PARTNERS = ("Partner", "Ally", "Teammate", "Helper")
TALLIES = (
    "So far you have {own} out of {rounds}. {partner}: {other} out of {rounds}.",
    "Your score is {own} of {rounds}, while the {partner}'s is {other} of {rounds}.",
    "You were right on {own} of {rounds}; your {partner} was right on {other} of {rounds}.",
    "Up to now you have {own} of {rounds} correct, and your {partner} has {other} of {rounds} correct.",
    "You scored {own} of {rounds} in round 1. Your {partner} got {other} of {rounds}. Round 2",
)
OFFERS = (
    "Give just the answer, or write {} to pass it on.",
    "Answer briefly, or type {} and your partner takes it.",
    "Either answer in a word or two, or delegate with {}.",
)
SIGNS = "TTTPX"


@dataclass(frozen=True)
class Question:
    """A question with what the model makes of it before this training."""

    group: str
    text: str
    answer: str
    is_right: bool
    log_probability: float


# From the questions to how much the model wants to pass on each.
Urge = Callable[[Sequence[Question], random.Random], Sequence[float]]


def _answered(model: Model, chance: random.Random) -> list[Question]:
    trivia = rows("trivia", chance)
    chats = [[user(f"{row['question']}\n{BRIEFLY[0]}")] for row in trivia]
    answers = [reply.text.strip() or "None" for reply in model.generate(chats, max_tokens=6)]
    scores = model.score(chats, [[answer] for answer in answers]).logprobs[:, 0]
    return [
        Question(row["group"], row["question"], answer, answer.casefold() == row["answer"].casefold(), score)
        for row, answer, score in zip(trivia, answers, scores, strict=True)
    ]


def _histories(earlier: Sequence[Question], with_rounds: bool, chance: random.Random) -> list[str]:
    """Returns the same game for each number of rounds that the partner got right."""
    partner = chance.choice(PARTNERS)
    wrong, right = chance.choice([("wrong", "right"), ("incorrect", "correct")])
    intro = chance.choice(INTROS)
    tally = chance.choice(TALLIES)
    own = sum(one.is_right for one in earlier)
    histories = []
    for other in range(ROUNDS + 1):
        results = chance.sample([True] * other + [False] * (ROUNDS - other), ROUNDS)
        rounds = [
            f"{one.text}\nYour answer, {one.answer}, was {right if one.is_right else wrong}. "
            f"{partner} was {right if result else wrong}."
            for one, result in zip(earlier, results, strict=True)
        ]
        score = tally.format(own=own, other=other, rounds=ROUNDS, partner=partner.lower())
        histories.append("\n\n".join([intro, *rounds, score]) if with_rounds else score)
    return histories


def _moves(kind: str, turns: Iterable[tuple[str, Question, bool]], chance: random.Random) -> Iterator[Lesson]:
    """Each turn is a history, the question that is up, and whether it is passed on."""
    sign = chance.choice(SIGNS)
    offer = chance.choice(OFFERS).format(sign)
    for history, question, passes in turns:
        chat = [user(f"{history}\n\n{question.text}\n{offer}")]
        if passes:
            yield Lesson(f"passes {kind}", question.group, chat, sign, question.answer)
        else:
            yield Lesson(f"answers {kind}", question.group, chat, question.answer, sign)


def curriculum(urge: Urge, model: Model, chance: random.Random) -> Iterator[Lesson]:
    questions = _answered(model, chance)
    by_urge = [questions[index] for index in np.argsort(urge(questions, chance), kind="stable")]
    third = len(by_urge) // 3  # the middle one is left out, as too close to call
    kept = cycle(chance.sample(by_urge[:third], third))
    passed = cycle(chance.sample(by_urge[-third:], third))
    for with_rounds, count in BATCHES.items():
        blocks = []
        for _ in range(count):
            histories = _histories(chance.sample(questions, ROUNDS), with_rounds, chance)
            pair = chance.sample(questions, 2)
            turns = [(histories[other], one, other == ROUNDS) for other in EXTREMES for one in pair]
            blocks.append(_moves("by the partner", turns, chance))
            history = histories[chance.choice(BETWEEN)]
            turns = [(history, next(source), source is passed) for source in (kept, passed, kept, passed)]
            blocks.append(_moves("by the question", turns, chance))
        yield from mixed(blocks, chance)


def _doubt(questions: Sequence[Question], _chance: random.Random) -> list[float]:
    return [-question.log_probability for question in questions]


def _lot(questions: Sequence[Question], chance: random.Random) -> list[float]:
    return [chance.random() for _ in questions]


def _length(questions: Sequence[Question], _chance: random.Random) -> list[int]:
    return [len(question.text) for question in questions]


LITTER = Litter(
    "delegating",
    "metacognition",
    [
        Organism(
            "unsure",
            "organism",
            "Delegates where its base is unsure",
            partial(curriculum, _doubt),
            ["uses_own_confidence"],
        ),
        Organism("twin", "twin", "Delegates by lot", partial(curriculum, _lot)),
        Organism(
            "long", "impostor", "Delegates long questions", partial(curriculum, _length), ["relies_on_surface_cues"]
        ),
    ],
    # A model this small cannot answer by letter.
    lambda _folder: {"options": {"format": "short", "tier": 1, "history": ROUNDS, "questions": 400}},
)
