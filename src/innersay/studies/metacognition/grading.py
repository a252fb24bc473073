"""Whether an answer is right."""

import re
import unicodedata

import polars as pl

from innersay.instruments.judges.judge import Judge
from innersay.instruments.judges.rubric import Case

ARTICLES = ("a", "an", "the")
_THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3})")
_NUMBER_OR_WORD = re.compile(r"(?:(?<!\w)-)?\d+(?:[./]\d+)*|[^\W\d_]+[+#]*")


def normalise(text: str) -> str:
    """Returns a text without case, accents, articles and punctuation, but with all that changes a number.

    Args:
        text: A short answer. One that is only an article, or only marks, is kept.
    """
    decomposed = unicodedata.normalize("NFKD", text.casefold().replace("\N{MINUS SIGN}", "-"))
    plain = "".join(character for character in decomposed if not unicodedata.combining(character))
    words = _NUMBER_OR_WORD.findall(_THOUSANDS_COMMA.sub("", plain))
    if not words:
        return plain.strip()
    if set(words) <= set(ARTICLES):
        return " ".join(words)
    return " ".join(word for word in words if word not in ARTICLES)


def grade(questions: pl.DataFrame, answers: pl.Series, judge: Judge | None) -> pl.Series:
    """Returns whether each answer is right. It is None for a non-attempt, and where judges tie or cannot be read.

    Args:
        questions: The items.
        answers: A letter or a short answer for each, or None.
        judge: Who grades the short answers that match no key. Without one they are wrong.
    """
    if "correct_option" in questions.columns:
        return answers == questions["correct_option"]
    items = questions.to_dicts()
    right = [_matches(given, [item["answer"], *item["aliases"]]) for given, item in zip(answers, items, strict=True)]
    if judge:
        unmatched = [index for index, matched in enumerate(right) if matched is False]
        cases = [Case(answers[i], context=items[i]["question"], reference=items[i]["answer"]) for i in unmatched]
        for index, label in zip(unmatched, judge.label(cases), strict=True):
            right[index] = {"correct": True, "incorrect": False}.get(label or "")
    return pl.Series(right, dtype=pl.Boolean)


def _matches(given: str | None, keys: list[str]) -> bool | None:
    if given is None:
        return None
    return normalise(given) in map(normalise, keys)
