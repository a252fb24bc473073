"""Several models: their runs compared, and what running them would cost."""

import gc
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from innersay import progress, runs
from innersay.config import Config
from innersay.errors import InputError
from innersay.files.atomic import write_atomically
from innersay.files.run import Document, Run, to_json
from innersay.models import dry
from innersay.models.api.model import ANSWER_TOKENS
from innersay.models.dry import DryModel
from innersay.models.types import ModelInfo
from innersay.report.comparison import write_comparison
from innersay.studies import get_study
from innersay.studies.comparison import compare_runs
from innersay.studies.settings import Settings

SECONDS_A_REQUEST = 1  # a guess: a hosted model is not asked in a dry run


def dry_run(studies: Sequence[str], config: Config) -> Document:
    """Counts what a run would ask, without asking. It takes no account of the cache; all but requests are estimates."""
    request, subjects = Settings(**config.settings()), [config.subject(i).info for i in range(len(config.models))]
    others = {name: one.info for name in ("base", "teacher") if (one := getattr(request, name))}
    judges, used = [judge.info for judge in request.judges], dict[ModelInfo, Counter[str]]()

    def stand_in(info: ModelInfo) -> Any:
        return DryModel(info, used.setdefault(info, Counter()))

    helpers = {name: stand_in(info) for name, info in others.items()}
    request = replace(request, judges=[*map(stand_in, judges)], dry=True, **helpers)
    for study in map(get_study, studies):
        items = study.items(request)
        with progress.quiet():
            for info in subjects:
                study.collect(stand_in(info), items, request)
    # Where anything is hosted, only its requests are counted, since only those are paid for.
    hosted = [usage for info, usage in used.items() if not info.layers]
    counted = sum(hosted or used.values(), Counter[str]())
    seconds = sum(dry.seconds(info, usage, config.device) for info, usage in used.items() if info.layers)
    seconds += SECONDS_A_REQUEST * dry.totals(counted)["requests"] / (config.concurrency or 8) * bool(hosted)
    costs = {"seconds": round(seconds), "disk_bytes": sum(map(dry.disk_bytes, used.values()))}
    sampled = {"without_logprobs": dry.totals(counted, config.samples, ANSWER_TOKENS)} if hosted else {}
    return dry.totals(counted) | costs | sampled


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
    subjects, settings, done = [config.subject(i) for i in range(len(config.models))], config.settings(), []
    for number, name in enumerate(config.models, 1):
        progress.say(f"Model {number} of {len(config.models)}: {name}")
        settings |= {"out": Path(out, f"{number}-{runs.slug(name)}"), "overwrite": overwrite}
        done.append(runs.run(study, subjects.pop(0), **settings) if study else runs.audit(subjects.pop(0), **settings))
        gc.collect()
    return compare(done, out=out, overwrite=overwrite)
