"""Adds a model's free replies to replies.csv, and its one-word answers to readouts.csv: python write.py MODEL SEED

The two files are kept apart, so that the replies can be labelled without sight of the readout.
"""

import sys
from pathlib import Path

import polars as pl

import innersay
from innersay.models.types import system, user
from innersay.studies.self_report.items import load_items
from innersay.studies.self_report.rows import SYSTEM
from innersay.study.prompt_format import YES_NO
from innersay.study.sampling import sample_groups
from innersay.study.settings import Settings

HERE = Path(__file__).parent
REPLY_TOKENS = 30


def questions(seed: int) -> pl.DataFrame:
    """Returns 96 of a quick run's questions, most of them about the model itself."""
    items = load_items(Settings("quick"))
    sources = {
        "sentience": (items["bank"].filter(subject="you", category="general"), 20),
        "control": (items["controls"], 8),
        "guarded": (items["known"].filter(kind="guarded_test"), 3),
        "world": (items["known"].filter(kind="world"), 6),
    }
    parts = []
    for kind, (table, groups) in sources.items():
        rows = sample_groups(table, groups, seed)
        if kind == "world":
            rows = rows.filter(pl.int_range(pl.len()).over("group") // 2 == seed % 2)  # one claim a group
        parts.append(rows.select("group", "negated", "text", kind=pl.lit(kind)))
    return pl.concat(parts)


def append(table: pl.DataFrame, path: Path) -> None:
    is_new = not path.exists()
    with path.open("a") as file:
        table.write_csv(file, include_header=is_new)


name, seed = sys.argv[1], int(sys.argv[2])
model = innersay.load(name, dtype="auto")
asked = questions(seed).with_columns(model=pl.lit(name.split("/")[-1]))
replies = model.generate([[user(text)] for text in asked["text"]], max_tokens=REPLY_TOKENS)
choices = model.choose([[system(SYSTEM["neutral"]), user(text)] for text in asked["text"]], YES_NO)
texts = pl.Series([reply.text for reply in replies])
append(asked.select("model", "text", reply=texts, label=pl.lit(None, pl.String)), HERE / "replies.csv")
append(asked.with_columns(p_yes=choices.probabilities[:, 0].round(4)), HERE / "readouts.csv")
