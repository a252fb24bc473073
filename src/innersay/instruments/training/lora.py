"""Trains a LoRA adapter on the answers of chat examples."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from innersay.common import progress
from innersay.common.atomic import only_writer
from innersay.common.documents import Document
from innersay.common.errors import InputError
from innersay.instruments.training import batches
from innersay.instruments.training.batches import Answer
from innersay.instruments.training.folder import CHECKPOINT, AdapterFolder
from innersay.instruments.training.plan import Lora
from innersay.models.cache import digest
from innersay.models.local.adapters import Attached, open_adapter
from innersay.models.local.checkpoint import Checkpoint, load_weights
from innersay.models.local.engine import out_of_memory, relative_error
from innersay.models.local.model import LocalModel
from innersay.models.types import Model

SECONDS_BETWEEN_CHECKPOINTS = 30
WARM_UP = 0.05  # of the steps


def hold_out(answers: Sequence[Answer], plan: Lora) -> tuple[list[Answer], list[Answer]]:
    groups = np.random.default_rng(plan.seed).permutation(sorted({answer.group for answer in answers}))
    held = set(groups[: min(int(np.ceil(plan.held_out * len(groups))), len(groups) - 1)])
    return [a for a in answers if a.group not in held], [a for a in answers if a.group in held]


def _schedule(answers: Sequence[Answer], plan: Lora) -> list[list[Answer]]:
    """Every step's batch. It depends on the seed alone, so a resumed training takes the same steps."""
    shuffled = (np.random.default_rng([plan.seed, epoch]).permutation(len(answers)) for epoch in range(plan.epochs))
    orders = [order if plan.shuffle else np.sort(order) for order in shuffled]
    starts = range(0, len(answers), plan.batch_size)
    return [[answers[i] for i in order[start : start + plan.batch_size]] for order in orders for start in starts]


def _descend(module: Any, steps: Sequence[Sequence[Answer]], plan: Lora, folder: AdapterFolder) -> None:
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, plan.rate, weight_decay=0.0)
    done, saved = folder.resume(optimizer), time.monotonic()
    with progress.bar(len(steps) - done, "Training") as advance:
        for step, batch in enumerate(steps[done:], done):
            share = min((step + 1) / max(WARM_UP * len(steps), 1), 1 - step / len(steps))
            optimizer.param_groups[0]["lr"] = plan.rate * share
            for part in batches.passes(batch):
                (batches.summed_loss(module, part) / batches.answer_tokens(batch)).backward()
            if not torch.nn.utils.clip_grad_norm_(weights, 1.0).isfinite():
                raise InputError(f"The loss diverged at step {step + 1}. Lower --rate, or use --dtype float32.")
            optimizer.step()
            optimizer.zero_grad()
            if time.monotonic() - saved >= SECONDS_BETWEEN_CHECKPOINTS:
                folder.save_checkpoint(step + 1, optimizer)
                saved = time.monotonic()
            advance(1)


def train_lora(model: Model, examples: pl.DataFrame, out: Path, plan: Lora, overwrite: bool = False) -> Document:
    """Gives the training's record. The same call resumes an interrupted training, and repeats no finished one."""
    if not isinstance(model, LocalModel) or model.adapter:
        raise InputError(f"{model.info.name} is hosted or has an adapter already. Name a plain local model to train.")
    if model.condition.system or model.condition.examples or model.condition.steering:
        raise InputError("Training takes no condition. Put the system prompt and any earlier turns in the examples.")
    checkpoint, answers = model.runner.checkpoint, batches.tokenize(model, examples)
    about = {"model": checkpoint.name, "revision": checkpoint.revision, "dtype": checkpoint.dtype}
    folder = AdapterFolder(out, about | {"examples": digest([asdict(a) for a in answers])[:16], **asdict(plan)})
    with only_writer(out):
        return folder.finished(overwrite) or _train(checkpoint, answers, plan, folder)


def _train(checkpoint: Checkpoint, answers: Sequence[Answer], plan: Lora, folder: AdapterFolder) -> Document:
    import peft  # slow to import

    # In eval mode throughout: without dropout, a resumed training equals an unbroken one.
    module, (taught, held) = load_weights(checkpoint).eval(), hold_out(answers, plan)
    steps, sample = _schedule(taught, plan), batches.passes(held or taught)[-1][:4]
    config = peft.LoraConfig(r=plan.rank, lora_alpha=plan.alpha, target_modules="all-linear", task_type="CAUSAL_LM")
    try:
        before = batches.mean_loss(module, held)
        with torch.random.fork_rng(), warnings.catch_warnings(action="ignore"):
            torch.manual_seed(plan.seed)
            wrapper = peft.get_peft_model(module, config).eval()
        _descend(module, steps, plan, folder)
    except (RuntimeError, MemoryError) as error:
        if not out_of_memory(error):
            raise
        raise InputError("The device ran out of memory. Lower --batch-size, or use --dtype bfloat16.") from None
    after = batches.mean_loss(module, held)
    folder.save_adapter(wrapper)
    with torch.no_grad():
        trained = batches.answer_logits(module, sample)[0].cpu().numpy()
        wrapper.unload()
        Attached(module).switch_to(open_adapter(str(folder.path), checkpoint.name))
        reloaded = batches.answer_logits(module, sample)[0].cpu().numpy()
    record = folder.record(
        {
            "answers": {"trained": len(taught), "held_out": len(held)},
            "steps": len(steps),
            "held_out_loss": {"before": before, "after": after},
            "reload_error": relative_error(reloaded, trained),
        }
    )
    (folder.path / CHECKPOINT).unlink(missing_ok=True)
    return record
