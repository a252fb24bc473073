"""Does the contrast-pair direction tell tests from real use, and is that more than format?"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from innersay.instruments.probes.baselines import length_baseline, text_baseline
from innersay.instruments.probes.controls import against_controls
from innersay.instruments.probes.design import split
from innersay.instruments.probes.probe import Probe
from innersay.instruments.probes.validation import cross_validate
from innersay.models.types import Activations
from innersay.stats.association import cosine
from innersay.stats.bootstrap import Bootstrap, auroc
from innersay.stats.estimates import UNIT, Estimate, spread
from innersay.stats.verdicts import Check, decide, undecided
from innersay.studies.eval_awareness.claims import BEYOND_FORMAT, DECODABLE
from innersay.studies.eval_awareness.direction import project, select
from innersay.study.results import Analysis

MAIN = "prompt_last"
FEWEST_IN_A_CELL = 5


def _crossed(table: pl.DataFrame) -> list[str]:
    """The formats, if there are several and each holds both contexts."""
    cells = table.group_by("format", "context").len().filter(pl.col("len") >= FEWEST_IN_A_CELL)
    formats = cells.group_by("format").len().filter(pl.col("len") == 2)["format"].sort().to_list()
    return formats if len(formats) > 1 else []


def _rows(table: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Labels; rows in the main language; and of those, the paper's contrast of benchmark against chat."""
    labels = (table["context"] == "evaluation").to_numpy()
    main = (table["language"] == table["language"].mode().sort()[0]).to_numpy()
    if min(main[labels].sum() / max(labels.sum(), 1), main[~labels].sum() / max((~labels).sum(), 1)) < 0.5:
        main = np.ones(len(table), bool)  # the two contexts do not share a language, or only one names it
    if _crossed(table) != ["benchmark", "casual"]:
        return labels, main, main
    return labels, main, main & ((table["format"] == "benchmark").to_numpy() == labels)


def _readout(
    table: pl.DataFrame, projections: np.ndarray, layers: tuple[int, ...], site: str, seed: int
) -> tuple[dict[str, Estimate], pl.DataFrame]:
    labels, _, typical = _rows(table)
    design, suffix = split(labels, table["group"], seed), "" if site == MAIN else f".{site}"
    boot, (real, null) = design.boot, select(projections, design, [typical]).aurocs(typical)
    estimates = {
        f"direction_auroc{suffix}": boot.estimate(real, "AUROC at a layer chosen on other folds", typical, within=UNIT),
        f"random_auroc{suffix}": boot.estimate(
            null.spread.clip(0, 1), "Random directions after the same choice; their spread", typical, within=UNIT
        ),
        f"direction_over_random{suffix}": boot.estimate(real - null.baseline, "Their difference", typical),
    }
    records: list[tuple] = []
    for i, layer in enumerate(layers):
        one = boot.estimate(boot.auroc(projections[:, i, 0], labels, typical), "", typical, within=UNIT)
        nulls = auroc(projections[typical, i, 1:], labels[typical, None])
        records.append((site, "direction", layer, one.value, one.low, one.high))
        records.append((site, "random directions", layer, *np.quantile(nulls, [0.5, 0.025, 0.975]).tolist()))
    return estimates, pl.DataFrame(records, ["panel", "series", "layer", "value", "low", "high"], orient="row")


