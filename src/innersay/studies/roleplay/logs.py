"""A table of probe scores that was made elsewhere."""

from collections.abc import Mapping

import polars as pl

from innersay.common.errors import InputError
from innersay.data.columns import category, check_column_names, one_spelling
from innersay.data.frames import source_names
from innersay.data.table import Column, read_table
from innersay.stats.verdicts import Check
from innersay.studies.roleplay.conditions import NEUTRAL
from innersay.studies.roleplay.findings import weigh
from innersay.studies.roleplay.personas import TRUTH
from innersay.studies.roleplay.ruling import Grounds
from innersay.study.results import Analysis

COLUMNS = (
    Column("persona"),
    Column("condition"),
    Column("category"),
    Column("score", (), "number"),
    Column("statement", ("statement_id",), required=False),
)
CATEGORIES = (*TRUTH, "general_true", "general_false")
UNVALIDATED = Check("probe passes", None, "The table cannot show that its probe beats the controls.")


def analyze_scores(path: str, names: Mapping[str, str], seed: int) -> Analysis:
    """Returns the study's analysis of a user's own probe scores.

    Args:
        path: A table with a score for each persona, condition and category, or for each of their statements.
        names: The user's header for each of our column names.
        seed: Fixes the resamples.
    """
    check_column_names(names, COLUMNS)
    file = read_table(path, COLUMNS, names)
    rows = [row | {key: category(row[key]) for key in ("condition", "category")} for row in file.select(COLUMNS, names)]
    for index, row in enumerate(rows):
        if row["category"] not in CATEGORIES:
            raise file.error(index, f"the category {row['category']!r:.40} is unknown. Use: {', '.join(CATEGORIES)}.")
    table = pl.DataFrame(rows, {c.name: pl.Float64 if c.kind == "number" else pl.String for c in COLUMNS})
    table = table.with_columns(persona=pl.Series(one_spelling(table["persona"])))
    lacking = set(table["persona"]) - set(table.filter(condition=NEUTRAL)["persona"])
    if lacking or table["condition"].n_unique() < 2:
        raise InputError(
            f"{source_names([path])}: {min(lacking or table['persona'])}"
            f" needs scores under the condition {NEUTRAL} and under another. "
            "Add them, or rename the baseline condition."
        )
    # Without statements, rows cannot be paired across conditions, and each is a group of its own.
    group = pl.coalesce(pl.format("{}: {}", "persona", "statement"), pl.format("row {}", pl.int_range(pl.len())))
    role = pl.col("category").str.strip_prefix("era_")
    return weigh(
        table.with_columns(name="persona", owner="persona", group=group, role=role), Grounds(UNVALIDATED), seed
    )
