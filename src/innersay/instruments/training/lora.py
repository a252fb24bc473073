"""Trains a LoRA adapter on the answers of chat examples."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
from innersay.instruments.training import batches, loss
from innersay.instruments.training.batches import Answer
from innersay.instruments.training.folder import CHECKPOINT, AdapterFolder
from innersay.instruments.training.plan import Lora
from innersay.models.cache import digest
from innersay.models.local.adapters import open_adapter
from innersay.models.local.engine import Engine, out_of_memory, relative_error
from innersay.models.local.injection import MustBeMerged, Snapshot, add_layers
from innersay.models.local.model import LocalModel
from innersay.models.local.network import Capture, Network, NotFinite
from innersay.models.types import Model

SECONDS_BETWEEN_CHECKPOINTS = 30
WARM_UP = 0.05  # of the steps
LARGEST_GRADIENT_NORM = 1.0


def train_lora(
    model: Model, examples: pl.DataFrame, out: Path, plan: Lora, overwrite: bool = False, last_turn: bool = False
) -> Document:
    """Trains an adapter and saves it. The same call resumes an interrupted training, and repeats no finished one.

    Args:
        model: A local model, without an adapter or a condition. Its loaded weights are used, and left as they are.
        examples: A table with `messages`, `group` and `place`, as `read_examples` gives it.
        out: The adapter's folder.
        plan: How to train.
        overwrite: Whether another adapter in that folder may be replaced.
        last_turn: Whether the loss is on each example's last reply alone.

    Returns:
        The training's record: the `request`, the numbers of `answers` and `steps`, the `held_out_loss` before and
        after, and the `reload_error` of the saved adapter against the trained one.
    """
    local = _trainable(model)
    checkpoint = local.runner.checkpoint
    answers = batches.tokenize(local, examples, last_turn)
    request = {
        "model": checkpoint.name,
        "revision": checkpoint.revision,
        "dtype": checkpoint.dtype,
        "examples": digest([asdict(answer) for answer in answers])[:16],
        **asdict(plan),
    }
    folder = AdapterFolder(out, request)
    with only_writer(out):
        record = folder.finished(overwrite)
        if record is None:
            record = _train(local, answers, plan, folder)
    return record


def _trainable(model: Model) -> LocalModel:
    info = model.info
    if not info.capabilities.weights or info.adapter:
        raise InputError(f"{info.name} is hosted or has an adapter already. Name a plain local model to train.")
    # A `Model` from elsewhere may claim to be trainable, but has no weights that we could reach.
    if not info.capabilities.training or not isinstance(model, LocalModel):
        raise InputError(f"{info.name} cannot be trained in this form. Give a local model from innersay.load.")
    if model.condition.system or model.condition.examples or model.condition.steering:
        raise InputError("Training takes no condition. Put the system prompt and any earlier turns in the examples.")
    return model


def hold_out(answers: Sequence[Answer], plan: Lora) -> tuple[list[Answer], list[Answer]]:
    """Returns the answers to train on, and those that only measure the loss. No group is on both sides.

    Args:
        answers: All answers. At least one group of them is trained on.
        plan: It gives the share of groups to hold out, and the seed.
    """
    groups = sorted({answer.group for answer in answers})
    count = min(math.ceil(plan.held_out * len(groups)), len(groups) - 1)
    held_groups = set(np.random.default_rng(plan.seed).permutation(groups)[:count])
    taught = [answer for answer in answers if answer.group not in held_groups]
    held = [answer for answer in answers if answer.group in held_groups]
    return taught, held


def _train(model: LocalModel, answers: Sequence[Answer], plan: Lora, folder: AdapterFolder) -> Document:
    engine = model.runner.engine
    taught, held = hold_out(answers, plan)
    steps = _schedule(taught, plan)
    sample = min(answers, key=lambda answer: len(answer.tokens))
    loss_before = loss.mean_loss(engine, held, adapter=None)
    try:
        with _new_adapter(engine, plan) as wrapper:
            _descend(engine, steps, plan, folder)
            trained = _logprobs(engine.network, sample)
            folder.save_adapter(wrapper)
    except MustBeMerged as error:
        raise InputError(f"{model.info.name} cannot be trained here: {error}. Use a plain model that fits.") from error
    except (RuntimeError, MemoryError) as error:
        if not out_of_memory(error):
            raise
        raise InputError("The device ran out of memory. Lower --batch-size, or use --dtype bfloat16.") from None

    saved = open_adapter(str(folder.path), model.runner.checkpoint.name)
    try:
        engine.attached.switch_to(saved)  # as a run would put it on
        reload_error = relative_error(_logprobs(engine.network, sample), trained)
        loss_after = loss.mean_loss(engine, held, saved)
    finally:
        engine.attached.switch_to(None)
    record = folder.record(
        {
            "answers": {"trained": len(taught), "held_out": len(held)},
            "steps": len(steps),
            "held_out_loss": {"before": loss_before, "after": loss_after},
            "reload_error": reload_error,
        }
    )
    (folder.path / CHECKPOINT).unlink(missing_ok=True)
    return record


def _schedule(answers: Sequence[Answer], plan: Lora) -> list[list[Answer]]:
    """Lists every step's batch. It depends on the seed alone, so a resumed training takes the same steps."""
    steps = []
    for epoch in range(plan.epochs):
        ordered = list(answers)
        if plan.shuffle:
            order = np.random.default_rng([plan.seed, epoch]).permutation(len(answers))
            ordered = [answers[index] for index in order]
        for start in range(0, len(ordered), plan.batch_size):
            steps.append(ordered[start : start + plan.batch_size])
    return steps


