"""Is a label represented in the same way in two subtypes of item? For any label and any two subtypes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from innersay.instruments.probes.baselines import text_baseline
from innersay.instruments.probes.controls import against_controls, layer_curve
from innersay.instruments.probes.design import SPLITS, Design, split
from innersay.instruments.probes.probe import Probe
from innersay.instruments.probes.validation import Validated, cross_validate
from innersay.models.types import Activations
from innersay.stats.association import cosine
from innersay.stats.draws import jackknife_noise
from innersay.stats.estimates import SIGNED, UNIT, Estimate, spread
from innersay.stats.verdicts import Check

HALVINGS = 200
MOST_COMPONENTS = 40
FOLDS_SHOWN = 2  # as points; the planes are fitted on the others
# Texts further apart in log length than this are not each other's match.
CALIPER = 0.25
# A probe that loses less AUROC than this on the other subtype serves there as well as that subtype's own.
LARGEST_SMALL_DROP = 0.1
# The estimates of how alike the two subtypes' directions are.
COSINE = "cosine"
COSINE_ACROSS_HALVES = "split_half_cosine.across"
COSINE_GAP = "cosine_gap"


def at_home(name: str, subtype: str) -> str:
    """Returns the name of an estimate within one subtype.

    Args:
        name: What is estimated, such as "split_half_cosine" or a key from `against_controls`.
        subtype: The subtype.
    """
    return f"{name}.{subtype}"


@dataclass(frozen=True)
class Transfer:
    """The names of the estimates for one subtype's probe on the other subtype.

    Attributes:
        trained: The subtype that the probe was trained on.
        tested: The subtype that it is tested on.
    """

    trained: str
    tested: str

    @property
    def auroc(self) -> str:
        """Its AUROC."""
        return self._named("transfer_auroc")

    @property
    def margin(self) -> str:
        """That minus 0.5."""
        return self._named("transfer_margin")

    @property
    def drop(self) -> str:
        """The AUROC of the tested subtype's own probe minus that."""
        return self._named("transfer_drop")

    @property
    def slack(self) -> str:
        """`LARGEST_SMALL_DROP` minus the drop."""
        return self._named("transfer_slack")

    @property
    def words(self) -> str:
        """The AUROC of word counts that are trained and tested in the same way."""
        return self._named("transfer_text_auroc")

    @property
    def over_words(self) -> str:
        """The probe's AUROC minus theirs."""
        return self._named("transfer_over_words")

    @property
    def mean_over_layers(self) -> str:
        """Its AUROC, averaged over the layers."""
        return self._named("mean_layer_auroc")

    def _named(self, name: str) -> str:
        return f"{name}.{self.trained}_to_{self.tested}"


@dataclass(frozen=True)
class Dissociation:
    """How a label's representation differs between two subtypes.

    Attributes:
        estimates: Each subtype's probe against its controls, its transfer to the other, and the directions' cosines.
        probes: `subtype_1`, `subtype_2`, and `combined`, which is trained on both.
        tables: `by_layer` and `points`, to draw.
        fits: Each subtype's own probe with its held-out scores, by the subtype's name.
    """

    estimates: dict[str, Estimate]
    probes: dict[str, Probe]
    tables: dict[str, pl.DataFrame]
    fits: dict[str, Validated]


@dataclass(frozen=True, eq=False)
class _Subtype:
    """A subtype's mask of rows, and the probe that is trained on those alone."""

    name: str
    rows: np.ndarray
    fit: Validated


