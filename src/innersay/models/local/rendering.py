"""From a conversation to token ids, and from a named site to positions."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from innersay.common.errors import InputError
from innersay.models.local.reasoning import style_of
from innersay.models.types import Message, Site, assistant, user

# Noncharacters, which Unicode reserves for a program's own use.
BREAK, MARK = "\ufdd0", "\ufdd1"
# Templates that print the date get this one, so that a run gives the same ids tomorrow.
TEMPLATE_DATE = datetime(2025, 1, 1)
_CLOCK = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")
TRANSCRIPT = (
    "{% for m in messages %}{% if not loop.first %}{{ '\\n\\n' if m.role == 'user' else '\\n' }}{% endif %}"
    "{{ {'user': 'User: ', 'assistant': 'Assistant: '}.get(m.role, '') + m.content }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '\\nAssistant:' }}{% endif %}"
)
Span = tuple[int, int]


@dataclass(frozen=True)
class Rendered:
    tokens: tuple[int, ...]
    locate: Callable[[Site], Span | None]
    reply_start: Callable[[], int]  # where the tokens begin that the model wrote, or would write


class Renderer:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self.has_template = bool(tokenizer.chat_template)
        template = tokenizer.get_chat_template() if self.has_template else TRANSCRIPT
        self.template = _CLOCK.sub(lambda call: repr(TEMPLATE_DATE.strftime(call[2])), template)
        self.style = style_of(self.template)
        self.controls = {
            token.content: number
            for number, token in tokenizer.added_tokens_decoder.items()
            if token.special or (token.content.startswith("<") and token.content in self.template)
        }
        longest_first = sorted((c for c in self.controls if len(c) > 1), key=len, reverse=True)
        self._control = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        # A template writes its own BOS. A transcript gets the tokenizer's.
        default = tokenizer("a").input_ids
        self._start = [] if self.has_template or default[0] != tokenizer.bos_token_id else default[:1]

    @cached_property
    def folds_system(self) -> bool:
        try:
            return MARK not in self._text([{"role": "system", "content": MARK}, user("Hello")])
        except InputError:
            return True

    @cached_property
    def always_thinks(self) -> bool:
        return self.style is not None and self.style.is_open(self._text([user("Hello")], prompt=True))

    @cached_property
    def end_of_reply(self) -> str:
        """What the template writes after an assistant's text."""
        return self._text([user("Hello"), assistant(MARK)]).partition(MARK)[2]

    @cached_property
    def reply_closer(self) -> int | None:
        match = self._control.search(self.end_of_reply)
        return self.controls[match[0]] if match else None

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.has_template:
            return ("The model has no chat template; conversations are written as a User/Assistant transcript.",)
        folded = "The chat template takes no system turn; system prompts open the first user turn."
        return (folded,) if self.folds_system else ()

    def encode(self, text: str) -> tuple[int, ...]:
        """Text as text: a control token typed in it is spelled out."""
        return tuple(self._encode(self._escaped(text))[0])

    def raw(self, text: str) -> Rendered:
        encoded = self.tokenizer(text, return_special_tokens_mask=True)
        n = len(encoded.input_ids)
        own = [i for i, added in enumerate(encoded.special_tokens_mask) if not added] or [0]
        last = (n - 1, n)
        spans = {"last": last, "prompt_last": last, "end_of_turn": last, "prompt_mean": (own[0], own[-1] + 1)}
        return Rendered(tuple(encoded.input_ids), spans.get, lambda: n)

    def chat(self, messages: Sequence[Message], thinking: bool = False, trace: str | None = None) -> Rendered:
        """Where the model is to speak next, it ends in open reasoning, after `trace`, or at the answer."""
        turns = [{"role": m["role"], "content": self._escaped(m["content"])} for m in messages]
        folded = f"{turns.pop(0)['content']}\n\n" if turns[0]["role"] == "system" and self.folds_system else ""
        answered = turns[-1]["role"] == "assistant"
        if answered:
            trace = messages[-1].get("reasoning")
        write = _Writer(self, answered, thinking, None if trace is None else self._escaped(trace), folded)
        text = write(turns)
        ids, offsets = self._encode(text)
        layout = _Layout(write, turns, text, (*self._start, *ids), [(0, 0)] * len(self._start) + offsets)
        return Rendered(layout.tokens, layout.locate, layout.reply_start)

    def _escaped(self, text: str) -> str:
        # Tokenising breaks at BREAK, so the two parts of a control token never join.
        clean = text.replace(BREAK, "").replace(MARK, "").encode(errors="replace").decode()
        return self._control.sub(lambda match: match[0][0] + BREAK + match[0][1:], clean)

    def _encode(self, text: str) -> tuple[list[int], list[Span]]:
        ids, offsets, at = [], [], 0
        for piece in text.split(BREAK):
            encoded = self.tokenizer(piece, add_special_tokens=False, return_offsets_mapping=True)
            ids += encoded.input_ids
            offsets += [(at + a, at + b) for a, b in encoded.offset_mapping]
            at += len(piece) + 1
        return ids, offsets

    def _text(self, turns: Sequence[Message], *, prompt: bool = False, thinking: bool = False) -> str:
        try:
            return self.tokenizer.apply_chat_template(
                list(turns),
                chat_template=self.template,
                tokenize=False,
                add_generation_prompt=prompt,
                enable_thinking=thinking,
            )
        except TemplateError as error:
            roles = ", ".join(turn["role"] for turn in turns[-6:])
            raise InputError(
                f"The model's chat template refuses a conversation that ends {roles}: {error}. "
                "Let user and assistant take turns."
            ) from error


