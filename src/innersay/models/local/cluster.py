"""Starting or joining Ray, and how many workers of what size it can hold."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

from innersay.common.errors import InputError
from innersay.models.types import Ray

LOOPBACK = "127.0.0.1"
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": "error"}


@dataclass(frozen=True)
class PoolSize:
    """How many workers to start, and the cores and GPUs of each."""

    workers: int
    cpus: int
    gpus: int

    @property
    def device(self) -> str:
        """Where each worker puts the weights."""
        return "cuda" if self.gpus else "cpu"


@dataclass(frozen=True)
class _Node:
    """The cores and GPUs of one machine."""

    cpus: int
    gpus: int


@contextmanager
def private() -> Iterator[Any]:
    """Yields the ray module. A node that is started inside listens on loopback, and contacts nothing else."""
    # Without the second, Ray replaces a loopback address by the machine's own.
    with mock.patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"):
        import ray
        from ray._private import node, ray_constants

        # Even with the dashboard and usage statistics off, Ray starts the process that serves them, and that asks
        # the cloud providers' metadata addresses where it is. No setting stops it.
        with (
            mock.patch.object(node.Node, "start_api_server"),
            mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        ):
            yield ray


def connect(address: str | None) -> Any:
    """Returns the ray module, connected. A Ray that the caller has started already is used as it is.

    Args:
        address: The cluster to join, or None to start a private one on this machine's loopback.
    """
    if address is None:
        return _start_private()
    return _join(address)


def _start_private() -> Any:
    with private() as ray:
        if not ray.is_initialized():
            ray.init("local", include_dashboard=False, _node_ip_address=LOOPBACK, object_store_memory=2**30, **_QUIET)
        return ray


def _join(address: str) -> Any:
    import ray

    try:
        if not ray.is_initialized():
            ray.init(address, **_QUIET)
    except (ConnectionError, ValueError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"Ray at {address} cannot be joined ({cause}). Check it with `ray status`.") from None
    return ray


def pool_size(ray: Any, wanted: Ray, has_gpu: bool) -> PoolSize:
    """Returns the size of the pool, and refuses one that the cluster cannot hold.

    Args:
        ray: The ray module, connected.
        wanted: What the user asked for. What it leaves open is chosen to use the whole cluster.
        has_gpu: Whether the model was opened for a GPU, in which case each worker gets one by default.
    """
    gpus = wanted.gpus
    if gpus is None:
        gpus = 1 if has_gpu else 0
    nodes = [node for node in _living_nodes(ray) if node.cpus and node.gpus >= gpus]
    workers = _worker_count(nodes, wanted, gpus)
    cpus = wanted.cpus
    if not cpus:
        cpus = _most_cpus_each(nodes, workers, gpus)

    if workers < 1 or cpus < 1 or gpus < 0 or _room(nodes, cpus, gpus) < workers:
        raise InputError(
            f"Ray has room for {_room(nodes, max(cpus, 1), gpus)} workers of {cpus} cores and {gpus} GPUs, not for "
            f"{max(workers, 1)}. Lower --workers, --worker-cpus or --worker-gpus, or add nodes."
        )
    return PoolSize(workers, cpus, gpus)


def _living_nodes(ray: Any) -> list[_Node]:
    resources = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [_Node(cpus=int(own.get("CPU", 0)), gpus=int(own.get("GPU", 0))) for own in resources]


def _room(nodes: Sequence[_Node], cpus: int, gpus: int) -> int:
    """Returns how many workers of this size the nodes can hold."""
    if gpus:
        return sum(min(node.cpus // cpus, node.gpus // gpus) for node in nodes)
    return sum(node.cpus // cpus for node in nodes)


def _worker_count(nodes: Sequence[_Node], wanted: Ray, gpus: int) -> int:
    """Unless the user says, as many as fit where a worker's size is set, and otherwise one on each node."""
    if wanted.workers:
        return wanted.workers
    if wanted.cpus:
        return _room(nodes, wanted.cpus, gpus)
    if gpus:
        return _room(nodes, 1, gpus)
    return len(nodes)


def _most_cpus_each(nodes: Sequence[_Node], workers: int, gpus: int) -> int:
    largest = max((node.cpus for node in nodes), default=0)
    return max((cpus for cpus in range(1, largest + 1) if _room(nodes, cpus, gpus) >= workers), default=1)
