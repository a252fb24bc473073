"""From a prompt to token ids.

A bare text is tokenised as it is. A conversation is first escaped and fitted to the chat template by `fitting`.
`writer` then writes the turns as one text, that text is tokenised, and `sites` finds positions in it.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tokenizers.decoders import DecodeStream

from innersay.common.errors import InputError
from innersay.models.local.controls import BREAK
from innersay.models.local.fitting import fitted
from innersay.models.local.jobs import Span, Tokens
from innersay.models.local.reasoning import Style
from innersay.models.local.sites import Layout, Rendered
from innersay.models.local.template import ChatTemplate
from innersay.models.local.writer import Writer
from innersay.models.types import Message, Site


class Renderer:
    """Turns one model's prompts into tokens.

    Args:
        tokenizer: The model's tokenizer.

    Attributes:
        has_template: Whether the model has a chat template. Without one, a conversation is a plain transcript.
        template: What writes conversations as text.
        controls: The id of each control token, by its text.
    """

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self.has_template = bool(tokenizer.chat_template)
        self.template = ChatTemplate(tokenizer)
        self.controls = self.template.controls.ids
        self._control_ids = frozenset(self.controls.values())
        # A template writes its own BOS. A transcript gets the tokenizer's.
        self._opening = () if self.has_template else _default_bos(tokenizer)

    @property
    def style(self) -> Style | None:
        """How the model marks its reasoning, if it does."""
        return self.template.style

    @cached_property
    def reply_closer(self) -> int | None:
        """The control token that ends a reply in the chat template, if there is one."""
        match = self.template.controls.pattern.search(self.template.end_of_reply)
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
        ids, _ = self._tokenize(self.template.controls.escaped(text))
        return tuple(ids)

    def pieces(self, tokens: Tokens) -> tuple[str, ...]:
        """Returns the text that each token adds. Where several tokens make one character, the last has it.

        Args:
            tokens: The tokens of a text.
        """
        stream = DecodeStream(skip_special_tokens=False)
        return tuple(stream.step(self.tokenizer.backend_tokenizer, token) or "" for token in tokens)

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
        return Rendered(tuple(encoded.input_ids), spans.get, reply_start=lambda: length, turn_start=lambda: length)

    def chat(self, messages: Sequence[Message], thinking: bool = False, trace: str | None = None) -> Rendered:
        """Returns a conversation as tokens. If the model speaks next, they end in open reasoning or at the answer.

        Args:
            messages: The conversation, in the form that `as_message` gives.
            thinking: Whether the model is to reason before it answers.
            trace: Reasoning that the model has written already. A closing assistant turn brings its own instead.
        """
        writer = self._writer(messages, thinking, trace)
        text = writer.whole()
        ids, offsets = self._tokenize(text)
        tokens = (*self._opening, *ids)
        offsets = [(0, 0)] * len(self._opening) + offsets
        layout = Layout(writer, text, tokens, offsets, self._control_ids)
        return Rendered(tokens, layout.locate, layout.reply_start, layout.turn_start)

    def _writer(self, messages: Sequence[Message], thinking: bool, trace: str | None) -> Writer:
        template = self.template
        opens_with_system = messages[0]["role"] == "system"
        is_folded = opens_with_system and template.folds_system
        answered = messages[-1]["role"] == "assistant"
        prompt = messages[:-1] if answered else messages
        if not prompt or (is_folded and len(prompt) == 1):
            raise InputError("A conversation has no turn for the assistant to answer. Add the user's turn.")

        turns = fitted(messages, template, self.tokenizer.name_or_path)
        folded_system = turns.pop(0)["content"] + "\n\n" if is_folded else ""
        closing = None
        if answered:
            closing = template.closing_turn(turns.pop())
            trace = messages[-1].get("reasoning")
            thinking = False
        if trace is None or self.style is None:
            return Writer(template, turns, closing, thinking, None, folded_system)
        return Writer(template, turns, closing, True, template.controls.escaped(trace), folded_system)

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


def _default_bos(tokenizer: Any) -> Tokens:
    """Returns the BOS if the tokenizer starts a bare text with one, and otherwise no token."""
    first = tokenizer("a").input_ids[0]
    return (first,) if first == tokenizer.bos_token_id else ()
