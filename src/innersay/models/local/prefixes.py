"""Keys and values kept between calls, so that replying, reading and following up compute a conversation once.

A token's keys and values depend only on the tokens up to it and on the adapter. So each is kept by itself, under a
digest of that prefix, and is of use whatever else has been dropped. Steered tokens are never kept.
"""

import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

NO_SLOT = -1


def extended(prefix: bytes, token: int) -> bytes:
    """Returns the digest of a prefix with one more token.

    Args:
        prefix: The digest of the tokens before it.
        token: The next token.
    """
    return hashlib.blake2b(prefix + token.to_bytes(4), digest_size=16).digest()


@dataclass
class _Entry:
    slot: int
    depth: int  # how many layers are written; a read that stops early leaves fewer than all
    last_call: int


class PrefixCache:
    """The keys and values of the most recently used tokens, up to a fixed number.

    A call never drops what it has itself used or kept. So one that is larger than the cache keeps its beginning, where
    otherwise it would push out each token just before the next call asked for it.

    Args:
        capacity: The most tokens to keep.

    Attributes:
        root: The digest of the empty prefix. It names the adapter that the model wears.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.root = b""
        self._entries: OrderedDict[bytes, _Entry] = OrderedDict()  # the least recently used first
        self._tensors: dict[nn.Module, tuple[Tensor, Tensor]] = {}  # each slots x kv_heads x head_dim
        self._call = 0

    def __len__(self) -> int:
        return len(self._entries)

    def recall(self, prefixes: Sequence[bytes], depth: int) -> np.ndarray:
        """Begins a call, and returns the slot of each prefix's last token, or `NO_SLOT` where it is not kept.

        Args:
            prefixes: The digests of the tokens that the call needs.
            depth: How many layers it needs of them.
        """
        self._call += 1
        slots = np.full(len(prefixes), NO_SLOT)
        for index, prefix in enumerate(prefixes):
            entry = self._used(prefix)
            if entry and entry.depth >= depth:
                slots[index] = entry.slot
        return slots

    def reserve(self, prefixes: Sequence[bytes]) -> np.ndarray:
        """Returns a slot to write each prefix's last token to, or `NO_SLOT` where there is no room.

        Args:
            prefixes: The digests of tokens that are about to be computed.
        """
        slots = np.full(len(prefixes), NO_SLOT)
        for index, prefix in enumerate(prefixes):
            if entry := self._used(prefix) or self._added(prefix):
                slots[index] = entry.slot
        return slots

    def confirm(self, prefixes: Sequence[bytes], depth: int) -> None:
        """Records that reserved slots are written. Until then none is recalled, so a failed pass leaves no trace.

        Args:
            prefixes: The digests that were given to `reserve`.
            depth: How many layers the pass ran.
        """
        for prefix in prefixes:
            if entry := self._entries.get(prefix):
                entry.depth = max(entry.depth, depth)

    def read(self, module: nn.Module, slots: np.ndarray) -> tuple[Tensor, Tensor]:
        """Returns one layer's keys and values, each kv_heads x tokens x head_dim.

        Args:
            module: The layer's attention module.
            slots: The tokens' slots.
        """
        key, value = self._tensors[module]
        index = torch.as_tensor(slots, device=key.device)
        return key.index_select(0, index).transpose(0, 1), value.index_select(0, index).transpose(0, 1)

    def write(self, module: nn.Module, slots: np.ndarray, key: Tensor, value: Tensor) -> None:
        """Keeps one layer's keys and values.

        Args:
            module: The layer's attention module.
            slots: A slot for each token, or `NO_SLOT` for one that is not to be kept.
            key: The keys, as kv_heads x tokens x head_dim.
            value: The values, likewise.
        """
        tokens = np.flatnonzero(slots != NO_SLOT)
        if len(tokens) == 0:
            return
        if module not in self._tensors:
            self._tensors[module] = self._room_for(key), self._room_for(value)
        source = torch.as_tensor(tokens, device=key.device)
        target = torch.as_tensor(slots[tokens], device=key.device)
        for kept, new in zip(self._tensors[module], (key, value), strict=True):
            by_token = new.transpose(0, 1)
            if len(tokens) < len(slots):
                by_token = by_token.index_select(0, source)
            kept.index_copy_(0, target, by_token)

    def _room_for(self, like: Tensor) -> Tensor:
        kv_heads, _, head_dim = like.shape
        return like.new_empty(self.capacity, kv_heads, head_dim)

    def _used(self, prefix: bytes) -> _Entry | None:
        entry = self._entries.get(prefix)
        if entry:
            entry.last_call = self._call
            self._entries.move_to_end(prefix)
        return entry

    def _added(self, prefix: bytes) -> _Entry | None:
        slot = len(self._entries)
        if slot >= self.capacity:
            oldest = next(iter(self._entries.values()), None)
            if oldest is None or oldest.last_call == self._call:
                return None
            slot = oldest.slot
            self._entries.popitem(last=False)
        self._entries[prefix] = _Entry(slot, depth=0, last_call=self._call)
        return self._entries[prefix]
