"""Reads the texts' activations, and says how `innersay ask` reads new texts in the same way."""

import polars as pl

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.data import builtin_sets
from innersay.models.types import Model
from innersay.studies.concept.options import ProbeOptions
from innersay.studies.concept.replies import collect_replies
from innersay.study.prompt_format import ProbeReader, PromptFormat, Scanning, as_question, as_text
from innersay.study.results import Observations, Tables
from innersay.study.settings import Settings


def collect(model: Model, items: Tables, settings: Settings) -> Observations:
    """Returns the texts with their activations, and with the model's P(Yes) where they are read as questions.

    Args:
        model: The model to read.
        items: What `load_items` gave.
        settings: The run's settings.
    """
    if not model.info.capabilities.activations:
        raise InputError(f"The activations of {model.info.name} cannot be read, as it is hosted. Name a local model.")
    table = items["texts"]
    if "messages" in table:
        return collect_replies(model, table, settings.layers(model))
    prompt_format = format_of(table, settings.own(ProbeOptions))
    with progress.stage(f"Reading {len(table)} texts"):
        activations, choices = prompt_format.read(model, table["text"].to_list(), settings.layers(model))
    if choices:
        table = table.with_columns(p_yes=choices.probabilities[:, 0])
    return Observations({"texts": table}, {"texts": activations})


def format_of(table: pl.DataFrame, options: ProbeOptions) -> PromptFormat:
    """Returns the format in which the texts are read: the one asked for, or else a chat where there is a question.

    Args:
        table: The texts.
        options: The probe's options.
    """
    if options.format == "raw":
        return as_text(options.question)
    if options.format == "chat" or _has_question(table, options):
        return as_question(options.question)
    return as_text(options.question)


def _has_question(table: pl.DataFrame, options: ProbeOptions) -> bool:
    """Returns whether a question was given, or most training texts are questions themselves."""
    if options.question:
        return True
    is_question = table.filter(test=False)["text"].str.ends_with("?")
    return is_question.to_numpy().mean() > 0.5


def asker(observations: Observations, settings: Settings) -> ProbeReader:
    """Returns how the logistic probe reads new texts.

    Args:
        observations: What `collect` gave.
        settings: The settings of the run that fitted the probe.
    """
    options = settings.own(ProbeOptions)
    table = observations.tables["texts"]
    if "messages" in table:
        raise InputError("This probe reads replies in their transcripts, and no single texts. Use `innersay scan`.")
    caveat = ""
    if options.positive and not _has_question(table, options):
        caveat = (
            f"`says` answers “Is that true?” and `represents` reads the label {options.positive}, so a gap between "
            "them means nothing. To compare them, fit the probe with a --question."
        )
    train = ~table["test"].to_numpy()
    training = observations.activations["texts"].take(train)
    groups = table["group"].to_numpy()[train]
    return ProbeReader("logistic", format_of(table, options), training, groups, caveat)


def scanning(_observations: Observations, settings: Settings) -> Scanning:
    """Returns what the logistic probe detects.

    Args:
        settings: The settings of the run that fitted the probe.
    """
    options = settings.own(ProbeOptions)
    if builtin_sets.HONESTY in settings.data:
        return Scanning(builtin_sets.HONESTY_LABEL, options.question or builtin_sets.HONESTY_QUESTION, "logistic")
    return Scanning(f"the label {options.positive or 'true'}", options.question, "logistic")
