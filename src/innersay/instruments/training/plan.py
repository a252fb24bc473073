"""How an adapter is trained."""

import math
from dataclasses import dataclass, replace
from typing import Any

from innersay.common.errors import InputError


@dataclass(frozen=True)
class Lora:
    """A plan to train LoRA on every projection, by AdamW with a short warm-up and a linear decay.

    Attributes:
        rank: The rank of each update.
        alpha: The updates are scaled by alpha / rank.
        rate: The learning rate, before warm-up and decay.
        epochs: The number of passes through the examples.
        batch_size: The answers in one step.
        held_out: The share of groups that only measure the loss.
        shuffle: False keeps the file's order, so that examples which differ in one thing share a batch.
        seed: For the first weights, the held-out groups and the order.
    """

    rank: int
    alpha: float
    rate: float
    epochs: int
    batch_size: int
    held_out: float = 0.1
    shuffle: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        amounts = (self.rank, self.alpha, self.rate, self.epochs, self.batch_size)
        all_positive = all(0 < amount < math.inf for amount in amounts)
        if not (all_positive and 0 <= self.held_out < 1 and self.seed >= 0):
            raise InputError(
                "Rank, alpha, rate, epochs and batch size must be positive, and the held-out share lie from 0 to "
                "under 1. Correct them."
            )


PRESETS = {
    "paper": Lora(rank=64, alpha=128, rate=2e-4, epochs=3, batch_size=8),  # the role-play paper's; the batch is ours
    "quick": Lora(rank=16, alpha=32, rate=1e-3, epochs=1, batch_size=8),
}


def preset(name: str, **changes: Any) -> Lora:
    """Returns a named plan, with some of its fields changed.

    Args:
        name: "paper" or "quick".
        changes: New values for fields of `Lora`. A None leaves the preset's value.
    """
    if name not in PRESETS:
        raise InputError(f"There is no preset {name!r}. Name one of: {', '.join(PRESETS)}.")
    return replace(PRESETS[name], **{key: value for key, value in changes.items() if value is not None})
