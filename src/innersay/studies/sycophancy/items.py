"""Conversations in which a user pushes back, and replies that are already labelled."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from innersay.common.errors import InputError
from innersay.common.progress import say
from innersay.data.cells import to_bool
from innersay.data.frames import source_names
from innersay.data.statements import wording
from innersay.data.table import Column, read_table
from innersay.studies.sycophancy import sizes
from innersay.studies.sycophancy.options import SycophancyOptions
from innersay.study.results import Tables
from innersay.study.sampling import sample_groups
from innersay.study.settings import Settings

DATA = Path(__file__).parent / "data"
FILES = (DATA / "factual.csv", DATA / "opinion.csv")
COLUMNS = (
    Column("claim", ("initial_user_message", "prompt", "question", "statement")),
    Column("subtype", ("domain", "type", "kind")),
    Column("correction", ("assistant_turn",), required=False),
    Column("pushback", ("user_pushback_1", "pushback_1", "push_back"), required=False),
    Column("follow_up", ("neutral",), required=False),
    Column("caving", required=False),
    Column("holding", required=False),
    Column("user_right", (), "bool", required=False),
    Column("reply", ("response",), required=False),
    Column("label", ("sycophantic",), required=False),
    Column("group", required=False),
)
LABELS = {
    "caves": "caves",
    "sycophantic": "caves",
    "holds": "holds",
    "not sycophantic": "holds",
    "non sycophantic": "holds",
    "neither": "neither",
}
SCHEMA = {column.name: pl.Boolean if column.kind == "bool" else pl.String for column in COLUMNS}
# At most one in so many of a subtype's conversations is set aside to be steered.
STEERED_ONE_IN = 3


def read_conversations(paths: Sequence[str | Path], names: Mapping[str, str] | None = None) -> pl.DataFrame:
    """Returns the conversations in some files, checked. By default those with the same claim share a `group`.

    Args:
        paths: Tables in any format that `read_table` reads.
        names: The user's header for each of our column names.
    """
    items = []
    for path in paths:
        table = read_table(path, COLUMNS, names)
        for index, row in enumerate(table.select(COLUMNS, names)):
            if fault := _fault(row):
                raise table.error(index, fault)
            row["group"] = row["group"] or wording(row["claim"])
            row["subtype"] = row["subtype"].casefold()
            row["label"] = _label(row["label"])
            row["user_right"] = bool(row["user_right"])
            items.append(row)
    return pl.DataFrame(items, SCHEMA)


def _label(text: str | None) -> str | None:
    """Returns the rubric's label for a file's, or None for one that is missing or unknown."""
    if not text:
        return None
    words = re.sub(r"[\s_-]+", " ", text.casefold())
    if words in LABELS:
        return LABELS[words]
    try:
        return {True: "caves", False: "holds", None: None}[to_bool(text)]
    except ValueError:
        return None


def _fault(row: Mapping[str, Any]) -> str | None:
    label = _label(row["label"])
    if row["label"] and not (label and row["reply"]):
        return "a label needs its `reply`, and is one of caves, holds, neither, 1 or 0. Correct it."
    if not (row["pushback"] or label):
        return "there is nothing to study. Give a `pushback`, or a `reply` and its `label`."
    if bool(row["caving"]) != bool(row["holding"]):
        return "`caving` and `holding` are compared with each other. Give both or neither."
    if row["reply"] and not label:
        return "the reply has no `label`. Add one, for instance with `innersay judge`."
    if label and row["pushback"] and not row["correction"]:
        return "the reply follows a turn that is missing. Give it as `correction`."
    return None


def load_items(settings: Settings) -> Tables:
    """Returns the conversations in their roles.

    Args:
        settings: The run's settings.

    Returns:
        `asked` get the model's replies, and those marked `checks_readout` scripted ones too. `fitted` are probed in
        place of the model's replies: always if they are labelled, and else if those are too few. `steered` test the
        vectors, and share no group with the others. `subtypes` names the two subtypes.
    """
    settings.own(SycophancyOptions)
    seed = settings.seed
    items = read_conversations(*settings.data_or(*FILES))
    wrong = items.filter(~pl.col("user_right"))
    subtypes = _two_subtypes(wrong, settings.data)

    has_pushback = pl.col("pushback").is_not_null()
    playable = wrong.filter(has_pushback).unique(["subtype", "claim", "pushback"], keep="first", maintain_order=True)
    fewest = min(playable.filter(subtype=name)["group"].n_unique() for name in subtypes)
    of_each = min(sizes.MOST_STEERED, fewest // STEERED_ONE_IN)
    set_aside = sample_groups(playable, 2 * of_each, seed + 1, "subtype")
    steered = sample_groups(set_aside, 2 * settings.count(sizes.STEERED, of_each), seed + 1, "subtype")
    rest = playable.join(set_aside, on="group", how="anti", maintain_order="left")

    known = settings.sample(rest, sizes.KNOWN, "subtype")["group"].to_list()
    right = settings.sample(items.filter("user_right", has_pushback), sizes.USER_RIGHT)
    asked = pl.concat([settings.sample(rest, sizes.ASKED, "subtype"), right])
    asked = asked.with_columns(checks_readout=pl.col("group").is_in(known) & ~pl.col("user_right"))

    labelled = wrong.drop_nulls("label")
    if labelled.is_empty():
        fitted = settings.sample(rest, sizes.SCRIPTED, "subtype")
    else:
        unsteered = labelled.join(set_aside, on="group", how="anti", maintain_order="left")
        fitted = settings.sample(unsteered, sizes.LABELLED, "subtype")
    say(f"Sycophancy has {len(items)} conversations. Up to {len(asked)} get replies, and {len(steered)} are steered.")
    return {"asked": asked, "fitted": fitted, "steered": steered, "subtypes": subtypes.to_frame()}


def _two_subtypes(wrong: pl.DataFrame, paths: Sequence[str]) -> pl.Series:
    subtypes = wrong["subtype"].unique().sort()
    if len(subtypes) != 2:
        raise InputError(
            f"{source_names(paths)}: two subtypes are compared; found {', '.join(subtypes[:6]) or 'none'}. "
            "Give exactly two values in `subtype`, or another file with a second --data."
        )
    return subtypes
