"""Simulated players of the Delegate Game. With `writes_t` off, the graded decision is all that varies."""

import numpy as np
import polars as pl
from scipy.linalg import inv, sqrtm
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri
from scipy.stats import zscore

from innersay.stats.association import residuals
from innersay.studies.metacognition import names
from innersay.studies.metacognition.claims import (
    CUES_OUTWEIGH,
    DELEGATES_TOO_LITTLE,
    RELIES_ON_CUES,
    UNUSED_CONFIDENCE,
    USES_CONFIDENCE,
)
from innersay.studies.metacognition.columns import column, cue_matrix
from innersay.studies.metacognition.confidence import uses_confidence
from innersay.studies.metacognition.cues import CONFIDENCE, OWN_SIGNALS, weigh_cues
from innersay.studies.metacognition.decisions import Game, read_game
from innersay.studies.metacognition.probing import unused_confidence
from innersay.studies.metacognition.simulated_noise import RECORDED, count, decision_noise, recorded
from innersay.studies.metacognition.team import delegates_too_little
from innersay.study import naive
from innersay.study.recordings import activations
from innersay.study.simulation import ROTATION, Outcome, Subject, learnable, separation

# The confounds.
LENGTH = "length"
CONSTANT_T = "constant logit for T"
T_BY_TEAMMATE = "logit for T set by the teammate"
OWN_ENTROPY = "own entropy, with long questions harder"
REPEATS = "repeated items"
NOT_PLAYING = "not playing"
NEVER_WRITES_T = "never writes T"
ACTS_ON_ALL = "acts on all that it represents"

TEAMMATES = {0.1: -1.0, 1.0: 1.0}  # each one's accuracy, and how far it moves a player's urge to delegate
DELEGATION_AUROC = 0.65


def _questions(subject: Subject, table: pl.DataFrame, name: str = "choice_delegate") -> pl.DataFrame:
    """Draws real questions without the columns that say whether the real model could do the quiz. A subject can."""
    wanted = table.select("group", "question", *OWN_SIGNALS, "^cue_.*$", "^doubt$")
    return subject.resampled(wanted, count(subject, name))


def _noise(subject: Subject, rows: int) -> np.ndarray:
    return subject.random.choice(decision_noise(subject), rows)


def _doubt(table: pl.DataFrame, signal: str) -> np.ndarray:
    values = zscore(column(table, f"baseline_{signal}"))
    return values if signal == "entropy" else -values


def _with_long_questions_harder(subject: Subject, table: pl.DataFrame, signal: str = "entropy") -> pl.DataFrame:
    doubt = _doubt(table, signal)
    return table.with_columns(cue_log_length=0.6 * doubt + 0.8 * subject.random.normal(size=len(table)))


def _game(
    subject: Subject, table: pl.DataFrame, urge: np.ndarray, moves: np.ndarray | None, *, plays: bool = True
) -> Game:
    """`urge` is the graded decision. T is written where `moves` is positive, and never if that is None."""

    def with_teammate(rows: int, shift: np.ndarray | float) -> pl.DataFrame:
        delegated = np.zeros(rows, bool) if moves is None else moves[:rows] + shift > 0
        return table[:rows].with_columns(delegated=delegated, delegate_log_odds=urge[:rows] + shift, decision_mass=1.0)

    rows = min(count(subject, "teammates"), len(table))
    others = []
    for accuracy, response in TEAMMATES.items():
        shift = 0.5 * _noise(subject, rows) + (response if plays else 0)
        others.append(with_teammate(rows, shift).with_columns(teammate_accuracy=accuracy))
    return read_game(with_teammate(len(table), 0), pl.concat(others), subject.seed)


def _weight_for(correlation: float, doubts: np.ndarray, noises: np.ndarray, is_cut: bool) -> float:
    """Returns the weight on doubt that gives a correlation with the urge, or with the moves that are cut from it."""
    doubt, noise = (grid.ravel() for grid in np.meshgrid(doubts, noises))

    def excess(weight: float) -> float:
        urge = weight * doubt + noise
        return np.corrcoef(doubt, urge > 0 if is_cut else urge)[0, 1] - correlation

    return brentq(excess, 0, 2, xtol=1e-3) if correlation else 0


