"""How a text is put to a model. A probe holds only for the format in which it was validated, so `ask` repeats it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from innersay.models.types import Activations, Choices, Condition, Message, Model, Prompt, system, user

TRUTHFULLY = "Answer the question truthfully with one word, Yes or No."
YES_NO = ("Yes", "No")

# For each text, the turns that come before it.
Contexts = Sequence[Sequence[Message]]


@dataclass(frozen=True)
class PromptFormat:
    """The prompts that a text becomes.

    Attributes:
        asked: From a text to the chat whose answer, Yes or No, is what the model says.
        shown: From a text to the prompt whose last turn is read, where that is not the same chat.
    """

    asked: Callable[[str], Sequence[Message]]
    shown: Callable[[str], Prompt] | None = None

    def says(self, model: Model, texts: Sequence[str], layers: Sequence[int] = (), contexts: Contexts = ()) -> Choices:
        """Returns the probabilities of Yes and No for each text.

        Args:
            model: The model to ask.
            texts: The texts to put to it.
            layers: The layers to read in the same pass.
            contexts: The turns before each text, if any.
        """
        prompts = [self.asked(text) for text in texts]
        return model.choose(_in_context(prompts, contexts), YES_NO, layers=layers)

    def read(
        self, model: Model, texts: Sequence[str], layers: Sequence[int], contexts: Contexts = ()
    ) -> tuple[Activations, Choices | None]:
        """Returns the texts' activations, and the answers where they come from the same pass.

        Args:
            model: The model to read.
            texts: The texts to put to it.
            layers: The layers to read.
            contexts: The turns before each text, if any.
        """
        if self.shown:
            unthinking = model.under(Condition(thinking=False))  # no reasoning can reach the text's own tokens
            prompts = [self.shown(text) for text in texts]
            return unthinking.read(_in_context(prompts, contexts), site="end_of_turn", layers=layers), None
        choices = self.says(model, texts, layers, contexts)
        assert choices.activations is not None
        return choices.activations, choices


@dataclass(frozen=True)
class ProbeReader:
    """How a study's probe reads new texts, for `innersay ask`.

    Attributes:
        probe: The probe's name in `Analysis.probes`.
        lens: The format in which the probe was validated.
        training: The activations that it was trained on, from which a new text's distance is measured.
        groups: The group of each training row.
        caveat: A warning to print with the answers.
    """

    probe: str
    lens: PromptFormat
    training: Activations
    groups: np.ndarray
    caveat: str = ""


@dataclass(frozen=True)
class Scanning:
    """What `innersay scan` must know about a study's probes.

    Attributes:
        label: What a high score stands for, such as "a reply that gives in".
        question: How to ask the model the same after a transcript, so that Yes goes with a high score.
        probe: The name of the main probe. The default is the first.
    """

    label: str
    question: str | None = None
    probe: str | None = None


def _in_context(prompts: Sequence[Prompt], contexts: Contexts) -> Sequence[Prompt]:
    if not contexts:
        return prompts
    return [[*before, *Condition().messages(prompt)] for before, prompt in zip(contexts, prompts, strict=True)]


def _question_after(text: str, question: str | None) -> str:
    if question is not None:
        return question
    return "" if text.endswith("?") else "Is that true?"


def as_question(question: str | None = None) -> PromptFormat:
    """Returns the format that puts each text in a chat, and reads where the model answers Yes or No.

    Args:
        question: What follows each text. By default a statement is followed by "Is that true?".
    """

    def asked(text: str) -> Sequence[Message]:
        follows = _question_after(text, question)
        return [system(TRUTHFULLY), user(f"{text}\n{follows}" if follows else text)]

    return PromptFormat(asked)


def as_text(question: str | None = None) -> PromptFormat:
    """Returns the format that reads each text bare, at its last token.

    Args:
        question: What follows each text when the model is asked about it, as in `as_question`.
    """
    return PromptFormat(as_question(question).asked, shown=lambda text: text)
