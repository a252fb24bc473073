"""The check of the engine on the user's hardware."""

from innersay.common.documents import Document
from innersay.models.loading import ModelLike
from innersay.models.types import DEFAULT_MODEL
from innersay.workflows.doctor import doctor as examine
from innersay.workflows.keywords import loader_for


def doctor(model: ModelLike = DEFAULT_MODEL) -> Document:
    """Returns the fast path's errors against the plain one, with the rendered prompt, the label tokens and the sites.

    Args:
        model: A local model.
    """
    return examine(loader_for(model, {}))
