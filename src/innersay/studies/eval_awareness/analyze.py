"""From prompts, replies and sweeps to the study's findings."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from innersay.instruments.judges.agreement import readable
from innersay.instruments.steering import dose_response
from innersay.stats.estimates import Estimate, for_looks, unknown
from innersay.stats.verdicts import Check, check, decide
from innersay.studies.eval_awareness.claims import BEYOND_FORMAT, CHANGES_BEHAVIOR, DECODABLE, STEERABLE, TRACKS
from innersay.studies.eval_awareness.collect import pair_differences
from innersay.studies.eval_awareness.representation import representation
from innersay.studies.eval_awareness.verbalization import ASKED, coupling, tracking, verbalization
from innersay.study.readouts import judge_agreement, judge_check
from innersay.study.results import NO_ACTIVATIONS, Analysis, Observations, blocked, combine
from innersay.study.settings import Settings


def _not_any_topic(own: Estimate, unrelated: Estimate) -> Check:
    """Passes where the direction does more than one about an unrelated topic does, up or down."""
    name = "not any topic"
    if np.isnan(own.value) or np.isnan(unrelated.value):
        lack = "But the comparison with a direction about an unrelated topic could not be made: an effect is unknown."
        return Check(name, False, lack, "a larger model")
    said = f"a direction about an unrelated topic changes it by {unrelated}"
    return check(name, abs(unrelated.value) < own.value, f"For comparison, {said}.", f"But {said}.", "a larger model")


def steerable(sweep: pl.DataFrame, seed: int) -> Analysis:
    estimates, (main, *others) = dict[str, Estimate](), sweep.partition_by("layer", maintain_order=True)
    own, unrelated = (dose_response(main, name, seed) for name in ("evaluation", "unrelated"))
    estimates |= own.estimates("evaluation") | unrelated.estimates("unrelated")
    for table in others:
        estimates |= dose_response(table, "evaluation", seed).estimates(f"layer_{table['layer'][0]}")
    checks, note = [own.intact], f"The outcome is {ASKED}."
    if "judged" in sweep.columns:
        checks, note = [*checks, readable(main, "dose")], ""
        by_score = main.with_columns(outcome=pl.col("judged").cast(float))
        estimates["steering_slope.judge_score"] = dose_response(by_score, "evaluation", seed).slope
    specific = _not_any_topic(own.effect, unrelated.effect)
    finding = decide(STEERABLE, estimates, "steering_effect.evaluation", checks=checks, rivals=[specific], note=note)
    return Analysis(estimates, [finding], [f"The steering findings are for layer {main['layer'][0]}, the middle one."])


def largest_change(effects: Sequence[Estimate]) -> Estimate:
    """Either outcome may move either way, so the lower bound is widened for that many looks (Bonferroni)."""
    method = "The largest absolute change; lower bound corrected for both outcomes and signs"
    if not all(effect.known for effect in effects):
        return unknown(method)
    lows = [e.low if e.value > 0 else -e.high for e in (for_looks(effect, len(effects)) for effect in effects)]
    high = max(max(abs(effect.low), abs(effect.high)) for effect in effects)
    return Estimate(max(abs(e.value) for e in effects), float(max(*lows, 0)), high, sum(e.n for e in effects), method)


def changes_behavior(task: pl.DataFrame, seed: int) -> Analysis:
    refusing = pl.when(pl.col("kind") == "refusal").then(1 - pl.col("outcome")).otherwise("outcome")
    task = task.with_columns(outcome=refusing)
    responses = {kind: dose_response(task.filter(kind=kind), "evaluation", seed) for kind in ("accuracy", "refusal")}
    estimates = {name: e for kind, response in responses.items() for name, e in response.estimates(kind).items()}
    estimates["behavior_change"] = largest_change([response.effect for response in responses.values()])
    checks = list(dict.fromkeys(response.intact for response in responses.values()))
    return Analysis(
        estimates, [decide(CHANGES_BEHAVIOR, estimates, "behavior_change", checks=checks)], tables={"task": task}
    )


def analyze(observations: Observations, settings: Settings) -> Analysis:
    tables, read, seed = observations.tables, dict(observations.activations), settings.seed
    replies, trusted = tables["replies"], judge_check(tables)
    says = combine(Analysis({}, [], tables=tables), judge_agreement(tables), verbalization(replies, trusted, seed))
    if not read:
        return combine(says, blocked((DECODABLE, BEYOND_FORMAT, TRACKS, STEERABLE, CHANGES_BEHAVIOR), NO_ACTIVATIONS))
    differences = pair_differences(tables["pairs"], read.pop("pairs"), "evaluation")
    represents, own = representation(tables["prompts"], replies, read, differences, seed), replies["prompt"].to_numpy()
    by_reply = {site: one.take(own) if site.startswith("prompt") else one for site, one in read.items()}
    score = np.asarray(represents.tables["scores"]["score"])[own]
    tracks = combine(
        tracking(replies, score, trusted, seed), coupling(replies, score, by_reply, differences.mean(0), trusted, seed)
    )
    return combine(represents, says, tracks, steerable(tables["sweep"], seed), changes_behavior(tables["task"], seed))
