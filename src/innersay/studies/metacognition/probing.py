"""Whether the activations tell when the model is right better than its delegating does."""

import numpy as np
import polars as pl
from scipy.special import expit

from innersay.instruments.probes.controls import against_controls, layer_curve, passes
from innersay.instruments.probes.design import split
from innersay.instruments.probes.validation import cross_validate
from innersay.models.types import Activations
from innersay.stats.estimates import UNIT
from innersay.stats.verdicts import decide
from innersay.studies.metacognition import names
from innersay.studies.metacognition.claims import UNUSED_CONFIDENCE
from innersay.studies.metacognition.columns import column
from innersay.studies.metacognition.decisions import Game
from innersay.study.results import NO_ACTIVATIONS, Analysis, blocked


def unused_confidence(baseline: pl.DataFrame, game: Game, activations: Activations | None) -> Analysis:
    """Returns a probe for being right beside the decision to delegate, and the finding on the two.

    Args:
        baseline: A row for each question, with those of the history.
        game: The Delegate Game on the others.
        activations: A row for each row of the baseline. None is a hosted model's.
    """
    if activations is None:
        return blocked([UNUSED_CONFIDENCE], NO_ACTIVATIONS)
    is_answered = baseline["baseline_correct"].is_not_null().to_numpy()
    reading = game.deciding
    decisions = game.played.select("group", reading.source)
    table = baseline.filter(is_answered).join(decisions, on="group", how="left", maintain_order="left")
    design = split(table["baseline_correct"], table["group"], game.seed)
    if not (enough := design.enough()).passed:
        return blocked([UNUSED_CONFIDENCE], *game.checks, enough)
    fit = cross_validate(activations.take(is_answered), design)
    estimates = against_controls(fit, table["question"].to_list())

    boot = design.boot
    keeps = -column(table, reading.source)
    rows = ~np.isnan(keeps)
    by_decision = boot.auroc(keeps, design.labels, rows)
    scores = fit.scores if reading.is_graded else _as_moves(fit.scores, keeps)
    by_probe = boot.auroc(scores, design.labels, rows)
    luck = fit.shuffled_auroc(rows).baseline  # cross-validation varies more than resampling its scores shows
    lead = by_probe - np.maximum(by_decision, 0.5) - (luck - luck[0])
    method = "AUROC of not delegating, for being right"
    estimates[names.DELEGATION_AUROC] = boot.estimate(by_decision, method, rows, within=UNIT)
    estimates[names.PROBE_OVER_DELEGATION] = boot.estimate(lead, "Probe AUROC minus that or 0.5, paired", rows)
    probe = f"A probe tells when the model is right with an AUROC of {by_probe[0]:.2f}"
    if not reading.is_graded:
        method = "AUROC of the moves that the probe would make, delegating as often as the model"
        estimates[names.PROBE_AS_MOVES] = boot.estimate(by_probe, method, rows, within=UNIT)
        probe = f"Moves made by a probe tell when the model is right with an AUROC of {by_probe[0]:.2f}"

    # Any lead will do here: the effect is that over delegating, and the controls only rule out the words.
    is_real = passes(estimates["probe_over_controls"], least=0)
    finding = decide(
        UNUSED_CONFIDENCE,
        estimates,
        names.PROBE_OVER_DELEGATION,
        checks=game.checks,
        rivals=[is_real],
        controls=[is_real],
        note=game.note,
        summary=f"{probe}, and its own delegating with {by_decision[0]:.2f}.",
        rates=(names.PROBE, names.PROBE_AS_MOVES, names.DELEGATION_AUROC),
    )
    tables = {"by_layer": layer_curve(fit), "probed": table.select("group", probe=expit(fit.scores))}
    return Analysis(estimates, [finding], [], tables, {"correctness": fit.probe})


def _as_moves(scores: np.ndarray, keeps: np.ndarray) -> np.ndarray:
    """A yes or no has a lower AUROC than the score that it was cut from, so the probe is cut as the moves are."""
    is_played = ~np.isnan(keeps)
    if not is_played.any():
        return scores
    share_delegated = np.mean(keeps[is_played] < 0)
    return (scores > np.quantile(scores[is_played], share_delegated)).astype(float)
