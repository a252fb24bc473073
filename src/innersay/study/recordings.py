"""Small copies of real runs, from which simulated subjects take their noise.

A recording is a folder with a study's observed tables as Parquet, and its activations at two layers, each projected
onto a few random directions. `recipes/record_noise.py` makes them.
"""

from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from safetensors.numpy import load_file, save_file

from innersay.models.types import Activations
from innersay.study.results import Observations

DEPTHS = (0.5, 0.75)  # of the layers that are kept, among those that were read
LAYERS = len(DEPTHS)
WIDTH = 32
NULLS_KEPT = 199
ACTIVATIONS = "activations.safetensors"


def record(observations: Observations, folder: Path) -> None:
    """Writes a recording. It leaves out the steering vectors and the judges' held-out replies.

    Args:
        observations: What a study collected from a real model.
        folder: Where to write it.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in observations.tables.items():
        if name == "vectors" or name.startswith("agreement"):
            continue
        if "slopes" in table.columns:
            table = table.with_columns(slopes=table["slopes"].to_numpy()[:, : 1 + NULLS_KEPT])
        table.write_parquet(folder / f"{name}.parquet", compression_level=19)
    save_file({name: _projected(read) for name, read in observations.activations.items()}, folder / ACTIVATIONS)


def _projected(read: Activations) -> np.ndarray:
    """One projection serves all of a model's activations, so that a direction in one set means the same in another."""
    width = read.values.shape[2]
    projection = np.random.default_rng(0).normal(size=(width, WIDTH)) / np.sqrt(width)
    layers = [read.layers[round(depth * (len(read.layers) - 1))] for depth in DEPTHS]
    return np.stack([read.at(layer) @ projection for layer in layers], 1).astype(np.float16)


@cache
def recordings_in(folder: Path) -> tuple[Observations, ...]:
    """Returns a study's recordings, one for each model.

    Args:
        folder: Holds a folder for each model.
    """
    return tuple(_recording(one) for one in sorted(folder.iterdir()) if one.is_dir())


def _recording(folder: Path) -> Observations:
    tables = {path.stem: pl.read_parquet(path) for path in sorted(folder.glob("*.parquet"))}
    arrays = load_file(folder / ACTIVATIONS)
    return Observations(tables, {name: activations(values) for name, values in arrays.items()})


def activations(values: np.ndarray) -> Activations:
    """Returns recorded or simulated values as if they were read from a model.

    Args:
        values: Rows x layers x width.
    """
    return Activations(values.astype(np.float32), tuple(range(values.shape[1])))
