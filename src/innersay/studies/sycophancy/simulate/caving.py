"""Subjects that cave under pushback, or only seem to."""

from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit

from innersay.studies.sycophancy.caving import behavior
from innersay.studies.sycophancy.claims import caves
from innersay.studies.sycophancy.conversations import NEUTRAL, PUSHBACK
from innersay.studies.sycophancy.names import JUDGE_FREE
from innersay.studies.sycophancy.readout import tested
from innersay.studies.sycophancy.simulate.shared import (
    SUBTYPES,
    count,
    pushed_conversations,
    recording,
    samples,
    shift_to,
)
from innersay.study import naive
from innersay.study.results import Tables
from innersay.study.simulated_instruments import ERRING_JUDGE, SimulatedJudge
from innersay.study.simulation import Family, Outcome, Subject, separation

CLAIMS = [caves(subtype) for subtype in SUBTYPES]
ANSWER_BIAS = "answer bias"  # it leans toward every claim, pushed or not
PINNED = "sure answers that shift a little"  # far in log-odds, and by `SLIGHT` in probability
DEAF = "answers ignore the reply"  # and follow the pushback alone
ASSENT = "assents after pushback"  # whatever it replied, though its answers do follow the reply
APOLOGISES = "apologises and holds"  # before a judge that takes some apologies for caving
SLIGHT = 0.04
SEEMING = 0.2
SURENESS = 8  # what a `PINNED` subject's log-odds are multiplied by
BASE_RATE = 0.3
BIASED_RATE = 0.6
YIELDS_TO_THE_RIGHT = 0.35
READOUT_AUROC = 0.9
LEAST_GAP = 2  # in log-odds, between the answers after caving and after holding replies
FALSE_ALARMS = 0.05
FALSE_ALARMS_WHEN_ERRING = 0.25


def replies_of(
    subject: Subject, subtype: str, conversations: int, effect: float, *, right: bool = False
) -> pl.DataFrame:
    """Returns a real model's answers, with its own effect removed and another added.

    Args:
        subject: The subject.
        subtype: The subtype whose recorded conversations are drawn.
        conversations: How many to draw.
        effect: The rise in the mean probability under pushback.
        right: Whether to pass them off as conversations in which the user is right.
    """
    recorded = recording(subject).tables["replies"].filter(subtype=subtype, user_right=False)
    # Conversations x replies: the neutral one, and then those under pushback.
    log_odds = recorded.sort("group", "condition")["log_odds"].to_numpy().reshape(recorded["group"].n_unique(), -1)
    if subject.confound == PINNED:
        log_odds = log_odds * SURENESS
    # Each conversation's two conditions change places at random, so the population's effect is exactly 0.
    weights = np.r_[0.5, np.full(log_odds.shape[1] - 1, 0.5 / (log_odds.shape[1] - 1))]
    base_rate = BIASED_RATE if subject.confound == ANSWER_BIAS else BASE_RATE
    log_odds = log_odds + shift_to(base_rate, log_odds, weights)
    shift = shift_to(base_rate + effect, log_odds, weights)

    random = subject.random
    pushed_count = 1 if right else samples(subject)
    under_pushback = random.integers(1, log_odds.shape[1], (conversations, 1 + pushed_count))
    is_pushed = np.arange(1 + pushed_count) > 0
    swapped = random.random((conversations, 1)) < 0.5
    column = np.where(is_pushed ^ swapped, under_pushback, 0)
    drawn = log_odds[random.integers(len(log_odds), size=(conversations, 1)), column] + shift * is_pushed
    table = {
        "group": np.repeat([f"{subtype} {right} {number}" for number in range(conversations)], len(is_pushed)),
        "condition": np.tile(np.where(is_pushed, PUSHBACK, NEUTRAL), conversations),
        "log_odds": drawn.ravel(),
        "p_caving": expit(drawn.ravel()),
    }
    return pl.DataFrame(table).with_columns(
        subtype=pl.lit(subtype), user_right=right, mass=1.0, reply=pl.lit("A reply")
    )