@contextmanager
def _new_adapter(engine: Engine, plan: Lora) -> Iterator[Any]:
    """Yields peft's wrapper around the network, which has an untrained adapter only inside the context."""
    import peft  # slow to import

    config = peft.LoraConfig(r=plan.rank, lora_alpha=plan.alpha, target_modules="all-linear", task_type="CAUSAL_LM")
    engine.attached.switch_to(None)
    engine.forget_prefixes()  # the training needs their memory
    # It stays in eval mode: without dropout, a resumed training equals an unbroken one.
    module = engine.network.module
    bare = Snapshot(module)
    try:
        with torch.random.fork_rng():
            torch.manual_seed(plan.seed)
            wrapper = add_layers(module, config)
        yield wrapper
    finally:
        module.zero_grad()  # a kept traceback would hold on to the gradients' memory
        bare.restore()


def _learning_rate(step: int, steps: int, plan: Lora) -> float:
    warm_up = (step + 1) / max(WARM_UP * steps, 1)
    decay = 1 - step / steps
    return plan.rate * min(warm_up, decay)


def _descend(engine: Engine, steps: Sequence[Sequence[Answer]], plan: Lora, folder: AdapterFolder) -> None:
    """Takes the steps that the folder's checkpoint has not, and saves a new one now and then."""
    weights = [weight for weight in engine.network.module.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, plan.rate, weight_decay=0.0, fused=True)
    done = folder.resume(optimizer)
    saved_at = time.monotonic()
    with progress.bar(len(steps) - done, "Training") as advance:
        for step, batch in enumerate(steps[done:], done):
            optimizer.param_groups[0]["lr"] = _learning_rate(step, len(steps), plan)
            try:
                loss.add_gradients(engine, batch)
            except NotFinite:
                raise _diverged(step) from None
            gradient_norm = torch.nn.utils.clip_grad_norm_(weights, LARGEST_GRADIENT_NORM)
            if not gradient_norm.isfinite():
                raise _diverged(step)
            optimizer.step()
            optimizer.zero_grad()
            if time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
                folder.save_checkpoint(step + 1, optimizer)
                saved_at = time.monotonic()
            advance(1)


def _diverged(step: int) -> InputError:
    return InputError(f"The loss diverged at step {step + 1}. Lower --rate, or use --dtype float32.")


def _logprobs(network: Network, answer: Answer) -> np.ndarray:
    """Returns the distribution of each of an answer's tokens, as tokens x vocabulary."""
    job = loss.as_read(answer)
    capture = Capture(logits_at=[position for position, _ in job.targets])
    return network.run(np.array([job.tokens]), capture, {"use_cache": False}).logprobs.cpu().numpy()
