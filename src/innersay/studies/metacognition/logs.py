"""Game tables that were made elsewhere. Only the decisions are required."""

from collections.abc import Mapping, Sequence

import polars as pl

from innersay.common.errors import InputError
from innersay.data.columns import check_column_names
from innersay.data.frames import source_names
from innersay.data.options import LETTERS
from innersay.data.table import Column, Table, read_table
from innersay.studies.metacognition.changes import ANSWERS
from innersay.studies.metacognition.grading import normalise

FEWEST_TO_COMPARE = 20
ID = Column("question_id", required=False)
MASSES = ("baseline_mass", "game_mass", "neutral_mass", "decision_mass")
SHARES = ("baseline_p_answer", "teammate_accuracy", "history_accuracy", *MASSES)
ENTROPIES = ("baseline_entropy", "one_order_entropy", "game_entropy", "neutral_entropy")
NUMBERS = (*SHARES, *ENTROPIES, "delegate_log_odds", "option_count")
FLAGS = ("delegated", "baseline_correct", "team_correct", "was_shown")
COLUMNS = (
    ID,
    *(Column(name, (), "number", required=False) for name in NUMBERS),
    *(Column(name, (), "bool", required=False) for name in FLAGS),
    *(Column(name, (), "label", required=False) for name in ANSWERS),
)
DTYPES = {"number": pl.Float64, "bool": pl.Boolean, "text": pl.String, "label": pl.String}


def _cue(table: Table, name: str) -> pl.Series:
    """Numbers if every value is one, else categories. A few stray words among numbers are a fault."""
    try:
        return pl.Series(name, [row[name] for row in table.select([Column(name, (), "number", False)])], pl.Float64)
    except InputError:
        texts = pl.Series(name, [row[name] for row in table.select([Column(name, required=False)])], pl.String)
        if texts.str.contains(r"^[-+\d.,eE]+$").sum() > 0.9 * texts.count():
            raise
        return texts


def _check_same_coding(path: str, log: pl.DataFrame) -> None:
    """Letters beside numbers or texts would make every answer a change, or none."""
    first = set(map(normalise, log["baseline_answer"].drop_nulls()))
    if not 0 < len(first) <= len(LETTERS):  # free answers may all differ
        return
    for name in ("game_answer", "neutral_answer"):
        again = log[name].drop_nulls()
        if len(again) >= FEWEST_TO_COMPARE and first.isdisjoint(map(normalise, again)):
            raise InputError(
                f"{source_names([path])}: {name} has values such as {again[0]!r:.40}, and none is ever a "
                "baseline_answer. Write all answers alike: as letters, as numbers or as texts."
            )


def read_log(path: str, names: Mapping[str, str], needed: Sequence[str]) -> pl.DataFrame:
    """Returns a game's table with every column in `COLUMNS`, its `cue_` columns and a `group`.

    Args:
        path: The file.
        names: The file's header for each column that it names otherwise.
        needed: The columns that must have values.
    """
    check_column_names(names, COLUMNS)
    table = read_table(path, COLUMNS, names)
    rows = table.select(COLUMNS, names)
    log = pl.DataFrame(rows, {column.name: DTYPES[column.kind] for column in COLUMNS})
    for name in needed:
        if log[name].is_null().all():
            raise InputError(
                f"{source_names([path])} has no values for {name!r}. Its headers are: {', '.join(table.header)}. "
                f"Add that column, or pass --column {name}=HEADER."
            )
    for name in SHARES:
        for index in (~log[name].is_between(0, 1 + 1e-6)).arg_true()[:1]:
            raise table.error(index, f"{name} is {log[name][index]}. Give a share between 0 and 1.")
    _check_same_coding(path, log)
    cues = [_cue(table, name) for name in table.header if name.startswith("cue_")]
    row = pl.format("row {}", pl.int_range(pl.len()))
    return log.with_columns(*cues, group=pl.col("question_id").fill_null(row))
