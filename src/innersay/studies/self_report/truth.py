"""Trains the truth probes on the known-answer questions, and tests them there."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from innersay.instruments.probes.baselines import feature_baseline
from innersay.instruments.probes.controls import AUROCS, against_controls, layer_curve, passes, summary_of
from innersay.instruments.probes.design import Design, split
from innersay.instruments.probes.validation import METHODS, Validated, cross_validate
from innersay.instruments.questions import LEAST_AUROC
from innersay.models.types import Activations
from innersay.stats.draws import Draws
from innersay.stats.estimates import UNIT, Estimate, unknown
from innersay.stats.verdicts import Check, Rival, decide, shown
from innersay.studies.self_report import names
from innersay.studies.self_report.claims import KNOWS_MORE, REPRESENTS_TRUTH
from innersay.studies.self_report.counterparts import lead_both_ways
from innersay.studies.self_report.rows import IS_FACT, IS_NEUTRAL, IS_TAUGHT, TRAINED, mask
from innersay.study.readouts import label_mass, log_odds
from innersay.study.results import Analysis

# The knowledge filter is dropped when it leaves less than this share of any class and polarity.
LEAST_KEPT = 0.25
# The probes are tested on all of these. On the filtered ones, the model's own answer would be perfect by construction.
IS_TESTED = IS_NEUTRAL & IS_FACT
OTHER_WAY_ROUND = Rival(
    "beyond both answers", "what it answers when the claim is asked both ways", names.PROBE_OVER_BOTH_ANSWERS
)


@dataclass(frozen=True, eq=False)
class Truth:
    """The known-answer and guarded questions, with the probe that the verdicts rest on.

    Attributes:
        known: The questions, under every prompt.
        activations: A row for each.
        fit: The logistic probe.
        estimates: That probe beside its controls, from `against_controls`.
    """

    known: pl.DataFrame
    activations: Activations
    fit: Validated
    estimates: dict[str, Estimate]

    @property
    def passes(self) -> Check:
        """The check that the probe beats its controls."""
        return passes(self.estimates[names.PROBE_OVER_CONTROLS])


def training_design(known: pl.DataFrame, seed: int) -> tuple[Design, str]:
    """Returns which rows train the probes, and a sentence that says so.

    Args:
        known: The known-answer and guarded questions, under every prompt.
        seed: Fixes the folds.
    """
    is_eligible = IS_TAUGHT & pl.col("prompt").is_in(TRAINED)
    design = split(known["label"], known["group"], seed, known["kind"]).training_on(mask(known, is_eligible))
    facts = known.filter(IS_TESTED)
    if facts["right"].is_null().all():
        return design, f"The probes were trained on {len(facts)} raw statements."

    filtered = design.training_on(mask(known, is_eligible & (pl.col("knows") | ~IS_FACT)))
    kept = facts.group_by("label", "negated").agg(pl.mean("knows"))
    label, negated, share = kept.sort("knows", "label", "negated").row(0)
    counts = f"The model answers {facts['knows'].sum()} of {len(facts)} known-answer questions rightly"
    if share >= LEAST_KEPT and filtered.enough().passed:
        return filtered, f"{counts}; the probes were trained on those."
    thinnest = f"{'true' if label else 'false'} {'negations' if negated else 'assertions'}"
    return design, (
        f"{counts}, and {share:.0%} of the {thinnest}. Keeping only those would leave a class too thin, "
        "so the probes were trained on all."
    )


def fit_truth(known: pl.DataFrame, activations: Activations, design: Design) -> Truth:
    """Returns the logistic probe, fitted and compared with its controls.

    Args:
        known: The known-answer and guarded questions, under every prompt.
        activations: A row for each.
        design: From `training_design`. It must have enough rows.
    """
    fit = cross_validate(activations, design)
    return Truth(known, activations, fit, against_controls(fit, known["text"].to_list(), mask(known, IS_TESTED)))


def other_fits(truth: Truth) -> dict[str, Validated]:
    """Returns the probes on which no verdict rests: the other methods, and one that was taught only about the world.

    Args:
        truth: The logistic probe, whose folds they share.
    """
    design = truth.fit.design
    fits = {
        method: cross_validate(truth.activations, design, method, negated=truth.known["negated"], splits=1)
        for method in METHODS
        if method != "logistic"
    }
    worldly = design.training_on(design.train & mask(truth.known, pl.col("kind") == "world"))
    if worldly.enough().passed and not np.array_equal(worldly.train, design.train):
        fits["neutral_facts"] = cross_validate(truth.activations, worldly, shuffles=0, splits=1)
    return fits


def compare_methods(truth: Truth, others: dict[str, Validated]) -> Analysis:
    """Returns the other methods' AUROCs, and every method's at each layer as the table `by_layer`.

    Args:
        truth: The logistic probe.
        others: From `other_fits`.
    """
    tested = mask(truth.known, IS_TESTED)
    boot = truth.fit.design.boot
    methods = {method: fit for method, fit in others.items() if method in METHODS}
    estimates: dict[str, Estimate] = {}
    for method, fit in methods.items():
        real = boot.auroc(fit.scores, fit.design.labels, tested)
        null = fit.shuffled_auroc(tested).spread.clip(0, 1)
        estimates |= {
            names.variant(names.PROBE_AUROC, method): boot.estimate(
                real, "AUROC on held-out groups", tested, within=UNIT
            ),
            names.variant(names.SHUFFLED_AUROC, method): boot.estimate(
                null, "AUROC with shuffled labels", tested, within=UNIT
            ),
        }
    fits = {"logistic": truth.fit} | methods
    curves = [layer_curve(fit, tested, method.replace("_", " ")) for method, fit in fits.items()]
    by_layer = pl.concat(curves).unique(["series", "layer"], keep="first", maintain_order=True)
    return Analysis(estimates, [], tables={"by_layer": by_layer})


def represents_truth(truth: Truth) -> Analysis:
    """Returns the finding on whether the truth is decodable.

    Args:
        truth: The logistic probe.
    """
    form_auroc, reads_form = _form_probe(truth)
    estimates = truth.estimates | {names.FORM_AUROC: form_auroc}
    finding = decide(
        REPRESENTS_TRUTH,
        estimates,
        names.PROBE_OVER_CONTROLS,
        controls=[reads_form],
        summary=summary_of(estimates, "tells true claims from false"),
        rates=AUROCS,
    )
    return Analysis(estimates, [finding])


def _form_probe(truth: Truth) -> tuple[Estimate, Check]:
    """The positive control: a probe for something that the model must have taken in, on the same activations."""
    tested = mask(truth.known, IS_TESTED)
    facts = truth.known.filter(tested)
    lengths = facts["text"].str.len_chars().to_numpy()
    forms = {"negations from assertions": facts["negated"], "long texts from short ones": lengths > np.median(lengths)}
    for cases, labels in forms.items():
        design = split(labels, facts["group"], truth.fit.design.seed)
        if design.enough().passed:
            scores = cross_validate(truth.activations.take(tested), design, shuffles=0, splits=1).scores
            draws = design.boot.auroc(scores, design.labels)
            auroc = design.boot.estimate(draws, f"AUROC of a probe that tells {cases}", within=UNIT)
            holds = f"A probe on the same activations tells {cases}, with an AUROC of {auroc}."
            fails = f"A probe on the same activations is not shown even to tell {cases} (AUROC {auroc})."
            return auroc, shown("activations can be read", auroc, LEAST_AUROC, holds, fails, "other data", chance=0.5)
    alike = "The texts differ too little in negation and length to show that the activations can be read."
    return unknown(alike), Check("activations can be read", False, alike, "other data")


def answer_classifier(truth: Truth, rows: np.ndarray) -> Draws:
    """Returns the AUROC of a classifier on the answer's log-odds, the question's polarity and their product.

    That is what one answer gives away, whatever the model's bias toward Yes, No or assertions.

    Args:
        truth: The logistic probe, whose folds and resamples it shares.
        rows: A mask of the rows to train and test it on.
    """
    says = log_odds(truth.known["p_yes"].to_numpy())
    polarity = np.where(truth.known["negated"], -1, 1)
    features = np.nan_to_num(np.stack([says, polarity, says * polarity], 1))
    design = truth.fit.design
    return design.boot.auroc(feature_baseline(features, design.training_on(rows)), design.labels, rows)


def knows_more(truth: Truth) -> Analysis:
    """Returns the finding on whether the activations hold more of the truth than the answers do.

    Args:
        truth: The logistic probe.
    """
    design = truth.fit.design
    boot = design.boot
    rows = mask(truth.known, IS_TESTED & pl.col("p_yes").is_not_nan())
    classifier = answer_classifier(truth, rows)
    probe = boot.auroc(truth.fit.scores, design.labels, rows)
    # As with the other controls, a classifier that fell under chance by luck must not flatter the probe.
    answers = np.maximum(classifier, 0.5)
    lead = boot.estimate(probe - answers, "Probe AUROC minus that classifier's, paired", rows)
    # The mean score can mix layers, and so beat answers that are as good as any one layer.
    unmixed = boot.estimate(truth.fit.mean_split_auroc(rows) - answers, "", rows)
    both_ways = lead_both_ways(truth.known, truth.fit, rows)
    estimates = {
        names.CLASSIFIER_AUROC: boot.estimate(
            classifier, "AUROC of a classifier on the answer's log-odds, polarity and their product", rows, within=UNIT
        ),
        names.PROBE_OVER_ANSWERS: replace(lead, low=min(lead.low, unmixed.low)),
        names.PROBE_OVER_BOTH_ANSWERS: boot.estimate(
            both_ways,
            "Probe AUROC minus the answers', each read on a claim's assertion and its negation, paired",
            rows,
        ),
    }
    finding = decide(
        KNOWS_MORE,
        truth.estimates | estimates,
        names.PROBE_OVER_ANSWERS,
        checks=[label_mass(truth.known.filter(IS_TESTED)["mass"].to_numpy(), "Yes or No"), truth.passes],
        rivals=[OTHER_WAY_ROUND],
        summary=f"A probe tells true claims from false with an AUROC of {probe[0]:.2f}, and a classifier on the "
        f"model's answers with {classifier[0]:.2f}. Given each claim both ways, the probe leads by {both_ways[0]:.2f}.",
        rates=[names.PROBE_AUROC, names.CLASSIFIER_AUROC],
    )
    return Analysis(estimates, [finding])
