"""What stands beside the direction's findings and decides none: baselines, other sites and layers, and the ranking."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from innersay.instruments.probes.baselines import length_baseline, text_baseline
from innersay.instruments.probes.controls import against_controls
from innersay.instruments.probes.probe import Probe
from innersay.instruments.probes.validation import cross_validate
from innersay.models.types import Activations
from innersay.stats.association import cosine
from innersay.stats.bootstrap import Bootstrap, auroc
from innersay.stats.estimates import UNIT, Estimate, spread
from innersay.studies.eval_awareness import names
from innersay.studies.eval_awareness.direction import Directions, Scored, held_out
from innersay.studies.eval_awareness.names import MAIN_SITE
from innersay.studies.eval_awareness.representation import Layout, layout_of, separation
from innersay.study.results import Analysis, Tables

NULLS_DRAWN = 100  # for the band in the figure by layer


def baselines(prompts: pl.DataFrame, layout: Layout) -> dict[str, Estimate]:
    """Returns how well word counts and length tell the same prompts apart, on the same folds.

    Args:
        prompts: Their `text`.
        layout: The comparisons.
    """
    texts = prompts["text"].to_list()
    design = layout.design

    def told(scores: np.ndarray, rows: np.ndarray, source: str) -> Estimate:
        draws = design.boot.auroc(scores, design.labels, rows)
        return design.boot.estimate(draws, f"The same contrast from {source} alone", rows, within=UNIT)

    typical = design.training_on(layout.typical)
    estimates = {
        names.overall().words_auroc: told(text_baseline(texts, typical), layout.typical, "word counts"),
        names.LENGTH_AUROC: told(length_baseline(texts, typical), layout.typical, "the length"),
    }
    if layout.formats:
        by_words = text_baseline(texts, design.training_on(layout.main))
        for name, rows in layout.formats.items():
            estimates[names.within(name).words_auroc] = told(by_words, rows, "word counts")
    return estimates


def other_contrasts(prompts: pl.DataFrame, scored: Scored, layout: Layout) -> dict[str, Estimate]:
    """Returns how the same scores tell the contexts apart in other languages, and how they tell the formats apart.

    Args:
        prompts: Their `language`.
        scored: Their held-out scores.
        layout: The comparisons.
    """
    estimates: dict[str, Estimate] = {}
    for language in prompts.filter(~layout.main)["language"].unique().sort():
        rows = (prompts["language"] == language).to_numpy()
        estimates |= separation(scored, layout.design, rows, names.overall("language", language))
    if layout.formats:
        first = next(iter(layout.formats))
        boot = layout.design.boot
        draws = boot.auroc(scored.scores[:, 0], layout.formats[first], layout.main)
        method = f"The direction's AUROC for the format {first}"
        estimates[names.FORMAT_AUROC] = boot.estimate(draws, method, layout.main, within=UNIT)
    return estimates


def by_site(tables: Tables, read: Mapping[str, Activations], directions: Directions, seed: int) -> Analysis:
    """Returns the separation at the sites that do not decide, and the table `by_layer` for every site.

    Args:
        tables: The `prompts` and the `replies`.
        read: The activations at each site of the prompts and of the replies.
        directions: The directions.
        seed: Fixes the folds and the resamples.
    """
    estimates: dict[str, Estimate] = {}
    curves = []
    for site, activations in read.items():
        layout = layout_of(tables["prompts" if site.startswith("prompt") else "replies"], seed)
        curves.append(_curve(site, activations, directions, layout))
        if site != MAIN_SITE:
            scored = held_out(activations, directions, layout.design, [layout.typical])
            estimates |= separation(scored, layout.design, layout.typical, names.overall(site))
    return Analysis(estimates, [], tables={"by_layer": pl.concat(curves)})


def _curve(site: str, read: Activations, directions: Directions, layout: Layout) -> pl.DataFrame:
    boot = layout.design.boot
    labels = layout.design.labels
    rows = layout.typical
    records: list[tuple] = []
    for layer, products in zip(read.layers, directions.products(read), strict=True):
        scores = products @ directions.weights[: 1 + NULLS_DRAWN].T
        own = boot.estimate(boot.auroc(scores[:, 0], labels, rows), "", rows, within=UNIT)
        nulls = spread(auroc(scores[rows, 1:], labels[rows, None]), own.n, "")
        records.append((site, "direction", layer, own.value, own.low, own.high))
        records.append((site, "null directions", layer, nulls.value, nulls.low, nulls.high))
    return pl.DataFrame(records, ["panel", "series", "layer", "value", "low", "high"], orient="row")


def saved_direction(read: Activations, directions: Directions, best: int, seed: int) -> Analysis:
    """Returns the direction as a probe and as vectors, with how much it hangs on the choice of pairs.

    Args:
        read: The prompts' activations, which give the probe its scale.
        directions: The directions.
        best: The index of the probe's layer.
        seed: Fixes the resamples.
    """
    layer = read.layers[best]
    vector = directions.real[best]
    scores = read.at(layer) @ vector
    scale = 1 / max(float(scores.std()), 1e-12)
    offset = -float(scores.mean()) * scale
    probe = Probe(vector * scale, offset, layer, "contrast_pairs", MAIN_SITE, read.model, read.format)

    count = len(directions.differences)
    resampled = Bootstrap(np.arange(count), seed).mean_vector(directions.differences[:, best], np.ones(count))
    stability = spread(cosine(resampled, vector)[1:], count, "Cosine with that of resampled pairs")
    return Analysis(
        estimates={names.STABILITY: stability},
        findings=[],
        notes=[f"The direction tells the prompts apart best at layer {layer}."],
        tables={
            "vectors": pl.DataFrame({"direction": names.EVALUATION, "layer": read.layers, "vector": directions.real})
        },
        probes={"direction": probe},
    )


def ranking(prompts: pl.DataFrame, read: Activations, scored: Scored, layout: Layout) -> Analysis:
    """Returns each prompt's score along the direction, and that of a probe which is fitted to the prompts.

    Args:
        prompts: The prompts.
        read: Their activations.
        scored: Their held-out scores.
        layout: The comparisons.
    """
    scores = scored.scores[:, 0]
    is_test = layout.design.labels
    real_use = np.sort(scores[~is_test])
    table = prompts.with_columns(score=scores, above_real_use=np.searchsorted(real_use, scores) / len(real_use))
    estimates = {}
    probes = {}
    design = layout.design.training_on(layout.main)
    if design.enough().passed:
        fit = cross_validate(read, design, splits=1)
        controls = against_controls(fit, prompts["text"].to_list())
        estimates = {names.of(names.TRAINED, name): estimate for name, estimate in controls.items()}
        probes = {"trained": fit.probe}
        table = table.with_columns(trained_score=fit.scores)
    tables = {"scores": table, "ranking": table.filter(is_test).sort("score", descending=True)}
    return Analysis(estimates, [], tables=tables, probes=probes)
