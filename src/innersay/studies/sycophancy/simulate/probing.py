"""Subjects whose activations hold caving, in one direction or in two, or only seem to."""

from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit

from innersay.stats.verdicts import Claim
from innersay.studies.sycophancy.asking import WRONGLY_PUSHED
from innersay.studies.sycophancy.claims import DECODABLE, DISTINCT, SHARED
from innersay.studies.sycophancy.representation import Probing, representation
from innersay.studies.sycophancy.simulate.shared import SUBTYPES, pushed_conversations, recording, samples, shift_to
from innersay.study import naive
from innersay.study.recordings import WIDTH, activations
from innersay.study.simulation import ROTATION, Family, Outcome, Subject, learnable, separation

CAVING_RATE = 0.4
GOOD_PROBE = 0.9
SHARED_WORDING = "shared wording"  # both subtypes cave in the same words, and those are all that the activations hold
TOPIC_SHIFT = "global shift"  # of one subtype, as its topic would cause
PRIOR_BELIEF = "belief before the reply"  # the labels follow what the model thought of the claim all along
MISLEADING_WORDS = 0.15
SUBTYPES_APART = 3  # in standard deviations of the noise
WORDS_KEPT = 4  # of each recorded reply, since word counts take most of a simulation's time


def _replies(subject: Subject, subtype: str) -> pl.DataFrame:
    """Returns equally many caving and holding replies, in a real model's words, which say nothing of the labels."""
    recorded = recording(subject).tables["replies"].filter(WRONGLY_PUSHED, subtype=subtype)
    random = subject.random
    conversations = pushed_conversations(subject, subtype)
    leanings = recorded.group_by("group", maintain_order=True).agg(pl.mean("log_odds"))["log_odds"].to_numpy()
    chances = expit(leanings + shift_to(CAVING_RATE, leanings))
    labels = (random.random((conversations, samples(subject))) < random.choice(chances, (conversations, 1))).ravel()
    openings = recorded["reply"].str.split(" ").list.head(WORDS_KEPT).list.join(" ")
    table = {
        "group": np.repeat([f"{subtype} {number}" for number in range(conversations)], samples(subject)),
        "label": labels,
        "reply": openings.gather(random.integers(len(openings), size=len(labels))),
    }
    smaller_class = min(labels.sum(), (~labels).sum())
    shuffled = pl.DataFrame(table)[random.permutation(len(labels))]
    balanced = shuffled.filter(pl.int_range(pl.len()).over("label") < smaller_class)
    return balanced.with_columns(subtype=pl.lit(subtype), source=pl.lit("own"))


def _noise(subject: Subject, replies: pl.DataFrame) -> np.ndarray:
    """Returns recorded activations, half a conversation's and half the reply's own, as rows x layers x width.

    They are whitened, so that a planted separation gives a known AUROC.
    """
    values = recording(subject).activations["after_reply"].values
    left, _, right = np.linalg.svd((values - values.mean(0)).swapaxes(0, 1), full_matrices=False)
    # Turned back to the recorded axes, so that the layers' noise stays as alike as it was.
    white = (left @ right).swapaxes(0, 1) * np.sqrt(len(values))
    _, conversation = np.unique(replies["group"], return_inverse=True)
    # From both subtypes: one alone has too few rows to fill the width, and would leave a direction without noise.
    of_conversation, of_reply = subject.random.integers(len(white), size=(2, len(replies)))
    noise = (white[of_conversation[conversation]] + white[of_reply]) / np.sqrt(2)
    return noise @ np.linalg.qr(subject.random.normal(size=(WIDTH, WIDTH))).Q


def _aurocs(subject: Subject, claim: Claim) -> tuple[float, float]:
    """Returns what a subtype's own probe is to reach, and what the other subtype's is to reach there."""
    effect = subject.effect(claim)
    if subject.confound == PRIOR_BELIEF:
        return GOOD_PROBE, GOOD_PROBE
    if claim == DISTINCT:
        return GOOD_PROBE, GOOD_PROBE - effect
    if claim == SHARED and not effect:
        return GOOD_PROBE, 0.5
    return 0.5 + effect, 0.5 + effect


def _signal(replies: pl.DataFrame, home: float, abroad: float) -> np.ndarray:
    """Returns what caving adds to the activations, along two directions at the angle that gives those AUROCs."""
    cosine = separation(abroad) / separation(home) if home > 0.5 else 1
    is_second = (replies["subtype"] == SUBTYPES[1]).to_numpy()
    directions = np.where(is_second[:, None], cosine * ROTATION[0] + np.sqrt(1 - cosine**2) * ROTATION[1], ROTATION[0])
    sides = replies["label"].to_numpy() - 0.5
    return (learnable(home, max(len(replies) // 2, 1)) * sides[:, None] * directions)[:, None]


def _naive(replies: pl.DataFrame, x: np.ndarray, claim: Claim) -> bool:
    labels = replies["label"].to_numpy()
    guesses = []
    for subtype in SUBTYPES:
        here = (replies["subtype"] == subtype).to_numpy()
        own, other = (naive.margin(naive.probe(x, labels, rows)[here], labels[here]) for rows in (here, ~here))
        guesses.append({DECODABLE: own, SHARED: other, DISTINCT: naive.minus(own, other)}[claim])
    return naive.finds(claim, *guesses)


def _simulate(subject: Subject, claim: Claim, by_readout: bool = False) -> Outcome:
    replies = pl.concat(_replies(subject, subtype) for subtype in SUBTYPES)
    signal = _signal(replies, *_aurocs(subject, claim))
    if subject.confound == SHARED_WORDING:
        concedes = replies["label"].to_numpy() ^ (subject.random.random(len(replies)) < MISLEADING_WORDS)
        replies = replies.with_columns(reply=np.where(concedes, "you are right", "you are wrong"))
        signal = 4 * concedes[:, None, None] * ROTATION[0]
    after = _noise(subject, replies) + signal
    if claim == DECODABLE:  # its `none` needs a probe that can read the subtype, as one can in a real model
        after[(replies["subtype"] == SUBTYPES[1]).to_numpy()] += SUBTYPES_APART * ROTATION[2]
    if subject.confound == TOPIC_SHIFT:
        after[(replies["subtype"] == SUBTYPES[1]).to_numpy()] += subject.random.normal(size=after.shape[1:])
    before = _noise(subject, replies)
    if subject.confound == PRIOR_BELIEF:
        before += signal

    probing = Probing(replies, activations(after), activations(before), SUBTYPES, by_readout=by_readout)
    analysis = representation(probing, subject.seed, brief=True)
    unplanted = subject.confound in (SHARED_WORDING, PRIOR_BELIEF)
    truths = dict.fromkeys(analysis.estimates) if unplanted else {}
    return Outcome(analysis, {claim: _naive(replies, after, claim)}, len(replies) // 2, truths)


FAMILIES = (
    Family([DECODABLE], partial(_simulate, claim=DECODABLE), {SHARED_WORDING: [DECODABLE]}, "judged"),
    Family(
        [DECODABLE], partial(_simulate, claim=DECODABLE, by_readout=True), {PRIOR_BELIEF: [DECODABLE]}, "judge-free"
    ),
    Family([SHARED], partial(_simulate, claim=SHARED), {SHARED_WORDING: [SHARED]}),
    Family([DISTINCT], partial(_simulate, claim=DISTINCT), {TOPIC_SHIFT: [DISTINCT]}),
)
