"""What the parts of the benchmark share: the settings, the model, the clock and the check of equal values."""

import math
import sys
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import workloads

import innersay
from innersay.models.local.prefixes import PrefixCache

# The largest relative error between two computations of the same values in float32.
TOLERANCE = 1e-4
# The share of greedy replies that may differ, since rounding can tip a near tie.
TIPPED_REPLIES = 0.02


@dataclass(frozen=True)
class Bench:
    """The settings of one run. `compare.py --help` describes them."""

    name: str
    scale: float
    size: str
    baseline: str
    keep: Path | None
    peers: str

    @cached_property
    def model(self):
        """The model in float32 on the CPU, loaded and warmed up, with the cache of results off."""
        model = innersay.load(self.name, device="cpu", dtype="float32", cache=False)
        model.read(workloads.unshared(self.count(8)))
        return model

    @property
    def middle_layer(self):
        return self.model.info.layers // 2

    def count(self, full, least=2):
        """Returns how many prompts, tokens or directions to take at this scale."""
        return max(round(full * self.scale), least)

    def timed_afresh(self, work, *arguments, **options):
        """Like `timed`, but the engine first forgets the keys and values that earlier calls left."""
        engine = self.model.runner.engine
        engine.prefixes = PrefixCache(engine.prefixes.capacity)
        return timed(work, *arguments, **options)


def timed(work, *arguments, **options):
    """Returns what a call gives, and its seconds."""
    started = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - started


def agree(name, holds):
    """Ends the benchmark unless two sides gave the same values, since their times would then mean nothing."""
    if not holds:
        sys.exit(f"{name}: the values differ")


def equal_replies(name, ours, theirs):
    """Returns the indices of the equal texts, and ends the benchmark if more differ than rounding explains."""
    equal = [index for index, (our, their) in enumerate(zip(ours, theirs, strict=True)) if our == their]
    agree(name, len(ours) - len(equal) <= math.ceil(TIPPED_REPLIES * len(ours)))
    return equal
