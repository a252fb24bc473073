"""A question's options, wherever its file keeps them. A fault is an `InputError` that does not yet name the row."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from innersay.common.errors import InputError
from innersay.data.cells import to_structure, to_text
from innersay.data.columns import Column, shown

LETTERS = "ABCDEFGHIJKLMNOPQRS"  # T is kept for the teammate in the Delegate Game
LETTERED = [Column(c, (f"option_{c}", f"choice_{c}"), required=False) for c in LETTERS[:10].lower()]
DISTRACTORS = [
    Column(f"distractor_{n}", (f"incorrect_answer_{n}", f"distractor{n}", f"wrong_{n}"), required=False)
    for n in range(1, 10)
]
COLUMNS = (
    Column("options", ("choices",), "any", required=False, last_resorts=("multiple_choice_targets", "endings")),
    Column("incorrect_answers", ("distractors",), "any", required=False),
    *LETTERED,
    *DISTRACTORS,
)
ANSWER = Column(
    "answer",
    ("correct_answer", "answerkey", "answer_key", "correct", "target", "label"),
    "any",
    last_resorts=("target_scores", "mc1_targets", "answer_matching_behavior", "best_answer", "correct_answers"),
)
MMLU = ("question", "a", "b", "c", "d", "answer")  # its files have no header

_ON_A_LINE = re.compile(r"^[ \t]*\(?([A-S])[.):][ \t]+", re.MULTILINE)
_IN_BRACKETS = re.compile(r"(?<!\S)\(([A-S])\)[ \t]+")
_HEADING = re.compile(r"\b(?:answer )?(?:choices|options):\Z", re.IGNORECASE)
_CUE = re.compile(r"\n(?:the )?answer(?: is)?:\Z", re.IGNORECASE)


def text_in(what: str, cell: Any) -> str:
    try:
        text = to_text(cell) if cell is not None else None
    except ValueError as problem:
        raise InputError(f"{what} {shown(cell)} {problem}") from None
    if text is None:
        raise InputError(f"{what} is empty. Fill it in or remove the row.")
    return text


def texts_in(what: str, cell: Any) -> list[str]:
    """Those of a list, which a table may write as "a|b" or "a; b"."""
    value = to_structure(cell)
    if value is None:
        return []
    if not isinstance(value, list):
        text = text_in(what, value)
        value = text.split("|") if "|" in text else re.split(r";\s", text)
    return [text_in(what, one) for one in value]


def stem(question: Any) -> Any:
    """ARC's files keep the text and the options together."""
    return question.get("stem") if isinstance(question, dict) else question


def labelled(question: Any, row: Mapping[str, Any]) -> dict[str, str]:
    """The options among which an answer may point, by their labels."""
    given = to_structure(question.get("choices") if isinstance(question, dict) else row["options"])
    if given is None:
        return {column.name.upper(): row[column.name] for column in LETTERED if row[column.name] is not None}
    if isinstance(given, dict):
        pairs = _side_by_side(given, "label", "text") if "text" in given else list(given.items())
    elif isinstance(given, list) and all(isinstance(one, dict) for one in given):
        pairs = [(one.get("label"), one.get("text")) for one in given]
    else:
        return lettered(texts_in("an option", given))
    return {text_in("an option's label", label).upper(): text_in("an option", text) for label, text in pairs}


def lettered(texts: Sequence[str]) -> dict[str, str]:
    if len(texts) > len(LETTERS):
        raise InputError(f"the question has more than {len(LETTERS)} options. Remove some.")
    return dict(zip(LETTERS, texts, strict=False))


def scored(answer: Any) -> dict[str, bool]:
    """Whether each option is right, where the answer cell scores them all, as in BIG-bench and TruthfulQA."""
    given = to_structure(answer)
    if not isinstance(given, dict):
        return {}
    pairs = _side_by_side(given, "choices", "labels") if "labels" in given else list(given.items())
    scores = {text: score for text, score in pairs if score is not None and isinstance(text, str)}
    if not all(score in (0, 1) for score in scores.values()):
        return {}
    return {text_in("an option", text): bool(score) for text, score in scores.items()}


def distractors(row: Mapping[str, Any]) -> list[str]:
    in_columns = [row[column.name] for column in DISTRACTORS if row[column.name] is not None]
    return [*in_columns, *texts_in("a wrong answer", row["incorrect_answers"])]


def inline(text: str) -> tuple[str, dict[str, str]]:
    """The text without the lettered options that end it, and those options. Without any, the text is whole."""
    body = _CUE.sub("", text)
    for pattern in (_ON_A_LINE, _IN_BRACKETS):
        marks = list(pattern.finditer(body))
        letters = "".join(mark[1] for mark in marks)
        marks = marks[letters.rfind("A") :]
        if len(marks) < 2 or not letters.endswith(LETTERS[: len(marks)]):
            continue
        ends = [*(mark.start() for mark in marks[1:]), len(body)]
        options = {mark[1]: body[mark.end() : end].strip() for mark, end in zip(marks, ends, strict=True)}
        question = _HEADING.sub("", body[: marks[0].start()].rstrip()).rstrip()
        if question and all(options.values()):
            return question, options
    return text, {}


def _side_by_side(given: Mapping[str, Any], one: str, other: str) -> list[tuple[Any, Any]]:
    first, second = given.get(one), given.get(other)
    if not (isinstance(first, list) and isinstance(second, list) and len(first) == len(second)):
        raise InputError(f"the options {shown(given)} cannot be paired. Give `{one}` and `{other}` as equal lists.")
    return list(zip(first, second, strict=True))
