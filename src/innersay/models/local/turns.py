"""Every reply of a transcript, from one pass over it.

Each reply is rendered after the very prompt that would have produced it. Where the template leaves the earlier turns as
they were, a reply's tokens begin with those of the reply before, and the two share one job. Where it rewrites them, the
jobs differ, and the prefix tree still computes what they have in common once.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from innersay.common.errors import InputError, Unwritable
from innersay.common.messages import as_message, turns_to_read
from innersay.models.local.adapters import Adapter
from innersay.models.local.jobs import Result, Scan, Span, Tokens
from innersay.models.local.reasoning import with_typed_reasoning_apart
from innersay.models.local.rendering import Renderer
from innersay.models.local.runner import Runner
from innersay.models.local.sites import Rendered
from innersay.models.types import Message, Site, Turn

OPENING_ONE_IN = 8  # of a window is the transcript's opening, with the system prompt and the task
STRIDE_ONE_IN = 2  # of a window is new


def windows(span: Span, context: float) -> Iterator[tuple[int, Span]]:
    """Yields the parts of a span, each with the number of tokens that its window leaves out after the opening.

    A position's window depends on nothing else, so that the turns which lie in one window share its pass.

    Args:
        span: Positions in the whole transcript.
        context: The most tokens that the model can read.
    """
    if span[1] <= context:
        yield 0, span
        return
    stride = int(context) // STRIDE_ONE_IN

    def left_out(position: int) -> int:
        return max(math.ceil((position + 1 - context) / stride), 0) * stride

    for dropped, group in groupby(range(*span), left_out):
        positions = list(group)
        yield dropped, (positions[0], positions[-1] + 1)


@dataclass(eq=False)
class _Pass:
    """A job that is still being put together, and then its result."""

    tokens: Tokens
    spans: list[Span] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    result: Result = field(default_factory=dict)


@dataclass(frozen=True)
class _Part:
    """Some tokens of a turn: the pass that reads them, their place in its result, and their number."""

    source: _Pass
    place: int
    length: int


@dataclass(frozen=True)
class _Planned:
    """A turn, with the parts of each of its sites and those of its single tokens."""

    index: int
    room: float
    sites: list[list[_Part]]
    tokens: Tokens
    singles: list[_Part]


class _Passes:
    """The passes over one transcript."""

    def __init__(self, context: float) -> None:
        self.all: list[_Pass] = []
        self._context = context
        self._latest: dict[int, _Pass] = {}  # for each window

    def pooled(self, tokens: Tokens, span: Span) -> Iterator[_Part]:
        for source, (start, stop) in self._over(tokens, span):
            source.spans.append((start, stop))
            yield _Part(source, len(source.spans) - 1, stop - start)

    def singly(self, tokens: Tokens, span: Span) -> Iterator[_Part]:
        for source, (start, stop) in self._over(tokens, span):
            place = len(source.positions)
            source.positions += range(start, stop)
            yield _Part(source, place, stop - start)

    def _over(self, tokens: Tokens, span: Span) -> Iterator[tuple[_Pass, Span]]:
        for dropped, (start, stop) in windows(span, self._context):
            opening = int(self._context) // OPENING_ONE_IN if dropped else 0
            yield (
                self._holding(tokens[:opening] + tokens[opening + dropped : stop], dropped),
                (start - dropped, stop - dropped),
            )

    def _holding(self, tokens: Tokens, window: int) -> _Pass:
        latest = self._latest.get(window)
        if latest is None or latest.tokens[: len(tokens)] != tokens[: len(latest.tokens)]:
            latest = self._latest[window] = _Pass(tokens)
            self.all.append(latest)
        latest.tokens = max(latest.tokens, tokens, key=len)
        return latest


@dataclass(frozen=True)
class TurnReader:
    """What is to be read of each turn.

    Attributes:
        renderer: Turns conversations into tokens.
        context: The most tokens that the model can read.
        sites: Where to read in each turn.
        layers: The layers to read.
        direction: What each token is projected onto. Empty, no token is.
    """

    renderer: Renderer
    context: float
    sites: Sequence[Site]
    layers: tuple[int, ...]
    direction: tuple[float, ...]

    def read(
        self, runner: Runner, adapter: Adapter | None, transcripts: Sequence[Sequence[Message]]
    ) -> list[list[Turn]]:
        """Returns each transcript's turns.

        Args:
            runner: Computes the jobs.
            adapter: The adapter that the model wears, if any.
            transcripts: The conversations.
        """
        plans = []
        passes: list[_Pass] = []
        for transcript in transcripts:
            own = _Passes(self.context)
            messages = [self._message(turn) for turn in transcript]
            plans.append([self._plan(messages[: index + 1], own) for index in turns_to_read(messages)])
            passes += own.all
        jobs = [Scan(one.tokens, tuple(one.spans), self.layers, tuple(one.positions), self.direction) for one in passes]
        for index, result in runner.run(jobs, adapter):
            passes[index].result = result
        return [[self._turn(planned) for planned in plan] for plan in plans]

    def _message(self, turn: Mapping[str, object]) -> Message:
        style = self.renderer.style
        return with_typed_reasoning_apart(as_message(turn), style) if style else as_message(turn)

    def _plan(self, conversation: Sequence[Message], passes: _Passes) -> _Planned:
        try:
            rendered = self.renderer.chat(conversation)
        except InputError as error:
            raise Unwritable(str(error)) from error
        tokens = rendered.tokens
        spans = [rendered.locate(site) or _text_of(rendered) for site in self.sites]
        sites = [list(passes.pooled(tokens, span)) for span in spans]
        start, stop = _text_of(rendered) if self.direction else (0, 0)
        singles = list(passes.singly(tokens, (start, stop))) if self.direction else []
        return _Planned(len(conversation) - 1, self.context - len(tokens), sites, tokens[start:stop], singles)

    def _turn(self, planned: _Planned) -> Turn:
        activations = np.stack([_mean(parts) for parts in planned.sites])
        products = [
            part.source.result["projections"][part.place : part.place + part.length] for part in planned.singles
        ]
        projections = np.concatenate([np.empty(0), *products])
        return Turn(planned.index, activations, planned.room, self.renderer.pieces(planned.tokens), projections)


def _text_of(rendered: Rendered) -> Span:
    """The reply with any reasoning. A prompt has no reply, so its own text stands in, also for a reply's sites."""
    if reply := rendered.locate("reply_mean"):
        return min(rendered.reply_start(), reply[0]), reply[1]
    return rendered.locate("prompt_mean") or (len(rendered.tokens) - 1, len(rendered.tokens))


def _mean(parts: Sequence[_Part]) -> np.ndarray:
    means = [part.source.result["activations"][part.place] for part in parts]
    return np.average(means, axis=0, weights=[part.length for part in parts]).astype(np.float32)
