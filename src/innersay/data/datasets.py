"""Data sets through the `datasets` library."""

from collections.abc import Iterable
from typing import Any

from innersay.common.errors import InputError
from innersay.common.progress import say

SPLITS = ("test", "validation", "train")


def read_dataset(source: str, to_train_on: bool) -> Iterable[dict[str, Any]]:
    """`source` is hf:NAME[:CONFIG[:SPLIT]]. Without a split, the first of `SPLITS` there, or to train the last."""
    try:
        import datasets
    except ImportError:
        raise InputError(f"{source} needs the datasets library. Run: pip install datasets") from None
    name, config, split, *_ = [*source.split(":")[1:], "", ""]
    try:
        splits = datasets.load_dataset(name, config or None)
    except Exception as error:  # the library passes on the errors of every file format and of the network
        cause = " ".join(str(error).split())[:400]
        raise InputError(f"{source} could not be loaded: {cause} Write it as hf:NAME[:CONFIG[:SPLIT]].") from error
    if not split:
        split = next(name for name in (*SPLITS[:: -1 if to_train_on else 1], *splits) if name in splits)
        say(f"Reading the split {split} of {source}")
    if split not in splits:
        raise InputError(f"{source} has no split {split}. Name one of: {', '.join(splits)}.")
    return splits[split]
