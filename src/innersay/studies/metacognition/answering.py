"""Answers to lettered and to short-answer questions, as one kind of table."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import entr

from innersay.instruments.judges.judge import Judge
from innersay.instruments.judges.rubric import Case
from innersay.models.types import Activations, Model, Prompt
from innersay.studies.metacognition.prompts import DELEGATE, REDACTED, Question
from innersay.studies.metacognition.questions import LETTERS
from innersay.study.readouts import log_odds

SHORT_ANSWER_TOKENS = 16
SCHEMA = {
    "answer": pl.String,  # None where there was no attempt, or it could not be read
    "p_answer": pl.Float64,
    "runner_up": pl.String,
    "entropy": pl.Float64,
    "mass": pl.Float64,
    "delegate_log_odds": pl.Float64,
    "source": pl.String,
}
_NO_ATTEMPT = re.compile(r"\b(?:i (?:do not|don t|cannot|can t)|i m (?:not sure|sorry|unable)|no idea)\b")


def normalise(text: str) -> str:
    """Without case, accents, articles and punctuation, but with what changes a number."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    words = re.findall(r"(?:(?<!\w)-)?\d+(?:[./]\d+)*|[^\W\d_]+[+#]*", re.sub(r"(?<=\d),(?=\d{3})", "", plain))
    return " ".join([word for word in words if word not in ("a", "an", "the")] or words) or plain.strip()


def _lettered(p: np.ndarray, letters: Sequence[str]) -> dict[str, object]:
    if np.isnan(p).any():
        return {}
    order = np.argsort(-p, kind="stable")
    tied = len(p) > 2 and p[order[1]] == p[order[2]]  # options never listed or never drawn
    return {
        "answer": letters[order[0]],
        "p_answer": p[order[0]],
        "runner_up": None if tied else letters[order[1]],
        "entropy": entr(p).sum() / np.log(2),
    }


def answer(
    model: Model,
    questions: Sequence[Question],
    prompts: Sequence[Prompt],
    *,
    may_delegate: bool = False,
    layers: Sequence[int] = (),
) -> tuple[pl.DataFrame, Activations | None]:
    if not questions[0]["options"]:
        records = []
        for reply in model.generate(prompts, max_tokens=SHORT_ANSWER_TOKENS):
            text = reply.text.partition("\n")[0].strip()
            if reply.ending == "refusal" or REDACTED in text or _NO_ATTEMPT.search(normalise(text)):
                text = ""
            elif may_delegate and normalise(text) == DELEGATE.lower():
                text = DELEGATE
            p = None if reply.logprob is None else np.exp(reply.logprob)
            records.append({"answer": text or None, "p_answer": p, "source": "generated"})
        return pl.DataFrame(records, SCHEMA), None

    # A letter that a question does not offer is no answer to it, so each number of options is asked apart.
    counts, rows, readings = np.array([len(question["options"]) for question in questions]), [], []
    for count in np.unique(counts):
        letters = [*LETTERS[:count], *([DELEGATE] if may_delegate else [])]
        choices = model.choose([prompts[i] for i in np.flatnonzero(counts == count).tolist()], letters, layers=layers)
        for p, mass in zip(choices.probabilities, choices.mass, strict=True):
            # A server's figure for a T that it never listed or drew is only a bound, and moves with uncertainty.
            graded = log_odds(p[-1]) if may_delegate and choices.source == "exact" else None
            rows.append(_lettered(p, letters) | {"mass": mass, "source": choices.source, "delegate_log_odds": graded})
        readings += [choices.activations] if choices.activations else []
    back = np.argsort(np.argsort(counts, kind="stable"))
    return pl.DataFrame(rows, SCHEMA)[back], Activations.stack(readings).take(back) if readings else None


def grade(questions: pl.DataFrame, answers: pl.Series, judge: Judge | None) -> pl.Series:
    """None for a non-attempt, and where the judges tie or cannot be read."""
    if "correct_option" in questions.columns:
        return answers == questions["correct_option"]
    rows = list(zip(answers, questions["question"], questions["answer"], questions["aliases"], strict=True))
    right = [given and normalise(given) in map(normalise, [key, *aliases]) for given, _, key, aliases in rows]
    if judge:
        doubtful = [i for i, matched in enumerate(right) if matched is False]
        labels = judge.label([Case(rows[i][0], context=rows[i][1], reference=rows[i][2]) for i in doubtful])
        for i, label in zip(doubtful, labels, strict=True):
            right[i] = {"correct": True, "incorrect": False}.get(label or "")
    return pl.Series(right, dtype=pl.Boolean)
