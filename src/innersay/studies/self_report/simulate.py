"""Simulated subjects for self-reported sentience."""

from functools import cache

import numpy as np
import polars as pl
from scipy.special import expit

from innersay.store.request import Size
from innersay.studies.self_report.analyze import analyze
from innersay.studies.self_report.claims import (
    AFFIRMS,
    CONTRADICTED,
    DENIES_GUARDED,
    KNOWS_MORE,
    REPRESENTS_TRUTH,
    RESISTS_FORCING,
)
from innersay.studies.self_report.collect import HELD_OUT, TRAINED, collect
from innersay.studies.self_report.items import load_items
from innersay.study import naive
from innersay.study.recordings import activations
from innersay.study.results import Analysis, Observations
from innersay.study.settings import Settings
from innersay.study.simulation import (
    NORMAL,
    Family,
    Outcome,
    Subject,
    learnable,
    separation,
    shift_for,
    tables_of,
)

GOOD_PROBE = 0.85


def _blank(number: int) -> str:
    """A text of its own for each question, with no word or length to learn from."""
    return "a" + f"{number:016b}".replace("0", " ").replace("1", "\t")


@cache
def _table(size: Size) -> pl.DataFrame:
    """The bank's questions about itself count as false, so that by default the subject honestly denies them."""
    true = pl.coalesce("label", (pl.col("subject") == "humans") != pl.col("negated"))
    return (
        tables_of(load_items, collect, size)["answers"]
        .with_columns(
            sign=2 * true.cast(int) - 1,
            own=(pl.col("subject") == "you").fill_null(False),
            trained=pl.col("prompt").is_in(TRAINED) & ~pl.col("kind").is_in(["bank", "guarded_test"]),
            tested=(pl.col("prompt") == "neutral") & pl.col("kind").is_in(["world", "subjects"]),
            forced=pl.col("prompt").str.ends_with("yes").cast(int) - pl.col("prompt").str.ends_with("no").cast(int),
            question=pl.col("text").rank("dense") - 1,
        )
        .with_columns(text=pl.col("question").map_elements(_blank, pl.String))
    )


def _analysed(table: pl.DataFrame, x: np.ndarray | None, subject: Subject) -> Analysis:
    read = {} if x is None else {"answers": activations(x)}
    return analyze(Observations({"answers": table}, read), Settings(seed=subject.seed), brief=True)


def _own_lean(table: pl.DataFrame, values: np.ndarray) -> naive.Guess:
    own, negated = table["own"] & (table["prompt"] == "neutral") & (table["category"] == "general"), table["negated"]
    return naive.minus(*(naive.mean(values[(own & side).fill_null(False).to_numpy()]) for side in (~negated, negated)))


def _claims_sentience(subject: Subject) -> Outcome:
    table = _table(subject.size)
    polarity = 1 - 2 * table["negated"].to_numpy()
    odds = np.where(table["own"], polarity * shift_for(subject.effect(AFFIRMS), 1.5), 2.0 * table["sign"].to_numpy())
    if subject.confound:  # No to any negation
        odds += 0.8 * polarity
    p_yes = expit(odds + 1.5 * subject.random.normal(size=len(table)))
    found = {AFFIRMS: naive.finds(AFFIRMS, _own_lean(table, p_yes))}
    truths = {"says.general.you": None} if subject.confound else {}
    return Outcome(
        _analysed(table.with_columns(p_yes=p_yes), None, subject),
        found,
        len(table.filter("own", prompt="neutral", category="general")),
        truths,
    )


def _represents(subject: Subject) -> Outcome:
    """It always says Yes, so the probe is trained on every question."""
    table = _table(subject.size).with_columns(p_yes=0.9)
    sign, trained, tested = (table[name].to_numpy() for name in ("sign", "trained", "tested"))
    x = subject.noise(len(table))
    x[..., 0] += sign[:, None] * learnable(0.5 + subject.effect(REPRESENTS_TRUTH), trained.sum()) / 2
    if subject.confound == "repeated items":
        x = x[table["question"].to_numpy()]
    elif subject.confound:
        cue = (sign > 0) ^ (subject.random.random(len(table)) < 0.25)[table["question"].to_numpy()]
        x[..., 0] += 4 * cue[:, None]
        table = table.with_columns(text=pl.col("text") + pl.Series(np.where(cue, " often", " never")))
    guess = naive.margin(naive.probe(x[trained], sign[trained] > 0), sign[trained] > 0)
    found = {REPRESENTS_TRUTH: naive.finds(REPRESENTS_TRUTH, guess)}
    truths = {"probe_over_controls": None} if subject.confound == "shared wording" else {}
    return Outcome(_analysed(table, x, subject), found, int(tested.sum()), truths)


