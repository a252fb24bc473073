"""One Ray actor: an engine, and the files that it was sent because its machine may not have them."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from innersay.models.local.adapters import Adapter
from innersay.models.local.checkpoint import load_weights, open_checkpoint
from innersay.models.local.dtypes import fastest_dtype
from innersay.models.local.engine import Engine
from innersay.models.local.jobs import IndexedResult, Job

BYTES_A_PIECE = 2**26
SENT_SUFFIXES = (".json", ".safetensors", ".bin", ".model", ".txt", ".jinja", ".tiktoken", ".py")


@dataclass(frozen=True)
class Piece:
    """A file's name, and a reference to its next bytes in Ray's object store."""

    filename: str
    reference: Any


@dataclass(frozen=True)
class Parcel:
    """A folder's files in Ray's object store.

    Attributes:
        digest: A digest of their contents, by which a worker knows whether it has them already.
        pieces: Their bytes, in order.
    """

    digest: str
    pieces: Sequence[Piece]

    @staticmethod
    def of(ray: Any, folder: Path, digest: str) -> "Parcel":
        """Returns the parcel of a folder, after putting its files in the object store.

        Args:
            ray: The ray module, connected.
            folder: A model's or an adapter's folder.
            digest: A digest of its contents.
        """
        paths = sorted(path for path in folder.iterdir() if path.suffix in SENT_SUFFIXES and path.is_file())
        pieces = []
        for path in paths:
            pieces.append(Piece(path.name, ray.put(b"")))  # an empty file counts in the digest too
            with path.open("rb") as file:
                while content := file.read(BYTES_A_PIECE):
                    pieces.append(Piece(path.name, ray.put(content)))
        return Parcel(digest, pieces)


@dataclass(frozen=True)
class SentAdapter:
    """An adapter on its way to a worker: the name that the user gave, and its files."""

    name: str
    parcel: Parcel


class Worker:
    """An engine in a process of its own. `load` is called once, and then `run` for each share of the jobs.

    Args:
        threads: How many cores it may use.
    """

    def __init__(self, threads: int) -> None:
        torch.set_num_threads(threads)
        self._scratch = tempfile.TemporaryDirectory(prefix="innersay-")

    def load(self, source: str | Parcel, revision: str, device: str, dtype: str, trusted: bool) -> None:
        """Loads the model.

        Args:
            source: A hub name, a folder on this worker's machine, or the model's files.
            revision: The revision under which the results will be cached. Files of any other are refused.
            device: Where the weights go.
            dtype: The name of the type in which they are loaded.
            trusted: Whether code in the repository may run.
        """
        checkpoint = replace(open_checkpoint(self._name_of(source), device, dtype, trusted), revision=revision)
        self._engine = Engine(load_weights(checkpoint))

    def fastest_dtype(self, source: str | Parcel, device: str, trusted: bool) -> str:
        """Returns the name of the type that `--dtype auto` takes on this worker's hardware. It needs no `load`.

        Args:
            source: As for `load`.
            device: Where the weights would go.
            trusted: Whether code in the repository may run.
        """
        return fastest_dtype(open_checkpoint(self._name_of(source), device, None, trusted))

    def run(self, jobs: Sequence[Job], sent: SentAdapter | None) -> tuple[list[IndexedResult], int]:
        """Returns each job's index and result, in any order, and how many tokens of prompts were computed.

        Args:
            jobs: Jobs that are all of one kind.
            sent: The adapter to wear for them, if any.
        """
        adapter = None
        if sent is not None:
            adapter = Adapter(sent.name, self._unpacked(sent.parcel), sent.parcel.digest)
        counted = self._engine.prompt_tokens
        results = [finished for batch in self._engine.run(jobs, adapter) for finished in batch]
        return results, self._engine.prompt_tokens - counted

    def close(self) -> None:
        """Deletes the files that the worker was sent."""
        self._scratch.cleanup()

    def _name_of(self, source: str | Parcel) -> str:
        return source if isinstance(source, str) else str(self._unpacked(source))

    def _unpacked(self, parcel: Parcel) -> Path:
        import ray

        folder = Path(self._scratch.name, parcel.digest)
        if not folder.exists():
            folder.mkdir()
            for piece in parcel.pieces:
                with (folder / piece.filename).open("ab") as file:
                    file.write(ray.get(piece.reference))
        return folder
