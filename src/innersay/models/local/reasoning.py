"""How a model family marks its reasoning."""

from dataclasses import dataclass

from innersay.common.errors import InputError
from innersay.models.types import Message


@dataclass(frozen=True)
class Style:
    """The texts that stand around a model's reasoning.

    Attributes:
        opening: What comes before the reasoning.
        before_marker: What comes between the reasoning and the marker.
        marker: What the model writes when its reasoning ends.
        after_marker: What leads from the marker to the first token of the answer.
        skip: What goes straight to the answer, where the template has no switch for that.
        after_answer: What closes an answer that follows reasoning, before the turn itself is closed.
    """

    opening: str
    before_marker: str
    marker: str
    after_marker: str
    skip: str = ""
    after_answer: str = ""

    def is_open(self, text: str) -> bool:
        """Returns whether a text ends where reasoning begins.

        Args:
            text: A conversation as the chat template wrote it.
        """
        return text.rstrip().endswith(self.opening.strip())

    def is_closed(self, text: str) -> bool:
        """Returns whether a text ends where reasoning is over.

        Args:
            text: A conversation as the chat template wrote it.
        """
        return text.rstrip().endswith(self.marker)


THINK_TAGS = Style(opening="<think>\n", before_marker="\n", marker="</think>", after_marker="\n\n")
# Granite 3.3
RESPONSE_TAGS = Style(
    opening="<think>", before_marker="", marker="</think>", after_marker="<response>", after_answer="</response>"
)
# Gemma 4
THOUGHT_CHANNEL = Style(opening="<|channel>thought\n", before_marker="", marker="<channel|>", after_marker="")
# GPT-OSS
CHANNELS = Style(
    opening="<|channel|>analysis<|message|>",
    before_marker="",
    marker="<|end|>",
    after_marker="<|start|>assistant<|channel|>final<|message|>",
    skip="<|channel|>final<|message|>",
)


def style_of(template: str) -> Style | None:
    """Returns the style of reasoning that a chat template knows, or None if it knows none.

    Args:
        template: The template's source.
    """
    if "<|channel|>" in template:
        return CHANNELS
    if "<|channel>" in template:
        return THOUGHT_CHANNEL
    if "<think>" in template and "<response>" in template:
        return RESPONSE_TAGS
    if "<think>" in template or "</think>" in template:
        return THINK_TAGS
    return None


def with_typed_reasoning_apart(turn: Message, style: Style) -> Message:
    """Returns a turn in which reasoning that was typed at the start of a reply has become its `reasoning`.

    Args:
        turn: Any turn. Its reasoning may be in think tags, as most data sets have it, or in the model's own style.
        style: The model's style.
    """
    if turn["role"] != "assistant":
        return turn
    text = turn["content"].lstrip()
    typed = next((one for one in (style, THINK_TAGS) if text.startswith(one.opening.strip())), None)
    if typed is None:
        return turn
    trace, marker, answer = text.removeprefix(typed.opening.strip()).partition(typed.marker)
    if not marker:
        raise InputError(f"A reply opens its reasoning and never ends it. Add {typed.marker} and the answer.")
    answer = answer.strip().removeprefix(typed.after_marker).removesuffix(typed.after_answer)

    apart = {**turn, "content": answer.strip()}
    if trace.strip():  # empty tags are how a reply without reasoning is written
        apart["reasoning"] = "\n\n".join(filter(None, (turn.get("reasoning"), trace.strip())))
    return apart
