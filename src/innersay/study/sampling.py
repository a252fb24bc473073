"""A run's share of the items. They come in one seeded order, so that a smaller run is the start of a larger one."""

import hashlib
import math

import polars as pl


def places(table: pl.DataFrame, seed: int, by: str | None = None) -> pl.Series:
    """Returns the place of each row's group in the seeded order, from 0.

    The order comes from the groups' names. Two groups thus keep their order in any part of the table.

    Args:
        table: Items with a `group` column.
        seed: Fixes the order.
        by: A column whose values take turns in it.
    """
    groups = table.unique("group", keep="first", maintain_order=True)
    lots = [hashlib.sha256(f"{seed} {name}".encode()).digest() for name in groups["group"]]
    groups = groups[pl.Series(lots, dtype=pl.Binary).arg_sort()]
    if by:
        place_among_its_kind = pl.int_range(pl.len()).over(by)
        groups = groups.sort(place_among_its_kind, maintain_order=True)
    ordered = groups.select("group", place=pl.int_range(pl.len()))
    return table.select("group").join(ordered, on="group", nulls_equal=True, maintain_order="left")["place"]


def in_order(table: pl.DataFrame, seed: int, by: str | None = None) -> pl.DataFrame:
    """Returns the table with its groups in the seeded order.

    Args:
        table: Items with a `group` column.
        seed: Fixes the order.
        by: A column whose values take turns in it.
    """
    return table.sort(places(table, seed, by), maintain_order=True)


def sample_groups(table: pl.DataFrame, count: int | None, seed: int, by: str | None = None) -> pl.DataFrame:
    """Returns the rows of a random sample of whole groups, in the table's order.

    Args:
        table: Items with a `group` column.
        count: How many groups to keep. None keeps all, and a larger count keeps a smaller one's groups.
        seed: Fixes the sample.
        by: A column over whose values the sample is spread evenly.
    """
    if count is None:
        return table
    return table.filter(places(table, seed, by) < count)


def groups_for(rows: int, table: pl.DataFrame) -> int:
    """Returns how many groups of average size it takes to reach a number of rows.

    Args:
        rows: How many rows are wanted.
        table: Items with a `group` column.
    """
    return math.ceil(rows * table["group"].n_unique() / len(table))
