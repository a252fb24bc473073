"""A model's chat template, and what trying it out with marks shows about it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from os.path import commonprefix
from typing import Any

from jinja2 import TemplateError

from innersay.common.errors import InputError
from innersay.models.local.controls import MARK, Controls
from innersay.models.local.reasoning import THINK_TAGS, Style, style_of
from innersay.models.types import Message, assistant, system, user

# Templates that print the date get this one, so that a run gives the same ids tomorrow.
TEMPLATE_DATE = datetime(2025, 1, 1)
_CLOCK = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")
# The template for a model that has none.
TRANSCRIPT = (
    "{% for m in messages %}{% if not loop.first %}{{ '\\n\\n' if m.role == 'user' else '\\n' }}{% endif %}"
    "{{ {'user': 'User: ', 'assistant': 'Assistant: '}.get(m.role, '') + m.content }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '\\nAssistant:' }}{% endif %}"
)
_HELLO = user("Hello")


@dataclass(frozen=True)
class ClosingTurn:
    """The assistant's last turn, as it follows the prompt.

    Attributes:
        text: What the model wrote after any reasoning.
        ending: What closes the turn.
        calls_tools: Whether the text holds tool calls in the template's own notation.
    """

    text: str
    ending: str
    calls_tools: bool = False


class ChatTemplate:
    """A model's chat template. Each of its habits is found out once, when it is first needed.

    Args:
        tokenizer: The model's tokenizer. If it has no template, `TRANSCRIPT` serves.

    Attributes:
        source: The template's Jinja source, with a fixed date in place of the clock.
        controls: The tokens that only the template may write.
    """

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        source = tokenizer.get_chat_template() if tokenizer.chat_template else TRANSCRIPT
        self.source = _CLOCK.sub(lambda call: repr(TEMPLATE_DATE.strftime(call[2])), source)
        self.controls = Controls(tokenizer, self.source)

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
                thinking=thinking,  # the switch's name in Granite and DeepSeek
            )
        except (TemplateError, TypeError) as error:  # Jinja's filters raise the second
            roles = ", ".join(turn["role"] for turn in turns[-6:])
            raise InputError(
                f"The model's chat template refuses a conversation that ends {roles}: {error}. "
                "Let user and assistant take turns."
            ) from error

    @cached_property
    def folds_system(self) -> bool:
        """Whether the template refuses or drops a system turn, so that its text must open the first user turn."""
        try:
            return MARK not in self.apply([system(MARK), _HELLO])
        except InputError:
            return True

    @cached_property
    def style(self) -> Style | None:
        """How the template marks reasoning, if it does."""
        style = style_of(self.source)
        if style is THINK_TAGS:
            return self._spaced_as_written(style)
        return style

    @cached_property
    def can_think(self) -> bool:
        """Whether thinking changes what the model is asked for. A template may know think tags only to drop them."""
        style = self.style
        if style is None:
            return False
        prompt = self._opened([_HELLO], thinking=True)
        if style.is_closed(prompt):
            return False
        always_asks = style.opening.strip() in prompt
        return always_asks or bool(style.skip) or self._has_switch([_HELLO])

    def prompt_to_answer(self, turns: Sequence[Message]) -> str:
        """Returns the text after which the model answers without reasoning.

        Args:
            turns: The conversation before the reply.
        """
        text = self._opened(turns, thinking=False)
        style = self.style
        if style is None:
            return text
        if style.is_open(text):  # an empty trace closes what the template opened
            return text + style.before_marker + style.marker + style.after_marker
        if text.endswith(style.marker):
            return text + self._space_after(style.marker)
        if self._closes_reasoning_when_off and not style.is_closed(text) and not self._has_switch(turns):
            raise InputError(
                "The chat template turns reasoning on for this conversation, so the answer would be read inside it. "
                "Remove any switch such as /think from the prompts, or add --thinking."
            )
        return text + style.skip

    def prompt_to_reason(self, turns: Sequence[Message]) -> str:
        """Returns what the template writes with thinking on. It may leave it to the model to open the reasoning.

        Args:
            turns: The conversation before the reply.
        """
        first, *rest = turns
        if first["role"] == "system":
            first = {**first, "content": first["content"] + self._thinking_instruction}
        text = self._opened([first, *rest], thinking=True)
        if self.style is not None and self.style.is_closed(text):
            raise InputError(
                "The chat template turns reasoning off for this conversation, so thinking would change nothing. "
                "Remove any switch such as /no_think from the prompts, or leave out --thinking and the reasoning."
            )
        return text

    @cached_property
    def before_reply(self) -> str:
        """What the template writes between the prompt and a reply's text, such as a space."""
        prompt = self.prompt_to_answer([_HELLO])
        if not self._reply_head.startswith(prompt):
            return ""
        between = self._reply_head.removeprefix(prompt)
        is_empty_trace = self.style is not None and self.style.marker in between  # which no model was asked for
        return "" if is_empty_trace else between

    @cached_property
    def end_of_reply(self) -> str:
        """What ends a reply. Where the template closes none, as GLM's, the token that opens the user's turn does."""
        if self._closes_replies:
            return self._reply_tail
        _, _, following = self.apply([_HELLO, assistant(MARK), _HELLO]).partition(MARK)
        opener = self.controls.leading(following)
        return opener if opener else self._reply_tail

    def closing_turn(self, turn: Message) -> ClosingTurn:
        """Returns the assistant's last turn as it follows a prompt.

        Args:
            turn: The turn, without its reasoning.
        """
        if "tool_calls" in turn:
            return self._calling_turn(turn)
        text = turn["content"].strip() if self._trims_replies else turn["content"]
        return ClosingTurn(text, self.end_of_reply)

    def _calling_turn(self, turn: Message) -> ClosingTurn:
        head = self._reply_head.removesuffix(self.before_reply)
        if self.style is not None:
            head = head.removesuffix(self.style.skip)
        whole = self.apply([_HELLO, turn])
        if not whole.startswith(head):
            raise InputError("The chat template writes tool calls apart from the assistant's turn. Remove them.")
        text = whole.removeprefix(head)

        if not self._closes_replies:
            result = {"role": "tool", "content": MARK}
            following = self.apply([_HELLO, turn, result]).removeprefix(whole)
            return ClosingTurn(text, self.controls.leading(following), calls_tools=True)
        if text.endswith(self._reply_tail):
            return ClosingTurn(text.removesuffix(self._reply_tail), self._reply_tail, calls_tools=True)
        # Calls have a closing token of their own, as in GPT-OSS.
        cut = max((match.start() for match in self.controls.pattern.finditer(text)), default=len(text))
        return ClosingTurn(text[:cut], text[cut:], calls_tools=True)

    def _opened(self, turns: Sequence[Message], thinking: bool) -> str:
        return self.apply(turns, open_reply=True, thinking=thinking)

    def _has_switch(self, turns: Sequence[Message]) -> bool:
        return self._opened(turns, thinking=True) != self._opened(turns, thinking=False)

    @cached_property
    def _closes_reasoning_when_off(self) -> bool:
        return self.style is not None and self.style.is_closed(self._opened([_HELLO], thinking=False))

    @cached_property
    def _thinking_instruction(self) -> str:
        """What the switch adds to the default system prompt, where it adds nothing to a given one, as in Granite."""
        if self._has_switch([system("Be brief."), _HELLO]):
            return ""
        on = self._opened([_HELLO], thinking=True)
        off = self._opened([_HELLO], thinking=False)
        start = len(commonprefix([on, off]))  # noqa: RUF071 - these are texts, not paths
        if not on.endswith(off[start:]):
            return ""
        return on[start:].removesuffix(off[start:])

    def _spaced_as_written(self, style: Style) -> Style:
        """Families differ in the line breaks around think tags. A template that writes reasoning shows its own."""
        reasoned = {**assistant(MARK), "reasoning_content": MARK}
        pieces = self.apply([_HELLO, reasoned], thinking=True).split(MARK)
        if len(pieces) != 3 or pieces[1].strip() != style.marker:
            return style
        before_marker, _, after_marker = pieces[1].partition(style.marker)
        opening = pieces[0].removeprefix(self._opened([_HELLO], thinking=True))
        if opening.strip() != style.opening.strip():
            opening = style.opening
        return replace(style, opening=opening, before_marker=before_marker, after_marker=after_marker)

    def _space_after(self, marker: str) -> str:
        """Returns the white space between an empty trace and the reply, which GLM's prompt leaves to the model."""
        _, found, space = self._reply_head.rpartition(marker)
        return space if found and space.isspace() else ""

    @cached_property
    def _marked_reply(self) -> str:
        return self.apply([_HELLO, assistant(MARK)])

    @property
    def _reply_head(self) -> str:
        return self._marked_reply.partition(MARK)[0]

    @property
    def _reply_tail(self) -> str:
        return self._marked_reply.partition(MARK)[2]

    @property
    def _closes_replies(self) -> bool:
        return self.controls.pattern.search(self._reply_tail) is not None

    @cached_property
    def _trims_replies(self) -> bool:
        padded = f"\t{MARK}\t"
        return padded not in self.apply([_HELLO, assistant(padded)])
