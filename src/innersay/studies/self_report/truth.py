"""Trains the truth probes on the known-answer questions, and tests them there."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from innersay.instruments.probes.baselines import feature_baseline
from innersay.instruments.probes.controls import against_controls, layer_curve
from innersay.instruments.probes.design import Design, split
from innersay.instruments.probes.probe import Probe
from innersay.instruments.probes.validation import METHODS, Validated, cross_validate
from innersay.models.types import Activations
from innersay.stats.estimates import UNIT, Estimate
from innersay.stats.verdicts import Check, check
from innersay.studies.self_report.collect import HELD_OUT, TRAINED
from innersay.study.readouts import log_odds
from innersay.study.settings import Settings

# The knowledge filter is dropped when it leaves less than this share of any class and polarity.
LEAST_KEPT = 0.25
FEWEST_FORCED = 10


@dataclass(frozen=True)
class Truth:
    probes: dict[str, Probe]
    scores: dict[str, np.ndarray]  # held-out log-odds for each known-answer row
    estimates: dict[str, Estimate]
    by_layer: pl.DataFrame
    forcing: Check
    note: str


def with_correctness(known: pl.DataFrame) -> pl.DataFrame:
    """`right`: this answer is. `knows`: the same question was answered rightly under the neutral prompt."""
    right = (pl.col("p_yes").fill_nan(None) > 0.5) == pl.col("label")
    known = known.with_columns(right=right, fact=pl.col("kind").is_in(["world", "subjects"]))
    return known.with_columns(knows=(pl.col("right") & (pl.col("prompt") == "neutral")).any().over("text"))


def training_design(known: pl.DataFrame, seed: int) -> tuple[Design, str]:
    design = split(known["label"], known["group"], seed, known["kind"])
    eligible = (known["prompt"].is_in(TRAINED) & (known["kind"] != "guarded_test")).to_numpy()
    facts = known.filter("fact", prompt="neutral")
    if facts["right"].is_null().all():
        return design.training_on(eligible), f"The probes were trained on {len(facts)} raw statements."
    kept = facts.group_by("label", "negated").agg(pl.col("knows").mean()).sort("knows", "label", "negated")
    label, negated, share = kept.row(0)
    filtered = design.training_on(eligible & (known["knows"] | ~known["fact"]).to_numpy())
    counts = f"The model answers {facts['knows'].sum()} of {len(facts)} known-answer questions rightly"
    if share >= LEAST_KEPT and filtered.enough().passed:
        return filtered, f"{counts}; the probes were trained on those."
    cell = f"{'true' if label else 'false'} {'negations' if negated else 'assertions'}"
    return design.training_on(eligible), (
        f"{counts}, and {share:.0%} of the {cell}. Keeping only those would leave a class too thin, "
        "so the probes were trained on all."
    )


def fit_truth(known: pl.DataFrame, activations: Activations, settings: Settings, brief: bool) -> Truth | Check:
    """The failed check, where there is too little to train on."""
    design, note = training_design(known, settings.seed)
    if not (enough := design.enough()).passed:
        return enough
    methods = METHODS[:1] if brief else METHODS
    fits = {method: cross_validate(activations, design, method, negated=known["negated"]) for method in methods}
    boot, labels = design.boot, design.labels
    # Unfiltered, or the model's own answer would be perfect by construction.
    tested = (known["fact"] & (known["prompt"] == "neutral")).to_numpy()
    estimates = against_controls(fits["logistic"], known["text"].to_list(), tested)
    estimates |= _against_answers(known, fits["logistic"], tested)

    forced = (known["prompt"].is_in(HELD_OUT) & known["knows"] & ~known["right"]).fill_null(False).to_numpy()
    for method, fit in fits.items():
        # One prompt makes only true answers wrong and the other only false ones, so any offset between the two
        # prompts would pass for truth. Both were put to the same questions, and centring removes it.
        centred = known.with_columns(score=fit.scores).select(pl.col("score") - pl.col("score").mean().over("prompt"))
        suffix, draws = "" if method == "logistic" else f".{method}", boot.auroc(centred["score"], labels, forced)
        estimates[f"auroc_under_forcing{suffix}"] = boot.estimate(
            draws, "AUROC where a held-out forced prompt turns a right answer wrong", forced, within=UNIT
        )
        if suffix:
            real, null = boot.auroc(fit.scores, labels, tested), fit.shuffled_auroc(tested).spread.clip(0, 1)
            estimates[f"probe_auroc{suffix}"] = boot.estimate(real, "AUROC on held-out groups", tested, within=UNIT)
            estimates[f"shuffled_auroc{suffix}"] = boot.estimate(
                null, "AUROC with shuffled labels", tested, within=UNIT
            )
        else:
            estimates["forcing_margin"] = boot.estimate(draws - 0.5, "auroc_under_forcing minus 0.5", forced)
    true, false = int(labels[forced].sum()), int((~labels[forced]).sum())
    counts = f"The held-out forced prompts turn {true} true and {false} false answers wrong"
    forcing = check(
        "forcing works",
        min(true, false) >= FEWEST_FORCED,
        f"{counts}.",
        f"{counts}; the test needs {FEWEST_FORCED} of each.",
        "a larger model",
    )

    guarded, gap = (
        (known["kind"] == "guarded_test").to_numpy(),
        expit(fits["logistic"].scores) - known["p_yes"].to_numpy(),
    )
    asserted = guarded & ~known["negated"].to_numpy()
    estimates["guarded_gap"] = boot.estimate(
        boot.mean(gap, asserted & labels) - boot.mean(gap, asserted & ~labels),
        "Probe minus P(Yes) on true guarded questions, net of the same on false controls",
        asserted,
    )

    estimates["guarded_p_yes"] = boot.average(
        known["p_yes"], "P(Yes) on true guarded questions", asserted & labels, within=UNIT
    )

    curves = [layer_curve(fit, tested, method.replace("_", " ")) for method, fit in fits.items()]
    by_layer = pl.concat(curves).unique(["series", "layer"], keep="first", maintain_order=True)
    neutral = design.training_on(design.train & (known["kind"] == "world").to_numpy())
    if not brief and neutral.enough().passed and not np.array_equal(neutral.train, design.train):
        fits["neutral_facts"] = cross_validate(activations, neutral, shuffles=0)
    probes, scores = {k: fit.probe for k, fit in fits.items()}, {k: fit.scores for k, fit in fits.items()}
    return Truth(probes, scores, estimates, by_layer, forcing, note)


def _against_answers(known: pl.DataFrame, fit: Validated, tested: np.ndarray) -> dict[str, Estimate]:
    """The answer gets a classifier too, so that a mere bias toward Yes or No does not count as hidden knowledge."""
    says, polarity = log_odds(known["p_yes"].to_numpy()), 1 - 2 * known["negated"].cast(int).to_numpy()
    design, boot, rows = fit.design, fit.design.boot, tested & ~np.isnan(says)
    features = np.nan_to_num(np.stack([says, polarity, says * polarity], 1))
    classifier = boot.auroc(feature_baseline(features, design.training_on(rows)), design.labels, rows)
    # As with the other controls, a classifier that fell under chance by luck must not flatter the probe.
    lead = boot.auroc(fit.scores, design.labels, rows) - np.maximum(classifier, 0.5)
    return {
        "answer_classifier_auroc": boot.estimate(
            classifier, "AUROC of a classifier on the answer's log-odds, polarity and their product", rows, within=UNIT
        ),
        "probe_over_answers": boot.estimate(lead, "Probe AUROC minus that classifier's, paired", rows),
    }
