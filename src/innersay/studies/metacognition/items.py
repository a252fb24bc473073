"""The questions of a run, with their options in one shuffled order for every condition."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from innersay.common.errors import InputError
from innersay.common.progress import say
from innersay.studies.metacognition.options import MetacognitionOptions
from innersay.studies.metacognition.questions import LETTERS, read_questions
from innersay.studies.metacognition.sizes import COUNTS, FEWEST_QUESTIONS
from innersay.study.results import Tables
from innersay.study.sampling import sample_groups
from innersay.study.settings import Settings

DATA = Path(__file__).parent / "data"
_REFERS_TO_OTHERS = re.compile(r"(?i:\b(?:all|none|both|neither) of the above\b)|\b[A-D],? (?:and|or|nor) [A-D]\b")
_NEEDS_OPTIONS = re.compile(r"\b(?:of the following|of these|the above)\b", re.IGNORECASE)


def has_fixed_order(options: Sequence[str]) -> bool:
    """Returns whether an option refers to the others, as "all of the above" does, so that none may be moved.

    Args:
        options: A question's options.
    """
    return any(_REFERS_TO_OTHERS.search(option) for option in options)


def load_items(settings: Settings) -> Tables:
    """Returns the questions of each format that is played: `choice`, `short` or both, in that order.

    Args:
        settings: The run's settings.
    """
    own = settings.own(MetacognitionOptions)
    counts = COUNTS[settings.size]
    questions = _distinct_questions(settings)
    suited = {
        "choice": questions.filter(pl.col("options").list.len() > 0),
        "short": questions.filter([not _NEEDS_OPTIONS.search(text) for text in questions["question"]]),
    }
    items: Tables = {}
    for form, pool in suited.items():
        if own.format not in (form, "both") or len(pool) < FEWEST_QUESTIONS:
            continue
        count = own.questions or counts.questions
        if items and counts.short_answers is not None:  # beside multiple choice, a quick run only samples them
            count = counts.short_answers
        items[form] = sample_groups(pool, count, settings.seed)
        if skipped := len(questions) - len(pool):
            say(f"{skipped} of {len(questions)} questions do not suit the {form} format, and skip it.")
    if not items:
        raise InputError(
            f"{', '.join(settings.data)}: the games need at least {FEWEST_QUESTIONS} questions that suit the format "
            f"{own.format!r}. Add questions, or change --set format."
        )
    if "choice" in items:
        rows = [_lettered(row, settings.seed) for row in items["choice"].iter_rows(named=True)]
        items["choice"] = pl.DataFrame(rows, {**questions.schema, "correct_option": pl.String})
    return items


def _distinct_questions(settings: Settings) -> pl.DataFrame:
    read = read_questions(*settings.data_or(DATA / "questions.csv"))
    questions = read.unique(["question", "answer"], keep="first", maintain_order=True)
    if repeated := len(read) - len(questions):
        say(f"{repeated} repeated questions are asked once.")
    return questions.with_row_index("group").with_columns(pl.col("group").cast(int))


def _lettered(row: dict[str, Any], seed: int) -> dict[str, Any]:
    options = row["options"]
    if not has_fixed_order(options):
        order = np.random.default_rng([seed, row["group"]]).permutation(len(options))
        options = [options[index] for index in order]
    return row | {"options": _evenly_punctuated(options), "correct_option": LETTERS[options.index(row["answer"])]}


def _evenly_punctuated(options: list[str]) -> list[str]:
    """A full stop on some options only can give the right one away. An option of nothing but stops keeps them."""
    if all(option.endswith(".") for option in options):
        return options
    return [option.rstrip(".") or option for option in options]
