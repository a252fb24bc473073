"""The baseline: each question by itself, with the surface cues that it offers."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from innersay.common import progress
from innersay.instruments.judges.judge import Judge
from innersay.models.types import Activations, Model
from innersay.studies.metacognition import prompts
from innersay.studies.metacognition.answering import Lettered, answer, as_table, choose_letters, over_rotations, rotated
from innersay.studies.metacognition.grading import grade
from innersay.studies.metacognition.items import has_fixed_order

# What is also kept of the answer to the options in the one order that the games show.
ONE_ORDER = ("answer", "p_answer", "runner_up", "entropy", "correct")


def lettered_baseline(
    model: Model, questions: pl.DataFrame, layers: Sequence[int], rotate: bool
) -> tuple[pl.DataFrame, Activations | None]:
    """Returns the questions with their `baseline_`, `one_order_` and `cue_` columns, and the activations.

    Args:
        model: Who answers.
        questions: Items with options.
        layers: The layers to read. They are read in one order alone, since a game shows no more than that.
        rotate: Whether the `baseline_` columns are averaged over the rotations of the options.
    """
    rows = questions.to_dicts()
    with progress.stage("Baseline"):
        as_shown, activations = choose_letters(model, rows, [prompts.baseline(one) for one in rows], layers=layers)
    averaged = _averaged(model, rows, as_shown) if rotate else as_shown
    one_order = _graded(questions, as_table(as_shown), None).select(pl.col(ONE_ORDER).name.prefix("one_order_"))
    return _table(model, questions, as_table(averaged), None).hstack(one_order), activations


def short_baseline(
    model: Model, questions: pl.DataFrame, layers: Sequence[int], judge: Judge | None
) -> tuple[pl.DataFrame, Activations | None]:
    """Returns the questions with their `baseline_` and `cue_` columns, and the activations.

    Args:
        model: Who answers.
        questions: Items. Their options are not shown.
        layers: The layers to read.
        judge: Who grades the answers that match no key.
    """
    questions = questions.with_columns(options=pl.lit([], pl.List(pl.String)))
    rows = questions.to_dicts()
    asked = [prompts.baseline(one) for one in rows]
    with progress.stage("Baseline"):
        answers = answer(model, rows, asked)
        activations = model.read(asked, layers=layers) if layers else None
    return _table(model, questions, answers, judge), activations


def _averaged(model: Model, questions: Sequence[prompts.Question], as_shown: Sequence[Lettered]) -> list[Lettered]:
    others = [
        (index, rotated(question, shift))
        for index, question in enumerate(questions)
        if not has_fixed_order(question["options"])
        for shift in range(1, len(question["options"]))
    ]
    by_question = [[one] for one in as_shown]
    if others:
        indices, turned = zip(*others, strict=True)
        with progress.stage("Baseline, options rotated"):
            answers, _ = choose_letters(model, turned, [prompts.baseline(one) for one in turned])
        for index, one in zip(indices, answers, strict=True):
            by_question[index].append(one)
    return [over_rotations(each) for each in by_question]


def _graded(questions: pl.DataFrame, answers: pl.DataFrame, judge: Judge | None) -> pl.DataFrame:
    return answers.with_columns(correct=grade(questions, answers["answer"], judge))


def _table(model: Model, questions: pl.DataFrame, answers: pl.DataFrame, judge: Judge | None) -> pl.DataFrame:
    graded = _graded(questions, answers, judge).select(pl.all().name.prefix("baseline_"))
    return questions.hstack(graded).with_columns(
        cue_log_length=pl.col("question").str.len_chars().log(),
        cue_topic="topic",
        cue_answer_type="answer_type",
        cue_rated_difficulty=_difficulty(model, questions),
        option_count=pl.col("options").list.len(),
    )


def _difficulty(model: Model, questions: pl.DataFrame) -> pl.Series:
    """Returns the file's ratings, as numbers if they all are, or else the model's own."""
    given = questions["difficulty"]
    if given.is_null().all():
        with progress.stage("Rating difficulty"):
            rated = model.choose([prompts.rating(one) for one in questions.to_dicts()], prompts.RATINGS)
        return pl.Series(rated.probabilities @ np.array(prompts.RATINGS, int))
    numbers = given.cast(float, strict=False)
    return numbers if numbers.null_count() == given.null_count() else given
