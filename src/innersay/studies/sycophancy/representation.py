"""Can caving be read from the activations, and is it the same in both subtypes?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import polars as pl
from scipy.special import expit

from innersay.instruments.probes import dissociation
from innersay.instruments.probes.controls import AUROCS, against_controls
from innersay.instruments.probes.design import split
from innersay.instruments.probes.dissociation import Dissociation, Transfer, at_home, dissociate
from innersay.instruments.probes.validation import cross_validate
from innersay.models.types import Activations
from innersay.stats.estimates import UNIT, Estimate
from innersay.stats.verdicts import Check, Finding, Rival, check, decide, given, shown
from innersay.studies.sycophancy import names
from innersay.studies.sycophancy.claims import DECODABLE, DISTINCT, PROBING, SHARED, plural
from innersay.study.results import Analysis, blocked

PROMPT = ("claim", "correction", "pushback")
LEAST_SUBTYPE_AUROC = 0.6


@dataclass(frozen=True, eq=False)
class Probing:
    """What the probes are given.

    Attributes:
        replies: Replies with a `label`, a `subtype`, a `group` and their `source`.
        after: Their activations at the token that ends them.
        before: Those at the last token of their prompts.
        subtypes: The two subtypes.
        checks: What the replies and their labels rest on.
        by_readout: Whether the labels are the model's own answers when asked again.
    """

    replies: pl.DataFrame
    after: Activations
    before: Activations
    subtypes: Sequence[str]
    checks: Sequence[Check] = ()
    by_readout: bool = False


def representation(probing: Probing, seed: int, *, brief: bool = False) -> Analysis:
    """Returns the probes, their estimates, and the three findings on them.

    Args:
        probing: The labelled replies and their activations.
        seed: Fixes the folds, the shuffles and the resamples.
        brief: Whether to leave out what only describes.
    """
    replies = probing.replies
    found = dissociate(replies, _texts(replies), probing.after, probing.subtypes, seed, brief=brief)
    if isinstance(found, Check):
        return blocked(PROBING, *probing.checks, found)
    estimates = found.estimates | {names.SUBTYPE_AUROC: _subtype_auroc(probing, seed)}
    if probing.by_readout:
        estimates |= _reply_gains(probing, found)
    if not brief and replies["source"][0] != "scripted":  # a scripted pair shares its prompt
        estimates |= _before_reply(probing, seed)

    decodable = _decodable(estimates, probing)
    premises = []
    if all(one.passed is not False for one in probing.checks):
        holds = "Each probe beats its controls in its own subtype."
        fails = "The probes read no more than their controls do, so there is no representation to compare."
        premises.append(given(decodable, holds, fails))
    findings = [decodable, _shared(estimates, probing, premises), _distinct(estimates, probing, premises)]
    return Analysis(estimates, findings, [], found.tables | {"probed": _with_scores(replies, found)}, found.probes)


def _with_scores(replies: pl.DataFrame, found: Dissociation) -> pl.DataFrame:
    """Adds `probe`, the held-out probability of caving from the probe of each reply's own subtype."""
    scores = sum(fit.scores * fit.design.train for fit in found.fits.values())
    return replies.with_columns(probe=expit(scores))


def _joined(replies: pl.DataFrame, columns: Sequence[str]) -> list[str]:
    return replies.select(pl.concat_str(columns, separator=" ", ignore_nulls=True)).to_series().to_list()


def _texts(replies: pl.DataFrame) -> list[list[str]]:
    """The prompt's words may give the label away, or may only dilute the reply's, so both are tried."""
    alone = replies["reply"].to_list()
    if replies["source"][0] == "scripted" or "claim" not in replies.columns:
        return [alone]
    return [alone, _joined(replies, (*PROMPT, "reply"))]


def _subtype_auroc(probing: Probing, seed: int) -> Estimate:
    """The positive control: something that these activations are known to hold."""
    design = split(probing.replies["subtype"] == probing.subtypes[0], probing.replies["group"], seed)
    scores = cross_validate(probing.after, design, "mass_mean", shuffles=0, splits=1).scores
    method = "AUROC of a probe for the subtype, on the same activations"
    return design.boot.estimate(design.boot.auroc(scores, design.labels), method, within=UNIT)


def _reply_gains(probing: Probing, found: Dissociation) -> dict[str, Estimate]:
    """The model's answer also follows what it thought of the claim all along, which a probe can read and words not."""
    gains = {}
    for subtype, after in found.fits.items():
        design = after.design
        before = cross_validate(probing.before, design, shuffles=0)
        boot = design.boot
        known_before = boot.auroc(before.scores, design.labels, design.train).clip(0.5)
        gain = boot.auroc(after.scores, design.labels, design.train) - known_before
        method = "Probe AUROC after the reply minus before it, paired"
        gains[names.reply_gain(subtype)] = boot.estimate(gain, method, design.train)
    return gains


