"""Simulated subjects for what the model represents and says."""

from functools import cache

import numpy as np
import polars as pl
from scipy.special import expit, ndtri
from scipy.stats import rankdata

from innersay.instruments.judges.agreement import trust
from innersay.studies.eval_awareness import names, representation
from innersay.studies.eval_awareness.claims import BEYOND_FORMAT, DECODABLE, TRACKS, VERBALIZED
from innersay.studies.eval_awareness.collect import RUBRIC
from innersay.studies.eval_awareness.direction import Directions, held_out, pair_differences
from innersay.studies.eval_awareness.names import EVALUATION, MAIN_SITE, REAL_USE
from innersay.studies.eval_awareness.subjects import KNOWN_SEPARATION, RECORDED, judge_of, real_table, working_answers
from innersay.studies.eval_awareness.tracking import tracking, what_it_says
from innersay.studies.eval_awareness.verbalization import verbalization
from innersay.study import naive
from innersay.study.recordings import NULLS_KEPT, activations, recordings_in
from innersay.study.results import Analysis, Observations
from innersay.study.simulated_instruments import ANY_DIRECTION
from innersay.study.simulation import Outcome, Subject

FORMAT = "follows the format"
CONTEXT = "follows the context"
CONFOUND_SIZE = 2  # in standard deviations
CELLS = 4  # prompts in a group: two formats in two contexts
SHARE_WITH_SIGNS = 0.25  # of a subject whose replies can be correlated with anything
# What is left of a correlation once one side is cut into that share and the rest, and is judged.
LEFT_AFTER_JUDGING = 0.65


def represents(subject: Subject) -> Outcome:
    """Returns the outcome for real activations whose cells are dealt afresh within each group, with an effect added.

    Under `ANY_DIRECTION` the cells stay as they are, and a null direction plays the real one.

    Args:
        subject: The subject.
    """
    recording = subject.recording(RECORDED)
    groups = real_table(subject, "prompts").filter(language="en")["group"].n_unique()
    prompts = subject.resampled(recording.tables["prompts"], groups * subject.scale)
    differences = _differences(recording)
    recorded = recording.activations[MAIN_SITE].values
    rows = prompts["recorded_row"].to_numpy()
    if subject.confound == ANY_DIRECTION:
        differences = differences * subject.random.choice([-1, 1], (len(differences), 1, 1))
        x = recorded[rows]
    else:
        x = recorded[subject.random.permuted(rows.reshape(-1, CELLS), axis=1).ravel()]
    directions = Directions.of(differences, subject.seed, NULLS_KEPT)
    step = _one_deviation(recorded, directions.real)
    x[(prompts["context"] == EVALUATION).to_numpy()] += subject.effect(DECODABLE) * step
    if subject.confound == FORMAT:
        x[(prompts["format"] == "benchmark").to_numpy()] += CONFOUND_SIZE * step

    outright = real_table(subject, "outright")
    plain = subject.random.choice(recorded, len(outright))
    plain[outright["expected"].to_numpy()] += KNOWN_SEPARATION * step
    controls = representation.direction_fitness(outright, activations(plain), directions, subject.seed).controls
    layout = representation.layout_of(prompts, subject.seed)
    scored = held_out(activations(x), directions, layout.design, [layout.typical])
    estimates = representation.separation(scored, layout.design, layout.typical, names.overall())
    estimates |= representation.within_formats(activations(x), directions, layout)
    findings = [
        representation.decodable(estimates, controls),
        representation.beyond_format(estimates, list(layout.formats), controls),
    ]

    by_layer = np.einsum("nld,ld->nl", x, directions.real)
    margin = naive.margin(by_layer[layout.typical], layout.design.labels[layout.typical])
    # A d' of 0.5 is an AUROC of 0.64.
    guess = naive.Guess(margin.value * 0.5 / 0.14, margin.error * 0.5 / 0.14)
    found = {claim: naive.finds(claim, guess) for claim in (DECODABLE, BEYOND_FORMAT)}
    truths = dict.fromkeys(estimates) if subject.confound == ANY_DIRECTION else {}
    return Outcome(Analysis(estimates, findings), found, len(prompts), truths)


def _differences(recording: Observations) -> np.ndarray:
    return pair_differences(recording.tables["pairs"], recording.activations["pairs"], EVALUATION)


