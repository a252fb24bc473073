"""Trains an adapter on a file of examples."""

from pathlib import Path

from innersay.common.atomic import write_atomically
from innersay.common.documents import Document
from innersay.data.columns import check_column_names
from innersay.data.examples import COLUMNS, read_examples
from innersay.data.frames import is_saved_frame
from innersay.data.paths import File, with_encoding
from innersay.instruments.training.plan import Lora
from innersay.store.folder import input_file
from innersay.workflows.loader import Loader


def train(path: File, plan: Lora, loader: Loader, overwrite: bool, last_turn: bool) -> Document:
    """Trains a LoRA adapter, and returns its training.json with its `path`.

    Args:
        path: The file of examples.
        plan: How to train.
        loader: What opens the model. Its spec names the adapter's folder and the file's columns.
        overwrite: Whether another adapter in that folder may be replaced.
        last_turn: Whether the loss is on each example's last reply alone.
    """
    spec = loader.spec
    check_column_names(spec.columns, COLUMNS)
    file = with_encoding(path, spec.encoding)
    examples = read_examples([file], spec.columns)
    from innersay.instruments.training.lora import train_lora  # imports torch, so the file is read first

    (model,) = loader.subjects()
    folder = Path(spec.out or Path("runs", f"adapter-{Path(file).stem}")).expanduser()
    record = train_lora(model, examples, folder, plan, overwrite, last_turn)
    if is_saved_frame(file):
        write_atomically(folder / input_file(file), Path(file).read_bytes())
    return record | {"path": str(folder)}
