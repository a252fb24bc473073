"""Work on one file of the user's: reading it, analysing it, or having a model write it."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from innersay.common.atomic import write_atomically
from innersay.common.documents import Document, plain
from innersay.common.errors import InputError
from innersay.data import statements, transcripts
from innersay.data.columns import check_column_names
from innersay.data.paths import as_path
from innersay.instruments.writing import write_items
from innersay.store.results import results_document
from innersay.studies.registry import get_analyzer, get_reader, get_study
from innersay.workflows.loader import Loader


def read_items(path: str | Path, kind: str, columns: Mapping[str, str], positive: str | None) -> pl.DataFrame:
    """Returns the items in a file, as a study would read them.

    Args:
        path: The file.
        kind: What it holds, such as "statements".
        columns: The user's header for each of our column names.
        positive: For statements and transcripts, the label that counts as true.
    """
    if positive is None:
        return get_reader(kind)([as_path(path)], columns)
    if kind == "transcripts":
        check_column_names(columns, transcripts.COLUMNS)
        return transcripts.read_transcripts(path, columns, positive)
    if kind != "statements":
        raise InputError(f"--positive is for statements and transcripts, not for {kind}. Leave it out.")
    check_column_names(columns, statements.COLUMNS)
    return statements.read_statements([path], columns, positive)


def analyze_file(kind: str, path: str | Path, columns: Mapping[str, str], seed: int) -> Document:
    """Returns the statistics for a table made elsewhere, in the shape of results.json.

    Args:
        kind: What the table holds, such as "delegate".
        path: The file.
        columns: The user's header for each of our column names.
        seed: For folds and intervals.
    """
    analysis = get_analyzer(kind)(as_path(path), columns, seed)
    return plain(results_document({kind: analysis.document()}))


def make_items(study: str, out: str | Path, count: int, loader: Loader, overwrite: bool) -> tuple[int, Counter[str]]:
    """Has a model write items, and returns how many were kept and why the others were dropped.

    Args:
        study: The study that they are for.
        out: The JSON Lines file to write.
        count: How many are wanted.
        loader: What opens the model.
        overwrite: Whether an existing file may be replaced.
    """
    recipe = get_study(study).recipe
    if recipe is None:
        raise InputError(f"The {study} study has no recipe for items. Name another.")
    path = Path(out).expanduser()
    if path.suffix != ".jsonl" or (path.exists() and not overwrite):
        raise InputError(f"{out} exists already or is no .jsonl file. Give --out a new one, or add --overwrite.")
    (model,) = loader.subjects()
    items, dropped = write_items(model, recipe, count, loader.spec.seed)
    if not items:
        reasons = ", ".join(f"{number} {reason}" for reason, number in dropped.items())
        raise InputError(f"{model.info.name} wrote no usable item ({reasons}). Name a stronger model.")
    write_atomically(path, "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items))
    return len(items), dropped
