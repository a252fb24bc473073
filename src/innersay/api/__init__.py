"""The public functions. Each does what the command of its name does.

A model is a loaded one, a name or a path. Bad input raises `InputError`, whose message names the command's flag.
"""

from innersay.api.checks import doctor
from innersay.api.files import analyze, judge, read_items, train
from innersay.api.probes import ask, export, scan, steer
from innersay.api.runs import audit, compare, diff, dry_run, probe, reanalyze, run
from innersay.workflows.calibrate import calibrate

__all__ = [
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
    "probe",
    "read_items",
    "reanalyze",
    "run",
    "scan",
    "steer",
    "train",
]
