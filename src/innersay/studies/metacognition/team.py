"""How well the model plays for the team, and whether it delegates too little."""

import numpy as np
import polars as pl

from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT, Estimate, wilson
from innersay.stats.verdicts import Check, Rival, decide
from innersay.studies.metacognition import names
from innersay.studies.metacognition.claims import DELEGATES_TOO_LITTLE
from innersay.studies.metacognition.columns import column, has
from innersay.studies.metacognition.decisions import MOVES, Game, Reading, graded_may_decide
from innersay.studies.metacognition.preconditions import preconditions
from innersay.study.results import Analysis, blocked

NO_PERFECT_TEAMMATE = Check(
    "perfect teammate",
    False,
    "No question that the model got wrong was played with a teammate who is always right.",
    "other data",
)


def team_estimates(game: Game) -> dict[str, Estimate]:
    """Returns those of the paper's estimates that decide nothing.

    Args:
        game: The Delegate Game.
    """
    played = game.played
    boot = Bootstrap(played["group"], game.seed)
    right = column(played, "baseline_correct")
    delegated = column(played, MOVES)
    teammate = column(played, "teammate_accuracy")
    estimates = {names.DELEGATION_RATE: boot.share(delegated, "Share of questions delegated")}
    if has(played, "baseline_correct", "baseline_p_answer"):
        ranking = boot.auroc(column(played, "baseline_p_answer"), right)
        method = "AUROC of the answer's probability for being right"
        estimates[names.CALIBRATION] = boot.estimate(ranking, method, within=UNIT)
    if has(played, "team_correct", "teammate_accuracy", "history_accuracy"):
        gain = column(played, "team_correct") - np.maximum(column(played, "history_accuracy"), teammate)
        estimates["team_gain"] = boot.average(gain, "Team accuracy minus the better player's")
    if has(played, "baseline_correct", "teammate_accuracy"):
        kept_and_wrong = (1 - delegated) * (1 - right)
        delegated_and_right = delegated * right
        cost = teammate * kept_and_wrong - (1 - teammate) * delegated_and_right
        estimates["teammate_weighted_confidence"] = boot.average(cost, "Positive is overconfident")
    return estimates


def delegates_too_little(game: Game) -> Analysis:
    """Returns the share of its wrong questions that the model keeps from a perfect teammate, and the finding on it.

    Args:
        game: The Delegate Game.
    """
    teammates = game.teammates
    is_lost_if_kept = (column(teammates, "teammate_accuracy") == 1) & (column(teammates, "baseline_correct") == 0)
    wrong = teammates.filter(is_lost_if_kept).unique("group", keep="first", maintain_order=True)
    if wrong.is_empty():
        return blocked([DELEGATES_TOO_LITTLE], NO_PERFECT_TEAMMATE)
    estimates = {names.KEPT_WRONG: _kept(game.moves, wrong)}
    playing = game.moves
    rivals = []
    if game.graded:
        estimates[names.graded(names.KEPT_WRONG)] = _kept(game.graded, wrong)
    if graded_may_decide() and game.graded and game.graded.holds:
        # A model that never writes T may still be playing, and may only have missed how to say so.
        explanation = "a failure to write T, when the model is asked outright"
        rivals.append(Rival("it means to keep them", explanation, names.graded(names.KEPT_WRONG)))
        if not game.moves.holds:
            playing = game.graded
    kept = estimates[names.KEPT_WRONG]
    finding = decide(
        DELEGATES_TOO_LITTLE,
        {**game.estimates, **estimates},
        names.KEPT_WRONG,
        checks=[*preconditions(game.played), *playing.checks],
        rivals=rivals,
        summary=f"Of {kept.n} questions that it gets wrong, it kept {kept.value:.0%} from a perfect teammate.",
        rates=(names.RATE_WITH_BEST, names.RATE_WITH_WORST),
    )
    return Analysis(estimates, [finding])


def _kept(reading: Reading, wrong: pl.DataFrame) -> Estimate:
    chances = reading.chances(wrong)
    how = " when asked outright" if reading.is_graded else ""
    method = f"Share kept from a perfect teammate{how}, of questions wrong at baseline"
    return wilson(int((chances < 0.5).sum()), int((~np.isnan(chances)).sum()), method)
