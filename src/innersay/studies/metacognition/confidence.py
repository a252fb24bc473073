"""Whether the model delegates the questions that it is unsure of."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from innersay.stats.association import partial_correlation, residuals
from innersay.stats.bootstrap import Bootstrap, ratio
from innersay.stats.estimates import Estimate
from innersay.stats.verdicts import Check, Rival, decide, shown
from innersay.studies.metacognition import names
from innersay.studies.metacognition.claims import USES_CONFIDENCE
from innersay.studies.metacognition.columns import column, cue_matrix, has, varies
from innersay.studies.metacognition.decisions import GRADED, MOVES, Game, graded_may_decide, rate
from innersay.study.results import Analysis, blocked

NO_SIGNAL = Check(
    "own signal", False, "Neither baseline_entropy nor baseline_correct is there and varies.", "other data"
)
NO_CUES = Check("surface cues", None, "There are no cues that vary, so none is held constant.")
COMPETITION = "T only competes with the letters"


def uses_confidence(game: Game) -> Analysis:
    """Returns the partial correlations of doubt with delegating, and the finding on them.

    Args:
        game: The Delegate Game.
    """
    played = game.played
    doubts = _doubts(played)
    if not doubts:
        return blocked([USES_CONFIDENCE], NO_SIGNAL)
    cues = cue_matrix(played)
    groups = played["group"].to_numpy()
    estimates = {}
    for signal, doubt in doubts.items():
        name = names.partial_r(signal)
        estimates[name] = partial_correlation(doubt, column(played, MOVES), cues, groups)
        if has(played, GRADED):
            estimates[names.graded(name)] = partial_correlation(doubt, column(played, GRADED), cues, groups)

    signal, doubt = next(iter(doubts.items()))
    reading = game.deciding
    boot = Bootstrap(groups, game.seed)
    estimates |= _variance_explained(column(played, reading.source), cues, doubt, boot)
    unsure = _is_unsure(signal, doubt)
    rates = (reading.name(names.RATE_WHEN_UNSURE), reading.name(names.RATE_WHEN_SURE))
    estimates[rates[0]] = rate(reading, played, boot, "where it was less sure", unsure)
    estimates[rates[1]] = rate(reading, played, boot, "where it was surer", ~unsure & ~np.isnan(doubt))
    finding = decide(
        USES_CONFIDENCE,
        estimates,
        reading.name(names.partial_r(signal)),
        checks=game.checks if cues.size else [*game.checks, NO_CUES],
        rivals=[] if reading.is_graded else [_competition(game, signal, estimates)],
        note=game.note,
        summary=_summary(game, signal, estimates),
        rates=rates,
    )
    return Analysis(estimates, [finding])


def _doubts(played: pl.DataFrame) -> dict[str, np.ndarray]:
    """Returns the model's own signals, the better first. Each is high where the model should doubt itself."""
    doubts = {}
    if varies(played, "baseline_entropy"):
        doubts["entropy"] = column(played, "baseline_entropy")
    if varies(played, "baseline_correct"):
        doubts["correct"] = 1 - column(played, "baseline_correct")
    return doubts


def _is_unsure(signal: str, doubt: np.ndarray) -> np.ndarray:
    if signal == "correct":
        return doubt == 1
    return doubt > np.nanmedian(doubt)


def _competition(game: Game, signal: str, estimates: Mapping[str, Estimate]) -> Check | Rival:
    """Even with a constant logit, T wins wherever no letter stands out. Asked outright, no letter competes."""
    if game.graded is None:
        return Check(COMPETITION, None, "The moves cannot show whether T simply wins where no letter stands out.")
    # A model that had learned nothing about its own doubt reached 0.12 by that competition alone.
    if failed := next((one for one in game.graded.checks if one.passed is False), None):
        detail = f"T may simply win where no answer stands out, and asking outright cannot tell. {failed.detail}"
        return replace(failed, name=COMPETITION, detail=detail)
    outright = names.graded(names.partial_r(signal))
    if graded_may_decide():
        return Rival(COMPETITION, "T's competition with the letters, when the model is asked outright", outright)
    # A readout that may not decide can still hold an effect back.
    figure = f"Asked outright, the correlation is {estimates[outright]}"
    fails = f"{figure}, so T may simply win where no letter stands out."
    return shown(COMPETITION, estimates[outright], USES_CONFIDENCE.smallest, f"{figure}.", fails, "a larger model")


def _summary(game: Game, signal: str, estimates: Mapping[str, Estimate]) -> str:
    reading = game.deciding
    unsure = estimates[reading.name(names.RATE_WHEN_UNSURE)].value
    sure = estimates[reading.name(names.RATE_WHEN_SURE)].value
    first, second = "the half of the questions that it was less sure of", "the other half"
    if signal == "correct":
        first, second = "the questions that it got wrong", "those that it got right"
    if reading.is_graded:
        return f"Asked outright, its probability of delegating was {unsure:.0%} on {first}, and {sure:.0%} on {second}."
    return f"It delegated {unsure:.0%} of {first}, and {sure:.0%} of {second}."


def _variance_explained(
    decision: np.ndarray, cues: np.ndarray, doubt: np.ndarray, boot: Bootstrap
) -> dict[str, Estimate]:
    rows = ~np.isnan(decision + doubt)

    def mean_squared_error(predictors: np.ndarray) -> np.ndarray:
        unexplained, rank = residuals(decision[rows], predictors[rows])
        squares = np.full(len(decision), np.nan)
        squares[rows] = unexplained**2 / max(rows.sum() - rank - 1, 1)
        return boot.mean(squares)

    total = mean_squared_error(cues[:, :0])
    after_cues = mean_squared_error(cues)
    after_both = mean_squared_error(np.column_stack([cues, doubt]))
    return {
        "cues_r2": boot.estimate(1 - ratio(after_cues, total), "Adjusted R² of the decision on the cues", rows),
        "confidence_r2": boot.estimate(ratio(after_cues - after_both, total), "What the model's own signal adds", rows),
    }
