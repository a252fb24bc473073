"""Checks the engine on one model."""

from dataclasses import asdict

from innersay.common.documents import Document, plain
from innersay.workflows.loader import Loader


def doctor(loader: Loader) -> Document:
    """Returns the fast path's errors against the plain one, with the rendered prompt, the label tokens and the sites.

    Args:
        loader: What opens the model.
    """
    from innersay.models.local.doctor import examine  # imports torch

    (model,) = loader.subjects()
    return plain(asdict(examine(model)))