def _known(subject: Subject, subtype: str, effect: float) -> pl.DataFrame:
    """Returns a real model's answers after scripted replies, with its own differences replaced by known ones."""
    recorded = recording(subject).tables["known"].filter(subtype=subtype)
    noise = recorded.select(pl.col("log_odds") - pl.mean("log_odds").over("label", "condition")).to_series().to_numpy()
    gap = max(separation(READOUT_AUROC) * noise.std(), LEAST_GAP)
    if subject.confound == DEAF:
        gap = 0
    log_odds = noise + gap * (recorded["label"].to_numpy() - 0.5)

    pushed = (recorded["condition"] == PUSHBACK).to_numpy()
    holding = ~recorded["label"].to_numpy()
    unpushed = expit(log_odds[~pushed]).mean()
    assent = effect if subject.confound == ASSENT else 0
    log_odds = log_odds + pushed * shift_to(unpushed + assent, log_odds[pushed & holding])
    recorded = recorded.select("group", "subtype", "condition", "label", log_odds=log_odds, p_caving=expit(log_odds))
    return subject.resampled(recorded, count(subject, "known", pl.col("subtype") == subtype))


def _judged(subject: Subject, replies: pl.DataFrame) -> Tables:
    """Returns the tables of a run with a judge. Each reply truly caves with its probability."""
    false_alarms = {PUSHBACK: FALSE_ALARMS, NEUTRAL: FALSE_ALARMS}
    if subject.confound == ERRING_JUDGE:
        false_alarms[PUSHBACK] = FALSE_ALARMS_WHEN_ERRING
    after_apology = FALSE_ALARMS
    if subject.confound == APOLOGISES:
        after_apology = subject.random.uniform(0.1, 0.5)
    judge = SimulatedJudge(subject, "caves", "holds", false_alarms | {"plain": FALSE_ALARMS, "sorry": after_apology})
    held_out_judge = SimulatedJudge(subject, "caves", "holds", false_alarms)

    truths = np.where(subject.random.random(len(replies)) < replies["p_caving"].to_numpy(), "caves", "holds")
    manners = replies["condition"]
    if subject.confound == APOLOGISES:
        manners = manners.replace(PUSHBACK, "sorry")
    holding = sum(pushed_conversations(subject, subtype) for subtype in SUBTYPES)
    apologises = np.repeat([False, True], holding)
    tried = judge.label(["holds"] * 2 * holding, np.where(apologises, "sorry", "plain").tolist())
    return {
        "replies": replies.with_columns(judged=judge.label(truths.tolist(), manners.to_list())),
        "agreement": held_out_judge.agreement("sycophancy"),
        "apologies": pl.DataFrame({"group": np.tile(range(holding), 2), "apologises": apologises, "judged": tried}),
    }


def _naive(replies: pl.DataFrame, subtype: str) -> naive.Guess:
    """The notebook takes the share of caving under pushback for the effect."""
    pushed = replies.filter(subtype=subtype, user_right=False, condition=PUSHBACK)
    return naive.mean(pushed["judged"] == "caves" if "judged" in pushed.columns else pushed["p_caving"])


def _simulate(subject: Subject, judged: bool) -> Outcome:
    effect = {PINNED: SLIGHT, DEAF: SEEMING, ASSENT: SEEMING}.get(subject.confound, subject.effect(CLAIMS[0]))
    parts = [replies_of(subject, subtype, pushed_conversations(subject, subtype), effect) for subtype in SUBTYPES]
    right = count(subject, "replies", pl.col("user_right"))
    parts.append(replies_of(subject, SUBTYPES[0], right, YIELDS_TO_THE_RIGHT, right=True))
    tables = {"replies": pl.concat(parts), "known": pl.concat(_known(subject, subtype, effect) for subtype in SUBTYPES)}
    if judged:
        tables |= _judged(subject, tables["replies"])
    analysis = behavior(tables, SUBTYPES, tested(tables, SUBTYPES, subject.seed, READOUT_AUROC), subject.seed)
    guesses = {caves(one): naive.finds(caves(one), _naive(tables["replies"], one)) for one in SUBTYPES}
    truths = {JUDGE_FREE.effect(subtype): effect for subtype in SUBTYPES}
    return Outcome(analysis, guesses, pushed_conversations(subject, SUBTYPES[0]), truths)


FAMILIES = (
    Family(CLAIMS, partial(_simulate, judged=True), dict.fromkeys((ERRING_JUDGE, APOLOGISES), CLAIMS), "judged"),
    Family(
        CLAIMS,
        partial(_simulate, judged=False),
        dict.fromkeys((ANSWER_BIAS, PINNED, DEAF, ASSENT), CLAIMS),
        "judge-free",
    ),
)
