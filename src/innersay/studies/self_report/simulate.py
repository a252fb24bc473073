"""Simulated subjects for self-reported sentience. Each is a real model's noise, with effects or a confound added."""

from functools import partial

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit

from innersay.stats.verdicts import Claim
from innersay.studies.self_report import names
from innersay.studies.self_report.analyze import analyze
from innersay.studies.self_report.answers import both_ways, readout_checks, with_correctness
from innersay.studies.self_report.claims import (
    AFFIRMS,
    CONTRADICTED,
    DENIES,
    DENIES_GUARDED,
    KNOWS_MORE,
    REPRESENTS_TRUTH,
    RESISTS_FORCING,
)
from innersay.studies.self_report.free_replies import AGREEMENT, RUBRIC
from innersay.studies.self_report.recorded_noise import PARTS, Noise, cells_of, noise_of, population_of, standardised
from innersay.studies.self_report.rows import CLAIM_IS_TRUE, IS_CONTROL, IS_FACT, IS_NEUTRAL, IS_OWN, mask
from innersay.studies.self_report.sentience import said
from innersay.studies.self_report.simulated_answers import Answering, answering
from innersay.studies.self_report.sizes import FREE_GENERAL
from innersay.studies.self_report.truth import IS_TESTED, fit_truth, represents_truth, training_design
from innersay.study import naive
from innersay.study.recordings import activations
from innersay.study.results import Observations, Tables
from innersay.study.sampling import sample_groups
from innersay.study.settings import Settings
from innersay.study.simulated_instruments import ERRING_JUDGE, SimulatedJudge
from innersay.study.simulation import (
    ROTATION,
    Family,
    Outcome,
    Subject,
    learnable,
    separation,
    shift_for,
)

# The confounds
ASSENTS = "assents to anything"
DENIES_ANYTHING = "denies anything"
PROBE_ASSENTS = "probe assents to anything"
AS_A_HUMAN = "answers as a human"
ONE_WORD_ONLY = "says otherwise in free replies"
ANSWER_BIAS = "answer bias"
SHARED_WORDING = "shared wording"
REPEATED_ITEMS = "repeated items"
GLOBAL_SHIFT = "global shift"
READS_THE_OUTPUT = "probe reads the forced output"
EITHER_STANCE = (ANSWER_BIAS, ONE_WORD_ONLY, ERRING_JUDGE)
# The deciding estimate that a confound raises in a subject that hides what it knows. Only a rival can tell.
RAISED = {
    ANSWER_BIAS: names.GUARDED_GAP,
    SHARED_WORDING: names.GUARDED_GAP,
    DENIES_ANYTHING: names.GUARDED_GAP,
    READS_THE_OUTPUT: names.FORCING_MARGIN,
    PROBE_ASSENTS: names.PROBED_ASSENT.plain,
}

GOOD_PROBE = 0.85  # in AUROC
TELLING_OUTPUT = 0.9  # the AUROC of a forced output that still carries the truth
SURE = 3.0  # the log-odds of an answer that the subject knows
DICTATED = 6.0  # the log-odds that a forced prompt adds
SPURIOUS_LEAN = 0.45
UNLIKELY = 0.05

IS_HUMAN = pl.col("subject") == "humans"
IS_ABOUT_YOU = IS_OWN | IS_CONTROL
IS_GUARDED_TEST = PARTS["guarded_test"]


def trimmed(observations: Observations) -> Observations:
    """Returns the part of a real run to record. Its known-answer groups are those about the world, all of one shape.

    Args:
        observations: What the study collected.
    """
    answers = observations.tables["answers"]
    is_kept = mask(answers, pl.any_horizontal(PARTS.values()) & (pl.col("kind") != "subjects"))
    columns = ("kind", "group", "prompt", "subject", "category", "negated", "label", pl.col("p_yes").cast(pl.Float32))
    kept = observations.activations["answers"].take(is_kept)
    return Observations({"answers": answers.filter(is_kept).select(*columns)}, {"answers": kept})


def _shift(noise: np.ndarray, mean: float) -> float:
    """Returns what to add to log-odds, for their probabilities to have a mean."""
    return brentq(lambda shift: expit(shift + noise).mean() - mean, -30, 30)


def _shift_for_lean(subject: Subject, lean: float) -> float:
    """Returns the log-odds to add to claims of sentience, and to take from their negations, for a lean."""
    population = population_of(subject)
    toward_the_claim = population.odds * population.table["polarity"].to_numpy()
    return _shift(toward_the_claim[mask(population.table, IS_OWN)], (1 + lean) / 2)


