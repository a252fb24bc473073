"""From a conversation to text. The template writes the prompt; we write the reasoning and the reply after it.

Templates write a finished conversation otherwise than the prompt that led to it: they drop or rewrite the reasoning,
and Mistral Nemo's even drops the system prompt. So an answered conversation is its own prompt, and then the reply.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from innersay.models.local.template import ChatTemplate, ClosingTurn
from innersay.models.types import Message


@dataclass(frozen=True)
class Writer:
    """Writes one conversation as text.

    Attributes:
        template: The model's chat template.
        turns: The conversation before the closing assistant turn, or all of it if the model speaks next.
        closing: The closing assistant turn, if there is one.
        thinking: Whether the closing turn has reasoning, or is to have it.
        trace: That reasoning, where it is known already.
        folded_system: A system prompt that opens the first turn, and is no part of that turn's own text.
    """

    template: ChatTemplate
    turns: Sequence[Message]
    closing: ClosingTurn | None
    thinking: bool
    trace: str | None
    folded_system: str

    def whole(self) -> str:
        """Returns the whole text. An unanswered conversation ends where the model is to go on."""
        text = self._up_to_answer()
        closing = self.closing
        if closing is None:
            return text
        style = self.template.style
        if closing.calls_tools:
            if style is not None:
                text = text.removesuffix(style.skip)  # a call names its own channel
            return text + closing.text + closing.ending
        if style is not None and self.trace is not None:
            return text + closing.text + style.after_answer + closing.ending
        return text + self.template.before_reply + closing.text + closing.ending

    def prompt(self) -> str:
        """Returns everything before the closing turn, with no reasoning opened that the template does not open."""
        first, *rest = self.turns
        turns = [{**first, "content": self.folded_system + first["content"]}, *rest]
        if self.thinking:
            return self.template.prompt_to_reason(turns)
        return self.template.prompt_to_answer(turns)

    def lead(self) -> str:
        """Returns everything before the first token that we let the model write: with thinking, its reasoning's."""
        text = self.prompt()
        style = self.template.style
        if self.thinking and style is not None and not style.is_open(text):
            return text + style.opening
        return text

    def through_reasoning(self) -> str | None:
        """Returns everything up to and including the marker that ends the reasoning, or None without reasoning."""
        style = self.template.style
        if style is None or self.trace is None:
            return None
        return self.lead() + self.trace + style.before_marker + style.marker

    def _up_to_answer(self) -> str:
        style = self.template.style
        reasoned = self.through_reasoning()
        if style is None or reasoned is None:
            return self.lead()
        return reasoned + style.after_marker
