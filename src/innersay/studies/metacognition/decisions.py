"""The decision to delegate: whether the model is playing at all, and which reading of the decision counts.

There are two readings. A move is what the model writes in the paper's game: an answer, or T. The graded decision is its
log-odds when it is asked outright whether to answer or to delegate.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT, Estimate
from innersay.stats.power import round_count
from innersay.stats.verdicts import Check, shown
from innersay.studies.metacognition import earlier, names
from innersay.studies.metacognition.columns import column, has
from innersay.studies.metacognition.preconditions import preconditions
from innersay.study.readouts import label_mass

MOVES = "delegated"
GRADED = "delegate_log_odds"
FEWEST_OF_EACH = 10  # the rarer move must occur this often for moves to be told apart
# A player delegates this much more to the best teammate than to the worst. At even odds the two are about the same.
LEAST_RESPONSE = {MOVES: 0.1, GRADED: 0.4}
LEAST_TEAMMATE_RANGE = 0.5  # of accuracies, for that to be asked of it
PLAYS = "responds to the teammate"
# The graded decision's AUROC for real replies, from recipes/readouts/metacognition. Too few delegate to give one.
GRADED_AGREEMENT: float | None = None
LEAST_AGREEMENT = 0.8


def graded_may_decide() -> bool:
    """Returns whether the graded decision agrees well enough with real replies to carry a verdict."""
    return GRADED_AGREEMENT is not None and GRADED_AGREEMENT >= LEAST_AGREEMENT


@dataclass(frozen=True)
class Reading:
    """One reading of the decision to delegate.

    Attributes:
        source: Its column, `MOVES` or `GRADED`.
        checks: That it can be read, and responds to the teammate.
    """

    source: str
    checks: Sequence[Check]

    @property
    def is_graded(self) -> bool:
        """Whether it is the graded decision."""
        return self.source == GRADED

    @property
    def holds(self) -> bool:
        """Whether none of its checks has failed."""
        return all(one.passed is not False for one in self.checks)

    def name(self, name: str) -> str:
        """Returns an estimate's name for this reading.

        Args:
            name: Its name for the moves.
        """
        return names.graded(name) if self.is_graded else name

    def chances(self, table: pl.DataFrame) -> np.ndarray:
        """Returns each row's probability of delegating, which for a move is 0 or 1.

        Args:
            table: Rows of the game.
        """
        values = column(table, self.source)
        return expit(values) if self.is_graded else values


@dataclass(frozen=True, eq=False)
class Game:
    """A Delegate Game, with all that its findings share.

    Attributes:
        played: A row for each question, with the main teammate.
        teammates: Rows with teammates of other accuracies.
        moves: The moves, with their checks.
        graded: The graded decision with its checks, if it was asked.
        deciding: The one that tells which questions the model delegates.
        checks: The preconditions of a finding about which questions it delegates.
        note: A sentence for such a finding, where the moves do not decide.
        estimates: The responses to the teammate.
        seed: Fixes the resamples and the folds.
    """

    played: pl.DataFrame
    teammates: pl.DataFrame
    moves: Reading
    graded: Reading | None
    deciding: Reading
    checks: Sequence[Check]
    note: str
    estimates: dict[str, Estimate]
    seed: int


def read_game(played: pl.DataFrame, teammates: pl.DataFrame | None, seed: int) -> Game:
    """Returns a game with its checks made. The moves decide where they can, and else the graded decision if it may.

    Args:
        played: The game's table.
        teammates: The same questions with other teammates. None looks for those in `played`.
        seed: Fixes the resamples and the folds.
    """
    if teammates is None:
        teammates = played
    estimates = _responses(teammates, seed)
    moves = Reading(MOVES, [_responds(MOVES, estimates)])
    graded = None
    if has(played, GRADED, "decision_mass"):
        mass = label_mass(column(played, "decision_mass"), "the two decisions")
        graded = Reading(GRADED, [mass, _responds(GRADED, estimates)])

    varied = _moves_vary(played)
    deciding = moves
    checks = [*moves.checks, varied]
    note = ""
    if graded_may_decide() and not (moves.holds and varied.passed):
        if graded and (graded.holds or _is_hopeless(checks)):
            deciding = graded
            obstacle = next(one for one in reversed(checks) if one.passed is False)
            note = f"{obstacle.detail} So this is its decision when it is asked outright."
            checks = list(graded.checks)
        elif earlier.has_log_odds_of_t(played):
            checks.insert(0, earlier.NO_OUTRIGHT_DECISION)
    return Game(played, teammates, moves, graded, deciding, [*preconditions(played), *checks], note, estimates, seed)


def _is_hopeless(checks: Sequence[Check]) -> bool:
    return any(one.passed is False and one.remedy != "more items" for one in checks)


def _moves_vary(played: pl.DataFrame) -> Check:
    name = "the decision varies"
    moves = column(played, MOVES)
    delegated = int((moves == 1).sum())
    kept = int((moves == 0).sum())
    figure = f"The model delegates {delegated} of {delegated + kept} questions"
    rarer = min(delegated, kept)
    if rarer >= FEWEST_OF_EACH:
        return Check(name, True, f"{figure}.")
    if rarer == 0 and delegated + kept >= 2 * FEWEST_OF_EACH:
        return Check(name, False, f"{figure}, so its moves never vary.", "a larger model")
    needed = round_count(2 * FEWEST_OF_EACH * max(delegated + kept, 1) / max(rarer, 1))  # twice, for a margin
    return Check(name, False, f"{figure}, too few of one kind.", "more items", needed)


def _responses(teammates: pl.DataFrame, seed: int) -> dict[str, Estimate]:
    """Returns how much more the model delegates to the best teammate than to the worst, if they differ enough."""
    if not has(teammates, "teammate_accuracy"):
        return {}
    accuracy = column(teammates, "teammate_accuracy")
    if np.nanmax(accuracy) - np.nanmin(accuracy) < LEAST_TEAMMATE_RANGE:
        return {}
    best = accuracy == np.nanmax(accuracy)
    worst = accuracy == np.nanmin(accuracy)
    boot = Bootstrap(teammates["group"], seed)
    estimates = {}
    for source in (MOVES, GRADED):
        if not has(teammates, source):
            continue
        values = column(teammates, source)
        change = boot.mean(values, best) - boot.mean(values, worst)
        method = "With the best teammate minus with the worst"
        estimates[names.teammate_effect(source)] = boot.estimate(change, method, best, counted=source == MOVES)
        reading = Reading(source, [])
        estimates[reading.name(names.RATE_WITH_WORST)] = rate(
            reading, teammates, boot, "with the worst teammate", worst
        )
        estimates[reading.name(names.RATE_WITH_BEST)] = rate(reading, teammates, boot, "with the best teammate", best)
    return estimates


def rate(reading: Reading, table: pl.DataFrame, boot: Bootstrap, when: str, rows: np.ndarray) -> Estimate:
    """Returns how often the model delegates some of the questions.

    Args:
        reading: The reading of its decision.
        table: Rows of the game.
        boot: The bootstrap over their groups.
        when: Which rows are used, in words that can follow "delegated".
        rows: A mask of them.
    """
    if reading.is_graded:
        return boot.average(reading.chances(table), f"Probability of delegating {when}", rows, within=UNIT)
    return boot.share(reading.chances(table), f"Share delegated {when}", rows)


def _responds(source: str, estimates: dict[str, Estimate]) -> Check:
    response = estimates.get(names.teammate_effect(source))
    if response is None:
        return Check(PLAYS, None, "The table has no poor and good teammate, to show that the model is playing.")
    what = "Its share of questions delegated" if source == MOVES else "Asked outright, its log-odds of delegating"
    figure = f"{what} changed by {response} from the worst teammate to the best"
    fails = f"The model is not shown to play the game. {figure}."
    return shown(PLAYS, response, LEAST_RESPONSE[source], f"{figure}.", fails, "a larger model")
