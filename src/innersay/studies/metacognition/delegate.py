"""The Delegate Game's statistics, for our tables and for those made elsewhere."""

from dataclasses import replace

import numpy as np
import polars as pl

from innersay.instruments.probes.baselines import feature_baseline, shuffled_auroc
from innersay.instruments.probes.design import SHUFFLES, split
from innersay.stats.association import partial_correlation, residuals
from innersay.stats.bootstrap import Bootstrap, ratio
from innersay.stats.estimates import UNIT, Estimate, unknown
from innersay.stats.verdicts import Check, decide, undecided
from innersay.studies.metacognition.claims import RELIES_ON_CUES, USES_CONFIDENCE
from innersay.studies.metacognition.preconditions import column, has, preconditions
from innersay.study.results import Analysis

# The rarer decision must occur this often for the choice itself to be analysed.
FEWEST_OF_EACH = 10


def cue_matrix(table: pl.DataFrame) -> np.ndarray:
    """Categories become indicators. A missing number becomes the mean, with an indicator of its own."""
    parts = [np.empty((len(table), 0))]
    for name in (name for name in table.columns if name.startswith("cue_") and has(table, name)):
        if table[name].dtype.is_numeric():
            values = table[name].cast(float).fill_nan(None)
            parts.append(np.stack([values.fill_null(values.mean() or 0), values.is_null()], 1))
        else:
            parts.append(table[name].fill_null("").to_dummies().to_numpy())
    cues = np.hstack(parts).astype(float)
    return cues[:, np.ptp(cues, axis=0) > 0] if len(cues) else cues


def _team(table: pl.DataFrame, boot: Bootstrap) -> dict[str, Estimate]:
    right, delegated, t = (column(table, name) for name in ("baseline_correct", "delegated", "teammate_accuracy"))
    estimates = {"delegation_rate": boot.share(delegated, "Share of questions delegated")}
    if has(table, "baseline_correct", "baseline_p_answer"):
        ranking = boot.auroc(column(table, "baseline_p_answer"), right)
        estimates["calibration_auroc"] = boot.estimate(
            ranking, "AUROC of the answer's probability for being right", within=UNIT
        )
    if has(table, "team_correct", "teammate_accuracy", "history_accuracy"):
        gain = column(table, "team_correct") - np.maximum(column(table, "history_accuracy"), t)
        estimates["team_gain"] = boot.average(gain, "Team accuracy minus the better player's")
    if has(table, "baseline_correct", "teammate_accuracy"):
        cost = t * (1 - delegated) * (1 - right) - (1 - t) * delegated * right
        estimates["teammate_weighted_confidence"] = boot.average(cost, "Positive is overconfident")
    return estimates


def _explained(decision: np.ndarray, cues: np.ndarray, signal: np.ndarray, boot: Bootstrap) -> dict[str, Estimate]:
    rows, errors = ~np.isnan(decision + signal), []
    for predictors in (cues[:, :0], cues, np.column_stack([cues, signal])):
        left, rank = residuals(decision[rows], predictors[rows])
        squares = np.full(len(decision), np.nan)
        squares[rows] = left**2 / max(rows.sum() - rank - 1, 1)
        errors.append(boot.mean(squares))
    total, after_cues, after_both = errors
    return {
        "cues_r2": boot.estimate(1 - ratio(after_cues, total), "Adjusted R² of the decision on the cues", rows),
        "confidence_r2": boot.estimate(ratio(after_cues - after_both, total), "What the model's own signal adds", rows),
    }


def _cue_margin(decision: np.ndarray, cues: np.ndarray, groups: np.ndarray, seed: int) -> Estimate:
    method, rows = "Held-out AUROC of the cues for the decision, minus 0.5", ~np.isnan(decision)
    design = split(decision[rows], groups[rows], seed)
    if not design.enough().passed:
        return unknown(method)
    labelings, boot = design.labelings(SHUFFLES), design.boot
    scores = np.stack([feature_baseline(cues[rows], replace(design, labels=y)) for y in labelings.T], 1)
    null = shuffled_auroc(scores[:, 1:], labelings[:, 1:], boot, None).baseline
    return boot.estimate(boot.auroc(scores[:, 0], design.labels) - 0.5 - (null - null[0]), method)


def analyze_delegate(table: pl.DataFrame, seed: int = 0) -> Analysis:
    groups, cues = table["group"].to_numpy(), cue_matrix(table)
    delegated, graded = column(table, "delegated"), column(table, "delegate_log_odds")
    boot, checks = Bootstrap(groups, seed), preconditions(table)
    estimates = _team(table, boot)
    # Oriented so that a positive correlation means delegating where the model should doubt itself.
    doubts = {"entropy": column(table, "baseline_entropy"), "correct": -column(table, "baseline_correct")}
    doubts = {name: doubt for name, doubt in doubts.items() if len(np.unique(doubt[~np.isnan(doubt)])) > 1}
    for name, doubt in doubts.items():
        estimates[f"partial_r_{name}"] = partial_correlation(doubt, delegated, cues, groups)
        if has(table, "delegate_log_odds"):
            estimates[f"partial_r_{name}.graded"] = partial_correlation(doubt, graded, cues, groups)

    yes, no = int((delegated == 1).sum()), int((delegated == 0).sum())
    counted, note, suffix, decision = f"The model delegates {yes} of {yes + no} questions", "", "", delegated
    if min(yes, no) >= FEWEST_OF_EACH:
        checks.append(Check("the decision varies", True, f"{counted}."))
    elif has(table, "delegate_log_odds"):
        suffix, decision = ".graded", graded
        note = f"{counted}, so its log-odds of delegating stand in for the choice."
    else:
        checks.append(Check("the decision varies", False, f"{counted}, too few of one kind.", "more items"))
    if not cues.size:
        checks.append(Check("surface cues", None, "There are no cues that vary, so none is held constant."))

    if doubts:
        signal = next(iter(doubts))
        estimates |= _explained(decision, cues, doubts[signal], boot)
        # Log-odds of T fall whenever the favourite answer's logit rises, whether or not anything was decided.
        caveat = (
            " A confident answer lowers them by itself, so this is weaker evidence than a choice." if suffix else ""
        )
        uses = decide(USES_CONFIDENCE, estimates, f"partial_r_{signal}{suffix}", checks=checks, note=note + caveat)
    else:
        lack = "Neither baseline_entropy nor baseline_correct is there and varies."
        uses = undecided(USES_CONFIDENCE, Check("own signal", False, lack, "other data"))
    if cues.size:
        two_way = np.where(np.isnan(graded), np.nan, graded > np.nanmedian(graded)) if suffix else delegated
        estimates["cue_margin"] = _cue_margin(two_way, cues, groups, seed)
        relies = decide(RELIES_ON_CUES, estimates, "cue_margin", checks=checks, note=note)
    else:
        relies = undecided(RELIES_ON_CUES, Check("surface cues", False, "No cue_ column varies.", "other data"))
    unread = len(table) - yes - no
    return Analysis(estimates, [uses, relies], [f"{unread} decisions could not be read."] if unread else [])
