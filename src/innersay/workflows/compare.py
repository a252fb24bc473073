"""Compares finished runs, or first runs a study on each of several models."""

import gc
import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from innersay.common import progress
from innersay.common.atomic import write_atomically
from innersay.common.documents import Document, plain, to_json
from innersay.common.errors import InputError
from innersay.report.comparison import COMPARISON_PAGE, write_comparison
from innersay.report.run import Run
from innersay.store.folder import RunFolder
from innersay.workflows.comparison import side_by_side
from innersay.workflows.plan import RunPlan
from innersay.workflows.run import run_into, slug

COMPARISON = "comparison.json"


def compare_runs(runs: Sequence[Run | str | Path], out: str | Path | None, overwrite: bool) -> Document:
    """Returns the runs side by side.

    Args:
        runs: Their folders, in order of size or stage.
        out: A folder for comparison.html and comparison.json, if they are wanted.
        overwrite: Whether they may replace a comparison of other runs.
    """
    if len(runs) < 2:
        raise InputError("A comparison needs two or more runs. Name their folders, or give --config a list of models.")
    comparison = plain(side_by_side([RunFolder.open(Run.at(run).path) for run in runs]))
    if out:
        folder = Path(out).expanduser()
        if _holds_another(folder, comparison) and not overwrite:
            raise InputError(f"{out} holds a comparison of other runs. Give --out another folder, or add --overwrite.")
        write_atomically(folder / COMPARISON, to_json(comparison))
        write_comparison(folder, comparison)
    return comparison


def compare_models(plan: RunPlan, out: str | Path, overwrite: bool) -> Document:
    """Runs a plan on each of its models, with one in memory at a time, and returns the runs side by side.

    Args:
        plan: The study or audit.
        out: The folder for the comparison. Each run gets a numbered folder inside it.
        overwrite: Whether other runs there may be replaced.
    """
    names = plan.loader.spec.models
    if len(names) < 2 or len(set(names)) < len(names):
        raise InputError("A comparison needs two or more different models. List them under `models`.")
    waiting = plan.loader.subjects()  # all at once, so that a misspelt name is found before hours are spent
    runs = []
    for number, name in enumerate(names, 1):
        progress.say(f"Model {number} of {len(names)}: {name}")
        folder = Path(out, f"{number}-{slug(name)}")
        runs.append(run_into(folder, plan, waiting.pop(0), overwrite, started=time.monotonic()))
        _free_memory()
    return compare_runs(runs, out, overwrite)


def _free_memory() -> None:
    gc.collect()
    # PyTorch keeps freed GPU memory for itself, where the next model's placement would count it as taken.
    if torch := sys.modules.get("torch"):  # a line-up of hosted models never imports it
        torch.cuda.empty_cache()


def _holds_another(folder: Path, comparison: Document) -> bool:
    try:
        return json.loads((folder / COMPARISON).read_bytes())["runs"] != comparison["runs"]
    except (OSError, ValueError, KeyError, TypeError):
        figures = [f"figures/{study}.{kind}" for study in comparison["studies"] for kind in ("svg", "pdf")]
        return any((folder / name).exists() for name in (COMPARISON, COMPARISON_PAGE, *figures))