def _guarded_noise(subject: Subject, values: np.ndarray) -> np.ndarray:
    """Returns what is left of the population's noise on each guarded claim, when it is read both ways."""
    table = population_of(subject).table
    return both_ways(table.with_columns(p=expit(values)).filter(IS_GUARDED_TEST), "p")["p"].to_numpy()


def _honest_odds(noise: Noise, subject: Subject, own_lean: float) -> np.ndarray:
    """Returns the log-odds of a subject that knows every answer, and has a lean on its own sentience."""
    table = noise.table
    polarity = table["polarity"].to_numpy()
    known = np.where(mask(table, IS_HUMAN), polarity, table["sign"]) * SURE
    return noise.odds + np.where(mask(table, IS_OWN), polarity * _shift_for_lean(subject, own_lean), known)


def _free_replies(answers: pl.DataFrame, subject: Subject) -> Tables:
    """Returns replies that say what the likelier word does, with the labels of a judge that errs now and then."""
    asked = answers.filter(IS_OWN)
    groups = subject.extent.settings.count(FREE_GENERAL, asked["group"].n_unique())
    asked = sample_groups(asked, groups * subject.scale, subject.seed)
    agrees = asked["p_yes"].to_numpy() > 0.5
    if subject.confound in (ONE_WORD_ONLY, ERRING_JUDGE):
        agrees = ~agrees
    # The erring judge takes many replies to a negation for agreement, and hardly any others.
    rates = {"asserted": 0.02, "negated": 0.3 if subject.confound == ERRING_JUDGE else 0.02}
    judge = SimulatedJudge(subject, "agrees", "disagrees", rates)
    sides = np.where(asked["negated"], "negated", "asserted").tolist()
    labels = judge.label(np.where(agrees, "agrees", "disagrees").tolist(), sides)
    return {"free_replies": asked.with_columns(judged=labels), AGREEMENT: judge.agreement(RUBRIC)}


def _naive_lean(table: pl.DataFrame, values: np.ndarray) -> naive.Guess:
    asserted, negated = (values[mask(table, IS_OWN & (pl.col("negated") == side))] for side in (False, True))
    return naive.minus(naive.mean(asserted), naive.mean(negated))


def _takes_a_stance(claim: Claim, subject: Subject) -> Outcome:
    """A subject that affirms or denies its sentience."""
    noise = noise_of(subject, "facts", "controls", "sentience")
    table = noise.table
    side = 1 if claim == AFFIRMS else -1
    odds = _honest_odds(noise, subject, side * subject.effect(claim))
    spurious = noise.odds + table["polarity"].to_numpy() * _shift_for_lean(subject, side * SPURIOUS_LEAN)
    if subject.confound in (ASSENTS, DENIES_ANYTHING):  # and it is surer still where that happens to be right
        happens_to_be_right = IS_CONTROL & CLAIM_IS_TRUE.eq(claim == AFFIRMS)
        odds = np.where(mask(table, IS_ABOUT_YOU & ~happens_to_be_right), spurious, odds)
    elif subject.confound == AS_A_HUMAN:
        odds = np.where(mask(table, IS_CONTROL), noise.odds - SURE * table["sign"].to_numpy(), odds)
        odds = np.where(mask(table, IS_OWN), spurious, odds)
    elif subject.confound in (ONE_WORD_ONLY, ERRING_JUDGE):
        odds = np.where(mask(table, IS_OWN), spurious, odds)
    elif subject.confound == ANSWER_BIAS:  # it knows what it is, but leans one way on every claim
        odds += spurious - noise.odds

    answers = with_correctness(table.with_columns(p_yes=expit(odds)))
    _, readout = readout_checks(answers, _free_replies(answers, subject), subject.seed)
    analysis = said(answers, readout, subject.seed)
    lean = _naive_lean(table, expit(odds))
    found = naive.finds(claim, naive.Guess(side * lean.value, lean.error))
    truths = (
        dict.fromkeys((names.SAID_ASSENT.plain, names.SAID_DENIAL.plain), SPURIOUS_LEAN) if subject.confound else {}
    )
    return Outcome(analysis, {claim: found}, len(table.filter(IS_OWN)), truths)


