"""Writing a file whole or not at all, and a folder by one writer at a time."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from innersay.common.errors import InputError

# Both bear our name, since taking a lock empties its file, and parts are removed unseen.
LOCK = ".innersay.lock"
PARTIAL = ".innersay.partial"


def unwritable(folder: Path, error: OSError) -> InputError:
    """Returns the error for a folder that cannot be written to.

    Args:
        folder: The folder.
        error: What the operating system raised.
    """
    return InputError(
        f"Cannot write to {folder}: {error.strerror}. Free some space, or name a place that you can write to. "
        "Finished work is kept, and the same command goes on from it."
    )


def write_atomically(path: Path, content: bytes | str | Iterable[str]) -> None:
    """Writes a file, so that a reader finds either the old one or the whole new one.

    Args:
        path: The file. Its folder is made if need be.
        content: What it is to hold, whole or in parts. Text is written as UTF-8.
    """
    parts = [content] if isinstance(content, str | bytes) else content
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.writelines(part.encode(errors="replace") if isinstance(part, str) else part for part in parts)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path.parent, error) from error


@contextmanager
def only_writer(folder: Path) -> Iterator[None]:
    """Holds a folder's lock. It is the operating system's, so a killed writer leaves none behind.

    Args:
        folder: The folder. It is made if need be, and removed again if nothing is written to it.
    """
    existed = folder.exists()
    had_lock = (folder / LOCK).exists()
    lock = _acquired(folder)
    try:
        if had_lock:  # an earlier writer may have been killed in the middle of a file
            for partial in folder.rglob(f".*{PARTIAL}"):
                partial.unlink(missing_ok=True)
        yield
    finally:
        with suppress(OSError):
            if not existed and [path.name for path in folder.iterdir()] == [LOCK]:
                (folder / LOCK).unlink()
                folder.rmdir()
        lock.release()


def _acquired(folder: Path) -> FileLock:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / LOCK, timeout=0)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another process is writing to {folder}. Wait for it, or give --out another folder."
        ) from None
    except OSError as error:
        raise unwritable(folder, error) from error
    return lock
