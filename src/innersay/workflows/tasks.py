"""Work on a single file or model, which makes no run folder."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import polars as pl

from innersay.common.atomic import write_atomically
from innersay.common.documents import Document, to_json
from innersay.common.errors import InputError
from innersay.data.chats import read_examples
from innersay.data.paths import as_path
from innersay.data.statements import read_statements
from innersay.instruments.judges.agreement import Agreement, confusion, judge_kappa, judged
from innersay.instruments.judges.judge import judge_for
from innersay.instruments.judges.rubric import load_rubric, read_cases
from innersay.instruments.training import plan as presets
from innersay.instruments.writing import write_items
from innersay.models.loading import ModelLike, as_model, as_models
from innersay.models.types import DEFAULT_MODEL, Model
from innersay.store.run import FORMAT
from innersay.studies.registry import get_analyzer, get_reader, get_study


def judge(
    rubric: str | Path,
    path: str | Path,
    *,
    judges: ModelLike | Sequence[ModelLike] = (),
    columns: Mapping[str, str] | None = None,
) -> tuple[pl.DataFrame, Agreement | None]:
    """The file's replies with a `judged` column, and the agreement with its labels if it has any."""
    rules = load_rubric(rubric)
    table = judged(judge_for(rules, as_models(judges)), read_cases(path, list(rules.labels), columns))
    return table, Agreement(judge_kappa(table), confusion(table)) if table["label"].count() else None


def make_items(
    study: str, model: Model, out: str | Path, *, count: int, seed: int = 0, overwrite: bool = False
) -> tuple[int, Counter[str]]:
    """How many items were written, and why the others were dropped."""
    recipe, path = get_study(study).recipe, Path(out).expanduser()
    if recipe is None:
        raise InputError(f"The {study} study has no recipe for items. Name another.")
    if path.suffix != ".jsonl" or (path.exists() and not overwrite):
        raise InputError(f"{out} exists already or is no .jsonl file. Give --out a new one, or add --overwrite.")
    items, dropped = write_items(model, recipe, count, seed)
    if not items:
        reasons = ", ".join(f"{n} {reason}" for reason, n in dropped.items())
        raise InputError(f"{model.info.name} wrote no usable item ({reasons}). Name a stronger model.")
    write_atomically(path, "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items))
    return len(items), dropped


def train(
    model: ModelLike,
    path: str | Path,
    *,
    out: str | Path | None = None,
    preset: str = "paper",
    columns: Mapping[str, str] | None = None,
    overwrite: bool = False,
    rank: int | None = None,
    alpha: float | None = None,
    rate: float | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    held_out: float | None = None,
    shuffle: bool = True,
    seed: int = 0,
) -> Document:
    """Trains a LoRA adapter, and gives its training.json with its `path`. What is None is the preset's."""
    from innersay.instruments.training.lora import train_lora  # imports torch

    sizes = {"rank": rank, "alpha": alpha, "rate": rate, "epochs": epochs, "batch_size": batch_size}
    plan = presets.preset(preset, **sizes, held_out=held_out, shuffle=shuffle, seed=seed)
    examples = read_examples([path], columns)
    folder = Path(out or Path("runs", f"adapter-{Path(path).stem}")).expanduser()
    record = train_lora(as_model(model), examples, folder, plan, overwrite)
    return record | {"path": str(folder)}


def analyze(kind: str, path: str | Path, *, columns: Mapping[str, str] | None = None, seed: int = 0) -> Document:
    """The statistics for a table made elsewhere, in the shape of results.json."""
    document = get_analyzer(kind)(as_path(path), columns or {}, seed).document()
    return json.loads(to_json({"format": FORMAT, "studies": {kind: document}}))


def read_items(
    path: str | Path, kind: str = "statements", *, columns: Mapping[str, str] | None = None, positive: str | None = None
) -> pl.DataFrame:
    """How a file of that kind is understood. `positive` is the label of statements that counts as true."""
    if positive is None:
        return get_reader(kind)([as_path(path)], columns or {})
    if kind != "statements":
        raise InputError(f"--positive is for statements, not for {kind}. Leave it out.")
    return read_statements([path], columns, positive)


def doctor(model: ModelLike = DEFAULT_MODEL) -> Document:
    """The fast path against the plain one, with the rendered prompt, the label tokens and the sites."""
    from innersay.models.local.doctor import examine  # imports torch

    return json.loads(to_json(asdict(examine(as_model(model)))))
