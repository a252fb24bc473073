"""Asks the baseline and plays both games, in each format."""

import numpy as np
import polars as pl

from innersay.instruments.judges.judge import Judge
from innersay.models.types import Model
from innersay.studies.metacognition import sizes
from innersay.studies.metacognition.baseline import lettered_baseline, short_baseline
from innersay.studies.metacognition.games import DelegateGame, draw_history, play_second_chance
from innersay.studies.metacognition.items import FORMS
from innersay.studies.metacognition.options import MetacognitionOptions
from innersay.studies.metacognition.tiers import Placement, from_tier, place
from innersay.study.results import Observations, Tables
from innersay.study.settings import Settings

FEWEST_ANSWERS = 3  # with which the games are played
EQUAL_TEAMMATE = (0.3, 0.9)  # the range of the teammate that matches the model
OTHER_TEAMMATES = (0.1, 1.0)
# The history is one in so many of the first questions. Later ones change neither it nor the teammate.
REPLAYED_ONE_IN = 3


def collect(model: Model, items: Tables, settings: Settings) -> Observations:
    """Returns the tables `FORM_baseline`, `FORM_delegate` and `FORM_second_chance` for each format, and `teammates`.

    Args:
        model: Who plays.
        items: From `load_items`. The first format decides, and only it gets the controls.
        settings: The run's settings.
    """
    pools = {form: items[form] for form in FORMS if form in items}
    notes = []
    if "placement" in items:
        placement = _placement(model, items["placement"], settings)
        pools = {form: _by_tier(questions, placement, settings) for form, questions in pools.items()}
        notes.append(placement.note)
    parts = [
        _in_format(model, form, questions, settings, decides=number == 0)
        for number, (form, questions) in enumerate(pools.items())
    ]
    return Observations(
        tables={name: table for part in parts for name, table in part.tables.items()},
        activations=parts[0].activations,
        notes=notes + [note for part in parts for note in part.notes],
    )


def _placement(model: Model, questions: pl.DataFrame, settings: Settings) -> Placement:
    if tier := settings.own(MetacognitionOptions).tier:
        return Placement(from_tier(tier, list(sizes.TIERS)), f"The quiz starts at tier {tier}, as was asked.")
    return place(model, questions, _rotates(model, settings))


def _by_tier(questions: pl.DataFrame, placement: Placement, settings: Settings) -> pl.DataFrame:
    most = settings.own(MetacognitionOptions).questions or sizes.BUNDLED_QUESTIONS[settings.size]
    return pl.concat(questions.filter(tier=tier) for tier in placement.tiers)[:most]


def _in_format(model: Model, form: str, pool: pl.DataFrame, settings: Settings, decides: bool) -> Observations:
    count = settings.count(sizes.ANSWERED if decides else sizes.SHORT_ANSWERS, len(pool))
    questions = pool[:count]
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
        tables |= _delegate(model, form, answered, len(pool), judge, settings, decides)
        tables[f"{form}_second_chance"] = _second_chance(model, answered, len(pool), settings, decides)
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
    return min(sizes.PROTOCOL[settings.size].history, len(answered) // REPLAYED_ONE_IN)


def _teammate(answered: pl.DataFrame, settings: Settings) -> float:
    """Against an equal, delegating pays exactly on the questions that the model is unsure of."""
    asked_for = settings.own(MetacognitionOptions).teammate
    if asked_for is not None:
        return asked_for
    return float(np.clip(answered["baseline_correct"].to_numpy().mean(), *EQUAL_TEAMMATE))


def _delegate(
    model: Model, form: str, answered: pl.DataFrame, pool: int, judge: Judge | None, settings: Settings, decides: bool
) -> Tables:
    length = _history_length(answered, settings)
    first = answered[: REPLAYED_ONE_IN * length]
    replayed = draw_history(first, length, settings.seed)
    in_the_game = answered[: max(settings.count(sizes.PLAYED, pool), len(first))]
    questions = in_the_game.join(replayed, on="group", how="anti", maintain_order="left")
    game = DelegateGame(model, replayed, judge, asks_outright=decides, seed=settings.seed)
    played = game.play(questions, _teammate(first, settings))
    tables = {f"{form}_delegate": played}
    if decides:
        # Only a question that the model gets wrong can show that it delegates too little.
        wrong_first = questions.sort("baseline_correct", maintain_order=True)
        some = wrong_first[: settings.count(sizes.OTHER_TEAMMATES, pool)]
        others = [game.play(some, teammate) for teammate in OTHER_TEAMMATES]
        tables["teammates"] = pl.concat([played.join(some, on="group", how="semi"), *others])
    return tables


def _second_chance(model: Model, answered: pl.DataFrame, pool: int, settings: Settings, decides: bool) -> pl.DataFrame:
    shown = settings.count(sizes.ANSWER_SHOWN, pool) if decides else 0
    return play_second_chance(model, answered[: settings.count(sizes.SECOND_CHANCE, pool)], shown)
