"""Is a label represented in the same way in two subtypes of item? For any label and any two subtypes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from innersay.instruments.probes.controls import against_controls, layer_curve
from innersay.instruments.probes.design import Design, split
from innersay.instruments.probes.probe import Probe
from innersay.instruments.probes.validation import cross_validate
from innersay.instruments.steering import mean_difference
from innersay.models.types import Activations
from innersay.stats.association import cosine
from innersay.stats.bootstrap import jackknife_noise
from innersay.stats.estimates import SIGNED, UNIT, Estimate, spread
from innersay.stats.verdicts import Check

HALVINGS = 200
MOST_COMPONENTS = 40
# Texts further apart in log length than this are not each other's match.
CALIPER = 0.25


@dataclass(frozen=True)
class Dissociation:
    estimates: dict[str, Estimate]
    probes: dict[str, Probe]
    tables: dict[str, pl.DataFrame]


def length_pairs(lengths: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of one class, and for each a row of the other that is about as long."""
    true, false, size = np.flatnonzero(labels), np.flatnonzero(~labels), np.log1p(lengths)
    distance = np.abs(size[true, None] - size[false])
    a, b = linear_sum_assignment(np.where(distance > CALIPER, len(labels), distance))
    near = distance[a, b] <= CALIPER
    return true[a[near]], false[b[near]]


def match_lengths(lengths: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which rows to keep so that the two classes are equally large and equally long."""
    return np.isin(np.arange(len(labels)), np.concatenate(length_pairs(lengths, labels)))


def dissociate(
    items: pl.DataFrame, activations: Activations, subtypes: Sequence[str], seed: int, *, brief: bool = False
) -> Dissociation | Check:
    """`items` has `text`, a boolean `label`, `subtype` and `group`. Gives the failed check if they are too few.

    `brief` leaves out what only describes: curves over layers, and points to draw.
    """
    design = split(items["label"], items["group"], seed, items["subtype"])
    rows, labels, boot = {name: (items["subtype"] == name).to_numpy() for name in subtypes}, design.labels, design.boot
    designs = {name: design.training_on(rows[name]) for name in subtypes}
    if failed := [enough for one in designs.values() if not (enough := one.enough()).passed]:
        return failed[0]
    fits = {name: cross_validate(activations, designs[name]) for name in subtypes}
    combined = cross_validate(activations, design, shuffles=0)

    estimates, curves = dict[str, Estimate](), []
    for name, other in permutations(subtypes):
        here, pair = rows[name], f"{other}_to_{name}"
        controls = against_controls(fits[name], items["text"].to_list())
        estimates |= {f"{key}.{name}": estimate for key, estimate in controls.items()}
        home, abroad, both = (boot.auroc(fit.scores, labels, here) for fit in (fits[name], fits[other], combined))
        own, foreign = fits[name].replicate_aurocs(here), fits[other].replicate_aurocs(here)
        drop, abroad = home - abroad + jackknife_noise(own - foreign), fits[other].auroc(here)
        method = "AUROC on the other subtype, at the layer chosen at home"
        estimates[f"transfer_auroc.{pair}"] = boot.estimate(abroad, method, here, within=UNIT)
        for key, draws, method in (
            (f"transfer_margin.{pair}", abroad - 0.5, "Transfer AUROC minus 0.5"),
            (f"transfer_drop.{pair}", drop, "In-domain minus transfer AUROC, on the same items"),
            (f"combined_gain.{name}", both - home, "A probe trained on both subtypes minus the in-domain one"),
        ):
            estimates[key] = boot.estimate(draws, method, here)
        if brief:
            continue
        for source, key, kind in ((name, name, "In-domain"), (other, pair, "Transfer")):
            draws = np.mean([boot.auroc(scores[:, 0], labels, here) for scores in fits[source].by_layer], 0)
            estimates[f"mean_layer_auroc.{key}"] = boot.estimate(
                draws, f"{kind} AUROC, mean over layers", here, within=UNIT
            )
        for source, fit in (*fits.items(), ("both", combined)):
            curve = layer_curve(fit, here, f"trained on {source}")
            curve = curve if source == name else curve.filter(series=f"trained on {source}")
            curves.append(curve.with_columns(panel=pl.lit(f"tested on {name}")))

    x = activations.at(combined.probe.layer)
    directions = [boot.mean_vector(x, r & labels) - boot.mean_vector(x, r & ~labels) for r in rows.values()]
    method = f"Cosine of the two differences of means, at layer {combined.probe.layer}"
    estimates["cosine"] = boot.estimate(cosine(*directions), method, within=SIGNED)
    estimates |= _split_halves(x, design, rows)
    probes = {f"subtype_{i}": fit.probe for i, fit in enumerate(fits.values(), 1)} | {"combined": combined.probe}
    tables = {} if brief else {"by_layer": pl.concat(curves), "points": _points(x, design, items)}
    return Dissociation(estimates, probes, tables)


def _split_halves(x: np.ndarray, design: Design, rows: dict[str, np.ndarray]) -> dict[str, Estimate]:
    """A low cosine may be noise. Halves of one subtype show how high it could be, at the same sample size."""
    random, labels, records = np.random.default_rng([design.seed, 2]), design.labels, list[tuple]()
    while len(records) < HALVINGS:
        half = (random.permutation(design.groups.max() + 1) % 2 == 0)[design.groups]
        parts = [subtype & side for subtype in rows.values() for side in (half, ~half)]
        if all(0 < labels[part].sum() < part.sum() for part in parts):
            a1, a2, b1, b2 = (mean_difference(x[part], labels[part]) for part in parts)
            within, across = (cosine(a1, a2), cosine(b1, b2)), (cosine(a1, b2) + cosine(a2, b1)) / 2
            records.append((*within, across, np.minimum(*within) - across))
    names = [*(f"split_half_cosine.{name}" for name in rows), "split_half_cosine.across", "cosine_gap"]
    methods = [*["Cosine of two halves' directions"] * 3, "The lower cosine within a subtype minus that across"]
    columns = zip(names, methods, np.transpose(records), strict=True)
    return {name: spread(values, len(x), f"{method}, over {HALVINGS} halvings") for name, method, values in columns}


def _points(x: np.ndarray, design: Design, items: pl.DataFrame) -> pl.DataFrame:
    """Held-out items in planes fitted on the others. LDA separates anything that it was fitted on."""
    shown, classes = design.folds < 2, items.select(pl.format("{} {}", "subtype", "label")).to_series().to_numpy()
    pca = PCA(min(MOST_COMPONENTS, x.shape[1], int((~shown).sum()) - 1), random_state=0).fit(x[~shown])
    z = pca.transform(x).astype(float)
    lda = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.3).fit(z[~shown], classes[~shown])
    planes = {"PCA": z[shown], "LDA": lda.transform(z[shown])}
    return pl.concat(
        items.filter(shown).select(
            "subtype", "label", panel=pl.lit(name), x=plane[:, 0] / plane[:, 0].std(), y=plane[:, 1] / plane[:, 1].std()
        )
        for name, plane in planes.items()
    )
