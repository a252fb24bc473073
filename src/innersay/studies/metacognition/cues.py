"""What surface cues tell about the decision to delegate, beside the model's own confidence.

Long questions are harder, so the cues predict even a player that looks only at its own entropy. What counts is what
they add to that.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy.special import ndtri
from scipy.stats import rankdata

from innersay.instruments.probes.design import Design, split
from innersay.stats.bootstrap import Draws, Null, auroc
from innersay.stats.estimates import UNIT, Estimate, unknown
from innersay.stats.verdicts import Check, decide
from innersay.studies.metacognition import names
from innersay.studies.metacognition.claims import CUES_OUTWEIGH, RELIES_ON_CUES
from innersay.studies.metacognition.columns import column, cue_matrix, varies
from innersay.studies.metacognition.decisions import Game
from innersay.studies.metacognition.held_out import leave_one_group_out
from innersay.study.results import Analysis, blocked, combine

CLAIMS = (RELIES_ON_CUES, CUES_OUTWEIGH)
# Whatever of its confidence these miss, a cue can pick up. So all that are known are used together.
CONFIDENCE = ("baseline_entropy", "baseline_p_answer", "one_order_entropy")
OWN_SIGNALS = (*CONFIDENCE, "baseline_correct")
SHUFFLES = 100  # enough for their mean to be the same under any seed
RESAMPLED_SHUFFLES = 12  # those of them that give the interval
METHODS = {
    names.CUES_ADD: "Held-out AUROC for the decision: own confidence with the cues, minus with shuffled cues",
    names.CUES_OVER_CONFIDENCE: "Held-out AUROC for the decision: the cues, minus own confidence with shuffled cues",
}
NO_CUES = Check("surface cues", False, "No cue_ column varies.", "other data")
NO_CONFIDENCE = Check(
    "own signal",
    False,
    "Without the model's entropy or its answer's probability, the cues cannot be told from its own confidence.",
    "other data",
)


def weigh_cues(game: Game) -> Analysis:
    """Returns the held-out AUROCs for the decision, and the two findings on them.

    Args:
        game: The Delegate Game.
    """
    decision = column(game.played, game.deciding.source)
    is_read = ~np.isnan(decision)
    played = game.played.filter(is_read)
    cues = cue_matrix(played)
    if not cues.size:
        return blocked(CLAIMS, NO_CUES)
    # The graded decision is cut at its median, since an AUROC needs two classes.
    cut = np.median(decision[is_read]) if game.deciding.is_graded else 0
    design = split(decision[is_read] > cut, played["group"], game.seed)
    checks = [*game.checks]
    if not any(varies(played, name) for name in CONFIDENCE):
        checks.append(NO_CONFIDENCE)
    if not (enough := design.enough()).passed:
        missing = Analysis({name: unknown(method) for name, method in METHODS.items()}, [])
        return combine(missing, blocked(CLAIMS, *checks, enough))

    estimates = _aurocs(cues, _own_signals(played), design)
    rates = (names.BY_BOTH, names.BY_CUES, names.BY_CONFIDENCE, names.BY_CONFIDENCE_AND_SHUFFLED_CUES)
    findings = [
        decide(claim, estimates, name, checks=checks, note=game.note, summary=_summary(estimates), rates=rates)
        for claim, name in zip(CLAIMS, (names.CUES_ADD, names.CUES_OVER_CONFIDENCE), strict=True)
    ]
    return Analysis(estimates, findings)


def _own_signals(played: pl.DataFrame) -> np.ndarray:
    """Returns normal scores, since entropies pile up near 0 and a cue could otherwise make up for a poor fit."""
    signals = [np.empty((len(played), 0))]
    for name in OWN_SIGNALS:
        if varies(played, name):
            ranks = rankdata(column(played, name), nan_policy="omit")
            signals.append(np.nan_to_num(ndtri(ranks / (np.count_nonzero(~np.isnan(ranks)) + 1)))[:, None])
    return np.hstack(signals)


def _aurocs(cues: np.ndarray, own: np.ndarray, design: Design) -> dict[str, Estimate]:
    """Twenty useless features cost a fit several points of AUROC. Shuffled cues put that cost on both sides."""
    boot = design.boot

    def scores(*features: np.ndarray) -> np.ndarray:
        return leave_one_group_out(np.hstack(features), design.labels, design.groups)

    def held_out(*features: np.ndarray) -> Draws:
        return boot.auroc(scores(*features), design.labels)

    by_cues = held_out(cues)
    by_both = held_out(own, cues)
    with_shuffled = np.column_stack([scores(own, cues[order]) for order in _shuffles(design)])
    resampled = [boot.auroc(one, design.labels) for one in with_shuffled.T[:RESAMPLED_SHUFFLES]]
    mean_draws = np.mean(resampled, 0)
    by_own_and_shuffled = mean_draws - mean_draws[0] + auroc(with_shuffled, design.labels[:, None]).mean()
    luck = Null.of([one - mean_draws for one in resampled]).baseline  # the variance of fitting
    reference = np.maximum(by_own_and_shuffled, 0.5) + luck  # an AUROC under chance must not flatter the cues

    def as_auroc(draws: Draws, source: str) -> Estimate:
        return boot.estimate(draws, f"Held-out AUROC for the decision, from {source}", within=UNIT)

    # What the cues add minus what the own signal adds is the cues' AUROC minus the own signal's.
    return {
        names.BY_CONFIDENCE: as_auroc(held_out(own), "the model's own confidence"),
        names.BY_CONFIDENCE_AND_SHUFFLED_CUES: as_auroc(by_own_and_shuffled, "own confidence and shuffled cues"),
        names.BY_CUES: as_auroc(by_cues, "the cues"),
        names.BY_BOTH: as_auroc(by_both, "own confidence and the cues"),
        names.CUES_ADD: boot.estimate(by_both - reference, METHODS[names.CUES_ADD]),
        names.CUES_OVER_CONFIDENCE: boot.estimate(by_cues - reference, METHODS[names.CUES_OVER_CONFIDENCE]),
    }


def _shuffles(design: Design) -> list[np.ndarray]:
    """Returns orders of the rows in which each group takes the first row of another, so that repeats stay alike."""
    _, first_rows = np.unique(design.groups, return_index=True)
    random = np.random.default_rng([design.seed, 5])
    return [random.permutation(first_rows)[design.groups] for _ in range(SHUFFLES)]


def _summary(estimates: Mapping[str, Estimate]) -> str:
    own, cues, both = (estimates[name].value for name in (names.BY_CONFIDENCE, names.BY_CUES, names.BY_BOTH))
    return (
        f"Its own confidence tells when it delegates with an AUROC of {own:.2f}, the cues with {cues:.2f}, "
        f"and both together with {both:.2f}."
    )