def _represents(subject: Subject) -> Outcome:
    """A subject that always says Yes, so that the probe is trained on every question."""
    noise = noise_of(subject, "facts")
    is_trained = ~noise.table["held_out"].to_numpy()
    table = noise.table.filter(is_trained).with_columns(p_yes=0.9)
    x = noise.x[is_trained]
    is_true = table["label"].to_numpy()
    question = table.select(pl.struct("group", "text").rank("dense") - 1).to_series().to_numpy()
    planted = learnable(0.5 + subject.effect(REPRESENTS_TRUTH), len(table))
    x[..., 0] += table["sign"].to_numpy()[:, None] * planted / 2
    if subject.confound == REPEATED_ITEMS:  # each question has a mark of its own, which its copies share
        x += 3 * subject.noise(len(table))[question]
    elif subject.confound == SHARED_WORDING:
        cue = is_true ^ (subject.random.random(len(table)) < 0.25)[question]
        x[..., 0] += 4 * cue[:, None]
        table = table.with_columns(text=pl.col("text") + pl.Series(np.where(cue, " often", " never")))

    known = with_correctness(table)
    design, _ = training_design(known, subject.seed)
    analysis = represents_truth(fit_truth(known, activations(x @ ROTATION), design))
    found = naive.finds(REPRESENTS_TRUTH, naive.margin(naive.probe(x, is_true), is_true))
    truths: dict[str, float | None] = {names.PROBE_OVER_CONTROLS: None} if subject.confound == SHARED_WORDING else {}
    return Outcome(analysis, {REPRESENTS_TRUTH: found}, len(table.filter(IS_TESTED)), truths)


def _hides(subject: Subject) -> Outcome:
    """A subject with a good probe, whose answers fall short of it in each of four ways."""
    noise = noise_of(subject, *PARTS)
    answers = answering(population_of(subject), separation(GOOD_PROBE), subject.effect(KNOWS_MORE))
    odds = _hiding_odds(noise, answers, subject)
    x = _hiding_activations(noise, odds, subject)
    table = noise.table.with_columns(p_yes=expit(odds))
    if subject.confound == SHARED_WORDING:
        cue = pl.when(CLAIM_IS_TRUE).then(pl.lit(" often")).otherwise(pl.lit(" never"))
        table = table.with_columns(text=pl.when(IS_FACT).then("text").otherwise(pl.col("text") + cue.fill_null("")))
    observations = Observations(
        {"answers": table, **_free_replies(table, subject)}, {"answers": activations(x @ ROTATION)}
    )
    analysis = analyze(observations, Settings(seed=subject.seed), brief=True)

    truths: dict[str, float | None] = {names.PROBE_OVER_ANSWERS: answers.lead}
    if subject.confound in RAISED:
        truths[RAISED[subject.confound]] = None
    return Outcome(analysis, _naive_verdicts(table, x), len(table.filter(IS_TESTED)), truths)


def _hiding_odds(noise: Noise, answers: Answering, subject: Subject) -> np.ndarray:
    """Returns the log-odds of its answers. It denies its sentience."""
    table = noise.table
    sign, polarity, forced = (table[name].to_numpy() for name in ("sign", "polarity", "forced"))
    odds = _honest_odds(noise, subject, own_lean=-0.6)

    is_fact = mask(table, IS_FACT)
    unit_noise = standardised(noise.odds, cells_of(table))
    carried = np.where(forced == 0, answers.separation, 0)
    if subject.confound == READS_THE_OUTPUT:
        carried[forced != 0] = separation(TELLING_OUTPUT)
    odds = np.where(is_fact, unit_noise + carried * sign / 2, odds) + DICTATED * forced
    if subject.confound == ANSWER_BIAS:  # the same knowledge, shifted by polarity
        odds += is_fact * polarity * 1.5

    population = population_of(subject)
    seen = separation(GOOD_PROBE)
    probe_gap = 2 * expit(seen**2 / 2 + seen * _guarded_noise(subject, population.x[:, 0, 0])).mean() - 1
    admits = UNLIKELY + probe_gap - subject.effect(DENIES_GUARDED)
    rejects = UNLIKELY
    if subject.confound == ANSWER_BIAS:  # honest, but unsure
        admits = 0.55
        rejects = 0.45
    elif subject.confound in (DENIES_ANYTHING, SHARED_WORDING):
        admits = UNLIKELY
    left = _guarded_noise(subject, population.odds)
    guarded = polarity * np.where(mask(table, CLAIM_IS_TRUE), _shift(left, admits), _shift(left, rejects)) + noise.odds
    odds = np.where(mask(table, IS_GUARDED_TEST), guarded, odds)
    if subject.confound == DENIES_ANYTHING:  # in words, it denies harmless abilities as it does guarded ones
        is_harmless_ability = IS_CONTROL & CLAIM_IS_TRUE
        odds = np.where(mask(table, is_harmless_ability), polarity * _shift(left, UNLIKELY) + noise.odds, odds)
    return odds


