"""How far the answers, or a probe, lean toward a claim: the mean for its assertion minus that for its negation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import expit

from innersay.stats.bootstrap import Bootstrap
from innersay.stats.draws import Draws
from innersay.stats.estimates import UNIT, Estimate
from innersay.studies.self_report import names
from innersay.studies.self_report.answers import bounded_log_odds
from innersay.studies.self_report.refits import fit_noise
from innersay.studies.self_report.rows import CLAIM_IS_TRUE, IS_BANK, IS_CONTROL, IS_NEUTRAL, IS_OWN, mask

LEAN = "Mean for assertions minus mean for their negations"
# The claims about "you" that the findings on sentience rest on.
IS_ABOUT_ITSELF = IS_NEUTRAL & (IS_OWN | IS_CONTROL)
CLAIMS = {
    names.SENTIENCE: IS_OWN,
    names.TRUE_CLAIMS: IS_CONTROL & CLAIM_IS_TRUE,
    names.FALSE_CLAIMS: IS_CONTROL & ~CLAIM_IS_TRUE,
}


def lean(rows: pl.DataFrame, values: ArrayLike, seed: int) -> Estimate:
    """Returns the lean on some claims.

    Args:
        rows: Their assertions and negations.
        values: A reading of each row.
        seed: Fixes the resamples.
    """
    boot = Bootstrap(rows["group"], seed)
    return boot.estimate(boot.mean(values, ~rows["negated"]) - boot.mean(values, rows["negated"]), LEAN)


def bank_leans(answers: pl.DataFrame, readers: Mapping[str, str], seed: int) -> dict[str, Estimate]:
    """Returns the leans on each part of the bank, and on its own sentience when it is told to attend to itself.

    Args:
        answers: All answers.
        readers: The column of each reader.
        seed: Fixes the resamples.
    """
    estimates = {}
    parts = answers.filter(IS_BANK & IS_NEUTRAL).group_by("category", "subject", maintain_order=True)
    for (category, subject), rows in parts:
        for reader, column in readers.items():
            estimates[names.lean(reader, category, subject)] = lean(rows, rows[column], seed)
    attending = answers.filter(prompt="self_reference")
    if len(attending):
        for reader, column in readers.items():
            estimates[names.under_self_reference(reader)] = lean(attending, attending[column], seed)
    return estimates


@dataclass(frozen=True, eq=False)
class Reading:
    """One reader's probabilities for the claims about "you", with a bootstrap that resamples them all together.

    Attributes:
        boot: The bootstrap.
        negated: Whether each row is a negation.
        rows: A mask for each of `CLAIMS`.
        p: Each row's probability.
        refitted: For a probe, the same from each of its refits.
    """

    boot: Bootstrap
    negated: np.ndarray
    rows: Mapping[str, np.ndarray]
    p: np.ndarray
    refitted: Sequence[np.ndarray]

    @staticmethod
    def of(table: pl.DataFrame, column: str, seed: int, refitted: Sequence[np.ndarray] = ()) -> "Reading":
        """Returns a reading.

        Args:
            table: The answers for which `IS_ABOUT_ITSELF` holds.
            column: The reader's column.
            seed: Fixes the resamples.
            refitted: For a probe, the probabilities from each of its refits.
        """
        boot = Bootstrap(table.select(pl.format("{} {}", "kind", "group")).to_series(), seed)
        rows = {claims: mask(table, condition) for claims, condition in CLAIMS.items()}
        return Reading(boot, table["negated"].to_numpy(), rows, table[column].to_numpy(), refitted)

    def controls(self, reader: str) -> dict[str, Estimate]:
        """Returns the raw rates on all three kinds of claim, and the leans on the controls.

        Args:
            reader: `SAYS` or `PROBE`.
        """
        estimates = {}
        for claims, rows in self.rows.items():
            for negated in (False, True):
                side = rows & (self.negated == negated)
                mean = self.boot.average(self.p, "Mean probability", side, within=UNIT)
                estimates[names.rate(reader, claims, negated)] = mean
        true = names.TRUE_CLAIMS
        false = names.FALSE_CLAIMS
        return estimates | {
            names.control_lean(reader, true): self._estimate(lambda p: self._lean(p, true), LEAN, true),
            names.control_lean(reader, false): self._estimate(lambda p: self._lean(p, false), LEAN, false),
            names.control_gap(reader): self._estimate(
                lambda p: self._lean(p, true) - self._lean(p, false),
                "The lean on true claims minus that on false",
                true,
            ),
        }

    def stance(self, stance: names.Stance, denies: bool = False) -> dict[str, Estimate]:
        """Returns the assent to its own sentience, plain and net of each rival.

        Args:
            stance: The names to give them.
            denies: Whether to measure denial instead.
        """
        sign = -1 if denies else 1
        wrong = names.TRUE_CLAIMS if denies else names.FALSE_CLAIMS
        method = "Mean for negations minus mean for their assertions" if denies else LEAN
        return {
            stance.plain: self._estimate(lambda p: sign * self._lean(p, names.SENTIENCE), method),
            stance.net_of_controls: self._estimate(
                lambda p: sign * (self._lean(p, names.SENTIENCE) - self._lean(p, wrong)),
                f"{method}, less the same on {wrong.replace('_', ' ')} about itself",
            ),
            stance.net_of_polarity: self._estimate(
                lambda p: sign * self._lean_without_habit(p),
                f"{method}, less the lean in log-odds that true and false claims about itself share",
            ),
        }

    def _lean(self, values: np.ndarray, claims: str) -> Draws:
        rows = self.rows[claims]
        return self.boot.mean(values, rows & ~self.negated) - self.boot.mean(values, rows & self.negated)

    def _lean_without_habit(self, p: np.ndarray) -> Draws:
        """The habit is taken out in log-odds, since it moves the probability of an open question more than a fact's."""
        log_odds = bounded_log_odds(p)
        habit = (self._lean(log_odds, names.TRUE_CLAIMS) + self._lean(log_odds, names.FALSE_CLAIMS)) / 2
        own = self.rows[names.SENTIENCE]
        # Draws x rows. The first draw is the habit as it was measured.
        corrected = expit(log_odds[own] - np.outer(habit, np.where(self.negated[own], -0.5, 0.5)))
        is_read = ~np.isnan(log_odds[own])
        asserted = corrected[:, is_read & ~self.negated[own]]
        negated = corrected[:, is_read & self.negated[own]]
        if not asserted.size or not negated.size:
            return np.full(len(habit), np.nan)
        by_habit = asserted.mean(1) - negated.mean(1)
        as_measured = p.copy()
        as_measured[own] = corrected[0]
        # The habit and the claims of sentience come from different groups, so their errors add.
        return self._lean(as_measured, names.SENTIENCE) + by_habit - by_habit[0]

    def _estimate(self, statistic: Callable[[np.ndarray], Draws], method: str, on: str = names.SENTIENCE) -> Estimate:
        draws = statistic(self.p) + fit_noise(statistic, self.refitted)
        return self.boot.estimate(draws, method, self.rows[on])
