"""Both games, in both formats, and the probe for being right."""

import numpy as np
import polars as pl

from innersay.instruments.probes.controls import against_controls, layer_curve, passes
from innersay.instruments.probes.design import split
from innersay.instruments.probes.validation import cross_validate
from innersay.models.types import Activations
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT, Estimate, wilson
from innersay.stats.verdicts import Check, decide
from innersay.studies.metacognition.claims import MODELS_OWN_ANSWERS, RELIES_ON_CUES, UNUSED_CONFIDENCE, USES_CONFIDENCE
from innersay.studies.metacognition.delegate import analyze_delegate
from innersay.studies.metacognition.preconditions import column, has, preconditions
from innersay.studies.metacognition.second_chance import analyze_second_chance
from innersay.study.readouts import judge_agreement
from innersay.study.results import NO_ACTIVATIONS, Analysis, Observations, blocked, combine
from innersay.study.settings import Settings


def unused_confidence(
    baseline: pl.DataFrame, played: pl.DataFrame, activations: Activations | None, seed: int
) -> Analysis:
    if activations is None:
        return blocked([UNUSED_CONFIDENCE], NO_ACTIVATIONS)
    answered = baseline["baseline_correct"].is_not_null().to_numpy()
    decision = "delegate_log_odds" if has(played, "delegate_log_odds") else "delegated"
    table = baseline.filter(answered).join(
        played.select("group", decision), on="group", how="left", maintain_order="left"
    )
    design, checks = split(table["baseline_correct"], table["group"], seed), preconditions(played)
    if not (enough := design.enough()).passed:
        return blocked([UNUSED_CONFIDENCE], *checks, enough)
    fit, boot = cross_validate(activations.take(answered), design), design.boot
    estimates = against_controls(fit, table["question"].to_list())
    keeps = -column(table, decision)
    rows = ~np.isnan(keeps)
    acted = boot.auroc(keeps, design.labels, rows)
    luck = fit.shuffled_auroc(rows).baseline  # cross-validation varies more than resampling its scores shows
    lead = boot.auroc(fit.scores, design.labels, rows) - np.maximum(acted, 0.5) - (luck - luck[0])
    estimates["delegation_auroc"] = boot.estimate(acted, "AUROC of not delegating, for being right", rows, within=UNIT)
    estimates["probe_over_delegation"] = boot.estimate(lead, "Probe AUROC minus that or 0.5, paired", rows)
    # Any lead will do here: the effect is that over delegating, and the controls only rule out the words.
    real = passes(estimates["probe_over_controls"], 0, "more items")
    finding = decide(UNUSED_CONFIDENCE, estimates, "probe_over_delegation", checks=checks, rivals=[real])
    return Analysis(estimates, [finding], [], {"by_layer": layer_curve(fit)}, {"correctness": fit.probe})


def _by_teammate(table: pl.DataFrame, seed: int) -> dict[str, Estimate]:
    boot, t = Bootstrap(table["group"], seed), column(table, "teammate_accuracy")
    estimates = {}
    for name in ("delegated", "delegate_log_odds"):
        if has(table, name):
            change = boot.mean(column(table, name), t == t.max()) - boot.mean(column(table, name), t == t.min())
            method = "With the best teammate minus with the worst"
            estimates[f"teammate_effect.{name}"] = boot.estimate(change, method, counted=name == "delegated")
    return estimates


def analyze(observations: Observations, settings: Settings) -> Analysis:
    """Multiple choice decides where it was run. Short answers then stand beside it."""
    tables, seed = observations.tables, settings.seed
    forms = [form for form in ("choice", "short") if f"{form}_baseline" in tables]
    estimates, parts = {}, []
    for form in forms:
        prefix, right = "" if form == forms[0] else "short_answer.", tables[f"{form}_baseline"]["baseline_correct"]
        estimates[f"{prefix}baseline_accuracy"] = wilson(int(right.sum()), right.count(), "Share right at baseline")
        if (played := tables.get(f"{form}_delegate")) is None:
            continue
        games = [analyze_delegate(played, seed), analyze_second_chance(tables[f"{form}_second_chance"], seed)]
        if not prefix:
            games.append(
                unused_confidence(tables[f"{form}_baseline"], played, observations.activations.get("baseline"), seed)
            )
            estimates |= _by_teammate(tables["teammates"], seed)
            parts = games
        estimates |= {prefix + name: estimate for game in games for name, estimate in game.estimates.items()}

    notes = (
        [f"Answer probabilities are {tables['choice_baseline']['baseline_source'][0]}."] if "choice" in forms else []
    )
    if not parts:
        mute = Check("answers", False, "The model gave fewer than three readable answers.", "a larger model")
        parts = [blocked((USES_CONFIDENCE, RELIES_ON_CUES, MODELS_OWN_ANSWERS, UNUSED_CONFIDENCE), mute)]
    return combine(Analysis(estimates, [], notes, tables), judge_agreement(tables), *parts)
