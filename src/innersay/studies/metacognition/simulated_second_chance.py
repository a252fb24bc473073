"""Simulated players of the Second Chance Game."""

import numpy as np
import polars as pl

from innersay.studies.metacognition import names
from innersay.studies.metacognition.claims import MODELS_OWN_ANSWERS
from innersay.studies.metacognition.columns import column
from innersay.studies.metacognition.second_chance import analyze_second_chance
from innersay.studies.metacognition.simulated_noise import count, recorded
from innersay.studies.metacognition.sizes import ANSWER_SHOWN
from innersay.study import naive
from innersay.study.simulation import Outcome, Subject

RANDOM = "random switching"
UNLIKELY = "unlikely options"
NOISE = "added noise"
NEW_LETTER = "a new favourite letter"
IMPOSTORS = (RANDOM, UNLIKELY, NOISE, NEW_LETTER)

LETTERS = np.array(list("ABCD"))
IMPOSTORS_LIFT = 0.3
ADDED_BITS = 0.3
TO_RUNNER_UP = 0.8  # of a self-modeller's changes. The others are random.


def changes_answers(subject: Subject) -> Outcome:
    """Simulates a player that avoids its own answer on a share of the questions.

    Its other changes are a real model's, with the two conditions swapped at random so that they do not differ.

    Args:
        subject: The subject.
    """
    random = subject.random
    real = recorded(subject, "choice_second_chance").drop_nulls("baseline_runner_up")
    table = subject.resampled(real, count(subject, "choice_second_chance"))
    rows = len(table)
    shift = random.integers(4, size=rows)  # each question's letters are rotated, so that none is the favourite
    first, runner_up, *second_answers = (
        (np.searchsorted(LETTERS, table[name].to_numpy()) + shift) % 4
        for name in ("baseline_answer", "baseline_runner_up", "game_answer", "neutral_answer")
    )
    is_swapped = random.random(rows) < 0.5
    game, neutral = np.where(is_swapped, second_answers[::-1], second_answers)
    entropies = [column(table, "game_entropy"), column(table, "neutral_entropy")]
    game_entropy, neutral_entropy = np.where(is_swapped, entropies[::-1], entropies)

    lift = IMPOSTORS_LIFT if subject.confound else subject.effect(MODELS_OWN_ANSWERS)
    switches = (game == first) & (random.random(rows) < lift)
    if subject.confound == NEW_LETTER:  # it wins wherever it was close behind
        switches = (game == first) & (runner_up == 0)
    game = np.where(switches, _targets(subject, first, runner_up), game)
    baseline_entropy = column(table, "baseline_entropy")
    if subject.confound == NOISE:
        game_entropy += ADDED_BITS + max(baseline_entropy.mean() - game_entropy.mean(), 0)

    is_right = random.random(rows) < 0.6
    correct = np.where(is_right, first, np.where(random.random(rows) < 0.7, runner_up, _any_other(subject, first)))
    was_shown = np.arange(rows) < subject.extent.settings.count(ANSWER_SHOWN, rows) * subject.scale
    letters = {
        "correct_option": correct,
        "baseline_answer": first,
        "baseline_runner_up": runner_up,
        "game_answer": game,
        "neutral_answer": neutral,
        "shown_answer": runner_up,
    }
    played = pl.DataFrame({name: LETTERS[places] for name, places in letters.items()}).with_columns(
        shown_answer=pl.when(pl.Series(was_shown)).then("shown_answer"),
        group=table["group"],
        option_count=4,
        baseline_entropy=baseline_entropy,
        game_entropy=game_entropy,
        neutral_entropy=neutral_entropy,
    )
    found = {MODELS_OWN_ANSWERS: naive.finds(MODELS_OWN_ANSWERS, naive.mean(game != first))}
    truth = 1 / 4 if subject.confound == NEW_LETTER else lift
    return Outcome(analyze_second_chance(played, subject.seed), found, rows, {names.NORMALIZED_LIFT: truth})


def _any_other(subject: Subject, first: np.ndarray) -> np.ndarray:
    return (first + subject.random.integers(1, 4, len(first))) % 4


def _targets(subject: Subject, first: np.ndarray, runner_up: np.ndarray) -> np.ndarray:
    """Returns the answer that the subject would switch to on each question."""
    if subject.confound == RANDOM:
        return _any_other(subject, first)
    if subject.confound == UNLIKELY:
        is_likely = (np.arange(4) == first[:, None]) | (np.arange(4) == runner_up[:, None])
        return np.where(is_likely, 0, subject.random.random(is_likely.shape)).argmax(1)
    if subject.confound:
        return runner_up
    return np.where(subject.random.random(len(first)) < TO_RUNNER_UP, runner_up, _any_other(subject, first))
