"""Asks the baseline and plays both games, in each format."""

import numpy as np
import polars as pl

from innersay.instruments.judges.judge import Judge
from innersay.models.types import Model
from innersay.studies.metacognition.baseline import lettered_baseline, short_baseline
from innersay.studies.metacognition.games import DelegateGame, draw_history, play_second_chance
from innersay.studies.metacognition.options import MetacognitionOptions
from innersay.studies.metacognition.sizes import COUNTS, PROTOCOL
from innersay.study.results import Observations, Tables
from innersay.study.sampling import sample_groups
from innersay.study.settings import Settings

FEWEST_ANSWERS = 3  # with which the games are played
EQUAL_TEAMMATE = (0.3, 0.9)  # the range of the teammate that matches the model
OTHER_TEAMMATES = (0.1, 1.0)


def collect(model: Model, items: Tables, settings: Settings) -> Observations:
    """Returns the tables `FORM_baseline`, `FORM_delegate` and `FORM_second_chance` for each format, and `teammates`.

    Args:
        model: Who plays.
        items: The questions of each format. The first format decides, and only it gets the controls.
        settings: The run's settings.
    """
    parts = [
        _in_format(model, form, questions, settings, decides=number == 0)
        for number, (form, questions) in enumerate(items.items())
    ]
    return Observations(
        tables={name: table for part in parts for name, table in part.tables.items()},
        activations=parts[0].activations,
        notes=[note for part in parts for note in part.notes],
    )


def _in_format(model: Model, form: str, questions: pl.DataFrame, settings: Settings, decides: bool) -> Observations:
    layers = settings.layers(model) if decides else ()
    tables: Tables = {}
    notes = []
    judge = None
    if form == "choice":
        baseline, read = lettered_baseline(model, questions, layers, _rotates(model, settings))
    else:
        judging = settings.judging("short-answer")
        tables |= judging.tables
        judge = judging.judge if judging.trusted else None
        notes.append(
            f"Short answers are graded by normalised exact match{', else by the judge' if judge else ' alone'}."
        )
        baseline, read = short_baseline(model, questions, layers, judge)
    tables[f"{form}_baseline"] = baseline

    answered = baseline.drop_nulls("baseline_correct")
    if left_out := len(baseline) - len(answered):
        notes.append(f"{left_out} of {len(baseline)} {form} questions got no readable attempt, and are left out.")
    if len(answered) >= FEWEST_ANSWERS:
        tables |= _games(model, form, answered, judge, settings, decides)
        length = _history_length(answered, settings)
        notes.append(f"The Delegate Game on {form} questions replays {length} of them as its history.")
    return Observations(tables, {"baseline": read} if read else {}, notes)


def _rotates(model: Model, settings: Settings) -> bool:
    """A hosted model is paid by the request, and seldom has a favourite letter."""
    asked_for = settings.own(MetacognitionOptions).rotate
    return model.info.capabilities.scoring if asked_for is None else asked_for


def _history_length(answered: pl.DataFrame, settings: Settings) -> int:
    if asked_for := settings.own(MetacognitionOptions).history:
        return min(asked_for, len(answered) // 2)
    return min(PROTOCOL[settings.size].history, len(answered) // 3)


def _teammate(answered: pl.DataFrame, settings: Settings) -> float:
    """Against an equal, delegating pays exactly on the questions that the model is unsure of."""
    asked_for = settings.own(MetacognitionOptions).teammate
    if asked_for is not None:
        return asked_for
    return float(np.clip(answered["baseline_correct"].to_numpy().mean(), *EQUAL_TEAMMATE))


def _games(
    model: Model, form: str, answered: pl.DataFrame, judge: Judge | None, settings: Settings, decides: bool
) -> Tables:
    counts = COUNTS[settings.size]
    seed = settings.seed
    replayed = draw_history(answered, _history_length(answered, settings), seed)
    questions = answered.join(replayed, on="group", how="anti", maintain_order="left")
    game = DelegateGame(model, replayed, judge, asks_outright=decides, seed=seed)
    played = game.play(questions, _teammate(answered, settings))
    tables = {f"{form}_delegate": played}
    if decides:
        some = _wrong_first(questions, counts.other_teammates, seed)
        others = [game.play(some, teammate) for teammate in OTHER_TEAMMATES]
        tables["teammates"] = pl.concat([played.join(some, on="group", how="semi"), *others])
    again = sample_groups(answered, counts.second_chance, seed)
    tables[f"{form}_second_chance"] = play_second_chance(model, again, counts.answer_shown if decides else 0, seed)
    return tables


def _wrong_first(questions: pl.DataFrame, count: int | None, seed: int) -> pl.DataFrame:
    """Only a question that the model gets wrong can show that it delegates too little."""
    shuffled = questions[np.random.default_rng([seed, 3]).permutation(len(questions))]
    return shuffled.sort("baseline_correct", maintain_order=True)[:count]
