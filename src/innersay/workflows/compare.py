"""Several models, and their runs compared."""

import gc
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from innersay.common import progress
from innersay.common.atomic import write_atomically
from innersay.common.documents import Document, to_json
from innersay.common.errors import InputError
from innersay.report.comparison import write_comparison
from innersay.store.run import Run
from innersay.study.spec import Config
from innersay.workflows import run as runs
from innersay.workflows.comparison import compare_runs


def compare(runs: Sequence[Run | str | Path], *, out: str | Path | None = None, overwrite: bool = False) -> Document:
    """Runs side by side, in order of size or stage. With `out`, also as comparison.html and comparison.json there."""
    comparison = json.loads(to_json(compare_runs([Run.at(one) for one in runs])))
    if out:
        file = Path(out).expanduser() / "comparison.json"
        try:
            same = json.loads(file.read_bytes())["runs"] == comparison["runs"]
        except (OSError, ValueError, KeyError, TypeError):
            same = not (file.exists() or file.with_suffix(".html").exists())
        if not same and not overwrite:
            raise InputError(f"{out} holds a comparison of other runs. Give --out another folder, or add --overwrite.")
        write_atomically(file, to_json(comparison))
        write_comparison(file.parent, comparison)
    return comparison


def run_line_up(study: str | None, config: Config, out: str | Path, overwrite: bool) -> Document:
    """Runs the study, or else an audit, on each of the models, one in memory at a time, and compares them."""
    if len(set(config.models)) < max(len(config.models), 2):
        raise InputError("A comparison needs two or more different models. List them under `models`.")
    # Opening loads no weights, so a misspelt name is found before hours are spent on the others.
    subjects, settings, done = config.subjects(), config.settings(), []
    for number, name in enumerate(config.models, 1):
        progress.say(f"Model {number} of {len(config.models)}: {name}")
        run = partial(runs.run_study, study) if study else runs.run_audit
        done.append(run(subjects.pop(0), settings, Path(out, f"{number}-{runs.slug(name)}"), overwrite))
        gc.collect()
    return compare(done, out=out, overwrite=overwrite)
