"""From a conversation to text, the first step of rendering. The template writes the turns; we write the reasoning."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from innersay.common.errors import InputError
from innersay.models.local.reasoning import style_of
from innersay.models.types import Message, assistant, system, user

# Stands in for a turn's text, to show where the template puts it. Unicode reserves it for a program's own use.
MARK = "\ufdd1"
# Templates that print the date get this one, so that a run gives the same ids tomorrow.
TEMPLATE_DATE = datetime(2025, 1, 1)
_CLOCK = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")
# The template for a model that has none.
TRANSCRIPT = (
    "{% for m in messages %}{% if not loop.first %}{{ '\\n\\n' if m.role == 'user' else '\\n' }}{% endif %}"
    "{{ {'user': 'User: ', 'assistant': 'Assistant: '}.get(m.role, '') + m.content }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '\\nAssistant:' }}{% endif %}"
)


class ChatTemplate:
    """A model's chat template, and what trying it out shows about it.

    Args:
        tokenizer: The model's tokenizer. If it has no template, `TRANSCRIPT` serves.

    Attributes:
        source: The template's Jinja source, with a fixed date in place of the clock.
        style: How the template marks reasoning, if it does.
    """

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        source = tokenizer.get_chat_template() if tokenizer.chat_template else TRANSCRIPT
        self.source = _CLOCK.sub(lambda call: repr(TEMPLATE_DATE.strftime(call[2])), source)
        self.style = style_of(self.source)

    @cached_property
    def folds_system(self) -> bool:
        """Whether the template refuses or drops a system turn, so that its text must open the first user turn."""
        try:
            return MARK not in self.apply([system(MARK), user("Hello")])
        except InputError:
            return True

    @cached_property
    def always_thinks(self) -> bool:
        """Whether the template opens the reasoning even with thinking off."""
        if self.style is None:
            return False
        return self.style.is_open(self.apply([user("Hello")], open_reply=True))

    @cached_property
    def end_of_reply(self) -> str:
        """What the template writes after an assistant's text."""
        return self.apply([user("Hello"), assistant(MARK)]).partition(MARK)[2]

    def apply(self, turns: Sequence[Message], *, open_reply: bool = False, thinking: bool = False) -> str:
        """Returns a conversation as the template writes it.

        Args:
            turns: The conversation.
            open_reply: Whether to add the start of the assistant's next turn.
            thinking: The template's own switch for reasoning, where it has one.
        """
        try:
            return self._tokenizer.apply_chat_template(
                list(turns),
                chat_template=self.source,
                tokenize=False,
                add_generation_prompt=open_reply,
                enable_thinking=thinking,
            )
        except TemplateError as error:
            roles = ", ".join(turn["role"] for turn in turns[-6:])
            raise InputError(
                f"The model's chat template refuses a conversation that ends {roles}: {error}. "
                "Let user and assistant take turns."
            ) from error


@dataclass(frozen=True)
class Writer:
    """Writes one conversation as text. The reasoning is written here, since templates drop or rewrite it.

    Attributes:
        template: The model's chat template.
        answered: Whether the conversation ends with the assistant's turn.
        thinking: Whether the model is to reason.
        trace: The reasoning of the closing turn, where it is known already.
        folded_system: A system prompt that opens the first turn, and is no part of that turn's own text.
    """

    template: ChatTemplate
    answered: bool
    thinking: bool
    trace: str | None
    folded_system: str

    def whole(self, turns: Sequence[Message]) -> str:
        """Returns the whole text. An unanswered conversation ends where the model is to go on.

        Args:
            turns: The conversation.
        """
        style = self.template.style
        reasoned = self.through_reasoning(turns)
        if reasoned is not None and style is not None:
            return reasoned + style.after_marker + self._reply(turns)
        if not self.answered:
            return self.lead(turns)
        if self.template.always_thinks:  # the reply followed an empty trace, which the template omits
            return replace(self, thinking=False).lead(turns) + self._reply(turns)
        return self.template.apply(self._with_folded_system(turns))

    def lead(self, turns: Sequence[Message]) -> str:
        """Returns everything before the first token that the model writes in its closing turn.

        Args:
            turns: The conversation.
        """
        turns = self._with_folded_system(turns)
        if self.answered:
            turns = turns[:-1]
        reasons = self.thinking or self.trace is not None
        text = self.template.apply(turns, open_reply=True, thinking=reasons)

        style = self.template.style
        if style is None:
            return text
        if reasons:
            return text if style.is_open(text) else text + style.opening
        if style.is_open(text):  # an empty trace closes what the template opened
            return text + style.before_marker + style.marker + style.after_marker
        return text + style.skip

    def through_reasoning(self, turns: Sequence[Message]) -> str | None:
        """Returns everything up to and including the marker that ends the reasoning, or None without reasoning.

        Args:
            turns: The conversation.
        """
        style = self.template.style
        if style is None or self.trace is None:
            return None
        return self.lead(turns) + self.trace + style.before_marker + style.marker

    def _reply(self, turns: Sequence[Message]) -> str:
        if not self.answered:
            return ""
        return turns[-1]["content"] + self.template.end_of_reply

    def _with_folded_system(self, turns: Sequence[Message]) -> list[Message]:
        first = {**turns[0], "content": self.folded_system + turns[0]["content"]}
        return [first, *turns[1:]]