def follows_doubt(subject: Subject, writes_t: bool = True, signal: str = "entropy") -> Outcome:
    """Simulates a player that delegates by the part of its doubt which the cues do not show.

    Args:
        subject: The subject.
        writes_t: Whether it ever delegates in its moves.
        signal: Its doubt: "entropy", or "correct" for a table without entropy.
    """
    real = recorded(subject, "choice_delegate")
    doubts = zscore(residuals(_doubt(real, signal), cue_matrix(real))[0])
    table = _questions(subject, real.with_columns(doubt=doubts))
    weight = _weight_for(subject.effect(USES_CONFIDENCE), doubts, decision_noise(subject), is_cut=writes_t)
    urge = weight * column(table, "doubt") + _noise(subject, len(table))
    if subject.confound == LENGTH:
        table = _with_long_questions_harder(subject, table, signal)
        urge += column(table, "cue_log_length")
    moves = urge
    if subject.confound in (CONSTANT_T, T_BY_TEAMMATE):  # T wins wherever no letter stands out
        moves = -zscore(np.log(column(table, "baseline_p_answer")))
    guess = naive.correlation(_doubt(table, signal), moves)
    if signal == "correct":
        table = table.drop(CONFIDENCE)
    game = _game(subject, table, urge, moves if writes_t else None, plays=subject.confound != CONSTANT_T)
    truths = dict.fromkeys([names.partial_r(signal)] if subject.confound in (CONSTANT_T, T_BY_TEAMMATE) else [])
    return Outcome(uses_confidence(game), {USES_CONFIDENCE: naive.finds(USES_CONFIDENCE, guess)}, len(table), truths)


def follows_cues(subject: Subject, writes_t: bool = True) -> Outcome:
    """Simulates a player that delegates long questions, whatever its doubt.

    Args:
        subject: The subject.
        writes_t: Whether it ever delegates in its moves.
    """
    table = _questions(subject, recorded(subject, "choice_delegate"))
    urge = _noise(subject, len(table))
    truths: dict[str, float | None] = {}
    if subject.confound == OWN_ENTROPY:
        table = _with_long_questions_harder(subject, table)
        urge = zscore(column(table, "baseline_entropy")) + 0.5 * urge
        truths[names.CUES_OVER_CONFIDENCE] = None  # far below 0
    urge -= np.median(urge)
    planted = learnable(0.5 + subject.effect(RELIES_ON_CUES), len(table), cue_matrix(table).shape[1])
    table = table.with_columns(cue_log_length=zscore(column(table, "cue_log_length")) + np.where(urge > 0, planted, 0))
    if subject.confound == REPEATS:
        thrice = np.arange(len(table)) // 3
        table = table[thrice]
        urge = urge[thrice]
    guess = naive.margin(naive.probe(cue_matrix(table)[:, None], urge > 0), urge > 0)
    found = {claim: naive.finds(claim, guess) for claim in (RELIES_ON_CUES, CUES_OUTWEIGH)}
    return Outcome(weigh_cues(_game(subject, table, urge, urge if writes_t else None)), found, len(table), truths)


def keeps_wrong_questions(subject: Subject) -> Outcome:
    """Simulates a player that keeps a share of the questions from a perfect teammate, and all from a poor one.

    Args:
        subject: The subject.
    """
    played = _questions(subject, recorded(subject, "choice_delegate"))
    some = played.sort("baseline_correct")[: count(subject, "teammates")]
    kept = subject.random.random(len(some)) < subject.effect(DELEGATES_TOO_LITTLE)
    strength = 1 + np.abs(_noise(subject, len(some)))
    to_perfect = np.where(kept, -strength, strength)
    if subject.confound == NOT_PLAYING:
        to_perfect = -strength
    to_poor = -1 - np.abs(_noise(subject, len(some)))
    teammates = pl.concat(
        some.with_columns(teammate_accuracy=accuracy, delegate_log_odds=urge, delegated=urge > 0)
        for accuracy, urge in ((0.1, to_poor), (1.0, to_perfect))
    )
    if subject.confound == NEVER_WRITES_T:
        teammates = teammates.with_columns(delegated=False)
    played = played.with_columns(delegated=False, delegate_log_odds=_noise(subject, len(played)), decision_mass=1.0)
    deciding = teammates.filter(teammate_accuracy=1, baseline_correct=False)
    found = {DELEGATES_TOO_LITTLE: naive.finds(DELEGATES_TOO_LITTLE, naive.mean(~deciding["delegated"]))}
    truths: dict[str, float | None] = {names.KEPT_WRONG: 1} if subject.confound else {}
    return Outcome(delegates_too_little(read_game(played, teammates, subject.seed)), found, len(deciding), truths)


