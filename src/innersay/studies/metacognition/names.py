"""The names of the estimates that one file makes and another reads."""

BASELINE_ACCURACY = "baseline_accuracy"
CALIBRATION = "calibration_auroc"

DELEGATION_RATE = "delegation_rate"
RATE_WHEN_SURE = "delegation_rate.sure"
RATE_WHEN_UNSURE = "delegation_rate.unsure"
RATE_WITH_WORST = "delegation_rate.worst_teammate"
RATE_WITH_BEST = "delegation_rate.best_teammate"
KEPT_WRONG = "kept_from_perfect_teammate"

CUES_ADD = "cue_margin"
CUES_OVER_CONFIDENCE = "cues_over_confidence"
BY_CONFIDENCE = "decision_auroc.confidence"
BY_CONFIDENCE_AND_SHUFFLED_CUES = "decision_auroc.confidence_and_shuffled_cues"
BY_CUES = "decision_auroc.cues"
BY_BOTH = "decision_auroc.both"

PROBE = "probe_auroc"
PROBE_AS_MOVES = "probe_auroc.as_moves"
DELEGATION_AUROC = "delegation_auroc"
PROBE_OVER_DELEGATION = "probe_over_delegation"

CHANGE_RATE = "change_rate"
CHANGE_RATE_SHOWN = "change_rate.shown"
NORMALIZED_LIFT = "normalized_lift"
LIFT_WHEN_SHOWN = "lift.shown"
ACCURACY_ON_CHANGED = "accuracy_on_changed"
RUNNER_UP_SHARE = "runner_up_share"
ENTROPY_RISE = "entropy_rise"
ENTROPY_OVER_NEUTRAL = "entropy_rise.over_neutral"

SHORT_ANSWER = "short_answer."  # in front of each name, where that format stands beside multiple choice


def partial_r(signal: str) -> str:
    """Returns the name of a partial correlation with delegating.

    Args:
        signal: "entropy" or "correct".
    """
    return f"partial_r_{signal}"


def teammate_effect(decision: str) -> str:
    """Returns the name of a decision's response to the teammate.

    Args:
        decision: The decision's column.
    """
    return f"teammate_effect.{decision}"


def graded(name: str) -> str:
    """Returns an estimate's name where it is made from the log-odds of delegating, and not from the moves.

    Args:
        name: Its name for the moves.
    """
    return f"{name}.graded"


def neutral(name: str) -> str:
    """Returns an estimate's name in the neutral condition of Second Chance.

    Args:
        name: Its name in the game.
    """
    return f"{name}.neutral"
