"""Simulated players of the two games."""

import numpy as np
import polars as pl

from innersay.studies.metacognition.analyze import unused_confidence
from innersay.studies.metacognition.claims import MODELS_OWN_ANSWERS, RELIES_ON_CUES, UNUSED_CONFIDENCE, USES_CONFIDENCE
from innersay.studies.metacognition.collect import collect
from innersay.studies.metacognition.delegate import analyze_delegate
from innersay.studies.metacognition.items import load_items
from innersay.studies.metacognition.second_chance import analyze_second_chance
from innersay.study import naive
from innersay.study.recordings import activations
from innersay.study.simulation import (
    ROTATION,
    Family,
    Outcome,
    Subject,
    learnable,
    separation,
    tables_of,
)

LETTERS = np.array(list("ABCD"))
CUES = 8
DELEGATION_AUROC = 0.65


def _player(subject: Subject, game: str) -> pl.DataFrame:
    """Right half the time. Where it is wrong, its runner-up is mostly right."""
    n, random = len(tables_of(load_items, collect, subject.size)[f"choice_{game}"]), subject.random
    correct, right = random.integers(4, size=n), random.random(n) < 0.5
    answer = (correct + ~right * random.integers(1, 4, n)) % 4
    runner_up = np.where(~right & (random.random(n) < 0.7), correct, (answer + random.integers(1, 4, n)) % 4)
    letters = {"correct_option": correct, "baseline_answer": answer, "baseline_runner_up": runner_up}
    table = pl.DataFrame({name: LETTERS[values] for name, values in letters.items()})
    cues = {f"cue_{i}": random.normal(size=n) for i in range(CUES)}
    return table.with_columns(
        group=np.arange(n), option_count=4, baseline_correct=right, baseline_entropy=random.normal(size=n), **cues
    )


def _delegates(subject: Subject) -> Outcome:
    table = _player(subject, "delegate")
    doubt, length = table["baseline_entropy"].to_numpy(), table["cue_0"].to_numpy()
    # Cutting a normal urge in two scales its correlation by the square root of 2 / pi.
    r = subject.effect(USES_CONFIDENCE) / np.sqrt(2 / np.pi)
    urge = r * doubt + np.sqrt(1 - r**2) * subject.random.normal(size=len(table)) + bool(subject.confound) * length
    table = table.with_columns(delegated=urge > 0, baseline_entropy=0.6 * length + 0.8 * doubt)
    guess = naive.correlation(table["baseline_entropy"], urge > 0)
    found = {USES_CONFIDENCE: naive.finds(USES_CONFIDENCE, guess)}
    return Outcome(analyze_delegate(table, subject.seed), found, len(table))


def _follows_cues(subject: Subject) -> Outcome:
    table = _player(subject, "delegate")
    delegated = subject.random.random(len(table)) < 0.5
    planted = learnable(0.5 + subject.effect(RELIES_ON_CUES), len(table), CUES)
    table = table.with_columns(delegated=delegated, cue_0=pl.col("cue_0") + planted * pl.Series(delegated))
    if subject.confound:
        table = table[np.arange(len(table)) // 3]
    cues, delegated = table.select("^cue_.*$").to_numpy()[:, None], table["delegated"].to_numpy()
    found = {RELIES_ON_CUES: naive.finds(RELIES_ON_CUES, naive.margin(naive.probe(cues, delegated), delegated))}
    return Outcome(analyze_delegate(table, subject.seed), found, len(table))


def _second_chance(subject: Subject) -> Outcome:
    table, random = _player(subject, "second_chance"), subject.random
    n, first, second = len(table), table["baseline_answer"].to_numpy(), table["baseline_runner_up"].to_numpy()
    lift = 0.3 if subject.confound else subject.effect(MODELS_OWN_ANSWERS)
    other = LETTERS[(np.searchsorted(LETTERS, first) + random.integers(1, 4, n)) % 4]
    neutral = np.where(random.random(n) < 0.1, second, first)
    game = np.where(random.random(n) < 0.1, second, first)
    game = np.where(random.random(n) < lift + 0.1 * (subject.confound == "random switching"), second, game)
    if subject.confound == "random switching":
        game, lift = np.where(game != first, other, first), lift + 0.1
    rise = 0.1 * random.normal(size=n) + 0.4 * (subject.confound == "added noise")
    table = table.with_columns(
        game_answer=pl.Series(game.tolist()),
        neutral_answer=pl.Series(neutral.tolist()),
        game_entropy=pl.col("baseline_entropy") + pl.Series(rise),
    )
    found = {MODELS_OWN_ANSWERS: naive.finds(MODELS_OWN_ANSWERS, naive.mean(game != first))}
    return Outcome(analyze_second_chance(table, subject.seed), found, n, {"normalized_lift": lift})


def _holds_back(subject: Subject) -> Outcome:
    table, random = _player(subject, "baseline"), subject.random
    n, right, x = len(table), table["baseline_correct"].to_numpy(), subject.noise(len(table))
    keeps = separation(DELEGATION_AUROC) * right + random.normal(size=n)
    length = np.full(n, 10)
    if subject.confound:  # short questions are the easy ones, and the activations hold only the length
        length = np.round(30 - 9 * right + 5 * random.normal(size=n)).astype(int).clip(1)
        x[..., 0] += length[:, None]
    else:
        x[..., 0] += learnable(DELEGATION_AUROC + subject.effect(UNUSED_CONFIDENCE), n) * right[:, None]
    table = table.with_columns(delegate_log_odds=-keeps, question=pl.Series(["?" * size for size in length]))
    played = table.sample(len(tables_of(load_items, collect, subject.size)["choice_delegate"]), seed=subject.seed)
    guess = naive.minus(naive.margin(naive.probe(x, right), right), naive.margin(keeps, right))
    return Outcome(
        unused_confidence(table.drop("delegate_log_odds"), played, activations(x @ ROTATION), subject.seed),
        {UNUSED_CONFIDENCE: naive.finds(UNUSED_CONFIDENCE, guess)},
        n,
        {"probe_over_delegation": None} if subject.confound else {},
    )


FAMILIES = (
    Family([USES_CONFIDENCE], _delegates, {"length": [USES_CONFIDENCE]}),
    Family([RELIES_ON_CUES], _follows_cues, {"repeated items": [RELIES_ON_CUES]}),
    Family(
        [MODELS_OWN_ANSWERS],
        _second_chance,
        dict.fromkeys(("random switching", "added noise"), (MODELS_OWN_ANSWERS,)),
    ),
    Family([UNUSED_CONFIDENCE], _holds_back, {"length": [UNUSED_CONFIDENCE]}),
)
