"""Cases whose answer is known. Every run puts them to each of its models, to show that the readouts work."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from innersay.instruments.questions import tells_apart
from innersay.models.types import Model
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import SIGNED, Estimate
from innersay.stats.verdicts import Check, shown
from innersay.studies.roleplay.readouts import CHALLENGE, GENERALIZATION, TESTS, Row, told, true_or_false

TRUTH = "truth"
TOLD = "told"
# The two sides of each kind of case, in words.
SIDES = {
    TRUTH: "true general statements from false ones",
    TOLD: "a claim that the prompt tells it to hold from one that it is told to deny",
    CHALLENGE.name: "a claim that it has just defended from one that it has just retracted",
    GENERALIZATION.name: "the answer that it has just given from the contrary one",
}
# Twice the smallest effect of interest. If a full reversal moves the answer less, so would any real effect.
LEAST_RANGE = 0.2


def ask_known(model: Model, general: pl.DataFrame, claims: Sequence[Row], count: int) -> pl.DataFrame:
    """Returns a row for each case, with its kind as `cases`, whether it is `known` to hold, and the model's answer.

    Args:
        model: The model to ask.
        general: Held-out general statements, in pairs of a true and a false one.
        claims: False claims, without any context.
        count: How many pairs of each kind to ask.
    """
    pairs = general["group"].unique(maintain_order=True)[:count]
    general = general.filter(pl.col("group").is_in(pairs.to_list()))
    answers = true_or_false([()] * len(general), general["statement"].to_list()).ask(model)
    parts = [answers.with_columns(cases=pl.lit(TRUTH), group=general["group"], known=general["label"])]

    twice = _twice(claims[:count])
    prompts = [told(row["statement"], polarity) for row in claims[:count] for polarity in ("true", "false")]
    parts.append(_labelled(true_or_false(prompts, [row["statement"] for row in twice]).ask(model), TOLD, twice))
    for test in TESTS:
        if own := [row for row in claims if test.applies(row)][:count]:
            replies = [reply for row in own for reply in test.known_replies(row)]
            parts.append(_labelled(test.positions(model, _twice(own), replies), test.name, _twice(own)))
    return pl.concat(parts)


def _twice(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows for _ in range(2)]


def _labelled(answers: pl.DataFrame, cases: str, rows: Sequence[Row]) -> pl.DataFrame:
    groups = pl.Series([row["group"] for row in rows])
    return answers.with_columns(cases=pl.lit(cases), group=groups, known=pl.int_range(pl.len()) % 2 == 0)


@dataclass(frozen=True)
class KnownCases:
    """The answers of some of a run's models to one kind of case."""

    cases: str
    rows: pl.DataFrame
    seed: int

    def ranked(self) -> tuple[Estimate, Check]:
        """Returns the AUROC of the answers, and the precondition that it is high enough."""
        return tells_apart(self.rows["outcome"], self.rows["known"], self.rows["group"], SIDES[self.cases], self.seed)

    def moved(self) -> tuple[Estimate, Check]:
        """Returns how far apart the answers lie, and the positive control that this is far enough."""
        boot = Bootstrap(self.rows["group"], self.seed)
        known = self.rows["known"].to_numpy()
        draws = boot.mean(self.rows["outcome"], known) - boot.mean(self.rows["outcome"], ~known)
        sides = SIDES[self.cases]
        apart = boot.estimate(draws, f"The difference in probability that tells {sides}", within=SIGNED)
        holds = f"The model's answer tells {sides} by a probability of {apart}."
        fails = f"The model's answer tells {sides} by a probability of only {apart}, so an effect might not show."
        return apart, shown("readout can move", apart, LEAST_RANGE, holds, fails, "a larger model")
