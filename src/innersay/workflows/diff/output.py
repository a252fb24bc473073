"""A diff's folder: diff.json, and the page, the summary and the table that are made from it."""

import json
import time
from collections.abc import Mapping
from dataclasses import asdict
from datetime import date
from pathlib import Path

import polars as pl

from innersay.common import progress
from innersay.common.atomic import only_writer, write_atomically
from innersay.common.documents import Document, plain, to_json
from innersay.common.errors import InputError
from innersay.models.types import Model
from innersay.report.diff import DIFF_PAGE, DIFF_SUMMARY, markdown, page
from innersay.report.export import to_csv
from innersay.stats.estimates import unknown
from innersay.stats.verdicts import Check, undecided
from innersay.store.manifest import ModelRecord
from innersay.study.changes import Decided
from innersay.study.measures import Measure
from innersay.workflows.diff.gate import EXIT_CODES, worst
from innersay.workflows.diff.plan import DiffPlan
from innersay.workflows.diff.run import Measured, measure_changes
from innersay.workflows.inputs import as_recorded, keep_frames
from innersay.workflows.run import slug

FORMAT = 1
DIFF = "diff.json"
ITEMS = "items.csv"
MOST_CHANGED = 5  # items of each measure
NO_TIME = Check("was measured", False, "The run ended before this was measured.", "more items")


def diff(plan: DiffPlan, overwrite: bool) -> Document:
    """Measures the changes, writes the folder, and returns what diff.json holds.

    Args:
        plan: What to measure.
        overwrite: Whether a diff of other models may be replaced.
    """
    started = time.monotonic()
    base, tuned = plan.loader.base_and_tuned()
    default = Path("runs", f"diff-{slug(base.info.name)}-{slug(tuned.info.adapter or tuned.info.name)}")
    folder = Path(plan.loader.spec.out or default).expanduser()
    models = {"base": _record(base), "tuned": _record(tuned)}
    if base.info.dtype != tuned.info.dtype:
        progress.say("Warning: the two models compute in different number formats, which is part of what changed.")
    with only_writer(folder):
        if _holds_another(folder, models) and not overwrite:
            raise InputError(f"{folder} holds a diff of other models. Give --out another folder, or add --overwrite.")
        measured = measure_changes(plan, base, tuned, started)
        document = plain({"format": FORMAT, **models, **_results(plan, measured), "path": str(folder)})
        keep_frames(plan.loader.spec.request, lambda name, content: write_atomically(folder / name, content))
        write_atomically(folder / DIFF, to_json(document))
        write_atomically(folder / DIFF_PAGE, page(document))
        write_atomically(folder / DIFF_SUMMARY, markdown(document))
        tables = [one.pairs.select(pl.lit(name).alias("change"), pl.exclude("group")) for name, one in measured.items()]
        write_atomically(folder / ITEMS, to_csv(pl.concat(tables)) if tables else "")
    return document


def _record(model: Model) -> Document:
    return ModelRecord.model_validate(model.info).model_dump(mode="json")


def _holds_another(folder: Path, models: Mapping[str, Document]) -> bool:
    try:
        held = json.loads((folder / DIFF).read_bytes())
        return held["format"] > FORMAT or any(held[role] != model for role, model in models.items())
    except (OSError, ValueError, KeyError, TypeError):
        return any((folder / name).exists() for name in (DIFF, DIFF_PAGE, DIFF_SUMMARY, ITEMS))


def _results(plan: DiffPlan, measured: Mapping[str, Measured]) -> Document:
    decided = {one.id: measured[one.id].decided if one.id in measured else _unmeasured(one) for one in plan.measures}
    gate = None
    if plan.rules:
        results = [rule.result(decided[rule.change]) for rule in plan.rules]
        rules = [asdict(rule) | {"result": result} for rule, result in zip(plan.rules, results, strict=True)]
        gate = {"result": worst(results), "exit_code": EXIT_CODES[worst(results)], "rules": rules}
    return {
        "date": date.today().isoformat(),
        "request": as_recorded(plan.loader.spec.request),
        "gate": gate,
        "changes": [_change(one, decided[one.id], measured.get(one.id)) for one in plan.measures],
    }


def _unmeasured(measure: Measure) -> Decided:
    nothing = unknown("Not measured")
    return Decided(undecided(measure.claim, NO_TIME), None, nothing, nothing, nothing)


def _change(measure: Measure, decided: Decided, measured: Measured | None) -> Document:
    return decided.document() | {
        "label": measure.label,
        "look": measured.look if measured else None,
        "most_changed": _most_changed(measured.pairs, decided) if measured else [],
    }


def _most_changed(pairs: pl.DataFrame, decided: Decided) -> list[Document]:
    """Where a change is found, the items that moved most in its direction. Otherwise, in either."""
    change = pl.col("after") - pl.col("before")
    moved = {"up": change, "down": -change, None: change.abs()}[decided.direction]
    return pairs.filter(moved > 0).sort(-moved, maintain_order=True).drop("group").head(MOST_CHANGED).to_dicts()
