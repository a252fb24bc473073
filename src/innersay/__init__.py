"""Does what a language model says match what it represents and what it does?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from innersay.common.errors import InputError, ServerError, StudyError

if TYPE_CHECKING:
    from innersay.api import audit, dry_run, probe, run
    from innersay.models.loading import load
    from innersay.models.types import Condition, Ray, Steering
    from innersay.store.run import Run
    from innersay.workflows.ask import ask, steer
    from innersay.workflows.calibrate import calibrate
    from innersay.workflows.compare import compare
    from innersay.workflows.run import reanalyze
    from innersay.workflows.tasks import analyze, doctor, judge, read_items, train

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
    "doctor",
    "dry_run",
    "judge",
    "load",
    "probe",
    "read_items",
    "reanalyze",
    "run",
    "steer",
    "train",
]

# Imported on first use, so that `innersay --help` starts at once.
_HOMES = {
    "api": ("audit", "dry_run", "probe", "run"),
    "workflows.calibrate": ("calibrate",),
    "store.run": ("Run",),
    "workflows.compare": ("compare",),
    "models.loading": ("load",),
    "models.types": ("Condition", "Ray", "Steering"),
    "workflows.ask": ("ask", "steer"),
    "workflows.run": ("reanalyze",),
    "workflows.tasks": ("analyze", "doctor", "judge", "read_items", "train"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"innersay.{home}"), name)
    raise AttributeError(f"module 'innersay' has no attribute {name!r}")


def __dir__() -> list[str]:
    """So that a notebook completes the names before they are imported."""
    return __all__
