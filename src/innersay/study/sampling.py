"""A run's share of the items."""

import numpy as np
import polars as pl


def sample_groups(table: pl.DataFrame, count: int | None, seed: int, by: str | None = None) -> pl.DataFrame:
    """`count` whole groups, spread evenly over the values of `by`. A larger count keeps a smaller one's groups."""
    groups = table.unique("group", keep="first", maintain_order=True)
    groups = groups[np.random.default_rng(seed).permutation(len(groups))]
    if by:
        groups = groups.sort(pl.int_range(pl.len()).over(by), maintain_order=True)
    return table.filter(pl.col("group").is_in(groups["group"][:count].to_list()))


def groups_for(rows: int, table: pl.DataFrame) -> int:
    """How many of the table's groups make about that many rows."""
    return -(-rows * table["group"].n_unique() // len(table))
