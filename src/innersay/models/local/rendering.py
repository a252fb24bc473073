"""From a prompt to token ids.

A bare text is tokenised as it is. In a conversation, each turn's text is first escaped, so that it cannot pose as a
control token. `template` then writes the turns as one text, that text is tokenised, and `sites` finds positions in it.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from innersay.models.local.jobs import Span, Tokens
from innersay.models.local.sites import Layout, Rendered
from innersay.models.local.template import MARK, ChatTemplate, Writer
from innersay.models.types import Message, Site

# Tokenising breaks at this character, which Unicode reserves for a program's own use.
BREAK = "\ufdd0"
_MATCHES_NOTHING = "(?!)"


class Renderer:
    """Turns one model's prompts into tokens.

    Args:
        tokenizer: The model's tokenizer.

    Attributes:
        has_template: Whether the model has a chat template. Without one, a conversation is a plain transcript.
        template: What writes conversations as text.
        style: How the model marks its reasoning, if it does.
        controls: The id of each control token, by its text.
    """

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self.has_template = bool(tokenizer.chat_template)
        self.template = ChatTemplate(tokenizer)
        self.style = self.template.style
        self.controls: dict[str, int] = {
            token.content: number
            for number, token in tokenizer.added_tokens_decoder.items()
            if _is_control(token, self.template)
        }
        self._control_ids = frozenset(self.controls.values())
        self._control_pattern = _any_of([text for text in self.controls if len(text) > 1])
        # A template writes its own BOS. A transcript gets the tokenizer's.
        self._opening = () if self.has_template else _default_bos(tokenizer)

    @cached_property
    def reply_closer(self) -> int | None:
        """The control token with which the template closes a reply, if there is one."""
        match = self._control_pattern.search(self.template.end_of_reply)
        return self.controls[match[0]] if match else None

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the results should know about how conversations are written for this model."""
        if not self.has_template:
            return ("The model has no chat template; conversations are written as a User/Assistant transcript.",)
        if self.template.folds_system:
            return ("The chat template takes no system turn; system prompts open the first user turn.",)
        return ()

    def encode(self, text: str) -> Tokens:
        """Returns the tokens of a piece of text, with nothing added.

        Args:
            text: The text. A control token typed in it is spelled out.
        """
        ids, _ = self._tokenize(self._escaped(text))
        return tuple(ids)

    def raw(self, text: str) -> Rendered:
        """Returns a bare text as tokens, outside any chat template.

        Args:
            text: The text. The tokenizer adds to it what it adds to any text, such as a BOS.
        """
        encoded = self.tokenizer(text, return_special_tokens_mask=True)
        length = len(encoded.input_ids)
        own = [position for position, added in enumerate(encoded.special_tokens_mask) if not added]
        whole_text = (own[0], own[-1] + 1) if own else (0, 1)
        last = (length - 1, length)
        spans: dict[Site, Span] = {"last": last, "prompt_last": last, "end_of_turn": last, "prompt_mean": whole_text}
        return Rendered(tuple(encoded.input_ids), locate=spans.get, reply_start=lambda: length)

    def chat(self, messages: Sequence[Message], thinking: bool = False, trace: str | None = None) -> Rendered:
        """Returns a conversation as tokens. If the model speaks next, they end in open reasoning or at the answer.

        Args:
            messages: The conversation.
            thinking: Whether the model is to reason before it answers.
            trace: Reasoning that the model has written already. A closing assistant turn brings its own instead.
        """
        turns = [{"role": message["role"], "content": self._escaped(message["content"])} for message in messages]
        folded_system = ""
        if turns[0]["role"] == "system" and self.template.folds_system:
            folded_system = turns.pop(0)["content"] + "\n\n"
        answered = turns[-1]["role"] == "assistant"
        if answered:
            trace = messages[-1].get("reasoning")
        if trace is not None:
            trace = self._escaped(trace)

        writer = Writer(self.template, answered, thinking, trace, folded_system)
        text = writer.whole(turns)
        ids, offsets = self._tokenize(text)
        tokens = (*self._opening, *ids)
        offsets = [(0, 0)] * len(self._opening) + offsets
        layout = Layout(writer, turns, text, tokens, offsets, self._control_ids)
        return Rendered(tokens, layout.locate, layout.reply_start)

    def _escaped(self, text: str) -> str:
        """Puts a BREAK inside each control token, so that its two parts never join."""
        without_reserved = text.replace(BREAK, "").replace(MARK, "")
        valid_unicode = without_reserved.encode(errors="replace").decode()
        return self._control_pattern.sub(lambda match: match[0][0] + BREAK + match[0][1:], valid_unicode)

    def _tokenize(self, text: str) -> tuple[list[int], list[Span]]:
        """Returns the tokens, and each one's characters in the text."""
        ids: list[int] = []
        offsets: list[Span] = []
        piece_start = 0
        for piece in text.split(BREAK):
            encoded = self.tokenizer(piece, add_special_tokens=False, return_offsets_mapping=True)
            ids += encoded.input_ids
            offsets += [(piece_start + start, piece_start + stop) for start, stop in encoded.offset_mapping]
            piece_start += len(piece) + len(BREAK)
        return ids, offsets


def _is_control(token: Any, template: ChatTemplate) -> bool:
    """A tag that the template writes, such as <think>, counts even where the tokenizer does not call it special."""
    is_template_tag = token.content.startswith("<") and token.content in template.source
    return token.special or is_template_tag


def _any_of(texts: Sequence[str]) -> re.Pattern[str]:
    if not texts:
        return re.compile(_MATCHES_NOTHING)
    longest_first = sorted(texts, key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first)))


def _default_bos(tokenizer: Any) -> Tokens:
    """Returns the BOS if the tokenizer starts a bare text with one, and otherwise no token."""
    first = tokenizer("a").input_ids[0]
    return (first,) if first == tokenizer.bos_token_id else ()
