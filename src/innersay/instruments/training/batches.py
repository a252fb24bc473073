"""Examples as tokens, and the loss on their answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
import torch
from torch import Tensor

from innersay.common.errors import InputError
from innersay.models.local.model import LocalModel

# A batch goes through the model in parts of about this many tokens, so that long examples fit in memory.
TOKENS_A_PASS = 2048


@dataclass(frozen=True)
class Answer:
    tokens: tuple[int, ...]
    start: int  # the loss is on the tokens from here on, the one that ends the turn included
    group: str


def tokenize(model: LocalModel, examples: pl.DataFrame) -> list[Answer]:
    """Each reply gets a sequence of its own, since templates may rewrite earlier turns."""
    answers, checkpoint = [], model.runner.checkpoint
    for turns, group, place in examples.select("messages", "group", "place").rows():
        for end in range(2, len(turns) + 1):
            if (turns[end - 2]["role"], turns[end - 1]["role"]) != ("user", "assistant"):
                continue
            rendered = model.renderer.chat(turns[:end])
            _, stop = rendered.locate("end_of_turn") or (0, len(rendered.tokens))
            tokens = rendered.tokens[:stop] + (checkpoint.stop_tokens[:1] if not model.renderer.has_template else ())
            if checkpoint.context and len(tokens) > checkpoint.context:
                raise InputError(
                    f"{place}: this example takes {len(tokens)} tokens, but {checkpoint.name} has a context of "
                    f"{checkpoint.context}. Shorten or remove it; nothing is cut for you."
                )
            answers.append(Answer(tokens, rendered.reply_start(), group))
    if not answers:
        raise InputError("No example has a reply that follows a user turn. Let user and assistant take turns.")
    return answers


def passes(answers: Sequence[Answer]) -> list[list[Answer]]:
    parts: list[list[Answer]] = []
    for answer in sorted(answers, key=lambda one: -len(one.tokens)):
        if not parts or (len(parts[-1]) + 1) * len(parts[-1][0].tokens) > TOKENS_A_PASS:
            parts.append([])
        parts[-1].append(answer)
    return parts


def answer_tokens(answers: Sequence[Answer]) -> int:
    return sum(len(answer.tokens) - answer.start for answer in answers)


def answer_logits(module: Any, answers: Sequence[Answer]) -> tuple[Tensor, Tensor]:
    """The logits that predict the answers' tokens, and those tokens. Padding follows, so nothing attends to it."""
    width, device = max(len(answer.tokens) for answer in answers) - 1, module.get_input_embeddings().weight.device
    ids = torch.tensor([(*a.tokens[:-1], *[0] * width)[:width] for a in answers], device=device)
    places = [row * width + at for row, a in enumerate(answers) for at in range(a.start - 1, len(a.tokens) - 1)]

    def before_head(_head: Any, inputs: tuple[Tensor, ...]) -> tuple[Tensor]:
        return (inputs[0].flatten(0, 1)[places][None],)

    with module.get_output_embeddings().register_forward_pre_hook(before_head):
        logits = module(input_ids=ids, use_cache=False).logits[0].float()
    return logits, torch.tensor([token for a in answers for token in a.tokens[a.start :]], device=logits.device)


def summed_loss(module: Any, answers: Sequence[Answer]) -> Tensor:
    return torch.nn.functional.cross_entropy(*answer_logits(module, answers), reduction="sum")


@torch.no_grad()
def mean_loss(module: Any, answers: Sequence[Answer]) -> float | None:
    """In nats an answer token."""
    if not answers:
        return None
    return sum(float(summed_loss(module, part)) for part in passes(answers)) / answer_tokens(answers)
