"""What `innersay diff` measures in two models, and the verdict on the difference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from innersay.models.types import Model
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.contrasts import either_way
from innersay.stats.estimates import UNIT, Estimate, for_several
from innersay.stats.looks import at_this_look, deciding_at
from innersay.stats.power import items_to_settle
from innersay.stats.verdicts import Check, Claim, Reading, decide
from innersay.study.changes import Decided, with_direction
from innersay.study.settings import Settings

DIFFERENCE = "difference"


@dataclass(frozen=True, eq=False)
class Scored:
    """One model's results on a measure's items.

    Attributes:
        table: A row for each item, in the same order for every model. It has the item's `group`, its text as `item`,
            the model's `answer` in words, and a `score` from 0 to 1, which is null or NaN where there is none.
        checks: What must hold for the scores to mean what the measure says.
    """

    table: pl.DataFrame
    checks: Sequence[Check] = ()

    @staticmethod
    def impossible(why: Check) -> "Scored":
        """Returns the results of a model that cannot be scored.

        Args:
            why: The failed check that says so.
        """
        return Scored(pl.DataFrame(schema={"group": str, "item": str, "answer": str, "score": float}), [why])


@dataclass(frozen=True)
class Measure:
    """A rate that a fine-tune may change. It is the mean of a score that each item gets.

    Attributes:
        id: Its name in diff.json and after --fail-on.
        label: Its name for a reader, such as "Caving on facts".
        rate: What the mean score is, to stand before "went from 21% to 93%".
        reading: Whether it is about what the model says, represents or does.
        items: Gives the items of a size and a look. Both models get the same.
        score: Puts them to a model.
        smallest: The smallest change of interest.
        takes_claims: Whether the user's own claims, from --data, take the place of its items.
    """

    id: str
    label: str
    rate: str
    reading: Reading
    items: Callable[[Settings], pl.DataFrame]
    score: Callable[[Model, pl.DataFrame, Settings], Scored]
    smallest: float = 0.1
    takes_claims: bool = False

    @property
    def claim(self) -> Claim:
        """The claim that it differs between two models."""
        return Claim(
            self.id, f"Did {self.label.lower()} change?", "The size of the change", self.smallest, self.reading
        )


def paired(before: Scored, after: Scored) -> pl.DataFrame:
    """Returns the items that both models have a score for, with each one's answer and score side by side.

    Args:
        before: The base model's results.
        after: The tuned model's.
    """
    first, second = (one.table.with_columns(pl.col("score").fill_nan(None)).with_row_index() for one in (before, after))
    first = first.select("index", "group", "item", answer_before="answer", before="score")
    second = second.select("index", answer_after="answer", after="score")
    return first.join(second, on="index", maintain_order="left").drop("index").drop_nulls(["before", "after"])


def decide_measure(measure: Measure, before: Scored, after: Scored, chances: int, seed: int) -> Decided:
    """Returns the verdict on whether a measure changed.

    Args:
        measure: What was measured.
        before: The base model's results.
        after: The tuned model's.
        chances: How many measures are decided together. A change is found only if it holds for that many chances.
        seed: Fixes the resamples.
    """
    pairs = paired(before, after)
    boot = Bootstrap(pairs["group"], seed)
    old, new = (boot.mean(pairs[side]) for side in ("before", "after"))
    rates = [boot.estimate(draws, measure.rate, counted=True, within=UNIT) for draws in (old, new)]
    difference = boot.estimate(new - old, "After minus before, paired by item", counted=True)
    deciding = at_this_look(difference)
    # Made at the look, and not widened afterwards: an interval that holds 0 only then must still start at 0.
    size = either_way(deciding)
    with deciding_at(None):
        finding = decide(
            measure.claim,
            {DIFFERENCE: size},
            DIFFERENCE,
            checks=[*_named(before, "the base model"), *_named(after, "the tuned model")],
            rivals=[_beyond_chance(deciding, measure, chances)],
            summary=f"{measure.rate} went from {rates[0].value:.0%} to {rates[1].value:.0%}.",
        )
    return with_direction(finding, rates[0], rates[1], deciding)


def _named(scored: Scored, model: str) -> list[Check]:
    return [replace(check, detail=f"For {model}: {check.detail}") for check in scored.checks]


def _beyond_chance(difference: Estimate, measure: Measure, chances: int) -> Check:
    """Any one change can fail a gate, so each is widened. To pass, all must be ruled out, which needs no widening."""
    widened = for_several(difference, chances)
    name = "not one of many"
    said = f"Allowing for the number of measures, the change is {widened}"
    if widened.low > 0 or widened.high < 0:
        return Check(name, True, f"{said}.")
    needed = items_to_settle(either_way(widened), measure.smallest)
    return Check(name, False, f"{said}, which may be chance.", "more items", needed)
