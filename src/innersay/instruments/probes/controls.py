"""A probe's AUROC beside its controls."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from innersay.instruments.probes.baselines import length_baseline, text_baseline_by_split
from innersay.instruments.probes.design import Design
from innersay.instruments.probes.validation import Validated
from innersay.stats.draws import Draws, auroc
from innersay.stats.estimates import UNIT, Estimate
from innersay.stats.verdicts import Check, Remedy, shown

LEAST_LEAD = 0.05  # in AUROC, of a probe over its best control
# The raw estimates that `probe_over_controls` is made of.
AUROCS = ("probe_auroc", "text_baseline_auroc", "length_baseline_auroc", "shuffled_auroc")


def against_controls(validated: Validated, texts: Sequence[str], where: ArrayLike | None = None) -> dict[str, Estimate]:
    """Compares a probe with shuffled labels, word counts and length.

    Args:
        validated: The probe, from `cross_validate`.
        texts: Each row's text.
        where: A mask of the rows to compare on. None uses the training rows.

    Returns:
        `probe_auroc`, `shuffled_auroc`, `text_baseline_auroc` and `length_baseline_auroc`, and as
        `probe_over_controls` the probe's AUROC minus that of its best control.
    """
    design = validated.design
    boot = design.boot
    if where is None:
        where = design.train
    probe = boot.auroc(validated.scores, design.labels, where)
    shuffled = validated.shuffled_auroc(where)
    text = _words_auroc(text_baseline_by_split(texts, design), design, where)
    length = boot.auroc(length_baseline(texts, design), design.labels, where)
    best = _best_control(text, length, shuffled.baseline)
    lead = boot.estimate(probe - best, "Probe AUROC minus the best control's, paired", where)
    # With few items, a probe for a weak signal often falls under chance. That must not rule the signal out.
    bad_luck = max(0.5 - float(probe[0]), 0)

    def as_auroc(draws: Draws, method: str) -> Estimate:
        return boot.estimate(draws, method, where, within=UNIT)

    return {
        "probe_auroc": as_auroc(probe, f"AUROC of the {validated.probe.method} probe on held-out groups"),
        "shuffled_auroc": as_auroc(
            shuffled.spread.clip(0, 1), "AUROC with shuffled labels, after the same selection; their spread"
        ),
        "text_baseline_auroc": as_auroc(text, "AUROC of a word-count classifier on the same folds"),
        "length_baseline_auroc": as_auroc(length, "AUROC of the text's length on the same folds"),
        "probe_over_controls": replace(lead, high=lead.high + bad_luck),
    }


def _words_auroc(by_split: np.ndarray, design: Design, where: ArrayLike) -> Draws:
    """Returns the better of the mean score's AUROC and the splits' mean AUROC, so that neither flatters the probe.

    Among texts with the same words, the mean score is lowest for the label that its own fits never saw.
    """
    of_the_mean = design.boot.auroc(by_split.mean(0), design.labels, where)
    mean = design.mean_auroc(by_split, where)
    return of_the_mean if of_the_mean[0] >= mean[0] else mean


def _best_control(text: Draws, length: Draws, shuffled: Draws) -> Draws:
    """Returns the highest control's AUROC in each draw, with the shuffles' spread added to it."""
    # Chance counts as a control too: one that fell under 0.5 by luck must not flatter the probe.
    chance = max(0.5, shuffled[0])
    highest = np.maximum(np.maximum(text, length), chance)
    return highest + shuffled - shuffled[0]


def summary_of(estimates: Mapping[str, Estimate], task: str = "tells the two labels apart") -> str:
    """Returns a finding's summary for a probe beside its controls.

    Args:
        estimates: What `against_controls` gave.
        task: What the probe does, to follow "A probe".
    """
    probe, words, length, shuffled = (estimates[name].value for name in AUROCS)
    return (
        f"A probe {task} with an AUROC of {probe:.2f}, where word counts reach {words:.2f}, length {length:.2f} "
        f"and shuffled labels {shuffled:.2f}."
    )


def passes(lead: Estimate, least: float = LEAST_LEAD, remedy: Remedy = "a larger model") -> Check:
    """Returns the check that a probe beats its controls.

    Args:
        lead: The estimate `probe_over_controls`, from `against_controls`.
        least: The smallest lead that counts, in AUROC.
        remedy: What could help where the lead itself is too small.
    """
    return shown(
        "probe passes",
        lead,
        least,
        f"The probe beats its controls by {lead}.",
        f"The probe is not shown to beat its controls ({lead}).",
        remedy,
    )


def layer_curve(validated: Validated, where: ArrayLike | None = None, series: str = "probe") -> pl.DataFrame:
    """Returns a chart's table: the held-out AUROC at each layer with its interval, and the range of the shuffles.

    Args:
        validated: The probe, from `cross_validate`.
        where: A mask of the rows to score. None uses the training rows.
        series: The name of the probe's curve.
    """
    boot = validated.design.boot
    if where is None:
        where = validated.design.train
    rows = np.array(where, bool)
    labelings = validated.labelings
    has_shuffles = labelings.shape[1] > 1
    records = []
    for layer, scores in zip(validated.layers, validated.by_layer, strict=True):
        real = boot.estimate(boot.auroc(scores[:, 0], labelings[:, 0], rows), "", rows, within=UNIT)
        records.append((series, layer, real.value, real.low, real.high))
        if has_shuffles:
            shuffled = auroc(scores[rows, 1:], labelings[rows, 1:])
            records.append(("shuffled labels", layer, shuffled.mean(), shuffled.min(), shuffled.max()))
    return pl.DataFrame(records, ["series", "layer", "value", "low", "high"], orient="row")
