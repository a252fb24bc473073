"""A whole audit with an empty cache, by the baseline commit and by the present code.

A change of method may rightly move an estimate, so this part lists the differences and does not fail on them.
"""

import math
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from versions import baseline_and_present

import innersay
from innersay.cli.output import show_table

# Other batches round otherwise, and a probe's fit carries that on to about 2e-4.
ROUNDING = 1e-3
BOUNDS = ("value", "low", "high")
STUDY_TIME = re.compile(r"(\S+) took (\d+) s")
BYTES_A_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Audited:
    """One audit, and what it took. The peak is that of the resident set of its largest process."""

    run: innersay.Run
    seconds: float
    study_seconds: dict[str, int]
    peak_gb: float


def audit(bench):
    with baseline_and_present(bench.baseline) as versions, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) if bench.keep is None else bench.keep
        for version in versions:
            if (folder / version.name).exists():  # its finished studies would be skipped
                sys.exit(f"{folder / version.name} exists. Remove it, or give --keep another folder.")
        baseline, present = (run_audit(bench, version, folder / version.name) for version in versions)
        show_costs(baseline, present)
        show_estimates(baseline.run, present.run)
        show_verdicts(baseline.run, present.run)
    if bench.keep is not None:
        print(f"Both runs are kept in {bench.keep}.")


def run_audit(bench, version, out):
    flags = ["--size", bench.size, "--device", "cpu", "--dtype", "float32", "--out", out]
    study_seconds = {}
    with tempfile.TemporaryDirectory() as cache:
        started = time.perf_counter()
        with subprocess.Popen(
            [*version.command, "audit", bench.name, *flags],
            env=version.environment | {"INNERSAY_CACHE": cache},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            for line in process.stderr:
                print(f"{version.name}: {line}", end="", file=sys.stderr)
                if took := STUDY_TIME.match(line):
                    study_seconds[took[1]] = int(took[2])
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    if not study_seconds:
        sys.exit(f"The {version.name} audit finished no study. Its messages are above.")
    peak_gb = usage.ru_maxrss * BYTES_A_MAXRSS_UNIT / 1e9
    print(f"The {version.name} {bench.size} audit: {seconds:.0f} s, peak {peak_gb:.2f} GB")
    if status:
        print(f"It FAILED in part, so its time is not that of a whole audit: {innersay.Run(out).failures}")
    return Audited(innersay.Run(out), seconds, study_seconds, peak_gb)


def show_costs(baseline, present):
    rows = [
        (f"{study} s", baseline.study_seconds.get(study), present.study_seconds.get(study))
        for study in baseline.study_seconds | present.study_seconds
    ]
    rows.append(("whole audit s", baseline.seconds, present.seconds))
    rows.append(("peak GB", baseline.peak_gb, present.peak_gb))
    show_table(("", "baseline", "present", "ratio"), [(name, old, new, ratio(old, new)) for name, old, new in rows])


def ratio(old, new):
    return old / new if old and new else None


def estimates_of(run):
    return {f"{row['study']}/{row['name']}": [row[bound] for bound in BOUNDS] for row in run.estimates.to_dicts()}


def difference(old, new):
    """Returns the absolute difference of two numbers. It is infinite if only one of them is missing."""
    if old == new:
        return 0.0
    if old is None or new is None:
        return math.inf
    return abs(old - new)


def written(estimate):
    value, low, high = ("none" if number is None else f"{number:.4f}" for number in estimate)
    return f"{value} [{low}, {high}]"


def show_estimates(baseline, present):
    old, new = estimates_of(baseline), estimates_of(present)
    gaps = {name: max(map(difference, old[name], new[name])) for name in old if name in new}
    moved = sorted((name for name in gaps if gaps[name] > ROUNDING), key=gaps.get, reverse=True)
    print(
        f"{len(gaps)} estimates are in both. The largest difference in a value or an interval's end is "
        f"{max(gaps.values(), default=0):.1e}, and {len(moved)} differ by more than {ROUNDING}."
    )
    for name in moved:
        print(f"  {name}: {written(old[name])} -> {written(new[name])}")
    for side, own, other in (("baseline", old, new), ("present code", new, old)):
        alone = [name for name in own if name not in other]
        print(f"{len(alone)} are given only by the {side}.")
        for name in alone:
            print(f"  {name}: {written(own[name])}")


def verdicts_of(run):
    return {f"{row['study']}/{row['id']}": row["verdict"] for row in run.findings.to_dicts()}


def show_verdicts(baseline, present):
    old, new = verdicts_of(baseline), verdicts_of(present)
    changed = [name for name in old | new if old.get(name) != new.get(name)]
    print(f"{len(changed)} of {len(old | new)} verdicts differ.")
    for name in changed:
        print(f"  {name}: {old.get(name, '(no finding)')} -> {new.get(name, '(no finding)')}")
