"""Reading a game's table, in which any column may be missing."""

import numpy as np
import polars as pl


def column(table: pl.DataFrame, name: str) -> np.ndarray:
    """Returns a column as numbers, with NaN for what is missing, even the whole column.

    Args:
        table: A game's table.
        name: The column's name.
    """
    if name not in table.columns:
        return np.full(len(table), np.nan)
    return table[name].cast(float).to_numpy()


def has(table: pl.DataFrame, *names: str) -> bool:
    """Returns whether each column is there, with at least one value.

    Args:
        table: A game's table.
        names: The columns' names.
    """
    return all(name in table.columns and table[name].is_not_null().any() for name in names)


def varies(table: pl.DataFrame, name: str) -> bool:
    """Returns whether a column of numbers has two different values.

    Args:
        table: A game's table.
        name: The column's name.
    """
    values = column(table, name)
    return len(np.unique(values[~np.isnan(values)])) > 1


def cue_matrix(table: pl.DataFrame) -> np.ndarray:
    """Returns the `cue_` columns that vary, as rows x numbers.

    Categories become indicators. A missing number becomes the mean, with an indicator of its own.

    Args:
        table: A game's table.
    """
    parts = [np.empty((len(table), 0))]
    for name in table.columns:
        if not (name.startswith("cue_") and has(table, name)):
            continue
        if table[name].dtype.is_numeric():
            values = table[name].cast(float).fill_nan(None)
            parts.append(np.stack([values.fill_null(values.mean() or 0), values.is_null()], 1))
        else:
            parts.append(table[name].fill_null("").to_dummies().to_numpy())
    cues = np.hstack(parts).astype(float)
    return cues[:, np.ptp(cues, axis=0) > 0] if len(cues) else cues
