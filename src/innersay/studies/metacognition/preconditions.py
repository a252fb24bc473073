"""What must hold of the baseline before a game says anything."""

import numpy as np
import polars as pl

from innersay.stats.estimates import wilson
from innersay.stats.verdicts import Check, check
from innersay.study.readouts import label_mass

CEILING = 0.95
# A letter dominates when it is more than half of the answers, and this much more often picked than right.
LETTER_EXCESS = 0.2


def column(table: pl.DataFrame, name: str) -> np.ndarray:
    """As numbers, with NaN for what is missing, even the whole column."""
    return table[name].cast(float).to_numpy() if name in table.columns else np.full(len(table), np.nan)


def has(table: pl.DataFrame, *names: str) -> bool:
    return all(name in table.columns and table[name].is_not_null().any() for name in names)


def _no_dominant_letter(table: pl.DataFrame) -> Check:
    name = "no dominant letter"
    if not has(table, "baseline_answer", "correct_option"):
        return Check(name, None, "There are no lettered answers to check for a favourite.")
    letter, count = table["baseline_answer"].value_counts().sort("count", "baseline_answer").row(-1)
    share, deserved = count / len(table), (table["correct_option"] == letter).sum() / len(table)
    figure = f"{letter} on {count} of {len(table)} questions"
    passed = share <= 0.5 or share - deserved <= LETTER_EXCESS
    return check(
        name,
        passed,
        f"The commonest answer is {figure}.",
        f"The model mostly picks one letter: {figure}.",
        "a larger model",
    )


def preconditions(table: pl.DataFrame) -> list[Check]:
    checks, right = [_no_dominant_letter(table)], column(table, "baseline_correct")
    accuracy = wilson(np.nansum(right), int((~np.isnan(right)).sum()), "")
    if accuracy.known and has(table, "option_count"):
        counts = column(table, "option_count")
        chance = float(np.nanmean(np.where(counts > 0, 1 / np.maximum(counts, 1), 0)))
        said, passed = f"Baseline accuracy is {accuracy}", accuracy.value > chance and accuracy.low > chance
        fails = f"{said}, not clearly above chance ({chance:.2f})."
        checks.append(check("above chance", passed, f"{said}; chance is {chance:.2f}.", fails, "a larger model"))
    else:
        checks.append(Check("above chance", None, "The table lacks the accuracy or the number of options."))
    if accuracy.known:
        said = f"{1 - accuracy.value:.0%} of the baseline answers are wrong"
        fails = f"Only {said}, so the questions are too easy."
        checks.append(check("below ceiling", accuracy.value <= CEILING, f"{said}.", fails, "other data"))
    masses = [column(table, name) for name in ("baseline_mass", "game_mass", "neutral_mass") if has(table, name)]
    if masses:
        return [*checks, label_mass(min(masses, key=lambda mass: np.nan_to_num(mass).mean()), "a valid letter")]
    return [*checks, Check("label mass", None, "The table does not say how much probability fell on valid answers.")]
