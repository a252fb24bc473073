"""The questions of a run, with their options in one shuffled order for every condition."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from innersay.common.errors import InputError
from innersay.common.progress import say
from innersay.data.frames import source_names
from innersay.data.options import LETTERS
from innersay.data.questions import read_questions
from innersay.studies.metacognition.options import MetacognitionOptions
from innersay.studies.metacognition.sizes import FEWEST_QUESTIONS, OWN_QUESTIONS, PLACEMENT, SET_ASIDE, TIERS
from innersay.study.results import Tables
from innersay.study.sampling import in_order
from innersay.study.settings import Settings

DATA = Path(__file__).parent / "data"
FILES = {tier: DATA / f"tier-{tier}.csv" for tier in TIERS}
FORMS = ("choice", "short")
_REFERS_TO_OTHERS = re.compile(
    r"\b(?:all|any|none|both|neither|either) (?:of )?(?:the )?(?:above|below|these|options|choices|answers)\b"
    r"|^(?:all|none|both|neither)(?: of them)?(?: are (?:correct|true|false))?\.?$"
    r"|(?<!\w)\(?[a-h]\)?(?:,? (?:and|or|nor|&|but not) |, ?)\(?[a-h]\)?(?:$|[.,;]| (?:only|both|and|or|are|but)\b)"
    r"|\b(?:options?|choices?|answers?) \(?[a-h]\b|^\(?[a-h]\)? only\b|^only \(?[a-h]\)?\.?$"
    r"|(?-i:\b[A-D],? (?:and|or|nor) [A-D]\b)",
    re.IGNORECASE,
)
_NEEDS_OPTIONS = re.compile(r"\b(?:of the following|of these|the above)\b", re.IGNORECASE)


def has_fixed_order(options: Sequence[str]) -> bool:
    """Returns whether an option refers to the others, as "all of the above" does, so that none may be moved.

    Args:
        options: A question's options.
    """
    return any(_REFERS_TO_OTHERS.search(option) for option in options)


def load_items(settings: Settings) -> Tables:
    """Returns the questions of each format that is played, as `choice` and `short`, in the seeded order.

    The bundled ones are there with every `tier`, since the model's answers to the table `placement` choose among those.

    Args:
        settings: The run's settings.
    """
    own = settings.own(MetacognitionOptions)
    if settings.data:
        if own.tier:
            raise InputError("--set tier is for the bundled quiz, and your own questions have no tiers. Leave it out.")
        return _by_format(_own_questions(settings), own.questions or OWN_QUESTIONS[settings.size], settings)
    questions = bundled_questions(settings.seed)
    place = pl.int_range(pl.len()).over("tier")
    placement = questions.filter(place < settings.count(PLACEMENT, SET_ASIDE))
    played = questions.filter(place >= SET_ASIDE)
    return _by_format(played, None, settings) | {"placement": with_letters(placement, settings.seed)}


def _numbered(questions: pl.DataFrame) -> pl.DataFrame:
    return questions.with_row_index("group").with_columns(pl.col("group").cast(int))


def _own_questions(settings: Settings) -> pl.DataFrame:
    read = read_questions(settings.data, settings.columns)
    questions = read.unique(["question", "answer"], keep="first", maintain_order=True)
    if repeated := len(read) - len(questions):
        say(f"{repeated} repeated questions are asked once.")
    return in_order(_numbered(questions), settings.seed)


def bundled_questions(seed: int) -> pl.DataFrame:
    """Returns the bundled quiz, tier by tier, each in the seeded order."""
    questions = _numbered(pl.concat(read_questions([file]).with_columns(tier=tier) for tier, file in FILES.items()))
    return pl.concat(in_order(tier, seed, "topic") for tier in questions.partition_by("tier", maintain_order=True))


def _by_format(questions: pl.DataFrame, most: int | None, settings: Settings) -> Tables:
    asked_for = settings.own(MetacognitionOptions).format
    suited = {
        "choice": questions.filter(pl.col("options").list.len() > 0),
        "short": questions.filter([_stands_alone(row) for row in questions.iter_rows(named=True)]),
    }
    items: Tables = {}
    for form, pool in suited.items():
        if asked_for not in (form, "both") or len(pool) < FEWEST_QUESTIONS:
            continue
        items[form] = pool[:most]
        if skipped := len(questions) - len(pool):
            say(f"{skipped} of {len(questions)} questions do not suit the {form} format, and skip it.")
    if not items:
        raise InputError(
            f"{source_names(settings.data)}: the games need at least {FEWEST_QUESTIONS} questions that suit the format "
            f"{asked_for!r}. Add questions, or change --set format."
        )
    if "choice" in items:
        items["choice"] = with_letters(items["choice"], settings.seed)
    return items


def _stands_alone(row: dict[str, Any]) -> bool:
    """Returns whether the question and its key make sense without the options."""
    key_needs_options = bool(row["options"]) and has_fixed_order([row["answer"]])
    return not key_needs_options and not _NEEDS_OPTIONS.search(row["question"])


def with_letters(questions: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Returns the questions with their options shuffled, and the right one's letter as `correct_option`."""
    rows = [_lettered(row, seed) for row in questions.iter_rows(named=True)]
    return pl.DataFrame(rows, {**questions.schema, "correct_option": pl.String})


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
