"""Arrays of items x layers x width, in memory or, when large, in a file on disk that is read a layer at a time."""

import mmap
import os
import tempfile
from collections.abc import Callable

import numpy as np

from innersay.common.atomic import unwritable
from innersay.models.cache import cache_folder

MOST_IN_MEMORY = 2**29  # bytes
BYTES_A_VALUE = 4


def allocate(items: int, layers: int, width: int) -> np.ndarray:
    """Returns an unfilled float32 array of items x layers x width. A large one is backed by a file in the cache.

    Args:
        items: The number of rows.
        layers: The number of layers.
        width: The length of one activation vector.
    """
    size = BYTES_A_VALUE * items * layers * width
    if size <= MOST_IN_MEMORY:
        return np.empty((items, layers, width), np.float32)
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # The file has no name, so it goes with the array even if the process is killed.
        with tempfile.TemporaryFile(dir=folder) as file:
            if hasattr(os, "posix_fallocate"):  # or a full disk would show only later, as a bus error
                os.posix_fallocate(file.fileno(), 0, size)
            # Layers come first in the file, so that each can be read in one piece.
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
    """Returns one layer as items x width, in memory.

    Args:
        values: An array of items x layers x width, which may lie on disk.
        index: The layer's position along the second axis.
    """
    if not isinstance(values, np.memmap):
        return values[:, index]
    layer = np.array(values[:, index])
    _release(values)
    return layer


def by_layer(layers: int, layer: Callable[[int], np.ndarray]) -> np.ndarray:
    """Returns an array of items x layers x width, filled one layer at a time.

    Args:
        layers: The number of layers.
        layer: Gives the items x width of the layer at a position. It is called once for each, in order.
    """
    first = layer(0)
    values = allocate(len(first), layers, first.shape[1])
    for index in range(layers):
        values[:, index] = first if index == 0 else layer(index)
        _release(values)
    return values
