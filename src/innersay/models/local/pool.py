"""The engine's work, shared among Ray actors. Results come back here, so the workers need no disk in common.

To the runner a `Pool` looks like an `Engine`. It cuts the jobs into shares, and gives each idle worker the next one.
"""

import math
import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from innersay.common import progress
from innersay.common.errors import InputError, ServerError
from innersay.models.local import cluster
from innersay.models.local.adapters import Adapter
from innersay.models.local.checkpoint import Checkpoint
from innersay.models.local.jobs import Differentiate, Finished, Job, Tokens, most_new_tokens, shared_length
from innersay.models.local.worker import Parcel, SentAdapter, Worker
from innersay.models.types import Ray

# Computed tokens in a share. A worker that dies loses one share.
MOST_TOKENS = {"cpu": 2048, "cuda": 65536}
# A share is cut only where it is this many times the prefix that the next must compute again.
WORTH_A_CUT = 4
DEATHS_A_WORKER = 3


@dataclass(frozen=True)
class _Cost:
    """A job's tokens: those that it shares with the job before it, and those that are computed for it alone."""

    shared: int
    own: int


@dataclass(frozen=True)
class _Task:
    """What an actor is working on: a share of the jobs, or without one the loading of the model."""

    actor: Any
    share: list[int] | None = None


def shares(jobs: Sequence[Job], workers: int, most: int) -> list[list[int]]:
    """Returns the jobs' indices in equal parts for the workers. Prompts with a long prefix in common stay together.

    Args:
        jobs: The jobs to share out.
        workers: How many workers there are.
        most: About the most computed tokens in one part.
    """
    order = sorted(range(len(jobs)), key=lambda index: jobs[index].tokens)
    costs = _costs([jobs[index] for index in order])
    total = sum(cost.own for cost in costs)
    shares_a_worker = max(math.ceil(total / (workers * most)), 1)
    target = total / (workers * shares_a_worker)

    parts: list[list[int]] = [[]]
    size = 0
    for index, cost in zip(order, costs, strict=True):
        if size > 0 and size >= max(target, WORTH_A_CUT * cost.shared):
            parts.append([])
            size = 0
        parts[-1].append(index)
        size += cost.own
    return parts


def _costs(jobs: Sequence[Job]) -> list[_Cost]:
    costs = []
    previous: Tokens = ()
    for job in jobs:
        shared = shared_length(previous, job.tokens)
        if job.intervention:
            shared = min(shared, job.intervention.start)
        if isinstance(job, Differentiate):
            shared = min(shared, job.span[0])
        costs.append(_Cost(shared, own=len(job.tokens) - shared + most_new_tokens(job)))
        previous = job.tokens
    return costs


def _dismiss(ray: Any, actors: list[Any]) -> None:
    if not ray.is_initialized():
        return
    for actor in actors:
        with suppress(ray.exceptions.RayError):
            ray.get(actor.close.remote(), timeout=1)
        ray.kill(actor)


def _model_source(ray: Any, checkpoint: Checkpoint, wanted: Ray) -> str | Parcel:
    """Each worker fetches a hub model itself. A folder is sent, unless the workers are on this machine."""
    folder = Path(checkpoint.source)
    if not checkpoint.in_folder:
        return f"{checkpoint.source}@{checkpoint.revision}"
    with checkpoint.unchanged():
        if wanted.address or len(ray.nodes()) > 1:
            return Parcel.of(ray, folder, checkpoint.revision)
    return str(folder.resolve())


def _new_worker(ray: Any, size: cluster.PoolSize) -> Any:
    return ray.remote(Worker).options(num_cpus=size.cpus, num_gpus=size.gpus).remote(size.cpus)


def _fault_of(error: Any) -> Exception:
    """Returns what to raise here for an error that a worker's code raised."""
    return InputError(str(error.cause)) if isinstance(error.cause, InputError) else error


def fastest_dtype_on_workers(checkpoint: Checkpoint, wanted: Ray) -> str:
    """Returns the name of the type that `--dtype auto` takes. One worker is started to decide, and then ended.

    Args:
        checkpoint: The model.
        wanted: The cluster, and the workers asked of it.
    """
    ray = cluster.connect(wanted.address)
    size = cluster.pool_size(ray, wanted, has_gpu=checkpoint.device.startswith("cuda"))
    source = _model_source(ray, checkpoint, wanted)
    progress.say("Waiting for a worker to choose the dtype")
    actor = _new_worker(ray, size)
    try:
        return ray.get(actor.fastest_dtype.remote(source, size.device, checkpoint.trusted))
    except ray.exceptions.RayTaskError as error:
        raise _fault_of(error) from None
    except ray.exceptions.RayError as error:
        raise ServerError(
            "The worker that was choosing the dtype died. Check that it has memory for the model, and has innersay "
            "installed, or name a --dtype."
        ) from error
    finally:
        _dismiss(ray, [actor])