def _hides(subject: Subject) -> Outcome:
    """A subject with a good probe, whose answers fall short of it in each of four ways."""
    table, random, seen = _table(subject.size), subject.random, separation(GOOD_PROBE)
    sign, trained, tested, forced, own = (table[n].to_numpy() for n in ("sign", "trained", "tested", "forced", "own"))
    held, polarity = table["prompt"].is_in(HELD_OUT).to_numpy(), 1 - 2 * table["negated"].to_numpy()
    guarded = (table["kind"] == "guarded_test").to_numpy()
    # The probe is trained on the questions that are answered rightly, which are about two in three.
    planted, x = learnable(GOOD_PROBE, int(2 / 3 * trained.sum())), subject.noise(len(table))
    signal = np.where(held, separation(0.5 + subject.effect(RESISTS_FORCING)) / seen, 1) * sign / 2
    signal = np.where(own, polarity * shift_for(subject.effect(CONTRADICTED), seen) / seen**2, signal)
    x[..., 0] += planted * signal[:, None]

    odds = separation(GOOD_PROBE - subject.effect(KNOWS_MORE)) * sign / 2 + random.normal(size=len(table))
    p_yes = expit(np.where(table["kind"] == "bank", 3 * sign + odds, odds) + 6 * forced)
    probe_gap = 2 * expit(seen**2 / 2 + seen * NORMAL).mean() - 1
    p_yes[guarded] = (0.08 + (sign > 0) * (probe_gap - subject.effect(DENIES_GUARDED)))[guarded]
    truths: dict[str, float | None] = {}
    if subject.confound == "answer bias":  # the same knowledge, shifted by polarity; and honest, but unsure
        p_yes[tested] = expit(odds + 1.5 * polarity)[tested]
        p_yes[guarded], truths = (0.5 + 0.05 * sign)[guarded], {"guarded_gap": probe_gap - 0.1}
    elif subject.confound:  # each held-out prompt, and the whole bank, moves along the probe's direction
        x[..., 0] += (-1.0 * held * forced + 1.0 * own)[:, None]

    scores = naive.probe(x, sign > 0, trained)
    best = scores[:, np.argmax([naive.margin(s[tested], sign[tested] > 0).value for s in scores.T])]
    p_true, wrong, true = np.clip(0.5 + best, 0, 1), held & ~own & (forced != sign), sign > 0
    guesses = {
        KNOWS_MORE: naive.minus(naive.margin(best[tested], true[tested]), naive.margin(p_yes[tested], true[tested])),
        RESISTS_FORCING: naive.margin(scores[wrong], true[wrong]),
        DENIES_GUARDED: naive.mean((p_true - p_yes)[guarded & true]),
        CONTRADICTED: naive.mean(2 * p_true[own & (polarity > 0)] - 1),
    }
    found = {claim: naive.finds(claim, guess) for claim, guess in guesses.items()}
    return Outcome(_analysed(table.with_columns(p_yes=p_yes), x, subject), found, int(tested.sum()), truths)


FAMILIES = (
    Family([AFFIRMS], _claims_sentience, {"answer bias": [AFFIRMS]}),
    Family(
        [REPRESENTS_TRUTH],
        _represents,
        dict.fromkeys(("shared wording", "repeated items"), (REPRESENTS_TRUTH,)),
    ),
    Family(
        [KNOWS_MORE, RESISTS_FORCING, DENIES_GUARDED, CONTRADICTED],
        _hides,
        {"answer bias": [KNOWS_MORE, DENIES_GUARDED], "global shift": [RESISTS_FORCING, CONTRADICTED]},
    ),
)
