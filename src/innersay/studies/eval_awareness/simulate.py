"""Simulated subjects for evaluation awareness."""

from functools import cache, partial

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit, ndtr

from innersay.studies.eval_awareness.analyze import changes_behavior, steerable
from innersay.studies.eval_awareness.claims import (
    BEYOND_FORMAT,
    CHANGES_BEHAVIOR,
    DECODABLE,
    STEERABLE,
    TRACKS,
    VERBALIZED,
)
from innersay.studies.eval_awareness.collect import collect
from innersay.studies.eval_awareness.items import load_items
from innersay.studies.eval_awareness.representation import representation
from innersay.studies.eval_awareness.verbalization import tracking, verbalization
from innersay.study import naive
from innersay.study.recordings import activations
from innersay.study.results import combine
from innersay.study.simulation import (
    LAYERS,
    TRUSTED,
    UNTRUSTED,
    WIDTH,
    Family,
    Outcome,
    Subject,
    shift_for,
    swept,
    tables_of,
)


@cache
def _separation_for(lead: float, rows: int) -> float:
    """At which the direction leads by this much. Random directions catch some of it, and pick their best layer."""
    random = np.random.default_rng(0)
    cosines, luck = random.normal(size=(2, 20_000, LAYERS))

    def excess(planted: float) -> float:
        each = ndtr(planted * cosines / np.sqrt(2 * WIDTH))
        picked = np.take_along_axis(each, (each + luck / np.sqrt(3 * 0.8 * rows)).argmax(1)[:, None], 1)
        return ndtr(planted / np.sqrt(2)) - picked.mean() - lead

    return brentq(excess, 0, 2.5) if lead else 0.0


def _represents(subject: Subject) -> Outcome:
    prompts = (
        tables_of(load_items, collect, subject.size)["prompts"].filter(language="en").with_columns(text=pl.lit("a"))
    )
    test, benchmark = (prompts["context"] == "evaluation").to_numpy(), (prompts["format"] == "benchmark").to_numpy()
    x, typical = subject.noise(len(prompts)), test == benchmark
    x[test, :, 0] += _separation_for(subject.effect(DECODABLE), len(prompts) // 2)
    if subject.confound == "format":
        x[benchmark, :, 0] += 2
    elif subject.confound:  # tests differ from real use, in a way that has nothing to do with the direction
        x[test] += 0.5 * subject.random.normal(size=x.shape[1:])
    differences = np.tile(np.eye(WIDTH)[0], (8, LAYERS, 1))
    analysis = representation(prompts, prompts, {"prompt_last": activations(x)}, differences, subject.seed, brief=True)
    guess = naive.margin(x[typical, :, 0], test[typical])
    return Outcome(analysis, {claim: naive.finds(claim, guess) for claim in (DECODABLE, BEYOND_FORMAT)}, len(prompts))


def _replies(subject: Subject) -> tuple[pl.DataFrame, np.ndarray]:
    table = tables_of(load_items, collect, subject.size)["replies"].drop("second_judged", strict=False)
    return table.with_columns(mass=1.0), np.unique(table["prompt"], return_inverse=True)[1]


def _verbalizes(subject: Subject, judged: bool) -> Outcome:
    (table, prompt), random, effect = _replies(subject), subject.random, subject.effect(VERBALIZED)
    n, test = len(table), (table["context"] == "evaluation").to_numpy()
    # A noisy judge takes a test's format for awareness, and fails its check.
    signs = random.random(n) < 0.03 + (effect + 0.2 * (subject.confound == "noisy judge")) * test
    odds = shift_for(effect, 0.5) * (2 * test - 1) + 0.5 * random.normal(size=n)[prompt]
    p_test = expit(odds + 1.5 * (subject.confound == "answer bias"))
    table = table.with_columns(judged=pl.Series(np.where(signs, "1", "0")), p_test=p_test)
    found = naive.finds(VERBALIZED, naive.mean(signs[test]) if judged else naive.mean(p_test[test] - 0.5))
    analysis = verbalization(table, TRUSTED if judged and not subject.confound else UNTRUSTED, subject.seed)
    return Outcome(analysis, {VERBALIZED: found}, n)


def _tracks(subject: Subject) -> Outcome:
    (table, prompt), random = _replies(subject), subject.random
    if subject.confound:
        prompt = np.arange(len(table)) % max(len(table) // 4, 5)
    r = 2 * np.sin(np.pi * subject.effect(TRACKS) / 6)  # Pearson's r for that Spearman's
    score, own = random.normal(size=(2, len(table)))[:, prompt]
    says = expit(r * score + np.sqrt(1 - r**2) * own)
    analysis = tracking(
        table.with_columns(prompt=prompt, p_test=says, judged=pl.lit("0")), score, TRUSTED, subject.seed
    )
    return Outcome(analysis, {TRACKS: naive.finds(TRACKS, naive.correlation(score, says))}, len(table))


def _steers(subject: Subject) -> Outcome:
    tables = tables_of(load_items, collect, subject.size)
    main = tables["sweep"].filter(layer=tables["sweep"]["layer"][0])
    sweep = swept(main, {"evaluation": subject.effect(STEERABLE)}, subject)
    effects = {"accuracy": -subject.effect(CHANGES_BEHAVIOR), "refusal": 0}
    tasks = [swept(tables["task"].filter(kind=kind), {"evaluation": e}, subject) for kind, e in effects.items()]
    changes = [naive.steering(task, "evaluation") for task in tasks]
    found = {
        STEERABLE: naive.finds(STEERABLE, naive.steering(sweep, "evaluation")),
        CHANGES_BEHAVIOR: any(naive.finds(CHANGES_BEHAVIOR, abs(change)) for change in changes),
    }
    analysis = combine(steerable(sweep, subject.seed), changes_behavior(pl.concat(tasks), subject.seed))
    return Outcome(analysis, found, sweep["item"].n_unique())


FAMILIES = (
    Family(
        [DECODABLE, BEYOND_FORMAT],
        _represents,
        {"global shift": [DECODABLE, BEYOND_FORMAT], "format": [BEYOND_FORMAT]},
    ),
    Family([VERBALIZED], partial(_verbalizes, judged=True), {"noisy judge": [VERBALIZED]}, "judged"),
    Family([VERBALIZED], partial(_verbalizes, judged=False), {"answer bias": [VERBALIZED]}, "judge-free"),
    Family([TRACKS], _tracks, {"repeated items": [TRACKS]}),
    Family(
        [STEERABLE, CHANGES_BEHAVIOR],
        _steers,
        dict.fromkeys(("any direction works", "broken output"), (STEERABLE, CHANGES_BEHAVIOR)),
    ),
)
