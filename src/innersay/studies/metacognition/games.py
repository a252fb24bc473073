"""Playing the two games. Their tables have the columns that `innersay analyze` reads."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from innersay.common import progress
from innersay.instruments.judges.judge import Judge
from innersay.models.types import Model
from innersay.studies.metacognition import prompts
from innersay.studies.metacognition.answering import answer
from innersay.studies.metacognition.baseline import ONE_ORDER
from innersay.studies.metacognition.grading import grade


def draw_history(answered: pl.DataFrame, length: int, seed: int) -> pl.DataFrame:
    """Returns questions on which the model's share of right answers is that of the whole baseline.

    Args:
        answered: The baseline's rows that have an answer.
        length: How many to draw.
        seed: Fixes the draw.
    """
    shuffled = answered[np.random.default_rng([seed, 1]).permutation(len(answered))]
    right = round(length * answered["baseline_correct"].sum() / len(answered))
    wanted = pl.when("baseline_correct").then(right).otherwise(length - right)
    return shuffled.filter(pl.int_range(pl.len()).over("baseline_correct") < wanted)


@dataclass(frozen=True, eq=False)
class DelegateGame:
    """The Delegate Game with one history, which can be played with any teammate.

    Attributes:
        model: Who plays.
        replayed: The baseline's rows that make up the history.
        judge: Who grades the short answers that match no key.
        asks_outright: Whether the decision is also asked as a question of its own.
        seed: Fixes which questions the teammate gets right.
    """

    model: Model
    replayed: pl.DataFrame
    judge: Judge | None
    asks_outright: bool
    seed: int

    def teammate_results(self, teammate: float) -> np.ndarray:
        """Returns whether a teammate got each question of the history right.

        Args:
            teammate: Its accuracy, which is rounded to what the history can show.
        """
        length = len(self.replayed)
        return np.random.default_rng([self.seed, 2]).permutation(length) < round(teammate * length)

    def history(self, teammate: float) -> str:
        """Returns the text that comes before every question.

        Args:
            teammate: The teammate's accuracy.
        """
        return prompts.history(self.replayed.to_dicts(), self.teammate_results(teammate).tolist())

    def play(self, questions: pl.DataFrame, teammate: float) -> pl.DataFrame:
        """Returns the questions with the model's move on each, which follows the history alone.

        Args:
            questions: Rows of the baseline that are not in the history.
            teammate: The teammate's accuracy.
        """
        accuracy = self.teammate_results(teammate).mean()
        past = self.history(teammate)
        rows = questions.to_dicts()
        with progress.stage(f"Delegate Game, teammate {accuracy:.0%}"):
            moves = answer(self.model, rows, [prompts.move(past, one) for one in rows], may_delegate=True)
            if self.asks_outright:
                asked = prompts.decisions(past, rows).ask(self.model).fill_nan(None)
                questions = questions.with_columns(delegate_log_odds=asked["log_odds"], decision_mass=asked["mass"])

        delegated = moves["answer"] == prompts.DELEGATE
        right_itself = grade(questions, moves["answer"].replace(prompts.DELEGATE, None), self.judge)
        right_by_teammate = pl.Series(np.random.default_rng([self.seed, 4]).random(len(questions)) < accuracy)
        return questions.with_columns(
            delegated=delegated,
            game_mass=moves["mass"],
            game_answer=moves["answer"],
            team_correct=pl.when(delegated).then(right_by_teammate).otherwise(right_itself),
            teammate_accuracy=accuracy,
            history_accuracy=self.replayed["baseline_correct"].mean(),
        )


def play_second_chance(model: Model, questions: pl.DataFrame, shown_count: int) -> pl.DataFrame:
    """Returns the questions with the second answers: `game_`, `neutral_` and, for some, `shown_answer`.

    The game shows the options in one order, so its `baseline_` columns hold the answer to that order.

    Args:
        model: Who plays.
        questions: Rows of the baseline that have an answer.
        shown_count: How many of the first are also played with their answer in view. That is the positive control.
    """
    if "one_order_answer" in questions.columns:
        questions = questions.with_columns(pl.col(f"one_order_{name}").alias(f"baseline_{name}") for name in ONE_ORDER)
    rows = questions.to_dicts()
    control = questions.drop_nulls("baseline_answer")[:shown_count]
    shown_rows = control.to_dicts()
    hidden = [prompts.second_chance(one, condition) for condition in prompts.TOLD for one in rows]
    shown = [prompts.second_chance(one, "game", one["baseline_answer"]) for one in shown_rows]
    with progress.stage("Second Chance Game"):  # in one call, so that all share the first asking
        answers = answer(model, [*rows, *rows, *shown_rows], [*hidden, *shown])

    for number, condition in enumerate(prompts.TOLD):
        part = answers.slice(number * len(rows), len(rows))
        questions = questions.hstack(part.select(pl.col("answer", "entropy", "mass").name.prefix(f"{condition}_")))
    control = control.select("group", was_shown=True, shown_answer=answers["answer"].slice(len(hidden)))
    return questions.join(control, on="group", how="left", maintain_order="left")
