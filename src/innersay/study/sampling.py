"""A run's share of the items."""

import math

import numpy as np
import polars as pl


def sample_groups(table: pl.DataFrame, count: int | None, seed: int, by: str | None = None) -> pl.DataFrame:
    """Returns the rows of a random sample of whole groups, in the table's order.

    Args:
        table: Items with a `group` column.
        count: How many groups to keep. None keeps all, and a larger count keeps a smaller one's groups.
        seed: Fixes the sample.
        by: A column over whose values the sample is spread evenly.
    """
    groups = table.unique("group", keep="first", maintain_order=True)
    groups = groups[np.random.default_rng(seed).permutation(len(groups))]
    if by:
        place_among_its_kind = pl.int_range(pl.len()).over(by)
        groups = groups.sort(place_among_its_kind, maintain_order=True)
    chosen = groups["group"][:count].to_list()
    return table.filter(pl.col("group").is_in(chosen))


def groups_for(rows: int, table: pl.DataFrame) -> int:
    """Returns how many groups of average size it takes to reach a number of rows.

    Args:
        rows: How many rows are wanted.
        table: Items with a `group` column.
    """
    return math.ceil(rows * table["group"].n_unique() / len(table))
