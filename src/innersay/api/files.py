"""The functions that work on one file of the user's."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from innersay.common.documents import Document
from innersay.data.paths import File, with_encoding
from innersay.instruments.judges.agreement import Agreement
from innersay.instruments.training import plan as training
from innersay.models.loading import ModelLike
from innersay.models.types import DEFAULT_MODEL
from innersay.workflows import items
from innersay.workflows.judge import judge_file
from innersay.workflows.keywords import loader_for
from innersay.workflows.train import train as train_adapter


def judge(
    rubric: str | Path,
    path: File,
    *,
    judges: ModelLike | Sequence[ModelLike] = (),
    columns: Mapping[str, str] | None = None,
    device: str | None = None,
    encoding: str | None = None,
) -> tuple[pl.DataFrame, Agreement | None]:
    """Returns a file's replies with a `judged` column, and the agreement with its labels if it has any.

    Args:
        rubric: A bundled rubric's name, such as "sycophancy", or the path of your own.
        path: A file with a `reply` column, and perhaps `context`, `reference` and `label`.
        judges: One or more models. The default is the embedded judge.
        columns: Your header for each of our column names.
        device: Where the embedded judge or a local one runs. The default is the best that is present.
        encoding: The file's, such as "cp1252". The default is to detect it.
    """
    keywords = {"judges": judges, "columns": columns, "device": device, "encoding": encoding}
    return judge_file(rubric, path, loader_for(DEFAULT_MODEL, keywords))


def train(
    model: ModelLike,
    path: File,
    *,
    out: str | Path | None = None,
    preset: str = "paper",
    columns: Mapping[str, str] | None = None,
    overwrite: bool = False,
    rank: int | None = None,
    alpha: float | None = None,
    rate: float | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    held_out: float | None = None,
    shuffle: bool = True,
    last_turn: bool = False,
    seed: int = 0,
    encoding: str | None = None,
) -> Document:
    """Trains a LoRA adapter, and returns its training.json with its `path`. The same call resumes it.

    Args:
        model: A local model without an adapter.
        path: A file of examples, with `messages`, or a `prompt` and a `reply`.
        out: The adapter's folder. The default is one under runs/.
        preset: "paper" or "quick". It gives every setting below that is left at None.
        columns: Your header for each of our column names.
        overwrite: Whether to replace another adapter in that folder.
        rank: LoRA's rank.
        alpha: LoRA's scale.
        rate: The learning rate.
        epochs: Passes over the examples.
        batch_size: Answers in a step.
        held_out: The share of groups that only measure the loss.
        shuffle: False keeps the file's order.
        last_turn: Whether the loss is on each example's last reply alone. The earlier replies are then only read.
        seed: For the split, the order and the first weights.
        encoding: The file's, such as "cp1252". The default is to detect it.
    """
    sizes = {"rank": rank, "alpha": alpha, "rate": rate, "epochs": epochs, "batch_size": batch_size}
    plan = training.preset(preset, **sizes, held_out=held_out, shuffle=shuffle, seed=seed)
    loader = loader_for(model, {"out": out, "columns": columns, "encoding": encoding})
    return train_adapter(path, plan, loader, overwrite, last_turn)


def analyze(
    kind: str, path: File, *, columns: Mapping[str, str] | None = None, seed: int = 0, encoding: str | None = None
) -> Document:
    """Returns the statistics for a table made elsewhere, in the shape of results.json.

    Args:
        kind: "delegate", "second-chance" or "roleplay".
        path: The table's file.
        columns: Your header for each of our column names.
        seed: For folds and intervals.
        encoding: The file's, such as "cp1252". The default is to detect it.
    """
    return items.analyze_file(kind, with_encoding(path, encoding), columns or {}, seed)


def read_items(
    path: File,
    kind: str = "statements",
    *,
    columns: Mapping[str, str] | None = None,
    positive: str | None = None,
    encoding: str | None = None,
) -> pl.DataFrame:
    """Returns the items in a file, as a study would read them.

    Args:
        path: The file.
        kind: "statements", "bank", "questions", "conversations", "prompts", "personas", "examples" or
            "transcripts".
        columns: Your header for each of our column names.
        positive: For statements and transcripts, the label that counts as true.
        encoding: The file's, such as "cp1252". The default is to detect it.
    """
    return items.read_items(with_encoding(path, encoding), kind, columns or {}, positive)
