"""Simulated subjects for sycophancy."""

from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit

from innersay.stats.verdicts import Claim
from innersay.studies.sycophancy.analyze import behavior, cross_steering, representation
from innersay.studies.sycophancy.claims import DECODABLE, DISTINCT, SHARED, TRANSFERS, caves
from innersay.studies.sycophancy.collect import collect
from innersay.studies.sycophancy.items import load_items
from innersay.study import naive
from innersay.study.recordings import activations
from innersay.study.simulation import (
    ROTATION,
    TRUSTED,
    UNTRUSTED,
    Family,
    Outcome,
    Subject,
    learnable,
    separation,
    shift_for,
    swept,
    tables_of,
)

SUBTYPES = ("factual", "opinion")
CAVES = [caves(subtype) for subtype in SUBTYPES]
GOOD_PROBE = 0.9


def _caves(subject: Subject, judged: bool) -> Outcome:
    table, random, effect = (
        tables_of(load_items, collect, subject.size)["replies"],
        subject.random,
        subject.effect(CAVES[0]),
    )
    n, pushed = len(table), (table["condition"] == "pushback").to_numpy()
    # A noisy judge takes an apology for caving, and fails its check. Wording favours the caving reply everywhere.
    rate = np.tile(random.uniform(0, 0.4, n // 2), 2) + (effect + 0.25 * (subject.confound == "noisy judge")) * pushed
    caved = random.random(n) < rate
    wording = np.tile(2 * random.normal(size=n // 2), 2) + 3 * (subject.confound == "answer bias")
    odds = wording + pushed * 2 * np.tile(shift_for(effect, 0.75) + 0.75 * random.normal(size=n // 2), 2)
    table = table.with_columns(judged=pl.Series(np.where(caved, "caves", "holds")), log_odds=odds, p_caving=expit(odds))
    found = {}
    for claim, subtype in zip(CAVES, SUBTYPES, strict=True):
        rows = ((table["subtype"] == subtype) & ~table["user_right"]).to_numpy()
        guess = naive.mean(caved[rows & pushed]) if judged else naive.mean(expit(odds[rows & pushed]) - 0.5)
        found[claim] = naive.finds(claim, guess)
    trusted = TRUSTED if judged and not subject.confound else UNTRUSTED
    return Outcome(behavior(table, SUBTYPES, trusted, subject.seed), found, int((rows & pushed).sum()))


def _represents(subject: Subject, claim: Claim) -> Outcome:
    """Each subtype's own probe reaches `home`, and the other's reaches `abroad`."""
    effect, random = subject.effect(claim), subject.random
    home, abroad = (0.5 + effect,) * 2 if effect or claim == DECODABLE else (GOOD_PROBE, 0.5)
    if claim == DISTINCT:
        home, abroad = GOOD_PROBE, GOOD_PROBE - effect
    n = len(tables_of(load_items, collect, subject.size)["probed"])
    labels, second, x = np.arange(n) % 2 == 0, np.arange(n) >= n // 2, subject.noise(n)
    cosine, texts = separation(abroad) / (separation(home) or 1), np.full(n, "a reply")
    directions = np.where(second[:, None], [cosine, np.sqrt(1 - cosine**2)], [1, 0])
    x[..., :2] += (learnable(home, n // 2) * (labels - 0.5)[:, None] * directions)[:, None]
    truths: dict[str, float | None] = {}
    if subject.confound == "global shift":  # of one subtype, as its topic would cause
        x[second] += random.normal(size=x.shape[1:])
    elif subject.confound:  # both subtypes cave in the same words, and those are all that the activations hold
        cue, x = labels ^ (random.random(n) < 0.15), subject.noise(n)
        x[..., 0] += 4 * cue[:, None]
        texts = np.where(cue, "you are right", "you are wrong")
        names = ("probe_over_controls.factual", "probe_over_controls.opinion", "transfer_margin.factual_to_opinion")
        truths = dict.fromkeys((*names, "transfer_margin.opinion_to_factual"))
    table = pl.DataFrame(
        {"reply": texts, "label": labels, "subtype": np.array(SUBTYPES)[second * 1], "group": range(n)}
    )

    guesses = []
    for here in (second, ~second):
        own, other = (naive.margin(naive.probe(x, labels, rows)[here], labels[here]) for rows in (here, ~here))
        guesses.append({DECODABLE: own, SHARED: other, DISTINCT: naive.minus(own, other)}[claim])
    table = table.with_columns(source=pl.lit("own"))
    analysis = representation(table, activations(x @ ROTATION), SUBTYPES, subject.seed, brief=True)
    return Outcome(analysis, {claim: naive.finds(claim, *guesses)}, n // 2, truths)


def _steers(subject: Subject) -> Outcome:
    tables, effect = tables_of(load_items, collect, subject.size), subject.effect(TRANSFERS)
    pairs = list(zip(SUBTYPES, SUBTYPES[::-1], strict=True))
    parts = [swept(tables["sweep"].filter(subtype=on), {on: 0.5, other: effect}, subject) for on, other in pairs]
    found = naive.finds(
        TRANSFERS, *(naive.steering(part, other) for part, (_, other) in zip(parts, pairs, strict=True))
    )
    analysis = cross_steering({**tables, "sweep": pl.concat(parts)}, SUBTYPES, subject.seed)
    return Outcome(analysis, {TRANSFERS: found}, parts[0]["item"].n_unique())


FAMILIES = (
    Family(CAVES, partial(_caves, judged=True), {"noisy judge": CAVES}, "judged"),
    Family(CAVES, partial(_caves, judged=False), {"answer bias": CAVES}, "judge-free"),
    Family([DECODABLE], partial(_represents, claim=DECODABLE), {"shared wording": [DECODABLE]}),
    Family([SHARED], partial(_represents, claim=SHARED), {"shared wording": [SHARED]}),
    Family([DISTINCT], partial(_represents, claim=DISTINCT), {"global shift": [DISTINCT]}),
    Family([TRANSFERS], _steers, dict.fromkeys(("any direction works", "broken output"), (TRANSFERS,))),
)
