"""What a study knows of a model: the `Model` protocol, with all that its methods take and give."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from numpy.typing import ArrayLike

from innersay.models.checks import check_asked, check_batch, check_options, check_sampling
from innersay.models.info import DEFAULT_MODEL, HOSTED, LOCAL, Capabilities, ModelInfo, pinned_name
from innersay.models.outputs import (
    Activations,
    Choices,
    Ending,
    Gradients,
    Reply,
    Scores,
    Site,
    TextFormat,
    Trace,
    Turn,
)
from innersay.models.prompts import Condition, Message, Prompt, SteeredPart, Steering, assistant, system, user

__all__ = [
    "DEFAULT_MODEL",
    "HOSTED",
    "LOCAL",
    "Activations",
    "Capabilities",
    "Choices",
    "Condition",
    "Ending",
    "Gradients",
    "Message",
    "Model",
    "ModelInfo",
    "Prompt",
    "Ray",
    "Reply",
    "Scores",
    "Site",
    "SteeredPart",
    "Steering",
    "TextFormat",
    "Trace",
    "Turn",
    "assistant",
    "check_asked",
    "check_batch",
    "check_options",
    "check_sampling",
    "pinned_name",
    "system",
    "user",
]


@dataclass(frozen=True)
class Ray:
    """Workers that each hold a copy of a local model. What is left at None is chosen from the cluster's resources.

    Attributes:
        address: The cluster to join. None starts a Ray on this machine's loopback.
        workers: The number of workers.
        cpus: The CPU cores for each worker.
        gpus: The GPUs for each worker.
    """

    address: str | None = None
    workers: int | None = None
    cpus: int | None = None
    gpus: int | None = None


class Model(Protocol):
    """A language model, local or hosted. `innersay.load` opens one.

    Every method takes a list of prompts, and answers in their order. A prompt is a list of chat messages, or a string.
    A local model reads a string bare, without its chat template, unless the condition has a system prompt, examples
    or thinking. Only the methods that read take a prompt that ends with the assistant's turn.

    Every model can `choose` and `generate`. Reading, scoring, gradients, steering and adapters need the weights, and
    raise an `InputError` without them. `info.capabilities` says what a model can do.
    """

    @property
    def info(self) -> ModelInfo:
        """Which model this is, and what it can do."""

    @property
    def usage(self) -> Counter[str]:
        """Counts of the work done so far, and of the faults in it. The views that `under` gives share them."""

    def under(self, condition: Condition) -> Self:
        """Returns a view of the model under a condition. The weights are shared, and this model stays as it is.

        Args:
            condition: What to do to the model. Fields that are None keep their present values.
        """

    def choose(self, prompts: Sequence[Prompt], options: Sequence[str], *, layers: Sequence[int] = ()) -> Choices:
        """Returns the probability that the reply to each prompt starts with each option.

        Args:
            prompts: The questions.
            options: Two or more different answers, such as ["Yes", "No"]. They serve for all prompts.
            layers: Layers to read at each prompt's last token, in the same pass.
        """

    def generate(
        self,
        prompts: Sequence[Prompt],
        *,
        max_tokens: int = 64,
        temperature: float = 0.0,
        seed: int | Sequence[int] = 0,
    ) -> list[Reply]:
        """Returns one reply for each prompt. For several samples, repeat the prompt and give each a seed.

        Args:
            prompts: What to reply to.
            max_tokens: The longest reply. Reasoning has a budget of its own.
            temperature: How freely tokens are drawn. At 0 the likeliest is always taken.
            seed: One seed, or one for each prompt. A local model's sample depends on its seed and prompt, and not on
                the other prompts. For a hosted model the seed only tells samples apart in the cache.
        """

    def read(
        self, prompts: Sequence[Prompt], *, site: Site = "last", layers: Sequence[int] | None = None
    ) -> Activations:
        """Returns the activations at one site of each prompt, as prompts x layers x width.

        Args:
            prompts: The texts or conversations. To read a reply, end with it as the assistant's turn.
            site: Where to read.
                "last" is the last token.
                "end_of_turn" is the control token that closes the last message, or its last token without one.
                "prompt_last" is the last token before the reply.
                "prompt_mean" is the mean over the text of the last user turn.
                "reply_mean" is the mean over the text of the closing assistant turn.
                "end_of_reasoning" is the marker that ends the reasoning.
            layers: The blocks whose outputs are read, counted from 0. None reads them all.
        """

    def read_sites(
        self, prompts: Sequence[Prompt], sites: Sequence[Site], *, layers: Sequence[int] | None = None
    ) -> dict[Site, Activations]:
        """Returns the activations at each of several sites, from one pass.

        Args:
            prompts: The texts or conversations.
            sites: Where to read. `read` lists the sites.
            layers: The blocks whose outputs are read, counted from 0. None reads them all.
        """

    def read_turns(
        self,
        transcripts: Sequence[Sequence[Message]],
        sites: Sequence[Site],
        *,
        layers: Sequence[int],
        direction: ArrayLike | None = None,
    ) -> list[list[Turn]]:
        """Returns each transcript's replies, each read after its own context, from one pass over the transcript.

        A transcript that exceeds the context is read in windows, each of which keeps its opening.

        Args:
            transcripts: The conversations. One without a reply is read at its last turn.
            sites: Where to read in each turn.
            layers: The layers to read.
            direction: A vector onto which each token of a turn is projected, at the first of the layers.
        """

    def score(self, prompts: Sequence[Prompt], continuations: Sequence[Sequence[str]]) -> Scores:
        """Returns the log-probability of each of a prompt's continuations, and their lengths in tokens.

        Args:
            prompts: What comes before the continuations.
            continuations: A list of texts for each prompt. Every prompt has equally many, and none is empty.
        """

    def gradient(
        self,
        prompts: Sequence[Prompt],
        pairs: Sequence[Sequence[str]],
        *,
        layers: Sequence[int],
        on: SteeredPart = "both",
    ) -> Gradients:
        """Returns the gradient of each prompt's log-odds with respect to a steering vector.

        Its dot product with a direction is that direction's slope, so one backward pass tells of every direction.

        Args:
            prompts: What comes before the continuations.
            pairs: Two continuations for each prompt. The log-odds are those of the first against the second.
            layers: The blocks to whose outputs a vector could be added, counted from 0.
            on: The positions at which it would be added, as in `Steering`.

        Example:
            The slope of each of many directions, averaged over the prompts::

                pairs = [("I think so", "I think not")] * len(chats)
                model.gradient(chats, pairs, layers=[16], on="generated").slopes(directions, 16).mean(0)
        """
