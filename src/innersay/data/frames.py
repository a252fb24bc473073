"""Tables that are already in memory: those of pandas, polars and datasets."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from innersay.common.atomic import write_atomically
from innersay.common.documents import plain
from innersay.common.errors import InputError

A_FRAME = "the data frame"  # how a message names one


def is_frame(thing: object) -> bool:
    """Going through one may give its headers, which would pass for paths or texts."""
    return any(hasattr(type(thing), name) for name in ("columns", "column_names"))


def records_of(frame: Any) -> Iterator[dict[str, Any]]:
    """Its rows, in Python's own types. What is missing is None."""
    if isinstance(frame, Mapping):
        raise InputError(f"This data set has the splits {', '.join(frame)}. Pass one of them.")
    if hasattr(type(frame), "collect_schema"):  # polars, perhaps lazy
        return frame.lazy().collect().iter_rows(named=True)
    if hasattr(type(frame), "itertuples"):
        return _pandas_records(frame)
    if hasattr(type(frame), "with_format"):
        return _dataset_records(frame)
    raise InputError(f"A {type(frame).__name__} cannot be read. Pass a table of pandas, polars or datasets.")


def _dataset_records(dataset: Any) -> Iterator[dict[str, Any]]:
    """A ClassLabel is stored as its place in a list of names, and the first of those may well be "true"."""
    features = dataset.features or {}
    classes = {name: dict(enumerate(kind.names)) for name, kind in features.items() if hasattr(kind, "int2str")}
    for row in dataset.with_format(None):
        yield row | {column: names.get(row[column]) for column, names in classes.items()}


def _pandas_records(frame: Any) -> Iterator[dict[str, Any]]:
    named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if named_levels:
        frame = frame.reset_index(named_levels)
    frame = frame.set_axis([str(name) for name in frame.columns], axis="columns")
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"The data frame has more than one column {twice!r}. Rename or remove one.")
    return map(plain, frame.astype(object).where(frame.notna(), None).to_dict("records"))


@cache
def _scratch() -> TemporaryDirectory[str]:
    """It lasts as long as the process."""
    return TemporaryDirectory(prefix="innersay-frames-")


def save_frame(frame: Any) -> str:
    """The path of a JSON Lines file with its rows, so that every reader takes it. The name comes from the content."""
    lines = [json.dumps(plain(record), default=str) + "\n" for record in records_of(frame)]
    if not lines:
        raise InputError("The data frame has no rows. Add at least one item.")
    content = "".join(lines).encode()
    path = Path(_scratch().name, f"frame-{hashlib.sha256(content).hexdigest()[:12]}.jsonl")
    write_atomically(path, content)
    return str(path)


def is_saved_frame(path: object) -> bool:
    return isinstance(path, str) and _scratch.cache_info().currsize > 0 and path.startswith(_scratch().name)


def source_names(paths: Iterable[str | Path]) -> str:
    """How a message names some files. A saved frame's path would mean nothing to the user."""
    return ", ".join(A_FRAME if is_saved_frame(path) else str(path) for path in paths)
