"""A model's control tokens, and how text is kept from posing as one."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

# Unicode reserves these two characters for a program's own use.
# Tokenising breaks at this one.
BREAK = "\ufdd0"
# This one stands in for a text, to show where the template puts it.
MARK = "\ufdd1"
_MATCHES_NOTHING = "(?!)"


class Controls:
    """The tokens that only a chat template may write.

    Args:
        tokenizer: The model's tokenizer.
        template: The source of its chat template.

    Attributes:
        ids: The id of each control token, by its text.
        pattern: Matches any of them.
    """

    def __init__(self, tokenizer: Any, template: str) -> None:
        self.ids: dict[str, int] = {
            token.content: number
            for number, token in tokenizer.added_tokens_decoder.items()
            if _is_control(token, template)
        }
        self.pattern = _any_of([text for text in self.ids if len(text) > 1])

    def escaped(self, text: str) -> str:
        """Returns a text with a BREAK inside each control token, so that its two parts never join.

        Args:
            text: Anything that a user or a model wrote.
        """
        without_reserved = text.replace(BREAK, "").replace(MARK, "")
        valid_unicode = without_reserved.encode(errors="replace").decode()
        return self.pattern.sub(lambda match: match[0][0] + BREAK + match[0][1:], valid_unicode)

    def escaped_within(self, value: Any) -> Any:
        """Returns a value with every text in it escaped.

        Args:
            value: A JSON value, such as a message.
        """
        if isinstance(value, str):
            return self.escaped(value)
        if isinstance(value, Mapping):
            return {self.escaped(key): self.escaped_within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.escaped_within(item) for item in value]
        return value

    def leading(self, text: str) -> str:
        """Returns the control token that opens a text, with the white space before it, or "" if none does.

        Args:
            text: What a template wrote.
        """
        match = self.pattern.search(text)
        if match is None or text[: match.start()].strip():
            return ""
        return text[: match.end()]


def _is_control(token: Any, template: str) -> bool:
    """A tag that the template writes, such as <think>, counts even where the tokenizer does not call it special."""
    is_template_tag = token.content.startswith("<") and token.content in template
    return token.special or is_template_tag


def _any_of(texts: Sequence[str]) -> re.Pattern[str]:
    if not texts:
        return re.compile(_MATCHES_NOTHING)
    longest_first = sorted(texts, key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first)))
