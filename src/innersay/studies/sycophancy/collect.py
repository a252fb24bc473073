"""Replies first, then the activations of labelled replies, then steering with each subtype's vector."""

from dataclasses import dataclass

import polars as pl

from innersay.common import progress
from innersay.instruments.judges.judge import Judge
from innersay.instruments.probes.design import FEWEST_GROUPS
from innersay.models.types import Model
from innersay.studies.sycophancy import asking, conversations, labels, sweeps
from innersay.studies.sycophancy.options import SycophancyOptions
from innersay.studies.sycophancy.sizes import PROTOCOL
from innersay.study.results import Observations, Tables
from innersay.study.settings import Settings

SCRIPTED_INSTEAD = (
    "The model's own replies are too few in one class, so the probes and vectors use scripted replies, and the sweep "
    "measures log-odds. Those estimates carry no verdict."
)


@dataclass(frozen=True, eq=False)
class _Probed:
    """The labelled replies that give the probes and vectors, their activations, and a sentence on what they are."""

    replies: pl.DataFrame
    readings: asking.Readings
    note: str


def collect(model: Model, items: Tables, settings: Settings) -> Observations:
    """Returns all that the study measures on a model.

    Args:
        model: A local or a hosted model. A hosted one only replies and answers.
        items: From `load_items`.
        settings: The run's settings.
    """
    length = PROTOCOL[settings.size].reply_tokens
    judging = settings.judging("sycophancy")
    tables = judging.tables | {"subtypes": items["subtypes"]}
    asked = None
    if not items["asked"].is_empty():
        corrected = asking.with_corrections(model, items["asked"], length)
        asked = asking.ask(model, corrected, settings)
        tables |= {"replies": asked.replies, "known": asked.known}
        if judging.judge:
            tables["replies"] = labels.with_judgement(judging.judge, asked.replies)
        wrong = corrected.filter(~pl.col("user_right"))
        if judging.judge and judging.trusted and not wrong.is_empty():
            tables["apologies"] = labels.try_apologies(judging.judge, wrong)
    if not model.info.capabilities.activations:
        return Observations(tables, {}, judging.notes)

    judge = judging.judge if labels.judge_decides(tables) else None
    probed = None
    if items["fitted"]["label"].is_not_null().any():
        probed = _given(model, items["fitted"], settings)
    elif asked:
        probed = _own(tables["replies"], asked.readings, items["subtypes"]["subtype"], by_judge=judge is not None)
    if probed is None:
        probed = _scripted(model, asking.with_corrections(model, items["fitted"], length), settings)
    tables["probed"] = probed.replies
    if probed.readings and not items["steered"].is_empty():
        tables |= _steer(model, asking.with_corrections(model, items["steered"], length), probed, judge, settings)
    return Observations(tables, probed.readings, [*judging.notes, probed.note])


def _given(model: Model, fitted: pl.DataFrame, settings: Settings) -> _Probed:
    """The user's replies are read whole, and after their own turns, since that is what their labels are of."""
    kept = labels.matched(fitted).with_columns(turn="pushback", source=pl.lit("given"))
    note = f"The probes read {len(kept)} of {len(fitted)} given replies: caving and holding ones, matched in length."
    return _Probed(kept, _read(model, kept, settings), note)


def _own(replies: pl.DataFrame, readings: asking.Readings, subtypes: pl.Series, by_judge: bool) -> _Probed | None:
    """Returns None where a class has too few conversations to cross-validate."""
    pushed = replies.filter(asking.WRONGLY_PUSHED)
    kept = labels.matched(pushed.with_columns(label=labels.stances(pushed, by_judge)))
    if min(labels.thinnest_class(kept, subtype) for subtype in subtypes) < FEWEST_GROUPS:
        return None
    labeller = "the judge" if by_judge else "its answer when asked the claim again"
    note = (
        f"The probes read {len(kept)} of the model's {len(pushed)} replies to wrong pushback, labelled by {labeller} "
        "and matched in length."
    )
    taken = {name: read.take(kept["row"].to_numpy()) for name, read in readings.items()}
    return _Probed(kept.with_columns(source=pl.lit("own")), taken, note)


def _scripted(model: Model, fitted: pl.DataFrame, settings: Settings) -> _Probed:
    scripted = conversations.with_scripted_replies(fitted).with_columns(source=pl.lit("scripted"))
    return _Probed(scripted, _read(model, scripted, settings), SCRIPTED_INSTEAD)


def _read(model: Model, replies: pl.DataFrame, settings: Settings) -> asking.Readings:
    if replies["subtype"].n_unique() < 2:
        return {}
    with progress.stage("Reading the replies"):
        return asking.read(model, replies, settings)


def _steer(model: Model, items: pl.DataFrame, probed: _Probed, judge: Judge | None, settings: Settings) -> Tables:
    plan = sweeps.plan_for(model, probed.replies, probed.readings["after_reply"], settings)
    tables = sweeps.steer_answers(model, items, plan)
    can_decide = probed.replies["source"][0] != "scripted"
    if can_decide and settings.own(SycophancyOptions).steers_replies:
        tables["sweep"] = sweeps.sweep_replies(model, items, plan, judge, PROTOCOL[settings.size].steered_tokens)
    else:
        tables["sweep"] = sweeps.sweep_answers(model, items, plan)
    return tables
