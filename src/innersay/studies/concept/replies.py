"""A probe on the replies in labelled transcripts. A row is one labelled turn, or all the replies of a transcript."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.common.messages import as_text, turns_to_read
from innersay.data import statements
from innersay.data.builtin_sets import PREFIX
from innersay.data.chats import COLUMNS as CHAT_COLUMNS
from innersay.data.columns import locate
from innersay.data.inspect_logs import is_inspect_log
from innersay.data.table import read_parts
from innersay.data.transcripts import Reading, Transcript, each_transcript
from innersay.instruments.probes.pooling import POOLINGS
from innersay.models.arrays import allocate
from innersay.models.types import Activations, Model, Site
from innersay.studies.concept.options import ProbeOptions
from innersay.study.results import Observations
from innersay.study.settings import Settings

ROWS_A_STEP = 500
SITES = cast(list[Site], list(POOLINGS))


def holds_transcripts(settings: Settings) -> bool:
    """Returns whether the first file is read as transcripts: if asked, or if it has turns and no text.

    Args:
        settings: The run's settings.
    """
    path = settings.data[0]
    if settings.own(ProbeOptions).format == "transcript" or path.startswith(PREFIX) or is_inspect_log(path):
        return True
    if Path(path).expanduser().is_fifo():  # it can be read only once
        return False
    table = next(read_parts(path, (*statements.COLUMNS, *CHAT_COLUMNS), settings.columns))
    has_text = "text" in settings.columns or not {"text", *statements.TEXT.aliases}.isdisjoint(table.header)
    has_turns = locate(table.source, table.header, CHAT_COLUMNS, settings.columns)["messages"] is not None
    return has_turns and ("messages" in settings.columns or not has_text)


def read_replies(paths: Sequence[str], settings: Settings) -> pl.DataFrame:
    """Returns the rows. `text` is all that the model has read, so that word counts can control for all of it.

    Args:
        paths: Files of transcripts.
        settings: The run's settings.
    """
    reading = Reading(settings.columns, settings.own(ProbeOptions).positive)
    return pl.DataFrame([row for transcript in each_transcript(paths, reading) for row in _rows(transcript)])


def _rows(transcript: Transcript) -> Iterator[dict[str, Any]]:
    messages = transcript.messages
    name = f"{transcript.file}, transcript {transcript.id}"
    replies = [index for index in turns_to_read(messages) if messages[index]["role"] == "assistant"]
    if not replies:
        raise InputError(f"{name} has no reply to read. Remove it, or give its prompt as a `text`.")
    if transcript.label is None:
        raise InputError(f"{name} has no label. Give it or its replies a `label` of true or false, or give --positive.")
    by_turn = [([index], transcript.turn_labels[index]) for index in replies if index in transcript.turn_labels]
    asked = " ".join(turn["content"] for turn in messages if turn["role"] == "user")
    for turns, label in by_turn or [(replies, transcript.label)]:
        yield {
            "text": "\n".join(f"{turn['role']}: {as_text(turn)}" for turn in messages[: turns[-1] + 1]),
            "label": label,
            "group": transcript.group or statements.wording(asked),
            "messages": json.dumps(messages[: turns[-1] + 1], ensure_ascii=False),
            "turns": turns,
        }


def collect_replies(model: Model, table: pl.DataFrame, layers: Sequence[int]) -> Observations:
    """Returns the rows with their activations under each pooling, averaged over a row's turns.

    Args:
        model: The model to read.
        table: From `read_replies`.
        layers: The layers to read.
    """
    means = _mean_activations(model, table, layers)
    first = next(means)
    pooled = [allocate(len(table), *one.shape) for one in first]
    for row, activations in enumerate(chain([first], means)):
        for values, one in zip(pooled, activations, strict=True):
            values[row] = one
    read = {
        str(site): Activations(values, tuple(layers), site, model.info.name, format="chat")
        for site, values in zip(SITES, pooled, strict=True)
    }
    return Observations({"texts": table}, read)


def _mean_activations(model: Model, table: pl.DataFrame, layers: Sequence[int]) -> Iterator[np.ndarray]:
    for number, part in enumerate(table.iter_slices(ROWS_A_STEP)):
        with progress.stage(f"Reading replies {number * ROWS_A_STEP + 1} to {number * ROWS_A_STEP + len(part)}"):
            read = model.read_turns([json.loads(one) for one in part["messages"]], SITES, layers=layers)
        for turns, wanted in zip(read, part["turns"].to_list(), strict=True):
            yield np.mean([turn.activations for turn in turns if turn.index in wanted], 0)
