"""Writing a file whole or not at all, and a folder by one writer at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from innersay.common.errors import InputError

LOCK = ".lock"


def unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot write to {folder}: {error.strerror}. Free some space, or name a place that you can write to. "
        "Finished work is kept, and the same command goes on from it."
    )


def write_atomically(path: Path, content: bytes | str) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path.parent, error) from error


@contextmanager
def only_writer(folder: Path) -> Iterator[None]:
    """The lock is the operating system's, so a killed writer leaves none behind."""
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
    try:
        if (folder / "manifest.json").exists():  # a run's folder, where a killed writer may have left parts
            for partial in folder.rglob(".*.[0-9]*.partial"):
                partial.unlink(missing_ok=True)
        yield
    finally:
        with suppress(OSError):  # a run that wrote nothing leaves nothing
            if [path.name for path in folder.iterdir()] == [LOCK]:
                (folder / LOCK).unlink()
                folder.rmdir()
        lock.release()
