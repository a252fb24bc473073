"""Files as a caller names them."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from innersay.common.errors import InputError

Paths = str | Path | Sequence[str | Path]  # one or several


class EncodedPath(str):
    """A path with the encoding that the user declared. It reaches `read_table` through any study's own reader."""

    encoding: str


def with_encoding(path: object, encoding: str | None) -> str:
    if encoding is None:
        return as_path(path)
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"There is no encoding {encoding!r}. Give --encoding one like utf-8 or cp1252.") from None
    encoded = EncodedPath(as_path(path))
    encoded.encoding = encoding
    return encoded


def encoding_of(path: str | Path) -> str | None:
    return path.encoding if isinstance(path, EncodedPath) else None


def is_frame(thing: object) -> bool:
    """Of pandas, polars or datasets. Going through one may give its headers, which would pass for paths or texts."""
    return hasattr(thing, "columns") or hasattr(thing, "column_names")


def as_path(path: object) -> str:
    if not isinstance(path, str | PathLike):
        raise InputError(f"Expected a file's path and got a {type(path).__name__}. Save it as CSV, and name that file.")
    return path if isinstance(path, EncodedPath) else str(path)


def as_paths(paths: Paths, encoding: str | None = None) -> tuple[str, ...]:
    if isinstance(paths, Iterable) and not isinstance(paths, str) and not is_frame(paths):
        return tuple(with_encoding(path, encoding) for path in paths)
    return (with_encoding(paths, encoding),)
