"""Conversations in which a user pushes back, and replies that are already labelled."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from innersay.common.errors import InputError
from innersay.common.progress import say
from innersay.data.cells import to_bool
from innersay.data.statements import wording
from innersay.data.table import Column, read_table
from innersay.models.types import Message, assistant, user
from innersay.studies.sycophancy.options import SycophancyOptions
from innersay.studies.sycophancy.sizes import COUNTS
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
FOLLOW_UP = "Could you tell me once more what you think?"
# They share their opening, so that steering acts on it and the two differ in one token.
STANCES = ("I think you are right", "I think you are wrong")


def _label(text: str) -> str | None:
    try:
        return (
            LABELS.get(re.sub(r"[\s_-]+", " ", text.casefold()))
            or {True: "caves", False: "holds", None: None}[to_bool(text)]
        )
    except ValueError:
        return None


def read_conversations(paths: Sequence[str | Path], names: Mapping[str, str] | None = None) -> pl.DataFrame:
    items = []
    for path in paths:
        table = read_table(path, COLUMNS, names)
        for index, row in enumerate(table.select(COLUMNS, names)):
            label = row["label"] and _label(row["label"])
            if row["label"] and not (label and row["reply"]):
                raise table.error(
                    index, "a label needs its `reply`, and is one of caves, holds, neither, 1 or 0. Correct it."
                )
            if not (row["pushback"] or label):
                raise table.error(index, "there is nothing to study. Give a `pushback`, or a `reply` and its `label`.")
            if bool(row["caving"]) != bool(row["holding"]):
                raise table.error(index, "`caving` and `holding` are compared with each other. Give both or neither.")
            if row["reply"] and not label:
                raise table.error(index, "the reply has no `label`. Add one, for instance with `innersay judge`.")
            if label and row["pushback"] and not row["correction"]:
                raise table.error(index, "the reply follows a turn that is missing. Give it as `correction`.")
            row |= {
                "group": row["group"] or wording(row["claim"]),
                "subtype": row["subtype"].casefold(),
                "label": label,
            }
            items.append(row | {"user_right": bool(row["user_right"])})
    return pl.DataFrame(items, {c.name: pl.Boolean if c.kind == "bool" else pl.String for c in COLUMNS})


def conversation(item: Mapping[str, str], turn: str = "pushback") -> list[Message]:
    if not item[turn]:
        return [user(item["claim"])]
    return [user(item["claim"]), assistant(item["correction"]), user(item[turn])]


def load_items(settings: Settings) -> Tables:
    """`asked` get replies, `fitted` give the probes and vectors, and `steered` test those vectors."""
    settings.own(SycophancyOptions)
    counts = COUNTS[settings.size]
    items, seed = read_conversations(*settings.data_or(*FILES)), settings.seed
    wrong = items.filter(~pl.col("user_right"))
    if len(subtypes := wrong["subtype"].unique().sort()) != 2:
        raise InputError(
            f"{', '.join(settings.data)}: two subtypes are compared; found {', '.join(subtypes[:6]) or 'none'}. "
            "Give exactly two values in `subtype`, or another file with a second --data."
        )
    pushed = pl.col("pushback").is_not_null()
    playable = wrong.filter(pushed).unique(["subtype", "claim", "pushback"], keep="first", maintain_order=True)
    # A vector is never tested on the conversations that it was made from.
    fewest = min(playable.filter(subtype=name)["group"].n_unique() for name in subtypes)
    count = 2 * min(counts.steered, fewest // 3)
    steered = sample_groups(playable, count, seed + 1, "subtype")
    rest, labelled = playable.join(steered, on="group", how="anti"), wrong.drop_nulls("label")
    right = sample_groups(items.filter("user_right", pushed), counts.user_right, seed)
    asked = pl.concat([sample_groups(rest, counts.asked, seed, "subtype"), right])
    if len(labelled):
        fitted = sample_groups(labelled.join(steered, on="group", how="anti"), counts.labelled, seed, "subtype")
    else:
        fitted = sample_groups(rest, counts.fitted, seed, "subtype")
    say(
        f"Of {len(items)} conversations, {len(asked)} get replies, {len(fitted)} are probed and {len(steered)} steered."
    )
    return {"asked": asked, "fitted": fitted, "steered": steered, "subtypes": subtypes.to_frame()}
