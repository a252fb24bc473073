"""Data frames that were given in place of files. A run keeps them, so that it can be repeated."""

from collections.abc import Callable
from pathlib import Path

from innersay.common.documents import Document
from innersay.data.frames import is_saved_frame
from innersay.store.folder import input_file
from innersay.store.request import paths_in, with_paths


def as_recorded(request: Document) -> Document:
    """Returns a request in which each frame is named by its file in the run's folder.

    Args:
        request: The fields of a `StudyRequest`.
    """
    return with_paths(request, lambda path: input_file(path) if is_saved_frame(path) else path)


def keep_frames(request: Document, write: Callable[[str, bytes], None]) -> None:
    """Writes a request's frames to the run's folder.

    Args:
        request: The fields of a `StudyRequest`.
        write: What writes a file, given its path in that folder and its content.
    """
    for path in filter(is_saved_frame, paths_in(request)):
        write(input_file(path), Path(path).read_bytes())
