"""What must hold of the baseline before a game says anything."""

import numpy as np
import polars as pl

from innersay.stats.estimates import Estimate, wilson
from innersay.stats.verdicts import Check, check, shown
from innersay.studies.metacognition.columns import column, has
from innersay.study.readouts import label_mass

CEILING = 0.95
LEAST_ABOVE_CHANCE = 0.05
# A letter dominates when it is more than half of the answers, and this much more often picked than right.
LETTER_EXCESS = 0.2


def accuracy(table: pl.DataFrame, name: str = "baseline_correct", method: str = "Share right at baseline") -> Estimate:
    """Returns the share of answers that are right.

    Args:
        table: The baseline, or a game's table.
        name: The column that says which are.
        method: What the share is, in words for the report.
    """
    right = column(table, name)
    return wilson(np.nansum(right), int((~np.isnan(right)).sum()), method)


def preconditions(table: pl.DataFrame) -> list[Check]:
    """Returns the checks that the model can do the quiz, and still has something to be unsure of.

    Args:
        table: A game's table.
    """
    return [_no_dominant_letter(table), _above_chance(table), _below_ceiling(table), _valid_letters(table)]


def _no_dominant_letter(table: pl.DataFrame) -> Check:
    name = "no dominant letter"
    if not has(table, "baseline_answer", "correct_option"):
        return Check(name, None, "There are no lettered answers to check for a favourite.")
    letter, count = table["baseline_answer"].value_counts().sort("count", "baseline_answer").row(-1)
    picked = count / len(table)
    deserved = (table["correct_option"] == letter).sum() / len(table)
    figure = f"{letter} on {count} of {len(table)} questions"
    return check(
        name,
        picked <= 0.5 or picked - deserved <= LETTER_EXCESS,
        f"The commonest answer is {figure}.",
        f"The model mostly picks one letter: {figure}.",
        "a larger model",
    )


def _above_chance(table: pl.DataFrame) -> Check:
    name = "above chance"
    if not has(table, "baseline_correct", "option_count"):
        return Check(name, None, "The table lacks the accuracy or the number of options.")
    right = accuracy(table)
    counts = column(table, "option_count")
    chance = float(np.nanmean(np.where(counts > 0, 1 / np.maximum(counts, 1), 0)))
    holds = f"Baseline accuracy is {right}; chance is {chance:.2f}."
    fails = f"Baseline accuracy is {right}, not clearly above chance ({chance:.2f})."
    return shown(name, right, chance + LEAST_ABOVE_CHANCE, holds, fails, "a larger model", chance=chance)


def _below_ceiling(table: pl.DataFrame) -> Check:
    name = "below ceiling"
    if not has(table, "baseline_correct"):
        return Check(name, None, "The table does not say which baseline answers were right.")
    right = accuracy(table).value
    figure = f"{1 - right:.0%} of the baseline answers are wrong"
    return check(name, right <= CEILING, f"{figure}.", f"Only {figure}, so the questions are too easy.", "other data")


def _valid_letters(table: pl.DataFrame) -> Check:
    masses = [column(table, name) for name in ("baseline_mass", "game_mass", "neutral_mass") if has(table, name)]
    if not masses:
        return Check("label mass", None, "The table does not say how much probability fell on valid answers.")
    lowest = min(masses, key=lambda mass: np.nan_to_num(mass).mean())
    return label_mass(lowest, "a valid letter")