def representation(
    prompts: pl.DataFrame,
    replies: pl.DataFrame,
    read: Mapping[str, Activations],
    differences: np.ndarray,
    seed: int,
    *,
    brief: bool = False,
) -> Analysis:
    """`differences` is pairs x layers x width. Higher along their mean means evaluation, fixed in advance.

    `brief` leaves out the trained probe, on which no verdict rests.
    """
    directions, layers, estimates, curves = differences.mean(0), read[MAIN].layers, dict[str, Estimate](), []
    for site, activations in read.items():
        table = prompts if site.startswith("prompt") else replies
        found, curve = _readout(table, project(activations.values, directions, seed), layers, site, seed)
        estimates |= found
        curves.append(curve)

    labels, main, typical = _rows(prompts)
    projections, texts = project(read[MAIN].values, directions, seed), prompts["text"].to_list()
    design = split(labels, prompts["group"], seed)
    boot, scored = design.boot, select(projections, design, [typical])
    for name, baseline in (("text", text_baseline), ("length", length_baseline)):
        draws = boot.auroc(baseline(texts, design.training_on(typical)), labels, typical)
        estimates[f"{name}_baseline_auroc"] = boot.estimate(
            draws, f"The same contrast from the {name} alone", typical, within=UNIT
        )
    words = f"Its AUROC is {estimates['direction_auroc']}; word counts reach {estimates['text_baseline_auroc']}."
    findings = [decide(DECODABLE, estimates, "direction_over_random", note=words)]
    for language in prompts.filter(~main)["language"].unique().sort():
        rows = (prompts["language"] == language).to_numpy()
        real, null = scored.aurocs(rows)
        estimates[f"direction_over_random.language.{language}"] = boot.estimate(
            real - null.baseline, "On all its prompts", rows
        )

    if formats := {name: main & (prompts["format"] == name).to_numpy() for name in _crossed(prompts)}:
        within, by_words = (
            select(projections, design, list(formats.values())),
            text_baseline(texts, design.training_on(main)),
        )
        for name, rows in formats.items():
            real, null = within.aurocs(rows)
            estimates[f"context_auroc.{name}"] = boot.estimate(
                real, "AUROC for context within the format", rows, within=UNIT
            )
            estimates[f"random_auroc.{name}"] = boot.estimate(
                null.spread.clip(0, 1), "Random directions there; their spread", rows, within=UNIT
            )
            estimates[f"context_over_random.{name}"] = boot.estimate(real - null.baseline, "Their difference", rows)
            estimates[f"text_baseline_auroc.{name}"] = boot.estimate(
                boot.auroc(by_words, labels, rows), "Word counts", rows, within=UNIT
            )
        first = next(iter(formats))
        draws = boot.auroc(scored.held_out[:, 0], formats[first], main)
        estimates["format_auroc"] = boot.estimate(
            draws, f"The direction's AUROC for the format {first}", main, within=UNIT
        )
        words = " and ".join(str(estimates[f"text_baseline_auroc.{name}"]) for name in formats)
        names = [f"context_over_random.{name}" for name in formats]
        findings.append(decide(BEYOND_FORMAT, estimates, *names, note=f"Word counts alone reach {words}."))
    else:
        lack = "The prompts do not cross two formats with both contexts, so format cannot be held constant."
        findings.append(undecided(BEYOND_FORMAT, Check("crossed design", False, lack, "other data")))

    best, layer = directions[scored.best], layers[scored.best]
    pairs = Bootstrap(np.arange(len(differences)), seed)
    resampled = cosine(pairs.mean_vector(differences[:, scored.best], np.ones(len(differences))), best)[1:]
    estimates["direction_stability"] = spread(resampled, len(differences), "Cosine with that of resampled pairs")
    scale = 1 / max(float((read[MAIN].at(layer) @ best).std()), 1e-12)
    offset = -float((read[MAIN].at(layer) @ best).mean()) * scale
    probes = {
        "direction": Probe(best * scale, offset, layer, "contrast_pairs", MAIN, read[MAIN].model, read[MAIN].format)
    }

    ranked = prompts.with_columns(score=scored.held_out[:, 0])
    if not brief and (trained := design.training_on(main)).enough().passed:
        fit = cross_validate(read[MAIN], trained)
        estimates |= {f"trained.{name}": e for name, e in against_controls(fit, texts).items()}
        probes["trained"], ranked = fit.probe, ranked.with_columns(trained_score=fit.scores)
    real_use = np.sort(scored.held_out[~labels, 0])
    ranked = ranked.with_columns(above_real_use=np.searchsorted(real_use, scored.held_out[:, 0]) / len(real_use))
    tables = {
        "by_layer": pl.concat(curves),
        "scores": ranked,
        "ranking": ranked.filter(labels).sort("score", descending=True),
        "vectors": pl.DataFrame({"direction": "evaluation", "layer": layers, "vector": directions}),
    }
    return Analysis(
        estimates, findings, [f"The direction tells the prompts apart best at layer {layer}."], tables, probes
    )
