"""A finished run's direction, as a file for other tools."""

import math
from numbers import Real
from pathlib import Path

from innersay.common.documents import Document
from innersay.common.errors import InputError
from innersay.instruments.steering import mean_norm
from innersay.instruments.steering.sweeps import unit
from innersay.instruments.steering.vector_files import ControlVector, check_suffix, write_vector
from innersay.store.folder import RunFolder
from innersay.study import storage
from innersay.workflows.steer import Direction

DOSE = 0.3


def export(run: RunFolder, direction: Direction, out: Path, dose: float, overwrite: bool) -> Document:
    """Writes the direction at the length of one dose, and returns what was written. No model is loaded.

    Args:
        run: The finished run.
        direction: One of its directions.
        out: The .gguf or .safetensors file.
        dose: Its length, in units of the layer's mean activation norm on the run's own items.
        overwrite: Whether an existing file may be replaced.
    """
    check_suffix(out)
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists already. Give --out a new file, or add --overwrite.")
    if not isinstance(dose, Real) or not math.isfinite(dose) or dose == 0:
        raise InputError("A dose is a number other than 0. Give one such as 0.3.")
    length = float(dose) * _norm(run, direction)
    model = run.manifest.model
    about = {"model": model.name, "study": direction.study, "direction": direction.name, "dose": float(dose)}
    vector = ControlVector({direction.layer: length * unit(direction.vector)})
    write_vector(vector, out, model.architecture or "unknown", about)
    return {"path": str(out), **about, "layer": direction.layer, "length": abs(length)}


def _norm(run: RunFolder, direction: Direction) -> float:
    sets = storage.load_observations(run, direction.study).activations.values()
    return mean_norm(max((read.at(direction.layer) for read in sets if direction.layer in read.layers), key=len))
