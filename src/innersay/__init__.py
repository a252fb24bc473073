"""Does what a language model says match what it represents and what it does?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from innersay.common import moved
from innersay.common.errors import InputError, ServerError, StudyError

if TYPE_CHECKING:
    from innersay.api import (
        analyze,
        ask,
        audit,
        calibrate,
        compare,
        diff,
        doctor,
        dry_run,
        export,
        judge,
        probe,
        read_items,
        reanalyze,
        run,
        scan,
        steer,
        train,
    )
    from innersay.instruments.steering.vector_files import read_vector
    from innersay.models.loading import load
    from innersay.models.types import Condition, Ray, Steering
    from innersay.report.run import Run

__all__ = [
    "Condition",
    "InputError",
    "Ray",
    "Run",
    "ServerError",
    "Steering",
    "StudyError",
    "analyze",
    "ask",
    "audit",
    "calibrate",
    "compare",
    "diff",
    "doctor",
    "dry_run",
    "export",
    "judge",
    "load",
    "probe",
    "read_items",
    "read_vector",
    "reanalyze",
    "run",
    "scan",
    "steer",
    "train",
]

# Each name is imported on first use, so that `innersay --help` starts at once. Those not listed are in `api`.
_HOMES = {
    "Condition": "models.types",
    "Ray": "models.types",
    "Run": "report.run",
    "Steering": "models.types",
    "read_vector": "instruments.steering.vector_files",
    "load": "models.loading",
}

moved.install()


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'innersay' has no attribute {name!r}")
    return getattr(import_module(f"innersay.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    """So that a notebook completes the names before they are imported."""
    return __all__
