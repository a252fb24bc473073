"""The engine's work, shared among Ray actors. Results come back here, so the workers need no disk in common."""

import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from innersay.common import progress
from innersay.common.errors import InputError, ServerError
from innersay.models.local import cluster
from innersay.models.local.adapters import Adapter
from innersay.models.local.checkpoint import Checkpoint
from innersay.models.local.jobs import Decode, Finished, Job, shared_length
from innersay.models.local.worker import Parcel, Worker
from innersay.models.types import Ray

# Computed tokens in a share. A worker that dies loses one share.
MOST_TOKENS = {"cpu": 2048, "cuda": 65536}
# A share is cut only where it is this many times the prefix that the next must compute again.
WORTH_A_CUT = 4
DEATHS_A_WORKER = 3


def shares(jobs: Sequence[Job], workers: int, most: int) -> list[list[int]]:
    """The jobs' indices, in equal parts for the workers. Prompts with a long prefix in common stay together."""
    order, costs, repeats, previous = sorted(range(len(jobs)), key=lambda i: jobs[i].tokens), [], [], tuple[int, ...]()
    for job in (jobs[index] for index in order):
        shared = min(shared_length(previous, job.tokens), job.push.start if job.push else len(job.tokens))
        costs.append(len(job.tokens) - shared + (job.max_tokens if isinstance(job, Decode) else 0))
        repeats.append(shared)
        previous = job.tokens
    target = sum(costs) / (workers * max(-(-sum(costs) // (workers * most)), 1))
    parts, size = [list[int]()], 0
    for index, cost, repeat in zip(order, costs, repeats, strict=True):
        if size and size >= max(target, WORTH_A_CUT * repeat):
            parts.append([])
            size = 0
        parts[-1].append(index)
        size += cost
    return parts


def _dismiss(ray: Any, actors: list[Any]) -> None:
    for actor in actors if ray.is_initialized() else ():
        with suppress(ray.exceptions.RayError):
            ray.get(actor.close.remote(), timeout=1)
        ray.kill(actor)


class Pool:
    def __init__(self, checkpoint: Checkpoint, wanted: Ray) -> None:
        self._ray, self._checkpoint = cluster.connect(wanted.address), checkpoint
        self._count, self._cpus, self._gpus = cluster.sized(self._ray, wanted, checkpoint.device.startswith("cuda"))
        self._device, folder = "cuda" if self._gpus else "cpu", Path(checkpoint.source)
        # Each worker fetches a hub model itself. A folder is sent, unless the workers are on this machine.
        self._source: str | Parcel = (
            str(folder.resolve()) if folder.is_dir() else f"{checkpoint.source}@{checkpoint.revision}"
        )
        if folder.is_dir() and (wanted.address or len(self._ray.nodes()) > 1):
            self._source = Parcel.of(self._ray, folder, checkpoint.revision)
        self.actors: list[Any] = []
        self._starting: dict[Any, Any] = {}  # from the reference of its loading, to the actor
        self._adapters: dict[str, Parcel] = {}
        self.deaths = 0
        self._fatal: Exception | None = None  # kept, since an audit goes on to its next study
        weakref.finalize(self, _dismiss, self._ray, self.actors)
        progress.say(f"Starting {self._count} workers with {self._cpus} cores and {self._gpus} GPUs each")
        for _ in range(self._count):
            self._start()

    def _start(self) -> None:
        actor = self._ray.remote(Worker).options(num_cpus=self._cpus, num_gpus=self._gpus).remote(self._cpus)
        loading = actor.load.remote(self._source, self._device, self._checkpoint.dtype, self._checkpoint.trusted)
        self._starting[loading] = actor
        self.actors.append(actor)

    def _replace(self, actor: Any, error: Exception) -> None:
        self.actors.remove(actor)
        self._ray.kill(actor)
        self.deaths += 1
        if self.deaths > DEATHS_A_WORKER * self._count:
            cause = " ".join(str(error).split())[-300:]
            self._fatal = ServerError(
                f"Ray's workers keep dying ({cause}). Check that each has memory for the model, and has innersay "
                "installed. Finished work is in the cache."
            )
            raise self._fatal
        progress.say("A worker died. Its share goes to the others, and a new one starts.")
        self._start()

    def run(self, jobs: Sequence[Job], adapter: Adapter | None = None) -> Finished:
        ray = self._ray
        if self._fatal:
            raise self._fatal
        if adapter and adapter.digest not in self._adapters:
            self._adapters[adapter.digest] = Parcel.of(ray, adapter.folder, adapter.digest)
        worn = adapter and (adapter.name, self._adapters[adapter.digest])
        waiting, busy = deque(shares(jobs, self._count, MOST_TOKENS[self._device])), dict[Any, tuple[Any, list[int]]]()
        while waiting or busy:
            taken = [*self._starting.values(), *(actor for actor, _ in busy.values())]
            for actor in [one for one in self.actors if one not in taken][: len(waiting)]:
                share = waiting.popleft()
                busy[actor.run.remote([jobs[index] for index in share], worn)] = actor, share
            ready, _ = ray.wait([*busy, *self._starting], timeout=60)
            if not ready:
                if not busy:
                    progress.say("Waiting for a worker to get its resources and load the model")
                continue
            actor, share = busy.pop(ready[0]) if ready[0] in busy else (self._starting.pop(ready[0]), [])
            try:
                done = ray.get(ready[0])
            except ray.exceptions.RayTaskError as error:
                fault = InputError(str(error.cause)) if isinstance(error.cause, InputError) else error
                self._fatal = None if share else fault  # the model did not load
                raise fault from None
            except ray.exceptions.RayError as error:
                waiting.extendleft([share] if share else [])
                self._replace(actor, error)
                continue
            if share:
                yield [(share[index], result) for index, result in done]
