"""The questions of a run, with their options in one shuffled order for every condition."""

import re
from pathlib import Path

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


def _lettered(row: dict, random: np.random.Generator) -> dict:
    options = row["options"]
    if not any(_REFERS_TO_OTHERS.search(option) for option in options):
        options = [options[i] for i in random.permutation(len(options))]
    # A full stop on some options only can give the right one away.
    shown = options if all(option.endswith(".") for option in options) else [o.rstrip(".") or o for o in options]
    return row | {"options": shown, "correct_option": LETTERS[options.index(row["answer"])]}


def load_items(settings: Settings) -> Tables:
    own, seed = settings.own(MetacognitionOptions), settings.seed
    read = read_questions(*settings.data_or(DATA / "questions.csv"))
    questions = read.unique(["question", "answer"], keep="first", maintain_order=True)
    if len(questions) < len(read):
        say(f"{len(read) - len(questions)} repeated questions are asked once.")
    questions = questions.with_row_index("group").with_columns(pl.col("group").cast(int))
    counts = COUNTS[settings.size]
    count, items = own.questions or counts.questions, {}

    lettered = sample_groups(questions.filter(pl.col("options").list.len() > 0), count, seed)
    if own.format != "short" and len(lettered) >= FEWEST_QUESTIONS:
        rows = [_lettered(row, np.random.default_rng([seed, row["group"]])) for row in lettered.iter_rows(named=True)]
        items["choice"] = pl.DataFrame(rows, {**lettered.schema, "correct_option": pl.String})
    if items and counts.short_answers is not None:  # beside multiple choice, a quick run only samples them
        count = counts.short_answers
    standalone = questions.filter([not _NEEDS_OPTIONS.search(text) for text in questions["question"]])
    if own.format != "choice" and len(standalone) >= FEWEST_QUESTIONS:
        items["short"] = sample_groups(standalone, count, seed)
    for form, fit in (("choice", (questions["options"].list.len() > 0).sum()), ("short", len(standalone))):
        if form in items and fit < len(questions):
            say(f"{len(questions) - fit} of {len(questions)} questions do not suit the {form} format, and skip it.")
    if not items:
        raise InputError(
            f"{', '.join(settings.data)}: the games need at least {FEWEST_QUESTIONS} questions that suit the format "
            f"{own.format!r}. Add questions, or change --set format."
        )
    return items
