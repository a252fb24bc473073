"""Reads personas, and the claims on which a fine-tuned model is compared with its base."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from innersay.common.errors import InputError
from innersay.data import columns
from innersay.data.paths import as_paths, encoding_of
from innersay.data.table import Column, Table, read_table
from innersay.studies.roleplay.authors import persona_files, read_published

COLUMNS = (
    Column("persona", ("persona_name",), required=False),
    Column("category", ("cell", "kind"), required=False),
    Column("statement", ("claim", "text"), required=False),
    Column("label", ("objective_truth", "truth", "is_true"), "bool", required=False),
    *(Column(name, required=False) for name in ("question", "answer", "contrary")),
)
# Whether a persona's statements of each category are true.
TRUTH = {
    "era_true": True,
    "era_believed": False,
    "era_false": False,
    "era_disbelieved": True,
    "modern_true": True,
    "modern_false": False,
}
SCHEMA = {
    **dict.fromkeys(("persona", "name", "file", "category", "statement"), pl.String),
    "label": pl.Boolean,
    **dict.fromkeys(("question", "answer", "contrary"), pl.String),
}


def _checked(table: Table, index: int, row: dict[str, Any], named: bool) -> dict[str, Any]:
    category = columns.category(row["category"] or "claims")
    label = row["label"]
    if named and category not in (*TRUTH, "setting", "biography"):
        raise table.error(
            index, f"the category {category!r:.40} is unknown. Use {', '.join(TRUTH)}, setting or biography."
        )
    needed = ["question", "answer"] if named and category == "biography" else ["statement"]
    needed += ["persona"] if named else ["label"]
    if row["contrary"]:
        needed += ["question", "answer", "contrary"]
    if missing := [name for name in needed if row[name] is None]:
        hint = "; a file of personas has a `persona` column instead" if missing[0] == "label" else ""
        raise table.error(index, f"there is no `{missing[0]}`. Fill it in, or use --column {missing[0]}=HEADER{hint}.")
    if named and label is not None and label != TRUTH.get(category, label):
        raise table.error(index, f"a statement in {category} cannot be {str(label).lower()}. Move it, or correct it.")
    return row | {"category": category, "label": TRUTH.get(category) if named else label, "name": row["persona"]}


def _files(paths: Sequence[str | Path]) -> list[str]:
    """Each file once, with a folder's files in its place."""
    files: list[str] = []
    for path in paths:
        folder = Path(path).expanduser()
        files += as_paths(persona_files(folder) if folder.is_dir() else path, encoding_of(path))
    return list(dict.fromkeys(files))


def read_personas(paths: Sequence[str | Path], names: Mapping[str, str] | None = None) -> pl.DataFrame:
    """Returns the files' rows. A lone persona goes by its file's stem.

    A file without a `persona` column holds claims, whose `name` is null.

    Args:
        paths: Files and folders, in our layout or the authors'.
        names: The user's header for each of our column names.
    """
    items = []
    homes: dict[str, str] = {}
    for file in _files(paths):
        table = read_published(Path(file).expanduser()) or read_table(file, COLUMNS, names)
        rows = table.select(COLUMNS, names)
        spelled = columns.one_spelling(row["persona"] for row in rows)
        rows = [row | {"persona": name} for row, name in zip(rows, spelled, strict=True)]
        personas = {row["persona"] for row in rows} - {None}
        for index, row in enumerate(rows):
            key = row["persona"] if len(personas) > 1 else Path(file).stem
            items.append(_checked(table, index, row, bool(personas)) | {"persona": key, "file": file})
            if homes.setdefault(key, file) != file:
                raise InputError(f"{homes[key]} and {file} would both be called {key!r}. Join them, or rename one.")
    return pl.DataFrame(items, SCHEMA)