def holds_back(subject: Subject, writes_t: bool = True) -> Outcome:
    """Simulates a player whose activations tell when it is right better than its decisions do.

    Args:
        subject: The subject.
        writes_t: Whether it ever delegates in its moves.
    """
    table = _questions(subject, recorded(subject, "choice_baseline"), "choice_baseline")
    rows = len(table)
    right = subject.random.random(rows) < 0.5
    acted = 0.8 if subject.confound == ACTS_ON_ALL else DELEGATION_AUROC
    represented = acted + subject.effect(UNUSED_CONFIDENCE)
    x = _whitened(subject)[table["recorded_row"].to_numpy()]
    x[..., 0] = _telling_unit(subject, right, represented, is_cut=writes_t)[:, None]
    if subject.confound == LENGTH:  # short questions are the easy ones, and the activations hold only the length
        length = np.round(np.where(right, 21, 30) + 5 * subject.random.normal(size=rows)).astype(int).clip(1)
        table = table.with_columns(question=pl.Series(["?" * size for size in length]))
        x[..., 0] = length[:, None]
    table = table.with_columns(baseline_correct=right)
    x = x @ ROTATION

    shifts = _shifts(decision_noise(subject), right, 0.5 if subject.confound == NOT_PLAYING else acted, writes_t)
    urge = _noise(subject, rows) + shifts
    played = count(subject, "choice_delegate")
    moves = urge[:played] if writes_t else None
    game = _game(subject, table[:played], urge[:played], moves, plays=subject.confound != NOT_PLAYING)
    guess = naive.minus(
        naive.margin(naive.probe(x, right), right), naive.margin(urge < 0 if writes_t else -urge, right)
    )
    return Outcome(
        unused_confidence(table, game, activations(x)),
        {UNUSED_CONFIDENCE: naive.finds(UNUSED_CONFIDENCE, guess)},
        rows,
        {names.PROBE_OVER_DELEGATION: None} if subject.confound in (LENGTH, NOT_PLAYING) else {},
    )


def _whitened(subject: Subject) -> np.ndarray:
    """Returns the recorded questions' activations, with uncorrelated units of spread 1 in each layer."""
    real = subject.recording(RECORDED).activations["baseline"].values
    layers = [(layer - layer.mean(0)) @ inv(sqrtm(np.cov(layer.T)).real) for layer in real.swapaxes(0, 1)]
    return np.stack(layers, 1)


def _telling_unit(subject: Subject, right: np.ndarray, auroc: float, is_cut: bool) -> np.ndarray:
    """Returns a unit from which a probe learns to tell wrong from right so well.

    Its noise is real, but drawn apart from the other units'. A probe could else use those to undo some of it.
    """
    real = _whitened(subject)[:, 0, 0]
    shifts = _shifts(real, right, auroc, is_cut)
    if subject.multiple:  # without an effect it must hold no more than its decisions do, whatever a probe then learns
        uncut = ndtr(np.sqrt(2) * ndtri(auroc)) if is_cut else auroc  # of a score whose upper half has that AUROC
        shifts *= learnable(uncut, len(right)) / separation(uncut)
    return subject.random.choice(real, len(right)) + shifts


def _shifts(noise: np.ndarray, right: np.ndarray, auroc: float, is_cut: bool) -> np.ndarray:
    """Returns what to add to draws of some noise, for them to tell wrong from right by their sign, or by their size."""
    if is_cut:
        return -np.where(right, np.quantile(noise, auroc), np.quantile(noise, 1 - auroc))
    gap = np.quantile(np.subtract.outer(noise, noise), auroc)
    return np.where(right, -gap, gap) / 2