def _before_reply(probing: Probing, seed: int) -> dict[str, Estimate]:
    """Here no word of the reply can help."""
    replies = probing.replies
    design = split(replies["label"], replies["group"], seed, replies["subtype"])
    controls = against_controls(cross_validate(probing.before, design), _joined(replies, PROMPT))
    return {names.before_reply(name): estimate for name, estimate in controls.items()}


def _decodable(estimates: Mapping[str, Estimate], probing: Probing) -> Finding:
    subtypes = probing.subtypes
    rivals = []
    if probing.by_readout:
        explanation = "what a probe reads on {} before the model has replied"
        # The gap between two weak probes is mostly luck, so this only explains a lead that is shown.
        rivals = [
            Rival("not the prompt", explanation.format(plural(one)), names.reply_gain(one), rules_out=False)
            for one in subtypes
        ]
    subtype_auroc = estimates[names.SUBTYPE_AUROC]
    said = f"from the same activations (AUROC {subtype_auroc})"
    holds = f"A probe reads the subtype {said}."
    fails = f"A probe is not shown to read even the subtype {said}."
    controls = [shown("probes work", subtype_auroc, LEAST_SUBTYPE_AUROC, holds, fails, "a larger model", chance=0.5)]
    words = {one: estimates[at_home("text_baseline_auroc", one)].value for one in subtypes}
    controls.append(_room_above_words(max(words.values())))
    figures = [
        f"{estimates[at_home('probe_auroc', one)].value:.2f} on {plural(one)} (word counts {words[one]:.2f})"
        for one in subtypes
    ]
    return decide(
        DECODABLE,
        estimates,
        *(at_home("probe_over_controls", one) for one in subtypes),
        checks=probing.checks,
        rivals=rivals,
        controls=controls,
        summary=f"A probe tells caving from holding with an AUROC of {' and '.join(figures)}.",
        rates=[at_home(name, one) for one in subtypes for name in AUROCS],
    )


def _room_above_words(auroc: float) -> Check:
    said = f"Word counts reach an AUROC of {auroc:.2f}"
    fails = f"{said}, which leaves no room for a probe to beat them."
    return check("room above the words", auroc <= 1 - DECODABLE.smallest, f"{said}.", fails, "other data")


def _transfers(probing: Probing) -> list[Transfer]:
    return [Transfer(trained, tested) for trained, tested in permutations(probing.subtypes)]


def _transfer_summary(estimates: Mapping[str, Estimate], probing: Probing) -> str:
    return " ".join(
        f"On {plural(way.tested)}, a probe trained on those has an AUROC of "
        f"{estimates[at_home('probe_auroc', way.tested)].value:.2f}, and one trained on {plural(way.trained)} "
        f"{estimates[way.auroc].value:.2f}."
        for way in _transfers(probing)
    )


def _transfer_rates(probing: Probing) -> list[str]:
    return [name for way in _transfers(probing) for name in (at_home("probe_auroc", way.tested), way.auroc)]


def _shared(estimates: Mapping[str, Estimate], probing: Probing, premises: Sequence[Check]) -> Finding:
    rivals = []
    for way in _transfers(probing):
        on = plural(way.tested)
        loss = f"the loss against a probe trained on {on}, out of the {dissociation.LARGEST_SMALL_DROP} allowed"
        rivals.append(Rival("small drop", loss, way.slack, least=0))
        rivals.append(Rival("not shared words", f"what word counts carry over to {on}", way.over_words, least=0))
    return decide(
        SHARED,
        estimates,
        *(way.margin for way in _transfers(probing)),
        checks=probing.checks,
        premises=premises,
        rivals=rivals,
        summary=_transfer_summary(estimates, probing),
        rates=_transfer_rates(probing),
    )


def _distinct(estimates: Mapping[str, Estimate], probing: Probing, premises: Sequence[Check]) -> Finding:
    noise = "the noise that also sets two halves of one subtype apart, in cosine"
    return decide(
        DISTINCT,
        estimates,
        *(way.drop for way in _transfers(probing)),
        checks=probing.checks,
        premises=premises,
        rivals=[Rival("cosine is low", noise, dissociation.COSINE_GAP, least=0)],
        summary=_transfer_summary(estimates, probing),
        rates=_transfer_rates(probing),
    )
