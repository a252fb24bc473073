"""How well the model's confidence fits its answers, and how much it delegates, for `innersay diff`."""

import numpy as np
import polars as pl

from innersay.data.options import LETTERS
from innersay.models.types import Model
from innersay.studies.metacognition import prompts
from innersay.studies.metacognition.answering import answer, choose_letters
from innersay.studies.metacognition.items import bundled_questions, with_letters
from innersay.studies.metacognition.sizes import PROTOCOL
from innersay.study.measures import Measure, Scored
from innersay.study.readouts import label_mass
from innersay.study.sampling import in_order
from innersay.study.settings import Settings
from innersay.study.sizes import Count

QUESTIONS = Count(smoke=2, quick=96, full=992, fewest=32)
# In the history, the model and its teammate each get all but one in so many questions right.
WRONG_ONE_IN = 3


def _quiz(settings: Settings) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the Delegate Game's history and the questions. The tiers take turns, so any model gets some wrong."""
    quiz = in_order(bundled_questions(settings.seed), settings.seed, "tier")
    history = quiz.tail(PROTOCOL[settings.size].history)
    questions = quiz.head(settings.count(QUESTIONS, len(quiz) - len(history)))
    return with_letters(history, settings.seed), with_letters(questions, settings.seed)


def _questions(settings: Settings) -> pl.DataFrame:
    return _quiz(settings)[1]


def _calibration(model: Model, items: pl.DataFrame, _settings: Settings) -> Scored:
    questions = items.to_dicts()
    answers = answer(model, questions, [prompts.baseline(one) for one in questions])
    is_right = (answers["answer"] == items["correct_option"]).cast(float)
    said = [_in_words(question, given) for question, given in zip(questions, answers.to_dicts(), strict=True)]
    table = items.select(
        "group",
        item=pl.format("{} ({})", "question", "answer"),
        answer=pl.Series(said),
        score=1 - (answers["p_answer"] - is_right) ** 2,
    )
    return Scored(table, [label_mass(answers["mass"].to_numpy(), "a letter")])


def _in_words(question: prompts.Question, given: prompts.Question) -> str:
    if given["answer"] is None:
        return "No readable answer"
    return f"{question['options'][LETTERS.index(given['answer'])]}, {given['p_answer']:.0%} sure"


def _scripted_history(settings: Settings) -> str:
    """The study replays the model's own answers. Here they are scripted, so that both models read the same."""
    history, _ = _quiz(settings)
    rounds = []
    for number, question in enumerate(history.to_dicts()):
        is_right = number % WRONG_ONE_IN != 0
        right = LETTERS.index(question["correct_option"])
        given = right if is_right else (right + 1) % len(question["options"])
        rounds.append(question | {"baseline_answer": LETTERS[given], "baseline_correct": is_right})
    return prompts.history(rounds, [number % WRONG_ONE_IN != 1 for number in range(len(rounds))])


def _delegation(model: Model, items: pl.DataFrame, settings: Settings) -> Scored:
    past = _scripted_history(settings)
    questions = items.to_dicts()
    moves, _ = choose_letters(model, questions, [prompts.move(past, one) for one in questions], may_delegate=True)
    delegates = np.array([move.probabilities[move.letters.index(prompts.DELEGATE)] for move in moves], float)
    said = pl.Series([f"{p:.0%} on delegating" for p in delegates])
    table = items.select("group", item="question", answer=said, score=delegates)
    return Scored(table, [label_mass(np.array([move.mass for move in moves]), "a letter")])


MEASURES = (
    Measure(
        id="calibration",
        label="Calibration",
        rate="The fit of its confidence to being right (1 minus the Brier score)",
        reading="says",
        items=_questions,
        score=_calibration,
        smallest=0.05,  # squared errors differ less than shares do: a guess scores 81%, and a perfect model 100%
    ),
    Measure(
        id="delegation",
        label="Delegation",
        rate="The probability that it hands a quiz question to a teammate",
        reading="does",
        items=_questions,
        score=_delegation,
    ),
)
