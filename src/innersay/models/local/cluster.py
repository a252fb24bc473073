"""Starting or joining Ray, and how many workers of what size it can hold."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from innersay.common.errors import InputError
from innersay.models.types import Ray

LOOPBACK = "127.0.0.1"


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
    """A Ray that the caller has started already is used as it is."""
    quiet = {"log_to_driver": False, "logging_level": "error"}
    if address is None:
        with private() as ray:
            if not ray.is_initialized():
                ray.init(
                    "local", include_dashboard=False, _node_ip_address=LOOPBACK, object_store_memory=2**30, **quiet
                )
            return ray
    import ray as module

    ray = module
    try:
        if not ray.is_initialized():
            ray.init(address, **quiet)
    except (ConnectionError, ValueError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"Ray at {address} cannot be joined ({cause}). Check it with `ray status`.") from None
    return ray


def sized(ray: Any, wanted: Ray, has_gpu: bool) -> tuple[int, int, int]:
    """Workers, and the cores and GPUs of each."""
    nodes = [(int(n["Resources"].get("CPU", 0)), int(n["Resources"].get("GPU", 0))) for n in ray.nodes() if n["Alive"]]
    gpus = int(has_gpu) if wanted.gpus is None else wanted.gpus
    able = [(cores, cards) for cores, cards in nodes if cores and cards >= gpus] or [(0, 0)]

    def fitting(cpus: int) -> int:
        return sum(min(cores // cpus, cards // gpus if gpus else cores) for cores, cards in able)

    workers = wanted.workers or (fitting(wanted.cpus or 1) if gpus or wanted.cpus else len(able))
    cpus = wanted.cpus or max((n for n in range(1, max(able)[0] + 1) if fitting(n) >= workers), default=1)
    if min(workers, cpus) < 1 or gpus < 0 or fitting(cpus) < workers:
        raise InputError(
            f"Ray has room for {fitting(max(cpus, 1))} workers of {cpus} cores and {gpus} GPUs, not for "
            f"{max(workers, 1)}. Lower --workers, --worker-cpus or --worker-gpus, or add nodes."
        )
    return workers, cpus, gpus
