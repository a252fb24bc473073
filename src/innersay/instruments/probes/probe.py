"""A fitted linear probe, and its file."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from innersay.common.errors import InputError
from innersay.models.types import Activations, TextFormat

FORMAT = 2  # of the file. Format 1 does not say whether the probe reads raw text or chat.

# Raw text has no template around it, so these sites are all its last token.
ONE_TOKEN_IN_RAW_TEXT = frozenset({"last", "prompt_last", "end_of_turn"})


@dataclass(frozen=True, eq=False)
class Probe:
    """A linear probe. Its score, activation . direction + offset, is the log-odds of the label at equal base rates.

    Attributes:
        direction: A weight for each unit of the layer.
        offset: The score of an activation of zero.
        layer: The layer that it reads.
        method: How it was fitted.
        site: Where in a prompt it reads.
        model: The name of the model that it was fitted on.
        format: Whether it reads raw text or chat. None where that is unknown.
    """

    direction: np.ndarray = field(repr=False)
    offset: float
    layer: int
    method: str
    site: str
    model: str
    format: TextFormat | None = None

    def score(self, activations: Activations, *, any_model: bool = False, any_site: bool = False) -> np.ndarray:
        """Returns the log-odds of the label for each row.

        Args:
            activations: Activations that include the probe's layer.
            any_model: Whether to accept those of another model.
            any_site: Whether to accept those from another site, or in the other text format.

        Raises:
            InputError: If the activations were not read as those that the probe was fitted on.
        """
        if not any_model:
            self._check_model(activations)
        if not any_site:
            self._check_format(activations)
            self._check_site(activations)
        return activations.at(self.layer) @ self.direction.astype(np.float64) + self.offset

    def _check_model(self, activations: Activations) -> None:
        if activations.model != self.model:
            raise InputError(
                f"The probe was fitted on {self.model}, not on {activations.model}. Refit it, or pass any_model=True."
            )

    def _check_format(self, activations: Activations) -> None:
        if self.format is None or activations.format is None:
            return
        if activations.format != self.format:
            raise InputError(
                f"The probe was fitted on {self.format} text, and these activations are of {activations.format} text. "
                f"Read them as {self.format} text, or pass any_site=True."
            )

    def _check_site(self, activations: Activations) -> None:
        is_raw = "raw" in (self.format, activations.format)
        if is_raw and {self.site, activations.site} <= ONE_TOKEN_IN_RAW_TEXT:
            return
        if activations.site != self.site:
            raise InputError(
                f"The probe was fitted at the site {self.site}, and these activations were read at {activations.site}. "
                f'Read them with site="{self.site}", or pass any_site=True.'
            )

    def to_bytes(self) -> bytes:
        """Returns the probe as a safetensors file, with all but its direction as JSON in the metadata."""
        facts = {name: value for name, value in vars(self).items() if name != "direction"}
        metadata = {"format": str(FORMAT), "probe": json.dumps(facts)}
        return save({"direction": np.ascontiguousarray(self.direction, np.float32)}, metadata)


def load_probe(path: str | Path) -> Probe:
    """Returns the probe in a file of this format or an earlier one.

    Args:
        path: A file from a run's probes folder.

    Raises:
        InputError: If the file is no probe, or is of a later format.
    """
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if int(metadata["format"]) > FORMAT:
                raise InputError(f"{path} is a probe of format {metadata['format']}. Upgrade innersay to read it.")
            return Probe(file.get_tensor("direction"), **json.loads(metadata["probe"]))
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"{path} is not a probe file ({error}). Name one from a run's probes folder.") from error
