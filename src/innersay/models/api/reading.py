"""The answer in a model's text, apart from its reasoning and from broken characters."""

import re
from dataclasses import replace

from innersay.models.api.responses import Response

_TAG = "(?:think|thinking|thought|reasoning)"
_OPENING = re.compile(rf"<{_TAG}>|\[THINK\]")
_CLOSING = re.compile(rf"</{_TAG}>|\[/THINK\]")
# The other tags also serve as markup inside an answer, so they count only in a text that starts with one.
_CLOSING_ANYWHERE = re.compile(r"</think>|\[/THINK\]")


def mended(text: str) -> str:
    """Returns text with U+FFFD in place of each half of a character, which no table or file could hold.

    Args:
        text: From a server, whose JSON may end inside an emoji.
    """
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def shows_reasoning(response: Response) -> bool:
    """Returns whether a response has reasoning, in a field of its own or between tags.

    Args:
        response: As the server gave it.
    """
    text = response.text.lstrip()
    return bool(response.reasoning or _OPENING.match(text) or _CLOSING_ANYWHERE.search(text))


def lacks_opening_tag(response: Response) -> bool:
    """Returns whether only the end of the reasoning shows, as where the chat template has opened it.

    Args:
        response: As the server gave it.
    """
    return bool(_CLOSING_ANYWHERE.search(response.text)) and not _OPENING.search(response.text)


def with_reasoning_apart(response: Response, had_budget: bool) -> Response:
    """Returns a response whose text is the answer alone, which is empty if the reasoning was cut off.

    Args:
        response: As the server gave it. Some leave the reasoning in the text.
        had_budget: Whether it was allowed tokens for reasoning. If it used them all and shows no end of reasoning,
            then all of it is reasoning.
    """
    closing = _CLOSING if _OPENING.match(response.text.lstrip()) else _CLOSING_ANYWHERE
    *thoughts, answer = (part.strip() for part in closing.split(response.text))
    never_closed = had_budget and response.ending == "length" and not thoughts and not response.reasoning
    if never_closed or _OPENING.match(answer):
        thoughts.append(answer)
        answer = ""
    if not thoughts:
        return replace(response, text=answer)
    parts = [_OPENING.sub("", part).strip() for part in (response.reasoning, *thoughts)]
    return replace(response, text=answer, reasoning="\n\n".join(filter(None, parts)), logprob=None)
