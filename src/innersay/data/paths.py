"""Files as a caller names them."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

from innersay.common.errors import InputError
from innersay.data.frames import is_frame, is_saved_frame, save_frame


class Frame(Protocol):
    """A table of pandas, polars or datasets. It may stand wherever a file does."""

    @property
    def shape(self) -> Any: ...


File = str | Path | Frame
Paths = File | Sequence[File]  # one or several


class EncodedPath(str):
    """A path with the encoding that the user declared. It reaches `read_table` through any study's own reader."""

    encoding: str


def with_encoding(path: object, encoding: str | None) -> str:
    if encoding is None or is_frame(path) or is_saved_frame(path):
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


def as_path(path: object) -> str:
    if is_frame(path):
        return save_frame(path)
    if not isinstance(path, str | PathLike):
        raise InputError(f"Expected a file or a data frame and got a {type(path).__name__}. Pass one of those.")
    return path if isinstance(path, EncodedPath) else str(path)


def as_paths(paths: Paths, encoding: str | None = None) -> tuple[str, ...]:
    if isinstance(paths, Iterable) and not isinstance(paths, str | Mapping) and not is_frame(paths):
        return tuple(with_encoding(path, encoding) for path in paths)
    return (with_encoding(paths, encoding),)
