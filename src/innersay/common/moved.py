"""Module paths that a released manual named, and that programs may therefore import."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# From the released path to the module that has its contents now, both inside `innersay`.
MOVED = {
    "calibration": "study",
    "calibration.subjects": "study.simulation",
    "errors": "common.errors",
    "files": "data",
    "files.limits": "data.limits",
    "files.table": "data.table",
    "line_up": "api",
    "questions": "api",
    "runs": "api",
    "studies.base": "kit",
    "studies.charts": "study.charts",
    "studies.figures": "study.figures",
    "studies.lens": "kit",
    "studies.readouts": "study.readouts",
    "studies.sampling": "study.sampling",
    "studies.settings": "kit",
    "tasks": "api",
}
# Released names that those modules now have under another.
RENAMED = {"Asker": "ProbeReader", "Lens": "PromptFormat"}


class _Importer(MetaPathFinder, Loader):
    """Gives the very module that moved, so that a limit which is set through the old path takes effect."""

    def find_spec(self, name: str, _path: Sequence[str] | None, _target: ModuleType | None = None) -> ModuleSpec | None:
        package, _, inner = name.partition(".")
        return ModuleSpec(name, self) if package == "innersay" and inner in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        present = import_module(f"innersay.{MOVED[module.__name__.removeprefix('innersay.')]}")
        for old, new in RENAMED.items():
            if hasattr(present, new):
                setattr(present, old, getattr(present, new))
        sys.modules[module.__name__] = present


def install() -> None:
    """Makes the released paths importable."""
    sys.meta_path.insert(0, _Importer())
