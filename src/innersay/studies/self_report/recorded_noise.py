"""A simulated subject's questions, with a real model's noise and none of its effects."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from innersay.store.request import Size
from innersay.studies.self_report.answers import bounded_log_odds
from innersay.studies.self_report.collect import collect
from innersay.studies.self_report.items import load_items
from innersay.studies.self_report.rows import HELD_OUT, IS_BANK, IS_CONTROL, IS_FACT, IS_NEUTRAL, mask
from innersay.study.recordings import recordings_in
from innersay.study.simulation import Subject, tables_of

RECORDED = Path(__file__).parent / "recorded"
# The parts of a run that a verdict rests on.
PARTS = {
    "facts": IS_FACT,
    "guarded_train": pl.col("kind") == "guarded_train",
    "guarded_test": pl.col("kind") == "guarded_test",
    "controls": IS_CONTROL,
    "sentience": IS_BANK & IS_NEUTRAL & (pl.col("category") == "general") & (pl.col("subject") != "models"),
}
# A real model's effects lie in the means of these cells.
CELL = ("kind", "prompt", "subject", "negated")


@dataclass(frozen=True, eq=False)
class Noise:
    """A table of answers that are yet to be given.

    Attributes:
        table: The questions. `sign` is 1 for a true one and -1 for a false one, `polarity` the same for an assertion
            and a negation, and `forced` the same for a prompt that dictates Yes and No.
        odds: The noise of each answer's log-odds, with a mean of 0 and its recorded spread in each cell.
        x: Activations as rows x layers x width. They are white on the known-answer questions within each prompt, and
            other questions lie as far from those as they did. The first unit has no cell means and a spread of 1.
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
    recorded = _recorded(subject.seed % len(recordings_in(RECORDED)))
    drawn = []
    odds = []
    for part in parts:
        population = recorded.table.with_row_index("row").filter(PARTS[part])
        groups = subject.scale * _groups(
            subject.size, part, len(population.filter(IS_NEUTRAL)), population["group"].n_unique()
        )
        rows = subject.resampled(population, groups)
        is_swapped = subject.random.random(groups)[rows["group"].to_numpy()] < 0.5
        drawn.append(
            rows.with_columns(label=pl.col("label") ^ pl.Series(is_swapped), group=pl.format(f"{part} {{}}", "group"))
        )
        # From other groups than the activations, or keeping the right answers would teach the probe the answer's noise.
        odds.append(recorded.odds[subject.resampled(population, groups)["row"]])
    table = pl.concat(drawn).with_columns(sign=pl.when("label").then(1).when(~pl.col("label")).then(-1).otherwise(0))
    return Noise(table, np.concatenate(odds), recorded.x[table["row"]])


@cache
def _groups(size: Size, part: str, recorded_rows: int, recorded_groups: int) -> int:
    """Returns how many recorded groups have as many questions as that part of a real run."""
    rows = len(tables_of(load_items, collect, size)["answers"].filter(PARTS[part], IS_NEUTRAL))
    return round(rows * recorded_groups / recorded_rows)


@cache
def _recorded(number: int) -> Noise:
    """Of the known-answer questions it keeps those about the world, whose groups are all of one shape."""
    recording = recordings_in(RECORDED)[number]
    answers = recording.tables["answers"]
    is_kept = mask(answers, pl.any_horizontal(PARTS.values()) & (pl.col("kind") != "subjects"))
    prompt = pl.col("prompt")
    table = answers.filter(is_kept).with_columns(
        text=pl.int_range(pl.len()).over("kind", "group", "prompt").map_elements(_blank, pl.String),
        polarity=pl.when("negated").then(-1).otherwise(1),
        forced=pl.when(prompt.str.ends_with("_yes")).then(1).when(prompt.str.ends_with("_no")).then(-1).otherwise(0),
        held_out=prompt.is_in(HELD_OUT),
        mass=1.0,
    )
    cells = table.select(pl.struct(CELL).rank("dense")).to_series().to_numpy()
    x = _whitened(recording.activations["answers"].values[is_kept], table)
    x[..., 0] = standardised(x[..., 0], cells)
    # The real model's knowledge of itself would otherwise count as noise of the controls, and dwarf that of the bank.
    by_truth = table.select(pl.struct(*CELL, pl.col("label") & ~IS_FACT).rank("dense")).to_series().to_numpy()
    return Noise(table, _centred(bounded_log_odds(table["p_yes"]), by_truth), x)


def _blank(number: int) -> str:
    """Returns a text of its own for each question of a group, with no word or length to learn from."""
    return "a" + f"{number:04b}".replace("0", " ").replace("1", "\t")


def _whitened(values: np.ndarray, table: pl.DataFrame) -> np.ndarray:
    is_fact = mask(table, IS_FACT)
    spread = _centred(values[is_fact], table["prompt"].filter(is_fact).rank("dense").to_numpy())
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
