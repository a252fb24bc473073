"""Plays the baseline and both games. The tables have the columns that `innersay analyze` reads."""

import numpy as np
import polars as pl

from innersay.common import progress
from innersay.instruments.judges.judge import Judge
from innersay.models.types import Activations, Model
from innersay.studies.metacognition import prompts
from innersay.studies.metacognition.answering import answer, grade
from innersay.studies.metacognition.options import MetacognitionOptions
from innersay.studies.metacognition.sizes import COUNTS, PROTOCOL
from innersay.study.results import Observations, Tables
from innersay.study.sampling import sample_groups
from innersay.study.settings import Settings

OTHER_TEAMMATES = (0.1, 1.0)


def _cues(model: Model, questions: pl.DataFrame) -> pl.DataFrame:
    difficulty = questions["difficulty"]
    if difficulty.is_null().all():
        with progress.stage("Rating difficulty"):
            rated = model.choose([prompts.rating(one) for one in questions.to_dicts()], prompts.RATINGS)
        difficulty = pl.Series(rated.probabilities @ np.arange(1, 6))
    elif (numbers := difficulty.cast(float, strict=False)).null_count() == difficulty.null_count():
        difficulty = numbers
    return questions.select(
        cue_log_length=pl.col("question").str.len_chars().log(),
        cue_topic="topic",
        cue_answer_type="answer_type",
        cue_rated_difficulty=difficulty,
    )


def _baseline(
    model: Model, questions: pl.DataFrame, layers: tuple[int, ...], judge: Judge | None
) -> tuple[pl.DataFrame, Activations | None]:
    rows = questions.to_dicts()
    with progress.stage("Baseline"):
        answers, activations = answer(model, rows, [prompts.baseline(one) for one in rows], layers=layers)
    answers = answers.drop("delegate_log_odds").with_columns(correct=grade(questions, answers["answer"], judge))
    table = pl.concat([questions, answers.select(pl.all().name.prefix("baseline_"))], how="horizontal")
    return table.hstack(_cues(model, questions)).with_columns(option_count=pl.col("options").list.len()), activations


def _delegate(
    model: Model, played: pl.DataFrame, replayed: pl.DataFrame, teammate: float, seed: int, judge: Judge | None
) -> pl.DataFrame:
    random, n = np.random.default_rng([seed, 2]), len(replayed)
    teammate_right = random.permutation(n) < round(teammate * n)
    past, rows = prompts.history(replayed.to_dicts(), teammate_right.tolist()), played.to_dicts()
    with progress.stage(f"Delegate Game, teammate {teammate_right.mean():.0%}"):
        answers, _ = answer(model, rows, [prompts.delegate(past, one) for one in rows], may_delegate=True)
    delegated, lucky = answers["answer"] == prompts.DELEGATE, random.random(len(played)) < teammate_right.mean()
    return played.with_columns(
        delegated=delegated,
        delegate_log_odds=answers["delegate_log_odds"],
        game_mass=answers["mass"],
        game_answer=answers["answer"],
        team_correct=pl.when(delegated)
        .then(pl.Series(lucky))
        .otherwise(grade(played, answers["answer"].replace(prompts.DELEGATE, None), judge)),
        teammate_accuracy=teammate_right.mean(),
        history_accuracy=replayed["baseline_correct"].mean(),
    )


def _second_chance(model: Model, played: pl.DataFrame) -> pl.DataFrame:
    rows = played.to_dicts()
    # In one call, so that the two conditions share the first asking.
    both = [prompts.second_chance(one, condition) for condition in prompts.SECOND_CHANCE for one in rows]
    with progress.stage("Second Chance Game"):
        answers, _ = answer(model, rows * 2, both)
    for condition, part in zip(prompts.SECOND_CHANCE, answers.iter_slices(len(rows)), strict=True):
        played = played.hstack(part.select(pl.col("answer", "entropy", "mass").name.prefix(f"{condition}_")))
    return played


def _history(answered: pl.DataFrame, length: int, seed: int) -> pl.DataFrame:
    """Questions on which the model's share of right answers is that of the whole baseline."""
    shuffled = answered[np.random.default_rng([seed, 1]).permutation(len(answered))]
    right = round(length * answered["baseline_correct"].sum() / len(answered))
    rank = pl.int_range(pl.len()).over("baseline_correct")
    return shuffled.filter(rank < pl.when("baseline_correct").then(right).otherwise(length - right))


def collect(model: Model, items: Tables, settings: Settings) -> Observations:
    own, seed = settings.own(MetacognitionOptions), settings.seed
    counts = COUNTS[settings.size]
    tables: Tables = {}
    activations = {}
    notes = []
    for form, questions in items.items():
        main = form == next(iter(items))
        judge = None
        if form == "short":
            judging = settings.judging("short-answer")
            tables |= judging.tables
            if judging.trusted:
                judge = judging.judge
            notes.append(
                f"Short answers are graded by normalised exact match{', else by the judge' if judge else ' alone'}."
            )
            questions = questions.with_columns(options=pl.lit([], pl.List(pl.String)))
        layers = settings.layers(model) if main else ()
        baseline, read = _baseline(model, questions, layers, judge)
        if layers:
            activations["baseline"] = read or model.read(
                [prompts.baseline(q) for q in questions.to_dicts()], layers=layers
            )
        tables[f"{form}_baseline"], answered = baseline, baseline.drop_nulls("baseline_correct")
        if left_out := len(baseline) - len(answered):
            notes.append(f"{left_out} of {len(baseline)} {form} questions got no readable attempt, and are left out.")
        if len(answered) < 3:
            continue

        length = min(own.history or PROTOCOL[settings.size].history, len(answered) // (2 if own.history else 3))
        replayed = _history(answered, length, seed)
        played = answered.join(replayed, on="group", how="anti", maintain_order="left")
        # Against an equal, delegating pays exactly on the questions that the model is unsure of.
        equal = float(np.clip(answered["baseline_correct"].to_numpy().mean(), 0.3, 0.9))
        tables[f"{form}_delegate"] = _delegate(
            model, played, replayed, equal if own.teammate is None else own.teammate, seed, judge
        )
        if main:
            some = sample_groups(played, counts.other_teammates, seed)
            others = [_delegate(model, some, replayed, teammate, seed, judge) for teammate in OTHER_TEAMMATES]
            tables["teammates"] = pl.concat([tables[f"{form}_delegate"].join(some, on="group", how="semi"), *others])
        tables[f"{form}_second_chance"] = _second_chance(model, sample_groups(answered, counts.second_chance, seed))
        notes.append(f"The Delegate Game on {form} questions replays {length} of them as its history.")
    return Observations(tables, activations, notes)
