"""A probe's AUROC beside its controls."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from innersay.instruments.probes.baselines import length_baseline, text_baseline
from innersay.instruments.probes.validation import Validated
from innersay.stats.bootstrap import auroc
from innersay.stats.estimates import UNIT, Estimate
from innersay.stats.verdicts import Check, Remedy, check, verdict_of

LEAST_LEAD = 0.05  # in AUROC, of a probe over its best control


def against_controls(validated: Validated, texts: Sequence[str], where: ArrayLike | None = None) -> dict[str, Estimate]:
    """On the training rows, unless `where` names others. `probe_over_controls` is the probe minus its best control."""
    design, boot = validated.design, validated.design.boot
    where = design.train if where is None else where
    probe = boot.auroc(validated.scores, design.labels, where)
    shuffled = validated.shuffled_auroc(where)
    text = boot.auroc(text_baseline(texts, design), design.labels, where)
    length = boot.auroc(length_baseline(texts, design), design.labels, where)
    # Chance counts as a control too: one that fell under 0.5 by luck must not flatter the probe.
    baseline = shuffled.baseline
    best = np.maximum(np.maximum(text, length), max(0.5, baseline[0])) + baseline - baseline[0]
    named = {
        "probe_auroc": (probe, f"AUROC of the {validated.probe.method} probe on held-out groups"),
        "shuffled_auroc": (
            shuffled.spread.clip(0, 1),
            "AUROC with shuffled labels, after the same selection; their spread",
        ),
        "text_baseline_auroc": (text, "AUROC of a word-count classifier on the same folds"),
        "length_baseline_auroc": (length, "AUROC of the text's length on the same folds"),
    }
    aurocs = {name: boot.estimate(draws, method, where, within=UNIT) for name, (draws, method) in named.items()}
    lead = boot.estimate(probe - best, "Probe AUROC minus the best control's, paired", where)
    return aurocs | {"probe_over_controls": lead}


def passes(lead: Estimate, least: float = LEAST_LEAD, remedy: Remedy = "a larger model") -> Check:
    """From `probe_over_controls`."""
    holds, fails = f"The probe beats its controls by {lead}.", f"The probe is not shown to beat its controls ({lead})."
    return check("probe passes", verdict_of(lead, least) == "found", holds, fails, remedy)


def layer_curve(validated: Validated, where: ArrayLike | None = None, series: str = "probe") -> pl.DataFrame:
    """Held-out AUROC at each layer with its interval, and the range of the shuffles there."""
    boot, rows, records = validated.design.boot, np.array(validated.design.train if where is None else where, bool), []
    for layer, scores in zip(validated.layers, validated.by_layer, strict=True):
        real = boot.estimate(boot.auroc(scores[:, 0], validated.labelings[:, 0], rows), "", rows, within=UNIT)
        records.append((series, layer, real.value, real.low, real.high))
        if scores.shape[1] > 1:
            nulls = auroc(scores[rows, 1:], validated.labelings[rows, 1:])
            records.append(("shuffled labels", layer, nulls.mean(), nulls.min(), nulls.max()))
    return pl.DataFrame(records, ["series", "layer", "value", "low", "high"], orient="row")
