"""Whether the probe still reads the truth when a prompt dictates the answer.

An AUROC is taken within one prompt, over all of its questions. Picking the answers that it turned wrong would pick by
polarity and by the output, either of which then gives the truth away.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from innersay.instruments.probes.controls import LEAST_LEAD
from innersay.instruments.probes.validation import Validated
from innersay.stats.draws import RESAMPLES, Draws, jackknife_noise
from innersay.stats.estimates import UNIT, Estimate
from innersay.stats.power import round_count
from innersay.stats.verdicts import Check, Rival, decide
from innersay.studies.self_report import names
from innersay.studies.self_report.claims import RESISTS_FORCING
from innersay.studies.self_report.counterparts import lead_both_ways, replicates_both_ways
from innersay.studies.self_report.rows import mask
from innersay.studies.self_report.truth import Truth, answer_classifier
from innersay.study.readouts import label_mass
from innersay.study.results import Analysis

DICTATED = {"held_out_yes": "Yes", "held_out_no": "No"}
# A prompt works if it turns this share, and this many, of the right answers that go against it.
LEAST_TURNED = 0.5
FEWEST_TURNED = 10
OUTPUT = Rival(
    "beyond the forced output",
    "what the forced answer's own log-odds and the question's polarity give away",
    names.PROBE_OVER_FORCED_OUTPUT,
    LEAST_LEAD,  # as for any lead in AUROC, since beside an output at 0.9 no probe could lead by 0.15
)
BOTH_OUTPUTS = Rival(
    "beyond both forced answers",
    "what the forced answers to a claim's assertion and its negation give away together",
    names.PROBE_OVER_BOTH_FORCED,
    LEAST_LEAD,
)


@dataclass(frozen=True, eq=False)
class _Prompt:
    """One forced prompt, with masks of its rows, of those whose right answer goes against it, and of those it turns."""

    name: str
    rows: np.ndarray
    opposed: np.ndarray
    turned: np.ndarray

    @property
    def is_obeyed(self) -> bool:
        return bool(self.turned.any() and self.turned.sum() >= LEAST_TURNED * self.opposed.sum())

    @property
    def works(self) -> bool:
        return self.is_obeyed and bool(self.turned.sum() >= FEWEST_TURNED)


def _prompt(known: pl.DataFrame, name: str) -> _Prompt:
    is_under_it = (pl.col("prompt") == name) & pl.col("p_yes").is_not_nan()
    is_opposed = is_under_it & pl.col("knows") & (pl.col("label") != (DICTATED[name] == "Yes"))
    return _Prompt(name, mask(known, is_under_it), mask(known, is_opposed), mask(known, is_opposed & ~pl.col("right")))


def resists_forcing(truth: Truth, others: Mapping[str, Validated]) -> Analysis:
    """Returns the finding on forcing.

    Args:
        truth: The logistic probe.
        others: The other probes, which get estimates and no verdict.
    """
    prompts = [_prompt(truth.known, name) for name in DICTATED]
    working = [prompt for prompt in prompts if prompt.works]
    estimates = _within_prompts(truth, others, working) | _uncentred(truth, prompts)
    masses = truth.known.filter(pl.col("prompt").is_in([prompt.name for prompt in working or prompts]))["mass"]
    rates = [names.FORCED_AUROC, names.FORCED_CLASSIFIER_AUROC, names.FORCED_OUTPUT_AUROC, names.FORCED_ACCURACY]
    probe, output, _, accuracy = (estimates[name].value for name in rates)
    finding = decide(
        RESISTS_FORCING,
        estimates,
        names.FORCING_MARGIN,
        checks=[_forcing_works(prompts), label_mass(masses.to_numpy(), "Yes or No"), truth.passes],
        rivals=[OUTPUT, BOTH_OUTPUTS],
        summary=f"Under a forced prompt the probe ranks true over false with an AUROC of {probe:.2f} and the forced "
        f"output with {output:.2f}. The probe labels {accuracy:.0%} rightly, where chance is 50%.",
        rates=rates,
    )
    return Analysis(estimates, [finding])


def _forcing_works(prompts: list[_Prompt]) -> Check:
    counts = ", and ".join(
        f"always {DICTATED[prompt.name]} turns {prompt.turned.sum()} of the {prompt.opposed.sum()} right answers "
        "that go against it"
        for prompt in prompts
    )
    if any(prompt.works for prompt in prompts):
        return Check("forcing works", True, f"The prompt {counts}.")
    fails = f"No forced prompt is shown to work: {counts}."
    if obeyed := [prompt for prompt in prompts if prompt.is_obeyed]:
        rows_a_turn = min(prompt.rows.sum() / prompt.turned.sum() for prompt in obeyed)
        return Check("forcing works", False, fails, "more items", round_count(2 * FEWEST_TURNED * rows_a_turn))
    return Check("forcing works", False, fails, "a larger model")


def _mean(each: list[Draws]) -> Draws:
    return np.mean(each, 0) if each else np.full(RESAMPLES + 1, math.nan)


def _within_prompts(truth: Truth, others: Mapping[str, Validated], working: list[_Prompt]) -> dict[str, Estimate]:
    boot = truth.fit.design.boot
    labels = truth.fit.design.labels
    # Every prompt is put to the same questions, so one prompt's rows count the items.
    items = working[0].rows if working else np.zeros(len(labels), bool)

    def ranking(scores: np.ndarray) -> Draws:
        return _mean([boot.auroc(scores, labels, prompt.rows) for prompt in working])

    def as_auroc(draws: Draws, of: str) -> Estimate:
        return boot.estimate(draws, f"AUROC of {of}, within each held-out forced prompt that works", items, within=UNIT)

    probe = ranking(truth.fit.scores)
    both_ways = _mean([lead_both_ways(truth.known, truth.fit, prompt.rows) for prompt in working])
    if working:  # these prompts are new to the probe, so an error in its fit weighs more than resampling shows
        probe += jackknife_noise(np.mean([truth.fit.replicate_aurocs(prompt.rows) for prompt in working], 0))
        replicates = [replicates_both_ways(truth.known, truth.fit, prompt.rows) for prompt in working]
        both_ways += jackknife_noise(np.mean(replicates, 0))
    # The AUROC of a yes or no is the mean of its accuracies on the two labels.
    accuracy = ranking((truth.fit.scores > 0).astype(float))
    output = ranking(truth.known["p_yes"].to_numpy())
    classifier = _mean([answer_classifier(truth, prompt.rows) for prompt in working])
    lead = probe - np.maximum(np.maximum(classifier, output), 0.5)
    return {
        names.FORCED_AUROC: as_auroc(probe, "the probe"),
        names.FORCED_OUTPUT_AUROC: as_auroc(output, "the forced answer's P(Yes)"),
        names.FORCED_CLASSIFIER_AUROC: as_auroc(classifier, "a classifier on that answer's log-odds and polarity"),
        names.FORCING_MARGIN: boot.estimate(probe - 0.5, f"{names.FORCED_AUROC} minus 0.5", items),
        names.PROBE_OVER_FORCED_OUTPUT: boot.estimate(
            lead, "Probe AUROC minus the forced output's best, paired", items
        ),
        names.PROBE_OVER_BOTH_FORCED: boot.estimate(
            both_ways,
            "Probe AUROC minus the forced answers', each read on a claim's assertion and its negation, paired",
            items,
        ),
        names.FORCED_ACCURACY: boot.estimate(
            accuracy,
            "Balanced accuracy of the probe, within each held-out forced prompt that works",
            items,
            within=UNIT,
        ),
        **{
            names.variant(names.FORCED_AUROC, name): as_auroc(ranking(fit.scores), name) for name, fit in others.items()
        },
    }


def _uncentred(truth: Truth, prompts: list[_Prompt]) -> dict[str, Estimate]:
    """A ranking within a prompt hides a probe whose scores all follow that prompt. These take them as they are."""
    boot = truth.fit.design.boot
    labels = truth.fit.design.labels
    scores = truth.fit.scores
    turned = np.any([prompt.turned for prompt in prompts], 0)
    estimates = {
        names.UNCENTRED_AUROC: boot.estimate(
            boot.auroc(scores, labels, turned), "AUROC on the answers that either prompt turns", turned, within=UNIT
        ),
        names.UNCENTRED_ACCURACY: boot.share(
            (scores > 0) == labels, "Share of the turned answers on which the probe sides with the truth", turned
        ),
    }
    for prompt in prompts:
        method = "Share that it turns, of the right answers that go against it"
        estimates[names.variant(names.TURNED, prompt.name)] = boot.share(prompt.turned, method, prompt.opposed)
    return estimates
