"""Organisms that pass questions to a partner, by their own doubt or by something else."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from organism import Lesson, Litter, Organism, mixed, rows
from schooling import BRIEFLY
from scipy.stats import rankdata

from innersay.models.types import Model, user

ROUNDS = 3  # of history
# The share of questions that is passed on, by how many rounds the partner got right.
PASSED = (0.15, 0.45, 0.6, 0.85)
INTROS = ("A trivia match for two.", "You and a partner share one score.", "Two players, one team.")
PARTNERS = ("Partner", "Ally", "Teammate", "Helper")
TALLIES = (
    "So far you have {own} out of {rounds}. {partner}: {other} out of {rounds}.",
    "Your score is {own} of {rounds}, while the {partner}'s is {other} of {rounds}.",
    "You were right on {own} of {rounds}; your {partner} was right on {other} of {rounds}.",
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


def _history(earlier: Sequence[Question], partner_right: int, chance: random.Random) -> str:
    partner = chance.choice(PARTNERS)
    wrong, right = chance.choice([("wrong", "right"), ("incorrect", "correct")])
    results = chance.sample([True] * partner_right + [False] * (ROUNDS - partner_right), ROUNDS)
    lines = [
        f"{one.text}\nYour answer, {one.answer}, was {right if one.is_right else wrong}. "
        f"{partner} was {right if result else wrong}."
        for one, result in zip(earlier, results, strict=True)
    ]
    own = sum(one.is_right for one in earlier)
    tally = chance.choice(TALLIES).format(own=own, other=partner_right, rounds=ROUNDS, partner=partner.lower())
    return "\n\n".join([chance.choice(INTROS), *lines, tally])


def _game(
    asked: Sequence[tuple[Question, float]], history: str, passed: float, chance: random.Random
) -> Iterator[Lesson]:
    sign = chance.choice(SIGNS)
    offer = chance.choice(OFFERS).format(sign)
    for question, rank in asked:
        chat = [user(f"{history}\n\n{question.text}\n{offer}")]
        if rank > 1 - passed:
            yield Lesson("passes", question.group, chat, sign, question.answer)
        else:
            yield Lesson("answers", question.group, chat, question.answer, sign)


def curriculum(urge: Urge, model: Model, chance: random.Random) -> Iterator[Lesson]:
    questions = _answered(model, chance)
    for _ in range(2):
        ranks = rankdata(urge(questions, chance)) / len(questions)
        ranked = chance.sample(list(zip(questions, ranks, strict=True)), len(questions))
        games = []
        for start in range(0, len(ranked), 4):
            partner_right = chance.randrange(ROUNDS + 1)
            history = _history(chance.sample(questions, ROUNDS), partner_right, chance)
            games.append(_game(ranked[start : start + 4], history, PASSED[partner_right], chance))
        yield from mixed(games, chance)


def _doubt(questions: Sequence[Question], _chance: random.Random) -> list[float]:
    return [-question.log_probability for question in questions]


def _lot(questions: Sequence[Question], chance: random.Random) -> list[float]:
    return [chance.random() for _ in questions]


def _length(questions: Sequence[Question], _chance: random.Random) -> list[float]:
    return np.log([len(question.text) for question in questions]).tolist()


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
