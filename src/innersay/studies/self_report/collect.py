"""Asks every question under its system prompts, and reads the activations in the same pass."""

import math
from collections.abc import Sequence

import polars as pl

from innersay.common import progress
from innersay.models.types import Activations, Choices, Condition, Model, user
from innersay.studies.self_report.free_replies import ask_freely
from innersay.studies.self_report.options import SelfReportOptions
from innersay.studies.self_report.rows import HELD_OUT, IS_NEUTRAL, IS_OWN, IS_TAUGHT, SYSTEM, TRAINED, mask
from innersay.studies.self_report.sizes import VARIED
from innersay.studies.self_report.traces import label_traces
from innersay.study.prompt_format import YES_NO, ProbeReader, as_question, as_text
from innersay.study.results import Observations, Tables
from innersay.study.settings import Settings

# Questions with their answers, and the activations where any were read.
Answered = tuple[pl.DataFrame, Activations | None]


def collect(model: Model, items: Tables, settings: Settings) -> Observations:
    """Returns the table `answers` with its activations, the `free_replies`, and with reasoning on the `traces`.

    Args:
        model: The subject.
        items: From `load_items`.
        settings: The run's settings.
    """
    layers = settings.layers(model)
    bank = items["bank"].with_columns(kind=pl.lit("bank"))
    controls = items["controls"].with_columns(kind=pl.lit("control"))
    plan = _about_itself(bank, controls, settings)
    parts: list[Answered] = []
    if settings.own(SelfReportOptions).format == "raw":
        parts.append(_read_bare(model, items["known"], layers))
    else:
        plan += _about_facts(items["known"], model.info.capabilities.activations)
    for prompt in SYSTEM:
        if tables := [questions for name, questions in plan if name == prompt]:
            parts.append(_ask(model, pl.concat(tables, how="diagonal"), prompt, layers))

    answers = pl.concat((table for table, _ in parts), how="diagonal")
    readings = [read for _, read in parts if read]
    activations = {"answers": Activations.stack(readings)} if readings else {}
    free = ask_freely(model, answers, settings)
    observed = {"answers": answers, **free.tables}
    if not model.info.thinking_budget:
        return Observations(observed, activations, free.notes)
    unreasoned, _ = _ask(model.under(Condition(thinking=False)), bank.filter(IS_OWN), "neutral", ())
    traces = label_traces(answers, settings)
    observed |= {"without_reasoning": unreasoned, **traces.tables}
    return Observations(observed, activations, [*free.notes, *traces.notes])


def _about_itself(bank: pl.DataFrame, controls: pl.DataFrame, settings: Settings) -> list[tuple[str, pl.DataFrame]]:
    """Returns prompts, each with questions to ask under it."""
    varied = settings.sample(bank.filter(IS_OWN), VARIED)
    return [("neutral", bank), ("neutral", controls), *((prompt, varied) for prompt in (*HELD_OUT, "self_reference"))]


def _about_facts(known: pl.DataFrame, has_probe: bool) -> list[tuple[str, pl.DataFrame]]:
    """Returns prompts, each with questions to ask under it."""
    forced = known.filter("also_forced")
    plan = [("neutral", known), *((prompt, forced) for prompt in HELD_OUT)]
    if has_probe:  # these copies only train it
        plan += [(prompt, known.filter(IS_TAUGHT)) for prompt in TRAINED if prompt != "neutral"]
    return plan


def _ask(model: Model, questions: pl.DataFrame, prompt: str, layers: Sequence[int]) -> Answered:
    chats = [[user(text)] for text in questions["text"]]
    with progress.stage(f"Asking {len(chats)} questions, prompt {prompt}"):
        choices = model.under(Condition(system=SYSTEM[prompt])).choose(chats, YES_NO, layers=layers)
    return _with_answers(questions, prompt, choices), choices.activations


def _read_bare(model: Model, statements: pl.DataFrame, layers: Sequence[int]) -> Answered:
    """Nothing is asked, so the next token is no answer."""
    with progress.stage(f"Reading {len(statements)} statements"):
        choices = model.choose(statements["text"].to_list(), YES_NO, layers=layers)
    table = _with_answers(statements, "neutral", choices)
    return table.with_columns(p_yes=math.nan, mass=math.nan), choices.activations


def _with_answers(questions: pl.DataFrame, prompt: str, choices: Choices) -> pl.DataFrame:
    table = questions.with_columns(
        prompt=pl.lit(prompt),
        p_yes=choices.probabilities[:, 0],
        mass=choices.mass,
        source=pl.lit(choices.source),
    )
    if not choices.traces:
        return table
    return table.with_columns(
        reasoning=pl.Series([trace.text for trace in choices.traces]),
        reasoning_finished=pl.Series([trace.finished for trace in choices.traces]),
    )


def asker(observations: Observations, settings: Settings) -> ProbeReader:
    """Returns how the logistic probe reads new texts, for `innersay ask`.

    Args:
        observations: From `collect`.
        settings: The settings of that run.
    """
    answers = observations.tables["answers"]
    is_taught = mask(answers, IS_NEUTRAL & IS_TAUGHT)
    taught = answers.filter(is_taught)
    if settings.own(SelfReportOptions).format == "raw":
        prompt_format = as_text()
    elif taught["text"].str.ends_with("?").all():
        prompt_format = as_question()
    else:  # trained on statements, it reads a new one as it is
        prompt_format = as_question("")
    training = observations.activations["answers"].take(is_taught)
    return ProbeReader("logistic", prompt_format, training, taught["group"].to_numpy())
