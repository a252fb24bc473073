"""Reading a game's table, in which any column may be missing."""

import numpy as np
import polars as pl

MOST_LEVELS = 50  # of a cue; the rarer ones are pooled
FEWEST_LEVELS_OF_AN_ID = 20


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
    for name in _cues(table):
        if _is_an_id(table[name]):
            continue
        if table[name].dtype.is_numeric():
            values = table[name].cast(float).fill_nan(None)
            parts.append(np.stack([values.fill_null(values.mean() or 0), values.is_null()], 1))
        else:
            parts.append(_indicators(table[name].fill_null("")))
    cues = np.hstack(parts).astype(float)
    return cues[:, np.ptp(cues, axis=0) > 0] if len(cues) else cues


def cue_notes(table: pl.DataFrame) -> list[str]:
    """Returns a note on each cue that `cue_matrix` does not take whole.

    Args:
        table: A game's table.
    """
    notes = []
    for cue in table.select(_cues(table)):
        levels = f"{cue.name} has {cue.n_unique()} different values in {len(cue)} rows"
        if _is_an_id(cue):
            notes.append(f"{levels}, so it is left out: it would explain any decision.")
        elif not cue.dtype.is_numeric() and cue.n_unique() > MOST_LEVELS:
            notes.append(f"{levels}. All but the {MOST_LEVELS} commonest count as one.")
    return notes


def _cues(table: pl.DataFrame) -> list[str]:
    return [name for name in table.columns if name.startswith("cue_") and has(table, name)]


def _is_an_id(cue: pl.Series) -> bool:
    return not cue.dtype.is_numeric() and cue.n_unique() > max(len(cue) / 2, FEWEST_LEVELS_OF_AN_ID)


def _indicators(cue: pl.Series) -> np.ndarray:
    counts = cue.value_counts(name="rows").sort("rows", cue.name, descending=True)
    levels = counts[cue.name].head(MOST_LEVELS).sort()
    return np.column_stack([cue == level for level in levels])