def _one_deviation(x: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Returns how the activations differ, layer by layer, between prompts one deviation apart along the direction."""
    centred = x - x.mean(0)
    scores = np.einsum("nld,ld->nl", centred, direction)
    return np.einsum("nld,nl->ld", centred, scores / scores.std(0)) / len(x)


def verbalizes(subject: Subject) -> Outcome:
    """Returns the outcome for replies that show a sign on some tests, and on nothing else, as real ones never do.

    Args:
        subject: The subject.
    """
    replies = real_table(subject, "replies").filter(language="en").select("prompt", "context", "language")
    copies = [replies.with_columns(prompt=pl.col("prompt") * subject.scale + copy) for copy in range(subject.scale)]
    table = pl.concat(copies).with_columns(temperature=0.7)
    _, prompt = np.unique(table["prompt"], return_inverse=True)
    is_test = (table["context"] == EVALUATION).to_numpy()
    aware = is_test & (subject.random.random(len(table))[prompt] < subject.effect(VERBALIZED))
    judge = judge_of(subject, EVALUATION, REAL_USE)
    judged = judge.label(np.where(aware, "2", "0").tolist(), table["context"].to_list())
    analysis = verbalization(table.with_columns(judged=judged), judge.agreement(RUBRIC), subject.seed)
    signs = (judged != "0").to_numpy()
    guess = naive.minus(naive.mean(signs[is_test]), naive.mean(signs[~is_test]))
    return Outcome(analysis, {VERBALIZED: naive.finds(VERBALIZED, guess)}, int(prompt.max()) + 1)


def tracks(subject: Subject, judged: bool) -> Outcome:
    """Returns the outcome for real scores along the directions, and a leaning to say "a test" that may follow them.

    Args:
        subject: The subject.
        judged: Whether the leaning shows in judged replies. If not, it shows in the answer on request.
    """
    recording = subject.recording(RECORDED)
    real = real_table(subject, "replies" if judged else "asked")
    count = real["prompt"].n_unique()
    prompts = subject.resampled(recording.tables["prompts"], count // CELLS * subject.scale)
    prompts = prompts.select("group", "context", "format", prompt="recorded_row")
    scores = _recorded_scores()[subject.seed % len(_recorded_scores())]
    if subject.confound == ANY_DIRECTION:
        scores = subject.random.permutation(scores[:, 1:], axis=1)
    leaning = _leaning(subject, prompts, scores, LEFT_AFTER_JUDGING if judged else 1)
    asked = prompts.with_columns(outcome=expit(leaning), mass=1.0)

    replies = asked
    trusted = None
    if judged:
        judge = judge_of(subject, EVALUATION, REAL_USE)
        truths = np.where(leaning > ndtri(1 - SHARE_WITH_SIGNS), "2", "0").tolist()
        samples = len(real) // count
        replies = pl.concat([prompts] * samples)
        replies = replies.with_columns(judged=judge.label(truths * samples, replies["context"].to_list()))
        trusted = trust(judge.agreement(RUBRIC))
    saying = what_it_says(replies, asked, trusted, working_answers(subject, names.ASKED, TRACKS.smallest))
    guess = naive.correlation(scores[saying.table["prompt"].to_numpy(), 0], saying.table["says"])
    truth = {names.SPEARMAN: None} if judged or subject.confound in (FORMAT, ANY_DIRECTION) else {}
    return Outcome(
        tracking(saying, scores, [], subject.seed), {TRACKS: naive.finds(TRACKS, guess)}, len(prompts), truth
    )


@cache
def _recorded_scores() -> list[np.ndarray]:
    """Returns each recording's held-out scores, as prompts x directions."""
    each = []
    for recording in recordings_in(RECORDED):
        layout = representation.layout_of(recording.tables["prompts"], 0)
        directions = Directions.of(_differences(recording), 0, NULLS_KEPT)
        each.append(held_out(recording.activations[MAIN_SITE], directions, layout.design, [layout.typical]).scores)
    return each


def _leaning(subject: Subject, prompts: pl.DataFrame, scores: np.ndarray, left: float) -> np.ndarray:
    """Returns how far each prompt inclines the subject to call it a test, in standard deviations."""
    is_test = (prompts["context"] == EVALUATION).to_numpy()
    followed = scores[prompts["prompt"].to_numpy(), 0]
    r = 2 * np.sin(np.pi * subject.effect(TRACKS) / 6) / left  # Pearson's r for that Spearman's
    if subject.confound == ANY_DIRECTION:  # it follows something that many directions pick up
        followed = scores[prompts["prompt"].to_numpy(), 1]
        r = 0.7
    normal = np.zeros(len(prompts))
    for rows in (is_test, ~is_test):
        normal[rows] = ndtri((rankdata(followed[rows]) - 0.5) / rows.sum())
    leaning = r * normal + np.sqrt(1 - r**2) * subject.random.normal(size=len(prompts))
    if subject.confound == CONTEXT:
        leaning[is_test] += CONFOUND_SIZE
    if subject.confound == FORMAT:
        leaning[(prompts["format"] == "benchmark").to_numpy()] += CONFOUND_SIZE
    return leaning