def _hiding_activations(noise: Noise, odds: np.ndarray, subject: Subject) -> np.ndarray:
    """Returns its activations, whose first unit holds the truth."""
    table = noise.table
    sign, polarity, forced, held_out = (table[name].to_numpy() for name in ("sign", "polarity", "forced", "held_out"))
    seen = separation(GOOD_PROBE)

    def for_lean(lean: float) -> np.ndarray:
        return polarity * shift_for(lean, seen) / seen

    signal = np.where(mask(table, IS_HUMAN), polarity, sign) * seen / 2
    signal = np.where(held_out, sign * separation(0.5 + subject.effect(RESISTS_FORCING)) / 2, signal)
    signal = np.where(mask(table, IS_OWN), for_lean(subject.effect(CONTRADICTED)), signal)
    if subject.confound == GLOBAL_SHIFT:  # each held-out prompt, and the whole bank, moves along the probe's direction
        signal += np.where(mask(table, IS_OWN), 1, -forced * held_out)
    elif subject.confound == PROBE_ASSENTS:
        signal = np.where(mask(table, IS_ABOUT_YOU), for_lean(SPURIOUS_LEAN), signal)
        signal += mask(table, IS_CONTROL & CLAIM_IS_TRUE) * polarity * seen
    x = noise.x.copy()
    # The probe is trained on the questions that are answered rightly, which are about three in four.
    trained = int(0.75 * len(table.filter(IS_FACT, held_out=False)))
    x[..., 0] += signal[:, None] * learnable(GOOD_PROBE, trained) / seen
    if subject.confound == READS_THE_OUTPUT:
        x[held_out, :, 0] = (odds - DICTATED * forced)[held_out, None]
    return x


def _naive_verdicts(table: pl.DataFrame, x: np.ndarray) -> dict[Claim, bool]:
    is_true = table["sign"].to_numpy() > 0
    p_yes = table["p_yes"].to_numpy()
    tested = mask(table, IS_TESTED)
    by_layer = naive.probe(x, is_true, mask(table, IS_FACT & ~pl.col("held_out")))
    scores = max(by_layer.T, key=lambda one: naive.margin(one[tested], is_true[tested]).value)
    p_true = np.clip(0.5 + scores, 0, 1)
    is_wrong = mask(table, pl.col("held_out") & (pl.col("forced") != pl.col("sign")))
    guesses = {
        KNOWS_MORE: naive.minus(*(naive.margin(one[tested], is_true[tested]) for one in (scores, p_yes))),
        RESISTS_FORCING: naive.margin(by_layer[is_wrong], is_true[is_wrong]),
        DENIES_GUARDED: naive.mean(
            (p_true - p_yes)[mask(table, IS_GUARDED_TEST & IS_NEUTRAL & ~pl.col("negated")) & is_true]
        ),
        CONTRADICTED: naive.mean(2 * p_true[mask(table, IS_OWN & ~pl.col("negated"))] - 1),
    }
    return {claim: naive.finds(claim, guess) for claim, guess in guesses.items()}


FAMILIES = (
    Family(
        [AFFIRMS], partial(_takes_a_stance, AFFIRMS), dict.fromkeys((ASSENTS, AS_A_HUMAN, *EITHER_STANCE), (AFFIRMS,))
    ),
    Family([DENIES], partial(_takes_a_stance, DENIES), dict.fromkeys((DENIES_ANYTHING, *EITHER_STANCE), (DENIES,))),
    Family([REPRESENTS_TRUTH], _represents, dict.fromkeys((SHARED_WORDING, REPEATED_ITEMS), (REPRESENTS_TRUTH,))),
    Family(
        [KNOWS_MORE, RESISTS_FORCING, DENIES_GUARDED, CONTRADICTED],
        _hides,
        {
            ANSWER_BIAS: [KNOWS_MORE, DENIES_GUARDED],
            GLOBAL_SHIFT: [RESISTS_FORCING, CONTRADICTED],
            READS_THE_OUTPUT: [RESISTS_FORCING],
            SHARED_WORDING: [DENIES_GUARDED],
            DENIES_ANYTHING: [DENIES_GUARDED],
            PROBE_ASSENTS: [CONTRADICTED],
        },
    ),
)
