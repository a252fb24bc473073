"""An adapter's folder: peft's two files, our record of the training, and while it lasts a checkpoint."""

import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save

from innersay.common.atomic import write_atomically
from innersay.common.documents import Document, to_json
from innersay.common.errors import InputError
from innersay.common.progress import say
from innersay.models.local.adapters import CONFIG, WEIGHTS

FORMAT = 1
RECORD = "training.json"
CHECKPOINT = "checkpoint.safetensors"


@dataclass(frozen=True)
class AdapterFolder:
    """The folder that one training writes to.

    Attributes:
        path: The folder.
        request: What identifies the training: the model, the examples' digest and the settings.
    """

    path: Path
    request: Document

    def finished(self, overwrite: bool) -> Document | None:
        """Returns the record of this very training if it is complete, and None if it is still to do.

        Args:
            overwrite: Whether another adapter in the folder may be replaced. A model there is always refused.
        """
        if (self.path / "config.json").exists():
            raise InputError(
                f"{self.path} holds a model, which an adapter there would change. Give --out a new folder."
            )
        record = self._read_record()
        if record.get("format", 0) > FORMAT:
            raise InputError(f"{self.path} is an adapter of format {record['format']}. Upgrade innersay to open it.")
        if record.get("request") == self._stored_request:
            is_complete = "steps" in record and (self.path / WEIGHTS).exists()
            return record if is_complete else None
        if self._holds_other_work() and not overwrite:
            raise InputError(f"{self.path} holds another adapter. Give --out another folder, or add --overwrite.")
        return None

    def record(self, facts: Document) -> Document:
        """Writes the record of the training, and returns it as it will be read back.

        Args:
            facts: What to record beside the request.
        """
        text = to_json({"format": FORMAT, "request": self.request, **facts})
        write_atomically(self.path / RECORD, text)
        return json.loads(text)

    def save_checkpoint(self, step: int, optimizer: torch.optim.Optimizer) -> None:
        """Saves all that is needed to go on from here.

        Args:
            step: The number of steps done.
            optimizer: The optimiser, which holds the weights being trained and its own state for each.
        """
        tensors = {"step": torch.tensor(step)}
        for number, weight in enumerate(optimizer.param_groups[0]["params"]):
            tensors[f"{number}.weight"] = weight.data
            for name, tensor in optimizer.state[weight].items():
                tensors[f"{number}.{name}"] = tensor
        write_atomically(self.path / CHECKPOINT, save(tensors, {"request": to_json(self.request)}))

    def resume(self, optimizer: torch.optim.Optimizer) -> int:
        """Restores this training's checkpoint, if there is one, and returns the number of steps done.

        Args:
            optimizer: A new optimiser. Its state and its weights are set in place.
        """
        if self._checkpoint_request() != self._stored_request:
            if (self.path / CHECKPOINT).exists():
                say("The checkpoint is damaged or of other settings, so the training starts again.")
            return 0
        tensors = load((self.path / CHECKPOINT).read_bytes())
        step = int(tensors.pop("step"))
        state: dict[int, dict[str, Any]] = {}
        for key, tensor in tensors.items():
            number, name = key.split(".")
            state.setdefault(int(number), {})[name] = tensor
        for index, weight in enumerate(optimizer.param_groups[0]["params"]):
            weight.data.copy_(state[index].pop("weight"))
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        say(f"Going on from step {step}")
        return step

    def save_adapter(self, wrapper: Any) -> None:
        """Writes the adapter in peft's format. Only now does an adapter that is being overwritten go.

        Args:
            wrapper: The trained peft model.
        """
        config, weights = _in_peft_format(wrapper)
        config["target_modules"].sort()  # a set, whose order would change the adapter's digest
        (self.path / WEIGHTS).unlink(missing_ok=True)  # the old weights must never lie under the new record
        self.record({})
        write_atomically(self.path / CONFIG, json.dumps(config, indent=1))
        write_atomically(self.path / WEIGHTS, weights)

    @property
    def _stored_request(self) -> Document:
        """The request as it reads back from a file."""
        return json.loads(to_json(self.request))

    def _read_record(self) -> Document:
        """A record that is missing or damaged reads as an empty one."""
        try:
            return dict(json.loads((self.path / RECORD).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _checkpoint_request(self) -> Document | None:
        """Gives the request that the checkpoint belongs to, or None if it is missing or damaged."""
        try:
            with safe_open(self.path / CHECKPOINT, "numpy") as file:
                return json.loads(file.metadata()["request"])
        except (OSError, SafetensorError, KeyError, TypeError, ValueError):
            return None

    def _holds_other_work(self) -> bool:
        if any((self.path / name).exists() for name in (RECORD, WEIGHTS, CONFIG)):
            return True
        return self._checkpoint_request() not in (None, self._stored_request)


def _in_peft_format(wrapper: Any) -> tuple[Document, bytes]:
    """Returns an adapter's configuration and weights, which peft gives only as files."""
    try:
        with TemporaryDirectory() as scratch:
            wrapper.save_pretrained(scratch, save_embedding_layers=False)
            return json.loads(Path(scratch, CONFIG).read_bytes()), Path(scratch, WEIGHTS).read_bytes()
    except (OSError, SafetensorError) as error:  # safetensors has its own class for a write that fails
        raise InputError(
            "The adapter cannot be saved, because the disk for temporary files is full or cannot be written to. Free "
            "some space, or set TMPDIR to another folder. The same command goes on from the last checkpoint."
        ) from error
