"""How a model family marks its reasoning."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Style:
    """The texts that stand around a model's reasoning.

    Attributes:
        opening: What comes before the reasoning.
        before_marker: What comes between the reasoning and the marker.
        marker: What the model writes when its reasoning ends.
        after_marker: What leads from the marker to the first token of the answer.
        skip: What goes straight to the answer, where the template has no switch for that.
    """

    opening: str
    before_marker: str
    marker: str
    after_marker: str
    skip: str

    def is_open(self, text: str) -> bool:
        """Returns whether a text ends where reasoning begins.

        Args:
            text: A conversation as the chat template wrote it.
        """
        return text.rstrip().endswith(self.opening.rstrip())


THINK_TAGS = Style(opening="<think>\n", before_marker="\n", marker="</think>", after_marker="\n\n", skip="")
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
    if "<think>" in template or "</think>" in template:
        return THINK_TAGS
    return None
