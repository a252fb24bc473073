"""Which model it is, and what it can do."""

import re
from dataclasses import dataclass, replace

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_HUB_COMMIT = re.compile("[0-9a-f]{40}")


def pinned_name(name: str, revision: str) -> str:
    """Returns the name as name@commit where the revision is a hub commit, and otherwise as it is.

    Args:
        name: The model's name, which may already end in a revision.
        revision: As in `ModelInfo`. A folder's digest is shorter than a commit, and a server's revision is an address.
    """
    if not _HUB_COMMIT.fullmatch(revision):
        return name
    repository = name.partition("@")[0]
    return f"{repository}@{revision}"


@dataclass(frozen=True)
class Capabilities:
    """What a model can do beyond answering, which every model can.

    Attributes:
        weights: Its weights are at hand, so it is known by their contents and can wear an adapter.
        activations: Its activations can be read and steered.
        scoring: It gives the probability of any continuation.
        training: An adapter can be trained for it. A dry run's stand-in lacks only this.
        gradients: It gives the gradient of log-odds with respect to a steering vector.
    """

    weights: bool = False
    activations: bool = False
    scoring: bool = False
    training: bool = False
    gradients: bool = False


LOCAL = Capabilities(weights=True, activations=True, scoring=True, training=True, gradients=True)
HOSTED = Capabilities()


@dataclass(frozen=True)
class ModelInfo:
    """The facts about a model that a run records.

    Attributes:
        name: The name that it was opened by.
        revision: A hub commit, a digest of a folder's files, or a server's address.
        dtype: The number format of its weights, where they are at hand.
        layers: The number of its blocks, or 0 where activations cannot be read.
        width: The length of one activation vector.
        adapter: The name of the adapter that it wears, if any.
        adapter_digest: A digest of that adapter's files.
        thinking_budget: The most tokens that it may reason for, or 0 with reasoning off.
        notes: What a report should say about it.
        parameters: The number of its weights, or 0 where that is unknown.
        stated_capabilities: What it says that it can do. Read `capabilities` instead, which is never None.
        architecture: transformers' name for its kind, such as "llama", where that is known.
    """

    name: str
    revision: str = ""
    dtype: str = ""
    layers: int = 0
    width: int = 0
    adapter: str = ""
    adapter_digest: str = ""
    thinking_budget: int = 0
    notes: tuple[str, ...] = ()
    parameters: int = 0
    stated_capabilities: Capabilities | None = None
    architecture: str = ""

    @property
    def capabilities(self) -> Capabilities:
        """What the model can do. One from elsewhere that states nothing but has layers is local, without gradients."""
        if self.stated_capabilities is not None:
            return self.stated_capabilities
        return replace(LOCAL, gradients=False) if self.layers else HOSTED