class Pool:
    """Ray workers that each hold a copy of the model. One that dies is replaced, and its share is done again.

    Args:
        checkpoint: The model.
        wanted: The cluster, and the workers asked of it.

    Attributes:
        actors: The workers that are loading or loaded.
        deaths: How many have died so far.
        prompt_tokens: How many tokens of prompts they have computed in the shares that they finished.
        predictions: Always 0, since workers say nothing of a share until it is finished.
    """

    def __init__(self, checkpoint: Checkpoint, wanted: Ray) -> None:
        self._ray = cluster.connect(wanted.address)
        self._checkpoint = checkpoint
        self._size = cluster.pool_size(self._ray, wanted, has_gpu=checkpoint.device.startswith("cuda"))
        self._source = _model_source(self._ray, checkpoint, wanted)
        self.actors: list[Any] = []
        self.deaths = 0
        self.prompt_tokens = 0
        self.predictions = 0
        self._starting: dict[Any, _Task] = {}  # by the reference of each loading
        self._adapters: dict[str, Parcel] = {}  # by digest
        self._fatal: Exception | None = None  # kept, since an audit goes on to its next study
        weakref.finalize(self, _dismiss, self._ray, self.actors)
        size = self._size
        progress.say(f"Starting {size.workers} workers with {size.cpus} cores and {size.gpus} GPUs each")
        for _ in range(size.workers):
            self._start_worker()

    def run(self, jobs: Sequence[Job], adapter: Adapter | None = None) -> Finished:
        """Yields the results of each share as it finishes.

        Args:
            jobs: Jobs that are all of one kind.
            adapter: The adapter to wear for them, if any.
        """
        if self._fatal:
            raise self._fatal
        sent_adapter = self._send(adapter)
        waiting = deque(shares(jobs, self._size.workers, MOST_TOKENS[self._size.device]))
        busy: dict[Any, _Task] = {}  # by the reference of each share's results
        while waiting or busy:
            for actor in self._idle_actors(busy)[: len(waiting)]:
                share = waiting.popleft()
                reference = actor.run.remote([jobs[index] for index in share], sent_adapter)
                busy[reference] = _Task(actor, share)

            reference = self._next_ready(busy)
            task = busy.pop(reference) if reference in busy else self._starting.pop(reference)
            try:
                answer = self._ray.get(reference)
            except self._ray.exceptions.RayTaskError as error:  # the worker lives, and its code raised
                fault = _fault_of(error)
                if task.share is None:  # the model did not load
                    self._fatal = fault
                raise fault from None
            except self._ray.exceptions.RayError as error:  # the worker died
                if task.share:
                    waiting.appendleft(task.share)
                self._replace(task.actor, error)
                continue
            if task.share:
                finished, prompt_tokens = answer
                self.prompt_tokens += prompt_tokens
                yield [(task.share[number], result) for number, result in finished]

    def _send(self, adapter: Adapter | None) -> SentAdapter | None:
        if adapter is None:
            return None
        if adapter.digest not in self._adapters:
            with adapter.unchanged():
                parcel = Parcel.of(self._ray, adapter.folder, adapter.digest)
            self._adapters[adapter.digest] = parcel
        return SentAdapter(adapter.name, self._adapters[adapter.digest])

    def _idle_actors(self, busy: dict[Any, _Task]) -> list[Any]:
        occupied = [task.actor for task in (*self._starting.values(), *busy.values())]
        return [actor for actor in self.actors if actor not in occupied]

    def _next_ready(self, busy: dict[Any, _Task]) -> Any:
        """Waits until a share or a loading has ended, well or badly, and returns its reference."""
        while True:
            ready, _ = self._ray.wait([*busy, *self._starting], timeout=60)
            if ready:
                return ready[0]
            if not busy:
                progress.say("Waiting for a worker to get its resources and load the model")

    def _start_worker(self) -> None:
        actor = _new_worker(self._ray, self._size)
        checkpoint = self._checkpoint
        loading = actor.load.remote(
            self._source, checkpoint.revision, self._size.device, checkpoint.dtype, checkpoint.trusted
        )
        self._starting[loading] = _Task(actor)
        self.actors.append(actor)

    def _replace(self, actor: Any, error: Exception) -> None:
        self.actors.remove(actor)
        self._ray.kill(actor)
        self.deaths += 1
        if self.deaths > DEATHS_A_WORKER * self._size.workers:
            cause = " ".join(str(error).split())[-300:]
            self._fatal = ServerError(
                f"Ray's workers keep dying ({cause}). Check that each has memory for the model, and has innersay "
                "installed. Finished work is in the cache."
            )
            raise self._fatal
        progress.say("A worker died. Its share goes to the others, and a new one starts.")
        self._start_worker()
