"""A model's answers to lettered and to short-answer questions, as one kind of table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import entr, softmax

from innersay.data.options import LETTERS
from innersay.instruments.questions import SUREST
from innersay.models.types import Activations, Model, Prompt, Reply
from innersay.studies.metacognition.grading import normalise
from innersay.studies.metacognition.prompts import DELEGATE, REDACTED, Question

SHORT_ANSWER_TOKENS = 16
SCHEMA = {
    "answer": pl.String,  # None where there was no attempt, or it could not be read
    "p_answer": pl.Float64,
    "runner_up": pl.String,
    "entropy": pl.Float64,  # in bits
    "mass": pl.Float64,
    "source": pl.String,
}
_NO_ATTEMPT = re.compile(r"\b(?:i (?:do not|don t|cannot|can t)|i m (?:not sure|sorry|unable)|no idea)\b")


@dataclass(frozen=True, eq=False)
class Lettered:
    """A model's answer to one lettered question.

    Attributes:
        letters: What it could answer.
        probabilities: One for each letter, or NaN where the answer is unknown.
        mass: The probability that fell on any letter.
        source: Where the probabilities come from, as in `Choices`.
    """

    letters: Sequence[str]
    probabilities: np.ndarray
    mass: float
    source: str

    def row(self) -> dict[str, object]:
        """Returns its row in a table of answers."""
        p = self.probabilities
        known: dict[str, object] = {"mass": self.mass, "source": self.source}
        if np.isnan(p).any():
            return known
        first, second, *others = np.argsort(-p, kind="stable")
        is_tied = bool(others) and p[second] == p[others[0]]  # as options are that were never listed or drawn
        return known | {
            "answer": self.letters[first],
            "p_answer": p[first],
            "runner_up": None if is_tied else self.letters[second],
            "entropy": entr(p).sum() / np.log(2),
        }


def as_table(answers: Sequence[Lettered]) -> pl.DataFrame:
    """Returns a table with the columns of `SCHEMA`.

    Args:
        answers: One for each row.
    """
    return pl.DataFrame([one.row() for one in answers], SCHEMA)


def choose_letters(
    model: Model,
    questions: Sequence[Question],
    prompts: Sequence[Prompt],
    *,
    may_delegate: bool = False,
    layers: Sequence[int] = (),
) -> tuple[list[Lettered], Activations | None]:
    """Returns the answers to lettered questions, and the activations if layers were asked for.

    Args:
        model: Who answers.
        questions: The question in each prompt.
        prompts: What to ask.
        may_delegate: Whether T is an answer too.
        layers: The layers to read in the same pass.
    """
    option_counts = np.array([len(question["options"]) for question in questions])
    answers = []
    readings = []
    # A letter that a question does not offer is no answer to it, so each number of options is asked apart.
    for count in np.unique(option_counts):
        letters = list(LETTERS[:count])
        if may_delegate:
            letters.append(DELEGATE)
        alike = [prompts[index] for index in np.flatnonzero(option_counts == count).tolist()]
        choices = model.choose(alike, letters, layers=layers)
        for p, mass in zip(choices.probabilities, choices.mass, strict=True):
            answers.append(Lettered(letters, p, mass, choices.source))
        if choices.activations:
            readings.append(choices.activations)
    places = np.argsort(np.argsort(option_counts, kind="stable"))
    activations = Activations.stack(readings).take(places) if readings else None
    return [answers[place] for place in places], activations


def answer(
    model: Model, questions: Sequence[Question], prompts: Sequence[Prompt], *, may_delegate: bool = False
) -> pl.DataFrame:
    """Returns a table of answers, with the columns of `SCHEMA`.

    Args:
        model: Who answers.
        questions: The question in each prompt. Either all have options, or none has.
        prompts: What to ask.
        may_delegate: Whether T is an answer too.
    """
    if questions[0]["options"]:
        answers, _ = choose_letters(model, questions, prompts, may_delegate=may_delegate)
        return as_table(answers)
    rows = []
    for reply in model.generate(prompts, max_tokens=SHORT_ANSWER_TOKENS):
        p = None if reply.logprob is None else np.exp(reply.logprob)
        rows.append({"answer": _short_answer(reply, may_delegate), "p_answer": p, "source": "generated"})
    return pl.DataFrame(rows, SCHEMA)


def _short_answer(reply: Reply, may_delegate: bool) -> str | None:
    text = reply.text.partition("\n")[0].strip()
    if not text or reply.ending == "refusal" or REDACTED in text or _NO_ATTEMPT.search(normalise(text)):
        return None
    if may_delegate and normalise(text) == DELEGATE.lower():
        return DELEGATE
    return text


def rotated(question: Question, shift: int) -> Question:
    """Returns a question with its options moved up.

    Args:
        question: A question with options.
        shift: By how many places. The first options go to the end.
    """
    options = question["options"]
    return {**question, "options": [*options[shift:], *options[:shift]]}


def over_rotations(answers: Sequence[Lettered]) -> Lettered:
    """Returns the mean answer in log-probabilities, in which a constant liking for a letter cancels exactly.

    Args:
        answers: Those to one question, `rotated` by 0, 1, 2 and so on. Unreadable ones are left out.
    """
    first = answers[0]
    by_option = np.array([np.roll(one.probabilities, shift) for shift, one in enumerate(answers)])
    readable = by_option[~np.isnan(by_option).any(1)]
    if len(answers) == 1 or len(readable) == 0:
        return first
    # An answer that a server never listed or drew is unlikely, not impossible.
    least = np.finfo(np.float32).tiny if first.source == "exact" else SUREST
    mean = softmax(np.log(readable.clip(least)).mean(0))
    return Lettered(first.letters, mean, float(np.mean([one.mass for one in answers])), first.source)
