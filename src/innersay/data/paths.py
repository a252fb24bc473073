"""Files as a caller names them."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from innersay.common.errors import InputError

Paths = str | Path | Sequence[str | Path]  # one or several


def is_frame(thing: object) -> bool:
    """Of pandas or polars. Going through one gives its headers or columns, which would pass for paths or texts."""
    return hasattr(thing, "columns")


def as_path(path: object) -> str:
    if not isinstance(path, str | PathLike):
        raise InputError(f"Expected a file's path and got a {type(path).__name__}. Save it as CSV, and name that file.")
    return str(path)


def as_paths(paths: Paths) -> tuple[str, ...]:
    if isinstance(paths, Iterable) and not isinstance(paths, str) and not is_frame(paths):
        return tuple(map(as_path, paths))
    return (as_path(paths),)
