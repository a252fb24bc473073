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
from innersay.models.local.adapters import WEIGHTS

FORMAT = 1
RECORD, CHECKPOINT, CONFIG = "training.json", "checkpoint.safetensors", "adapter_config.json"


@dataclass(frozen=True)
class AdapterFolder:
    path: Path
    request: Document  # the model, the examples' digest and the settings

    @property
    def _request(self) -> Document:
        return json.loads(to_json(self.request))

    def _pending(self) -> Document | None:
        """The request that the checkpoint belongs to."""
        try:
            with safe_open(self.path / CHECKPOINT, "numpy") as file:
                return json.loads(file.metadata()["request"])
        except (OSError, SafetensorError, KeyError, TypeError, ValueError):
            return None

    def finished(self, overwrite: bool) -> Document | None:
        """The record of this very training, if it is complete. Anything else in the way is refused."""
        if (self.path / "config.json").exists():
            raise InputError(
                f"{self.path} holds a model, which an adapter there would change. Give --out a new folder."
            )
        try:
            record = dict(json.loads((self.path / RECORD).read_bytes()))
        except (OSError, ValueError, TypeError):
            record = {}
        if record.get("format", 0) > FORMAT:
            raise InputError(f"{self.path} is an adapter of format {record['format']}. Upgrade innersay to open it.")
        if record.get("request") == self._request:
            return record if "steps" in record and (self.path / WEIGHTS).exists() else None
        occupied = any((self.path / name).exists() for name in (RECORD, WEIGHTS, CONFIG))
        if (occupied or self._pending() not in (None, self._request)) and not overwrite:
            raise InputError(f"{self.path} holds another adapter. Give --out another folder, or add --overwrite.")
        return None

    def record(self, facts: Document) -> Document:
        text = to_json({"format": FORMAT, "request": self.request, **facts})
        write_atomically(self.path / RECORD, text)
        return json.loads(text)

    def save_checkpoint(self, step: int, optimizer: torch.optim.Optimizer) -> None:
        tensors = {"step": torch.tensor(step)}
        for number, weight in enumerate(optimizer.param_groups[0]["params"]):
            tensors |= {f"{number}.{n}": t for n, t in {"weight": weight.data, **optimizer.state[weight]}.items()}
        write_atomically(self.path / CHECKPOINT, save(tensors, {"request": to_json(self.request)}))

    def resume(self, optimizer: torch.optim.Optimizer) -> int:
        """Restores the weights and the optimiser, and gives the number of steps done."""
        if self._pending() != self._request:
            if (self.path / CHECKPOINT).exists():
                say("The checkpoint is damaged or of other settings, so the training starts again.")
            return 0
        tensors = load((self.path / CHECKPOINT).read_bytes())
        step, state = int(tensors.pop("step")), dict[int, dict[str, Any]]()
        for key, tensor in tensors.items():
            number, name = key.split(".")
            state.setdefault(int(number), {})[name] = tensor
        for index, weight in enumerate(optimizer.param_groups[0]["params"]):
            weight.data.copy_(state[index].pop("weight"))
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        say(f"Going on from step {step}")
        return step

    def save_adapter(self, wrapper: Any) -> None:
        """Only now does an adapter that is being overwritten go."""
        with TemporaryDirectory() as scratch:
            wrapper.save_pretrained(scratch, save_embedding_layers=False)
            config = json.loads(Path(scratch, CONFIG).read_bytes())
            config["target_modules"].sort()  # a set, whose order would change the adapter's digest
            (self.path / WEIGHTS).unlink(missing_ok=True)  # never under the new record
            self.record({})
            write_atomically(self.path / CONFIG, json.dumps(config, indent=1))
            write_atomically(self.path / WEIGHTS, Path(scratch, WEIGHTS).read_bytes())
