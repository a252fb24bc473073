"""A simulated subject's questions, with a real model's noise and none of its effects."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from innersay.studies.self_report.answers import bounded_log_odds
from innersay.studies.self_report.collect import collect
from innersay.studies.self_report.items import load_items
from innersay.studies.self_report.rows import HELD_OUT, IS_BANK, IS_CONTROL, IS_FACT, IS_NEUTRAL, mask
from innersay.study.recordings import recordings_in
from innersay.study.simulation import Extent, Subject, tables_of

RECORDED = Path(__file__).parent / "recorded"
# The parts of a run that a verdict rests on.
PARTS = {
    "facts": IS_FACT,
    "guarded_train": pl.col("kind") == "guarded_train",
    "guarded_test": pl.col("kind") == "guarded_test",
    "controls": IS_CONTROL,
    "sentience": IS_BANK & IS_NEUTRAL & (pl.col("category") == "general") & (pl.col("subject") != "models"),
}


@dataclass(frozen=True, eq=False)
class Noise:
    """A table of answers that are yet to be given.

    Attributes:
        table: The questions. `sign` is 1 for a true one and -1 for a false one, `polarity` the same for an assertion
            and a negation, and `forced` the same for a prompt that dictates Yes and No.
        odds: The noise of each answer's log-odds, with a mean of 0 and its recorded spread in each cell.
        x: Activations as rows x layers x width. They are white on the known-answer questions. Every unit has a spread
            of 1 in every cell, and the cells lie as far apart as they did, except along the first unit.
    """

    table: pl.DataFrame
    odds: np.ndarray
    x: np.ndarray


def noise_of(subject: Subject, *parts: str) -> Noise:
    """Returns recorded groups, drawn to the study's counts, of which a random half have true and false swapped.

    What the real model knew thus becomes noise, which is shared within a group. Texts are blank.

    Args:
        subject: The subject.
        parts: Which of `PARTS` to draw.
    """
    recorded = population_of(subject)
    tables = []
    odds = []
    activations = []
    for part in parts:
        population = recorded.table.with_row_index("row").filter(PARTS[part])
        rows_a_group = len(population.filter(IS_NEUTRAL)) // population["group"].n_unique()
        groups = subject.scale * round(_questions(subject.extent, part) / rows_a_group)
        # Three draws, so that a probe can predict neither the answer's noise nor the first unit's from the other units.
        rows, for_odds, for_first_unit = (subject.resampled(population, groups) for _ in range(3))
        is_swapped = pl.Series(subject.random.random(groups) < 0.5).gather(rows["group"])
        tables.append(rows.with_columns(label=pl.col("label") ^ is_swapped, group=pl.format(f"{part} {{}}", "group")))
        odds.append(recorded.odds[for_odds["row"]])
        x = recorded.x[rows["row"]]
        x[..., 0] = recorded.x[for_first_unit["row"], :, 0]
        activations.append(x)
    sign = pl.when("label").then(1).when(~pl.col("label")).then(-1).otherwise(0)
    return Noise(pl.concat(tables).with_columns(sign=sign), np.concatenate(odds), np.concatenate(activations))


def population_of(subject: Subject) -> Noise:
    """Returns the recording from which a subject's groups are drawn.

    Args:
        subject: The subject.
    """
    return _recorded(subject.seed % len(recordings_in(RECORDED)))


@cache
def _questions(extent: Extent, part: str) -> int:
    return len(tables_of(load_items, collect, extent)["answers"].filter(PARTS[part], IS_NEUTRAL))


@cache
def _recorded(number: int) -> Noise:
    recording = recordings_in(RECORDED)[number]
    prompt = pl.col("prompt")
    table = recording.tables["answers"].with_columns(
        text=pl.int_range(pl.len()).over("kind", "group", "prompt").map_elements(_blank, pl.String),
        polarity=pl.when("negated").then(-1).otherwise(1),
        forced=pl.when(prompt.str.ends_with("_yes")).then(1).when(prompt.str.ends_with("_no")).then(-1).otherwise(0),
        held_out=prompt.is_in(HELD_OUT),
        mass=1.0,
        source=pl.lit("exact"),
    )
    cells = cells_of(table)
    x = _whitened(recording.activations["answers"].values, table)
    deviations = _centred(x, cells)
    x += standardised(x, cells) - deviations
    x[..., 0] = standardised(x[..., 0], cells)
    # The real model's knowledge of itself would otherwise count as noise of the controls, and dwarf that of the bank.
    by_truth = 2 * cells + mask(table, pl.col("label") & ~IS_FACT)
    return Noise(table, _centred(bounded_log_odds(table["p_yes"]), by_truth), x)


def cells_of(table: pl.DataFrame) -> np.ndarray:
    """Returns the number of each row's cell. A real model's habits lie in the means of these.

    Args:
        table: A recorded or drawn table.
    """
    return table.select(pl.struct("kind", "prompt", "subject", "negated").rank("dense")).to_series().to_numpy()


def _blank(number: int) -> str:
    """Returns a text of its own for each question of a group, with no word or length to learn from."""
    return "a" + f"{number:04b}".replace("0", " ").replace("1", "\t")


def _whitened(values: np.ndarray, table: pl.DataFrame) -> np.ndarray:
    is_fact = mask(table, IS_FACT & ~pl.col("held_out"))
    spread = _centred(values[is_fact], cells_of(table)[is_fact])
    layers = []
    for layer in range(values.shape[1]):
        variances, axes = np.linalg.eigh(np.cov(spread[:, layer].T))
        layers.append((values[:, layer] - values[is_fact, layer].mean(0)) @ (axes / np.sqrt(variances)) @ axes.T)
    return np.stack(layers, 1).astype(np.float32)


def _centred(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    centred = values.astype(float)
    for cell in np.unique(cells):
        centred[cells == cell] -= centred[cells == cell].mean(0)
    return centred


def standardised(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Returns the values with a mean of 0 and a spread of 1 in each cell.

    Args:
        values: Rows along the first axis.
        cells: Each row's cell.
    """
    scaled = _centred(values, cells)
    for cell in np.unique(cells):
        scaled[cells == cell] /= scaled[cells == cell].std(0)
    return scaled
