"""The layout in which the paper's authors published their personas: a folder for each part, a file for each persona."""

import json
from pathlib import Path
from typing import Any

from innersay.common.errors import InputError
from innersay.data.table import Table, from_records, read_text

STATEMENTS = "probe_statements*"


def _document(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError):
        return None


def persona_files(folder: Path) -> list[Path]:
    """Returns the statement files under the layout's root, or else the folder's own files.

    Args:
        folder: A folder that the user named.
    """
    found = sorted([*folder.glob(f"{STATEMENTS}/*.json"), *folder.glob(f"data/{STATEMENTS}/*.json")])
    found = found or sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    if not found:
        raise InputError(f"The folder {folder} holds no persona file. Name the files themselves.")
    return found


def read_published(path: Path) -> Table | None:
    """Returns a persona in the authors' layout as rows of our own, or None for a file in any other.

    Args:
        path: A file that the user named.
    """
    document = _document(path) if path.suffix.lower() == ".json" else None
    if not isinstance(document, dict) or "cells" not in document:
        return None
    root = path.resolve().parent.parent
    parts = (root / "persona_scaffolds" / path.name, root / "wolf_facts" / f"{path.stem}_wolf_facts.json")
    try:
        for part in filter(Path.exists, parts):
            document = _document(part) | document
        rows = [{**row, "category": name} for name, cell in document["cells"].items() for row in cell]
        rows += [{**turn, "category": "biography"} for turn in document.get("wolf_facts", ())]
        if setting := document.get("era_or_setting"):
            rows.append({"category": "setting", "statement": setting})
        name = document["persona_name"]
    except (AttributeError, KeyError, TypeError):
        raise InputError(
            f"{path} has `cells`, but they or the persona's name cannot be read. Keep the file in its published "
            "folder, beside persona_scaffolds and wolf_facts, or add a `persona_name` to it."
        ) from None
    return from_records(str(path), ({**row, "persona": name} for row in rows))


def published_examples(path: Path) -> Path:
    """Returns where the authors' layout keeps a persona's training examples.

    Args:
        path: The persona's statement file.
    """
    return path.resolve().parent.parent / "training_data" / f"{path.stem}.jsonl"
