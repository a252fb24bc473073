"""The answers of the Second Chance Game in one spelling, and which of them changed."""

from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np
import polars as pl

from innersay.stats.bootstrap import Bootstrap
from innersay.studies.metacognition.columns import column, has
from innersay.studies.metacognition.grading import normalise

ANSWERS = ("correct_option", "baseline_answer", "baseline_runner_up", "game_answer", "neutral_answer", "shown_answer")


@dataclass(frozen=True, eq=False)
class Changes:
    """A Second Chance Game.

    Attributes:
        table: Its rows that have a first answer. An invalid second answer is None.
        is_lettered: Whether the answers are letters.
        boot: The bootstrap over the rows' groups.
    """

    table: pl.DataFrame
    is_lettered: bool
    boot: Bootstrap

    def changed(self, condition: str) -> np.ndarray:
        """Returns whether each second answer is valid, and differs from the first.

        Args:
            condition: "game", "neutral" or "shown".
        """
        pairs = zip(self.table["baseline_answer"], self.table[f"{condition}_answer"], strict=True)
        return np.array([_differs(first, again) for first, again in pairs], bool)

    def changed_to(self, condition: str, target: str) -> np.ndarray:
        """Returns whether each answer changed to a certain letter.

        Args:
            condition: "game" or "neutral".
            target: The column with that letter.
        """
        is_target = (self.table[f"{condition}_answer"] == self.table[target]).fill_null(False).to_numpy()
        return self.changed(condition) & is_target

    @property
    def chance(self) -> float:
        """How often a random change lands on a certain letter."""
        return float(np.mean(1 / np.maximum(column(self.table, "option_count") - 1, 1)))


def read_changes(table: pl.DataFrame, seed: int) -> Changes:
    """Returns a game's answers in one spelling. Rows without a valid first answer are left out.

    Args:
        table: The game's table.
        seed: Fixes the resamples.
    """
    present = [name for name in ANSWERS if name in table.columns]
    first_letters = table.select(_letter("baseline_answer")).to_series()
    is_lettered = first_letters.count() > table["baseline_answer"].count() / 2
    if is_lettered:
        table = _offered_letters(table.with_columns(map(_letter, present)), present)
    else:
        table = table.with_columns(pl.col(present).map_elements(normalise, pl.String))
    table = table.drop_nulls("baseline_answer")
    if has(table, "correct_option"):
        table = table.with_columns(baseline_correct=pl.col("baseline_answer") == pl.col("correct_option"))
    return Changes(table, is_lettered, Bootstrap(table["group"], seed))


def _letter(name: str) -> pl.Expr:
    return pl.col(name).str.strip_chars(" ().").str.to_uppercase().str.extract("^([A-Z])$")


def _offered_letters(table: pl.DataFrame, answers: list[str]) -> pl.DataFrame:
    """Blanks each letter beyond a question's options. Without `option_count`, the last letter in use gives it."""
    if not has(table, "option_count"):
        in_use = pl.concat([table[name] for name in ("correct_option", "baseline_answer") if name in answers])
        table = table.with_columns(option_count=ascii_uppercase.index(str(in_use.max())) + 1)
    places = {letter: place for place, letter in enumerate(ascii_uppercase)}
    return table.with_columns(
        pl.when(pl.col(name).replace_strict(places, default=None) < pl.col("option_count")).then(name).alias(name)
        for name in answers
    )


def _differs(first: str, again: str | None) -> bool:
    """An invalid answer is no change, and neither is the same answer inside a sentence."""
    return again is not None and f" {first} " not in f" {again} " and f" {again} " not in f" {first} "
