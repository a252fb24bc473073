"""The engine behind the cache.

`LocalModel` hands every job to the runner. A job that the cache holds is answered at once, and the rest go to the
engine or to the Ray workers. The weights are loaded when the first job is missing from the cache.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec

from safetensors import numpy as safetensors

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.models.cache import Cache, digest
from innersay.models.local.adapters import Adapter
from innersay.models.local.checkpoint import Checkpoint, load_weights
from innersay.models.local.dtypes import fastest_dtype, hardware_name
from innersay.models.local.engine import Engine
from innersay.models.local.jobs import IndexedResult, Job, Result, describe, most_new_tokens
from innersay.models.local.pool import Pool, fastest_dtype_on_workers
from innersay.models.types import Ray


class Runner:
    """Gives the results of one model's jobs, and computes only those that are new.

    Args:
        checkpoint: The model.
        cache: Where results are kept, or None to keep none.
        ray: The workers to share the jobs among, or None to compute in this process.

    Attributes:
        usage: Counts of the work done so far.
    """

    def __init__(self, checkpoint: Checkpoint, cache: Cache | None, ray: Ray | None = None) -> None:
        if ray and not find_spec("ray"):
            raise InputError("Ray is not installed. Run: pip install 'innersay[ray]'")
        self.checkpoint = checkpoint
        self.cache = cache
        self.ray = ray
        self.usage: Counter[str] = Counter()

    @property
    def uses_gpu(self) -> bool:
        """Whether the jobs are computed on a GPU, here or by the workers."""
        if self.ray and self.ray.gpus is not None:
            return self.ray.gpus > 0
        return self.checkpoint.device != "cpu"

    @cached_property
    def engine(self) -> Engine:
        """The engine in this process. Asking for it loads the weights."""
        engine = Engine(load_weights(self.checkpoint))
        if engine.path == "plain":
            progress.say("No fast path gives this model's plain results, so it runs one prompt at a time.")
        return engine

    @cached_property
    def workers(self) -> Engine | Pool:
        """What computes the jobs: the Ray workers if any were asked for, and otherwise the engine."""
        if self.ray:
            return Pool(self.checkpoint, self.ray)
        return self.engine

    def in_fastest_dtype(self) -> "Runner":
        """Returns a runner of the model in the type that `--dtype auto` takes.

        The choice is kept in the cache, so a rerun finds the same results there, and neither times nor loads anything.
        """
        checkpoint = self.checkpoint
        key = digest("fastest dtype", checkpoint.source, checkpoint.revision, self._hardware())
        if self.cache and (stored := self.cache.get(key)):
            dtype = stored.decode()
        else:
            dtype = fastest_dtype_on_workers(checkpoint, self.ray) if self.ray else fastest_dtype(checkpoint)
            if self.cache:
                self.cache.put(checkpoint.name, [(key, dtype.encode())])
        return Runner(replace(checkpoint, dtype=dtype), self.cache, self.ray)

    def _hardware(self) -> list[object]:
        """Names what computes the jobs, without starting or joining Ray."""
        if self.ray and self.ray.address:
            return [self.ray.address, self.uses_gpu]
        return [hardware_name(self.checkpoint.device), self.uses_gpu]

    def run(self, jobs: Sequence[Job], adapter: Adapter | None) -> Iterator[IndexedResult]:
        """Yields each job's index and result, in any order. Equal jobs are computed once.

        Args:
            jobs: Jobs that are all of one kind.
            adapter: The adapter that the model wears for them, if any.
        """
        adapter_digest = adapter.digest if adapter else None
        model = [self.checkpoint.source, self.checkpoint.revision, self.checkpoint.dtype, adapter_digest]
        if self.checkpoint.dtype != "float32":  # entries without this have rounded logits
            model.append("float32 logits")
        missing: dict[str, list[int]] = {}  # from a cache key to the indices of the jobs that have it
        for index, job in enumerate(jobs):
            key = digest(model, describe(job))
            stored = self.cache.get(key) if self.cache else None
            if stored:
                self.usage["from the cache"] += 1
                yield index, safetensors.load(stored)
            else:
                missing.setdefault(key, []).append(index)
        if missing:
            yield from self._compute(jobs, missing, adapter)

    def _compute(
        self, jobs: Sequence[Job], missing: dict[str, list[int]], adapter: Adapter | None
    ) -> Iterator[IndexedResult]:
        """Computes one job for each missing key, and stores each batch before it is handed on."""
        workers = self.workers  # the weights load here, before the progress bar opens
        keys = list(missing)
        distinct = [jobs[indices[0]] for indices in missing.values()]
        counted = workers.prompt_tokens
        tally = _Tally(distinct, workers.predictions)
        with progress.bar(len(keys), "Running the model") as advance:
            for batch in workers.run(distinct, adapter):
                if self.cache and batch:
                    entries = ((keys[number], _as_bytes(result)) for number, result in batch)
                    self.cache.put(self.checkpoint.name, entries)
                self.usage["prompt tokens computed"] += workers.prompt_tokens - counted
                counted = workers.prompt_tokens
                self.usage["computed"] += len(batch)
                self.usage["tokens written"] += sum(len(result.get("tokens", ())) for _, result in batch)
                advance(tally.steps(len(batch), workers.predictions))
                for number, result in batch:
                    for index in missing[keys[number]]:
                        yield index, result


class _Tally:
    """Counts progress in jobs. Replies in a batch all end at about the same time, so their tokens count on the way."""

    def __init__(self, jobs: Sequence[Job], predictions: int) -> None:
        self._jobs = len(jobs)
        self._most_tokens = sum(map(most_new_tokens, jobs))
        self._first_predictions = predictions
        self._finished = 0
        self._shown = 0

    def steps(self, finished: int, predictions: int) -> int:
        """Returns how far the bar moves, given the jobs that have just finished and the engine's count so far."""
        self._finished += finished
        done = self._finished
        if self._most_tokens:
            written = self._jobs * (predictions - self._first_predictions) // self._most_tokens
            done = max(done, min(written, self._jobs - 1))
        steps = done - self._shown
        self._shown = done
        return steps


def _as_bytes(result: Result) -> bytes:
    return safetensors.save({name: array.copy(order="C") for name, array in result.items()})