@dataclass(frozen=True)
class _Writer:
    """Turns as text. Reasoning is written by us, since templates drop or rewrite it."""

    renderer: Renderer
    answered: bool
    thinking: bool
    trace: str | None
    folded: str  # a system prompt that opens the first turn, and is no part of that turn's own text

    def _opened(self, turns: Sequence[Message]) -> list[Message]:
        return [{**turns[0], "content": self.folded + turns[0]["content"]}, *turns[1:]]

    def lead(self, turns: Sequence[Message]) -> str:
        """Everything up to the first token that the model writes in its closing turn."""
        style, reasons = self.renderer.style, self.thinking or self.trace is not None
        turns = self._opened(turns)
        text = self.renderer._text(turns[:-1] if self.answered else turns, prompt=True, thinking=reasons)
        if style is None:
            return text
        is_open = style.is_open(text)
        if reasons:
            return text if is_open else text + style.opening
        return text + (style.before_marker + style.marker + style.after_marker if is_open else style.skip)

    def reasoned(self, turns: Sequence[Message]) -> str | None:
        """Everything up to and including the marker that ends the reasoning."""
        style = self.renderer.style
        if style is None or self.trace is None:
            return None
        return self.lead(turns) + self.trace + style.before_marker + style.marker

    def __call__(self, turns: Sequence[Message]) -> str:
        if (text := self.reasoned(turns)) and self.renderer.style:
            reply = turns[-1]["content"] + self.renderer.end_of_reply if self.answered else ""
            return text + self.renderer.style.after_marker + reply
        if self.answered and self.renderer.always_thinks:  # the reply followed an empty trace, which the template omits
            return replace(self, thinking=False).lead(turns) + turns[-1]["content"] + self.renderer.end_of_reply
        return self.renderer._text(self._opened(turns)) if self.answered else self.lead(turns)


@dataclass(frozen=True)
class _Layout:
    """Finds sites by what stands there, never by counting back from the end."""

    write: _Writer
    turns: list[dict[str, str]]
    text: str
    tokens: tuple[int, ...]
    offsets: list[Span]

    def _before(self, character: int) -> int:
        """The number of tokens that start before this character."""
        return sum(start < character for start, _ in self.offsets)

    def _content(self, role: str) -> Span | None:
        """The tokens of the role's last turn. Rendering again with a mark in its place shows where it is."""
        turn = max((i for i, t in enumerate(self.turns) if t["role"] == role), default=None)
        if turn is None:
            return None
        marked = [{**t, "content": MARK} if i == turn else t for i, t in enumerate(self.turns)]
        before, _, after = self.write(marked).partition(MARK)
        start = sum(end <= len(before) for _, end in self.offsets)
        return start, max(self._before(len(self.text) - len(after)), start)

    def reply_start(self) -> int:
        if self.write.trace is not None:
            return self._before(len(self.write.lead(self.turns)))
        reply = self._content("assistant") if self.write.answered else None
        return reply[0] if reply else len(self.tokens)

    def locate(self, site: Site) -> Span | None:
        if site in ("prompt_mean", "reply_mean"):
            wrong_turn = site == "reply_mean" and not self.write.answered
            span = None if wrong_turn else self._content("user" if site == "prompt_mean" else "assistant")
            # An empty turn is read at the token that closes it.
            return span and (
                min(span[0], len(self.tokens) - 1),
                min(max(span[1], span[0] + 1), len(self.tokens)),
            )
        if site == "end_of_reasoning":
            reasoned = self.write.reasoned(self.turns)
            if reasoned is None:
                return None
            stop = self._before(len(reasoned))
        elif site == "end_of_turn":
            _, stop = self._content(self.turns[-1]["role"]) or (0, 0)
            closers = set(self.write.renderer.controls.values())
            # A control token closes the turn if only white space stands before it; else the text's last token.
            for at in range(stop, len(self.tokens)):
                if self.tokens[at] in closers:
                    return at, at + 1
                if self.text[slice(*self.offsets[at])].strip():
                    break
        else:
            stop = self.reply_start() if site == "prompt_last" else len(self.tokens)
        return stop - 1, stop
