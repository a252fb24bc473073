"""A fitted linear probe, and its file."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from innersay.common.errors import InputError
from innersay.models.types import Activations

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Probe:
    """Its score, activation . direction + offset, is the log-odds of the label at equal base rates."""

    direction: np.ndarray = field(repr=False)
    offset: float
    layer: int
    method: str
    site: str
    model: str

    def score(self, activations: Activations, *, any_model: bool = False) -> np.ndarray:
        if activations.model != self.model and not any_model:
            raise InputError(
                f"The probe was fitted on {self.model}, not on {activations.model}. Refit it, or pass any_model=True."
            )
        return activations.at(self.layer) @ self.direction.astype(np.float64) + self.offset

    def to_bytes(self) -> bytes:
        facts = {name: value for name, value in vars(self).items() if name != "direction"}
        metadata = {"format": str(FORMAT), "probe": json.dumps(facts)}
        return save({"direction": np.ascontiguousarray(self.direction, np.float32)}, metadata)


def load_probe(path: str | Path) -> Probe:
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if int(metadata["format"]) > FORMAT:
                raise InputError(f"{path} is a probe of format {metadata['format']}. Upgrade innersay to read it.")
            return Probe(file.get_tensor("direction"), **json.loads(metadata["probe"]))
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"{path} is not a probe file ({error}). Name one from a run's probes folder.") from error
