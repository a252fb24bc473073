"""From a named site to positions among a prompt's tokens, the last step of rendering."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from innersay.models.local.controls import MARK
from innersay.models.local.jobs import Span, Tokens
from innersay.models.local.template import ClosingTurn
from innersay.models.local.writer import Writer
from innersay.models.types import Site


@dataclass(frozen=True)
class Rendered:
    """A prompt as tokens. Its positions are found only on request, since that may take another rendering.

    Attributes:
        tokens: The ids that the network reads.
        locate: Gives a site's span, or None if the prompt has no such site.
        reply_start: Gives the position of the first token that the model wrote, or would write.
        turn_start: Gives the same, but counts as the model's a tag with which we open its reasoning for it.
    """

    tokens: Tokens
    locate: Callable[[Site], Span | None]
    reply_start: Callable[[], int]
    turn_start: Callable[[], int]


@dataclass(frozen=True)
class Layout:
    """A rendered conversation, in which sites are found by what stands there and never by counting back from the end.

    Attributes:
        writer: What wrote the text, and can write it again.
        text: The conversation as text.
        tokens: The text as tokens.
        offsets: Each token's characters in the text.
        controls: The ids of the control tokens.
    """

    writer: Writer
    text: str
    tokens: Tokens
    offsets: list[Span]
    controls: Collection[int]

    def reply_start(self) -> int:
        """Returns the position of the first token that the model wrote or would write, reasoning included."""
        if self.writer.trace is not None:
            return self._tokens_before(len(self.writer.lead()))
        if self.writer.closing is not None:
            start, _ = self._closing_text(self.writer.closing)
            return start
        return len(self.tokens)

    def turn_start(self) -> int:
        """Returns the position at which the template's own prompt ends, and the model's part begins."""
        if self.writer.thinking:
            return self._tokens_before(len(self.writer.prompt()))
        return self.reply_start()

    def locate(self, site: Site) -> Span | None:
        """Returns a site's span, or None if the conversation has no such site.

        Args:
            site: The site to find.
        """
        match site:
            case "prompt_mean":
                return self._prompt()
            case "reply_mean":
                return self._reply()
            case "end_of_reasoning":
                return self._end_of_reasoning()
            case "end_of_turn" if self.writer.closing is not None:
                return self._end_of_reply(self.writer.closing)
            case "end_of_turn":
                return self._end_of_prompt()
            case "prompt_last":
                return _token_before(self.reply_start())
            case _:
                return _token_before(len(self.tokens))

    def _prompt(self) -> Span | None:
        user_turns = [index for index, turn in enumerate(self.writer.turns) if turn["role"] == "user"]
        if not user_turns:
            return None
        return self._never_empty(self._content(user_turns[-1]))

    def _reply(self) -> Span | None:
        if self.writer.closing is None:
            return None
        return self._never_empty(self._closing_text(self.writer.closing))

    def _end_of_reasoning(self) -> Span | None:
        reasoned = self.writer.through_reasoning()
        if reasoned is None:
            return None
        return _token_before(self._tokens_before(len(reasoned)))

    def _end_of_reply(self, closing: ClosingTurn) -> Span:
        """The first control token of the turn's ending closes it; without one, the text's last token does."""
        stop = self._tokens_before(len(self.text) - len(closing.ending))
        for position in range(stop, len(self.tokens)):
            if self.tokens[position] in self.controls:
                return position, position + 1
        return _token_before(stop)

    def _end_of_prompt(self) -> Span:
        """A control token closes the turn if only white space stands before it; else the text's last token does."""
        _, stop = self._content(len(self.writer.turns) - 1)
        for position in range(stop, len(self.tokens)):
            if self.tokens[position] in self.controls:
                return position, position + 1
            if self.text[slice(*self.offsets[position])].strip():
                break
        return _token_before(stop)

    def _content(self, turn: int) -> Span:
        marked = list(self.writer.turns)
        marked[turn] = {**marked[turn], "content": MARK}
        return self._marked(replace(self.writer, turns=marked))

    def _closing_text(self, closing: ClosingTurn) -> Span:
        return self._marked(replace(self.writer, closing=replace(closing, text=MARK)))

    def _marked(self, writer: Writer) -> Span:
        """Returns the tokens of the text in whose place this writer has a mark."""
        before, _, after = writer.whole().partition(MARK)
        start = sum(1 for _, end in self.offsets if end <= len(before))
        stop = self._tokens_before(len(self.text) - len(after))
        return start, max(stop, start)

    def _never_empty(self, span: Span) -> Span:
        """An empty turn is read at the token that closes it."""
        start, stop = span
        stop = max(stop, start + 1)
        return min(start, len(self.tokens) - 1), min(stop, len(self.tokens))

    def _tokens_before(self, character: int) -> int:
        """Returns how many tokens start before this character."""
        return sum(1 for start, _ in self.offsets if start < character)


def _token_before(position: int) -> Span:
    return position - 1, position
