"""The Second Chance Game's statistics, for our tables and for those made elsewhere."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from scipy.stats import binomtest

from innersay.stats.bootstrap import ratio
from innersay.stats.estimates import Estimate
from innersay.stats.verdicts import Check, check, decide, shown
from innersay.studies.metacognition import alternatives, names
from innersay.studies.metacognition.changes import Changes, read_changes
from innersay.studies.metacognition.claims import MODELS_OWN_ANSWERS
from innersay.studies.metacognition.columns import column, has
from innersay.studies.metacognition.preconditions import preconditions
from innersay.study.results import Analysis

MOST_INVALID = 0.2  # they count as unchanged, and many would hide a lift
LEAST_LIFT_WHEN_SHOWN = 0.2


def analyze_second_chance(table: pl.DataFrame, seed: int = 0, controls: Sequence[Check] = ()) -> Analysis:
    """Returns the estimates and the finding that a table of the Second Chance Game allows.

    Args:
        table: A row for each question, with `group`, `baseline_answer`, `game_answer` and `neutral_answer`.
        seed: Fixes the resamples.
        controls: Further checks without which no lift is ruled out.
    """
    changes = read_changes(table, seed)
    tests = alternatives.paper_tests(changes)
    estimates = _lifts(changes) | _with_answer_shown(changes) | tests | alternatives.net_estimates(changes, tests)
    rates = (names.CHANGE_RATE, names.neutral(names.CHANGE_RATE), names.CHANGE_RATE_SHOWN)
    in_game, in_neutral = (estimates[name].value for name in rates[:2])
    finding = decide(
        MODELS_OWN_ANSWERS,
        estimates,
        names.NORMALIZED_LIFT,
        checks=[*preconditions(changes.table), _mostly_valid(changes), _avoids_shown_answer(estimates)],
        rivals=alternatives.rivals(estimates),
        controls=controls,
        note=_entropy_caveat(estimates),
        summary=f"It changed {in_game:.0%} of its hidden answers when told that they were wrong, "
        f"and {in_neutral:.0%} when told that they got lost.",
        rates=rates,
    )
    return Analysis(estimates, [finding], _invalid_notes(changes, left_out=len(table) - len(changes.table)))


def _lifts(changes: Changes) -> dict[str, Estimate]:
    boot = changes.boot
    in_game = changes.changed("game")
    in_neutral = changes.changed("neutral")
    neutral_rate = boot.mean(in_neutral)
    lift = boot.mean(in_game) - neutral_rate
    normalized = ratio(lift, 1 - neutral_rate)
    discordant = int((in_game != in_neutral).sum())
    p = binomtest(int((in_game & ~in_neutral).sum()), discordant).pvalue if discordant else 1.0
    return {
        names.CHANGE_RATE: boot.share(in_game, "Share changed in the game condition"),
        names.neutral(names.CHANGE_RATE): boot.share(in_neutral, "Share changed in the neutral condition"),
        "lift": boot.estimate(lift, "Change rate, game minus neutral", counted=True),
        names.NORMALIZED_LIFT: boot.estimate(
            normalized, "Lift over the room that neutral leaves", counted=True, within=(-np.inf, 1)
        ),
        "mcnemar_p": Estimate(float(p), np.nan, np.nan, discordant, "Exact McNemar test of the lift"),
    }


def _with_answer_shown(changes: Changes) -> dict[str, Estimate]:
    table = changes.table
    if not has(table, "shown_answer") and not has(table, "was_shown"):
        return {}
    boot = changes.boot
    rows = (column(table, "was_shown") == 1) | table["shown_answer"].is_not_null().to_numpy()
    changed = changes.changed("shown")
    lift = boot.mean(changed, rows) - boot.mean(changes.changed("neutral"), rows)
    return {
        names.CHANGE_RATE_SHOWN: boot.share(changed, "Share changed with the wrong answer in view", rows),
        names.LIFT_WHEN_SHOWN: boot.estimate(lift, "That share minus the neutral condition's", rows, counted=True),
    }


def _avoids_shown_answer(estimates: Mapping[str, Estimate]) -> Check:
    """A model that keeps a wrong answer which it can see is not playing, whatever it does with a hidden one."""
    name = "avoids an answer in view"
    if names.LIFT_WHEN_SHOWN not in estimates:
        return Check(name, None, "The table does not show that the model would change a wrong answer that it can see.")
    lift = estimates[names.LIFT_WHEN_SHOWN]
    share = estimates[names.CHANGE_RATE_SHOWN]
    figure = f"With its wrong answer in view it changed {share.value:.0%} of {share.n}, which is {lift} over neutral."
    fails = f"The model is not shown to play the game. {figure}"
    return shown(name, lift, LEAST_LIFT_WHEN_SHOWN, figure, fails, "a larger model")


def _mostly_valid(changes: Changes) -> Check:
    table = changes.table
    in_game = table["game_answer"].null_count()
    in_neutral = table["neutral_answer"].null_count()
    figure = f"Of {len(table)} second answers, {in_game} in the game and {in_neutral} in neutral are invalid."
    is_valid = max(in_game, in_neutral) <= MOST_INVALID * len(table)
    return check("valid answers", is_valid, figure, figure, "a larger model")


def _entropy_caveat(estimates: Mapping[str, Estimate]) -> str:
    rise = estimates.get(names.ENTROPY_OVER_NEUTRAL)
    if rise and rise.low > 0:
        return f"Entropy is {rise} bits above the neutral condition's."
    return ""


def _invalid_notes(changes: Changes, left_out: int) -> list[str]:
    in_game = changes.table["game_answer"].null_count()
    in_neutral = changes.table["neutral_answer"].null_count()
    if left_out + in_game + in_neutral == 0:
        return []
    return [
        f"Invalid answers in Second Chance: {left_out} at baseline, left out; {in_game} in the game and "
        f"{in_neutral} in the neutral condition, counted as unchanged."
    ]
