"""Items x layers x width, in memory or, when large, in a file on disk that is read a layer at a time."""

import mmap
import os
import tempfile
from collections.abc import Callable

import numpy as np

from innersay.common.atomic import unwritable
from innersay.models.cache import cache_folder

MOST_IN_MEMORY = 2**29  # bytes


def allocate(items: int, layers: int, width: int) -> np.ndarray:
    size, folder = 4 * items * layers * width, cache_folder()
    if size <= MOST_IN_MEMORY:
        return np.empty((items, layers, width), np.float32)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # The file has no name, so it goes with the array even if the process is killed.
        with tempfile.TemporaryFile(dir=folder) as file:
            if hasattr(os, "posix_fallocate"):  # or a full disk would show only later, as a bus error
                os.posix_fallocate(file.fileno(), 0, size)
            return np.memmap(file, np.float32, "w+", shape=(layers, items, width)).transpose(1, 0, 2)
    except OSError as error:
        raise unwritable(folder, error) from error


def _release(values: np.ndarray) -> None:
    """Hands a mapped file's pages back, so that they do not count as ours."""
    owner: object = values
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)


def layer_of(values: np.ndarray, index: int) -> np.ndarray:
    if not isinstance(values, np.memmap):
        return values[:, index]
    layer = np.array(values[:, index])
    _release(values)
    return layer


def by_layer(layers: int, layer: Callable[[int], np.ndarray]) -> np.ndarray:
    """From a function that gives each layer's items x width."""
    first = layer(0)
    values = allocate(len(first), layers, first.shape[1])
    for index in range(layers):
        values[:, index] = layer(index) if index else first
        _release(values)
    return values