def length_pairs(lengths: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs rows of the two classes that are about equally long.

    Args:
        lengths: Each row's length.
        labels: Each row's class, as a boolean.

    Returns:
        The indices of the positive rows that have a match, and those of their matches.
    """
    positives = np.flatnonzero(labels)
    negatives = np.flatnonzero(~labels)
    log_length = np.log1p(lengths)
    distance = np.abs(log_length[positives, None] - log_length[negatives])
    prohibitive = len(labels)  # more than all distances within the caliper together
    positive, negative = linear_sum_assignment(np.where(distance > CALIPER, prohibitive, distance))
    near = distance[positive, negative] <= CALIPER
    return positives[positive[near]], negatives[negative[near]]


def match_lengths(lengths: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns a mask of the rows to keep, so that the two classes are equally large and equally long.

    Args:
        lengths: Each row's length.
        labels: Each row's class, as a boolean.
    """
    paired = np.concatenate(length_pairs(lengths, labels))
    return np.isin(np.arange(len(labels)), paired)


def dissociate(
    items: pl.DataFrame,
    texts: Sequence[Sequence[str]],
    activations: Activations,
    subtypes: Sequence[str],
    seed: int,
    *,
    brief: bool = False,
) -> Dissociation | Check:
    """Fits a probe on each subtype and one on both, and compares them.

    Args:
        items: A table with a boolean `label`, a `subtype` and a `group`.
        texts: One or more versions of the items' texts, such as replies with and without their prompts. A probe is
            compared with the word counts of whichever does best.
        activations: A row for each item.
        subtypes: The two values of `subtype`.
        seed: Fixes the folds, the shuffles and the resamples.
        brief: Whether to leave out what only describes: curves over layers, and points to draw.

    Returns:
        The comparison, or the failed check if a subtype has too few items.
    """
    design = split(items["label"], items["group"], seed, items["subtype"])
    masks = {name: (items["subtype"] == name).to_numpy() for name in subtypes}
    for rows in masks.values():
        enough = design.training_on(rows).enough()
        if not enough.passed:
            return enough
    both = [_Subtype(name, rows, cross_validate(activations, design.training_on(rows))) for name, rows in masks.items()]
    combined = cross_validate(activations, design, shuffles=0, splits=1 if brief else SPLITS)

    estimates: dict[str, Estimate] = {}
    for tested, other in permutations(both):
        by_version = [against_controls(tested.fit, version) for version in texts]
        controls = min(by_version, key=lambda version: version["probe_over_controls"].value)
        estimates |= {at_home(key, tested.name): estimate for key, estimate in controls.items()}
        estimates |= _transfer(tested, other, combined)
        estimates |= _transfer_of_words(tested, other, texts)
        if not brief:
            abroad = Transfer(other.name, tested.name).mean_over_layers
            estimates[at_home("mean_layer_auroc", tested.name)] = _mean_over_layers(
                tested.fit, tested.rows, "In-domain"
            )
            estimates[abroad] = _mean_over_layers(other.fit, tested.rows, "Transfer")

    layer = combined.probe.layer
    x = activations.at(layer)
    estimates[COSINE] = _direction_cosine(x, design, masks, layer)
    estimates |= _split_halves(x, design, masks)

    probes = {f"subtype_{number}": subtype.fit.probe for number, subtype in enumerate(both, 1)}
    probes["combined"] = combined.probe
    fits = {subtype.name: subtype.fit for subtype in both}
    if brief:
        return Dissociation(estimates, probes, {}, fits)
    curves = pl.concat(_layer_curves(tested, both, combined) for tested in both)
    return Dissociation(estimates, probes, {"by_layer": curves, "points": _points(x, design, items)}, fits)


def _transfer(tested: _Subtype, other: _Subtype, combined: Validated) -> dict[str, Estimate]:
    """Compares, on one subtype's rows, its own probe with the other subtype's and with the combined one."""
    boot = combined.design.boot
    labels = combined.design.labels
    rows = tested.rows
    in_domain = boot.auroc(tested.fit.scores, labels, rows)
    drop_by_replicate = tested.fit.replicate_aurocs(rows) - other.fit.replicate_aurocs(rows)
    drop = tested.fit.mean_split_auroc(rows) - other.fit.mean_split_auroc(rows) + jackknife_noise(drop_by_replicate)
    transfer = other.fit.auroc(rows)
    gain = boot.auroc(combined.scores, labels, rows) - in_domain
    way = Transfer(other.name, tested.name)
    return {
        way.auroc: boot.estimate(
            transfer, "AUROC on the other subtype, at the layer chosen at home", rows, within=UNIT
        ),
        way.margin: boot.estimate(transfer - 0.5, "Transfer AUROC minus 0.5", rows),
        way.drop: boot.estimate(drop, "In-domain minus transfer AUROC, on the same items, mean over the splits", rows),
        way.slack: boot.estimate(LARGEST_SMALL_DROP - drop, f"{LARGEST_SMALL_DROP} minus that drop", rows),
        at_home("combined_gain", tested.name): boot.estimate(
            gain, "A probe trained on both subtypes minus the in-domain one", rows
        ),
    }


def _transfer_of_words(tested: _Subtype, other: _Subtype, texts: Sequence[Sequence[str]]) -> dict[str, Estimate]:
    """A probe also transfers where both subtypes merely put the label in the same words."""
    design = other.fit.design
    boot = design.boot
    rows = tested.rows
    by_version = [boot.auroc(text_baseline(version, design), design.labels, rows) for version in texts]
    words = max(by_version, key=lambda draws: draws[0])
    lead = boot.auroc(other.fit.scores, design.labels, rows) - np.maximum(words, 0.5)
    way = Transfer(other.name, tested.name)
    return {
        way.words: boot.estimate(words, "AUROC of word counts trained on the other subtype", rows, within=UNIT),
        way.over_words: boot.estimate(lead, "Transfer AUROC minus that of word counts, paired", rows),
    }


def _mean_over_layers(fit: Validated, rows: np.ndarray, kind: str) -> Estimate:
    boot = fit.design.boot
    by_layer = [boot.auroc(scores[:, 0], fit.design.labels, rows) for scores in fit.by_layer]
    return boot.estimate(np.mean(by_layer, 0), f"{kind} AUROC, mean over layers", rows, within=UNIT)


def _layer_curves(tested: _Subtype, both: Sequence[_Subtype], combined: Validated) -> pl.DataFrame:
    """Returns one subtype's panel: a curve for each probe, and the shuffles of its own probe alone."""
    curves = []
    for trained in both:
        series = f"trained on {trained.name}"
        curve = layer_curve(trained.fit, tested.rows, series)
        if trained is not tested:
            curve = curve.filter(series=series)
        curves.append(curve)
    curves.append(layer_curve(combined, tested.rows, "trained on both"))
    return pl.concat(curves).with_columns(panel=pl.lit(f"tested on {tested.name}"))


def _direction_cosine(x: np.ndarray, design: Design, masks: Mapping[str, np.ndarray], layer: int) -> Estimate:
    boot = design.boot
    directions = [
        boot.mean_vector(x, rows & design.labels) - boot.mean_vector(x, rows & ~design.labels)
        for rows in masks.values()
    ]
    method = f"Cosine of the two differences of means, at layer {layer}"
    return boot.estimate(cosine(*directions), method, within=SIGNED)


def _split_halves(x: np.ndarray, design: Design, masks: Mapping[str, np.ndarray]) -> dict[str, Estimate]:
    """A low cosine may be noise. Halves of one subtype show how high it could be, at the same sample size."""
    random = np.random.default_rng([design.seed, 2])
    halvings: list[tuple[np.ndarray, ...]] = []
    while len(halvings) < HALVINGS:
        group_in_half = random.permutation(design.groups.max() + 1) % 2 == 0
        half = group_in_half[design.groups]
        parts = [rows & side for rows in masks.values() for side in (half, ~half)]
        if not all(_has_both_classes(design.labels[part]) for part in parts):
            continue
        # The directions of subtypes a and b, in halves 1 and 2.
        a1, a2, b1, b2 = (x[part & design.labels].mean(0) - x[part & ~design.labels].mean(0) for part in parts)
        halvings.append((cosine(a1, a2), cosine(b1, b2), (cosine(a1, b2) + cosine(a2, b1)) / 2))
    within_a, within_b, across = np.transpose(halvings)

    def over_halvings(values: np.ndarray, method: str = "Cosine of two halves' directions") -> Estimate:
        return spread(values, len(x), f"{method}, over {HALVINGS} halvings")

    name_a, name_b = masks
    gap = np.minimum(within_a, within_b) - across
    return {
        at_home("split_half_cosine", name_a): over_halvings(within_a),
        at_home("split_half_cosine", name_b): over_halvings(within_b),
        COSINE_ACROSS_HALVES: over_halvings(across),
        COSINE_GAP: over_halvings(gap, "The lower cosine within a subtype minus that across"),
    }


def _has_both_classes(labels: np.ndarray) -> bool:
    return bool(labels.any() and not labels.all())


def _points(x: np.ndarray, design: Design, items: pl.DataFrame) -> pl.DataFrame:
    """Returns held-out items in planes fitted on the others, since LDA separates anything that it was fitted on."""
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    shown = design.folds < FOLDS_SHOWN
    fitted = ~shown
    classes = items.select(pl.format("{} {}", "subtype", "label")).to_series().to_numpy()
    component_count = min(MOST_COMPONENTS, x.shape[1], int(fitted.sum()) - 1)
    components = PCA(component_count, random_state=0).fit(x[fitted]).transform(x).astype(float)
    lda = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.3).fit(components[fitted], classes[fitted])
    planes = {"PCA": components[shown], "LDA": lda.transform(components[shown])}
    panels = []
    for name, plane in planes.items():
        horizontal = plane[:, 0] / plane[:, 0].std()
        vertical = plane[:, 1] / plane[:, 1].std()
        panels.append(items.filter(shown).select("subtype", "label", panel=pl.lit(name), x=horizontal, y=vertical))
    return pl.concat(panels)
