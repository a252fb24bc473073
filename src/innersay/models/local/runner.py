"""The engine behind the cache. Weights are loaded when the first job is missing from it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib.util import find_spec

from safetensors import numpy as safetensors

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.models.cache import Cache, digest
from innersay.models.local.adapters import Adapter
from innersay.models.local.checkpoint import Checkpoint, load_weights
from innersay.models.local.engine import Engine
from innersay.models.local.jobs import Job, Result, describe
from innersay.models.local.pool import Pool
from innersay.models.local.tree import build_tree
from innersay.models.types import Ray


class Runner:
    def __init__(self, checkpoint: Checkpoint, cache: Cache | None, ray: Ray | None = None) -> None:
        self.checkpoint, self.cache, self.ray = checkpoint, cache, ray
        if ray and not find_spec("ray"):
            raise InputError("Ray is not installed. Run: pip install 'innersay[ray]'")
        self.usage = Counter[str]()

    @cached_property
    def engine(self) -> Engine:
        engine = Engine(load_weights(self.checkpoint))
        if engine.path == "plain":
            progress.say("No fast path gives this model's plain results, so it runs one prompt at a time.")
        return engine

    @cached_property
    def workers(self) -> Engine | Pool:
        return Pool(self.checkpoint, self.ray) if self.ray else self.engine

    def run(self, jobs: Sequence[Job], adapter: Adapter | None) -> Iterator[tuple[int, Result]]:
        """Each job's index and result, in any order. Equal jobs are computed once."""
        checkpoint = self.checkpoint
        model = (checkpoint.source, checkpoint.revision, checkpoint.dtype, adapter and adapter.digest)
        missing: dict[str, list[int]] = {}
        for index, job in enumerate(jobs):
            key = digest(model, describe(job))
            if self.cache and (stored := self.cache.get(key)):
                self.usage["from the cache"] += 1
                yield index, safetensors.load(stored)
            else:
                missing.setdefault(key, []).append(index)
        if not missing:
            return
        keys, engine = list(missing), self.workers
        needed = [jobs[indices[0]] for indices in missing.values()]
        self.usage["prompt tokens computed"] += len(build_tree(needed))
        with progress.bar(len(keys), "Running the model") as advance:
            for batch in engine.run(needed, adapter):
                if self.cache and batch:
                    entries = (
                        (keys[i], safetensors.save({name: a.copy(order="C") for name, a in result.items()}))
                        for i, result in batch
                    )
                    self.cache.put(checkpoint.name, entries)
                self.usage["computed"] += len(batch)
                self.usage["tokens written"] += sum(len(result.get("tokens", ())) for _, result in batch)
                advance(len(batch))
                yield from ((index, result) for i, result in batch for index in missing[keys[i]])
