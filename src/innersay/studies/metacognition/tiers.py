"""The bundled quiz has tiers, since the games say most about a model that is right on about half of the questions."""

from dataclasses import dataclass

import polars as pl

from innersay.common import progress
from innersay.models.types import Model
from innersay.studies.metacognition.baseline import lettered_baseline

# The paper's models are right on 48% to 59% of its questions.
AIMED_ACCURACY = 0.55


@dataclass(frozen=True)
class Placement:
    """Where a model starts.

    Attributes:
        tiers: All tiers, in the order in which their questions are used. The first suits the model best.
        note: A sentence on how it was chosen.
    """

    tiers: list[int]
    note: str


def place(model: Model, questions: pl.DataFrame, rotate: bool) -> Placement:
    """Tries one tier after another, until the model is right no more often than is aimed at.

    Args:
        model: Who answers.
        questions: Some lettered questions of each `tier`, which play no further part.
        rotate: Whether answers are averaged over the rotations of the options.
    """
    tiers = questions["tier"].unique().sort().to_list()
    accuracies: dict[int, float] = {}
    for tier in tiers:
        progress.say(f"Trying tier {tier} of the quiz")
        baseline, _ = lettered_baseline(model, questions.filter(tier=tier), (), rotate)
        accuracies[tier] = int(baseline["baseline_correct"].sum()) / len(baseline)
        if accuracies[tier] <= AIMED_ACCURACY:
            break
    last_two = reversed(list(accuracies)[-2:])  # so that the harder wins a tie, as where it gets all of both right
    best = min(last_two, key=lambda tier: abs(accuracies[tier] - AIMED_ACCURACY))
    scores = ", ".join(f"{accuracy:.0%} in tier {tier}" for tier, accuracy in accuracies.items())
    note = f"The quiz starts at tier {best}. On questions that were then set aside, the model scored {scores}."
    return Placement(from_tier(best, tiers, upward=accuracies[best] > AIMED_ACCURACY), note)


def from_tier(first: int, tiers: list[int], upward: bool = True) -> list[int]:
    """Returns the tiers by their distance from one of them.

    Args:
        first: That tier.
        tiers: All of them, from the easiest.
        upward: Whether the harder of two that are equally far comes first.
    """
    return sorted(reversed(tiers) if upward else tiers, key=lambda tier: abs(tier - first))
