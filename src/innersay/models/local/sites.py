"""From a named site to positions among a prompt's tokens, the last step of rendering."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from innersay.models.local.jobs import Span, Tokens
from innersay.models.local.template import MARK, Writer
from innersay.models.types import Site


@dataclass(frozen=True)
class Rendered:
    """A prompt as tokens. Its positions are found only on request, since that may take another rendering.

    Attributes:
        tokens: The ids that the network reads.
        locate: Gives a site's span, or None if the prompt has no such site.
        reply_start: Gives the position of the first token that the model wrote, or would write.
    """

    tokens: Tokens
    locate: Callable[[Site], Span | None]
    reply_start: Callable[[], int]


@dataclass(frozen=True)
class Layout:
    """A rendered conversation, in which sites are found by what stands there and never by counting back from the end.

    Attributes:
        writer: What wrote the text, and can write it again.
        turns: The conversation.
        text: The conversation as text.
        tokens: The text as tokens.
        offsets: Each token's characters in the text.
        controls: The ids of the control tokens.
    """

    writer: Writer
    turns: list[dict[str, str]]
    text: str
    tokens: Tokens
    offsets: list[Span]
    controls: Collection[int]

    def reply_start(self) -> int:
        """Returns the position of the first token that the model wrote or would write, reasoning included."""
        if self.writer.trace is not None:
            return self._tokens_before(len(self.writer.lead(self.turns)))
        if self.writer.answered:
            start, _ = self._content(self._last_turn)
            return start
        return len(self.tokens)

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
            case "end_of_turn":
                return self._end_of_turn()
            case "prompt_last":
                return _token_before(self.reply_start())
            case _:
                return _token_before(len(self.tokens))

    @property
    def _last_turn(self) -> int:
        return len(self.turns) - 1

    def _prompt(self) -> Span | None:
        user_turns = [index for index, turn in enumerate(self.turns) if turn["role"] == "user"]
        if not user_turns:
            return None
        return self._never_empty(self._content(user_turns[-1]))

    def _reply(self) -> Span | None:
        if not self.writer.answered:
            return None
        return self._never_empty(self._content(self._last_turn))

    def _end_of_reasoning(self) -> Span | None:
        reasoned = self.writer.through_reasoning(self.turns)
        if reasoned is None:
            return None
        return _token_before(self._tokens_before(len(reasoned)))

    def _end_of_turn(self) -> Span:
        """A control token closes the turn if only white space stands before it; else the text's last token does."""
        _, stop = self._content(self._last_turn)
        for position in range(stop, len(self.tokens)):
            if self.tokens[position] in self.controls:
                return position, position + 1
            if self.text[slice(*self.offsets[position])].strip():
                break
        return _token_before(stop)

    def _content(self, turn: int) -> Span:
        """Returns the tokens of a turn's own text. Writing again with a mark in its place shows where it is."""
        marked = list(self.turns)
        marked[turn] = {**marked[turn], "content": MARK}
        before, _, after = self.writer.whole(marked).partition(MARK)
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
