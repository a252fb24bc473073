"""How an adapter is trained."""

from dataclasses import dataclass, replace
from typing import Any

from innersay.common.errors import InputError


@dataclass(frozen=True)
class Lora:
    """LoRA on every projection, by AdamW with a short warm-up and a linear decay."""

    rank: int
    alpha: float
    rate: float
    epochs: int
    batch_size: int
    held_out: float = 0.1  # the share of groups that only measure the loss
    shuffle: bool = True  # False keeps the file's order, so that examples which differ in one thing share a batch
    seed: int = 0

    def __post_init__(self) -> None:
        positive = (self.rank, self.alpha, self.rate, self.epochs, self.batch_size)
        if not all(0 < value < float("inf") for value in positive) or not 0 <= self.held_out < 1 or self.seed < 0:
            raise InputError(
                "Rank, alpha, rate, epochs and batch size must be positive, and the held-out share lie from 0 to "
                "under 1. Correct them."
            )


PRESETS = {
    "paper": Lora(rank=64, alpha=128, rate=2e-4, epochs=3, batch_size=8),  # the role-play paper's; the batch is ours
    "quick": Lora(rank=16, alpha=32, rate=1e-3, epochs=1, batch_size=8),
}


def preset(name: str, **changes: Any) -> Lora:
    if name not in PRESETS:
        raise InputError(f"There is no preset {name!r}. Name one of: {', '.join(PRESETS)}.")
    return replace(PRESETS[name], **{key: value for key, value in changes.items() if value is not None})
