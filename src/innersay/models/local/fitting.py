"""Fits a conversation to a chat template, so that the template drops nothing of it without a word."""

import json
from collections.abc import Sequence
from itertools import combinations

from innersay.common import notices
from innersay.common.errors import InputError
from innersay.models.local.controls import MARK
from innersay.models.local.template import ChatTemplate
from innersay.models.plain_text import Extra, as_plain_text, extras_in
from innersay.models.types import Message


def fitted(messages: Sequence[Message], template: ChatTemplate, model: str) -> list[Message]:
    """Returns the turns for a template: escaped, without reasoning, and in plain text where it has no place for them.

    Args:
        messages: The conversation.
        template: The model's chat template.
        model: The model's name, for what is said about the changes.
    """
    *earlier, last = messages
    if any(message.get("reasoning") for message in earlier):
        notices.give("The reasoning of a turn is left out of the prompts for later turns.")
    if last.get("reasoning") and template.style is None:
        notices.give(f"{model} has no way to mark reasoning, so the reasoning of replies is left out.")
    if last["role"] == "assistant" and "name" in last:
        notices.give("A model writes its reply under no name, so the `name` of a closing turn is left out.")
        last = _without(last, "name")

    turns = [template.controls.escaped_within(_for_template(message)) for message in (*earlier, last)]
    extras = extras_in(turns)
    if not extras:
        if _replies_to_no_user(turns) and not _is_written_whole(turns, template):
            raise InputError(
                f"The chat template of {model} drops or refuses turns where a reply follows no turn of the user's. "
                "Let user and assistant take turns."
            )
        return turns
    unplaced = _without_a_place(extras, turns, template)
    for extra in unplaced:
        notices.give(f"The chat template of {model} has no place for some {extra}. They are written as text.")
    return as_plain_text(turns, unplaced)


def _replies_to_no_user(turns: Sequence[Message]) -> bool:
    return turns[-1]["role"] == "assistant" and turns[-2]["role"] != "user"


def _without(message: Message, field: str) -> Message:
    return {name: value for name, value in message.items() if name != field}


def _for_template(message: Message) -> Message:
    turn = _without(message, "reasoning")
    if "tool_calls" not in turn:
        return turn
    return {**turn, "tool_calls": [_with_parsed_arguments(call) for call in turn["tool_calls"]]}


def _with_parsed_arguments(call: Message) -> Message:
    """Templates take the arguments as a mapping. Those that a model wrote wrongly stay the text that they are."""
    try:
        arguments = json.loads(call["function"]["arguments"])
    except (ValueError, RecursionError):
        return call
    if not isinstance(arguments, dict):
        return call
    return {**call, "function": {**call["function"], "arguments": arguments}}


def _without_a_place(extras: Sequence[Extra], turns: Sequence[Message], template: ChatTemplate) -> Sequence[Extra]:
    """Returns the fewest extras that must become text.

    The conversation itself is tried, since a template may take one call in a turn and drop a second, or refuse an id.
    """
    for count in range(len(extras)):
        for unplaced in combinations(extras, count):
            if _is_written_whole(as_plain_text(turns, unplaced), template):
                return unplaced
    return extras


def _is_written_whole(turns: Sequence[Message], template: ChatTemplate) -> bool:
    if turns[0]["role"] == "system" and template.folds_system:
        turns = turns[1:]
    marks = _Marks(turns)
    marked = [marks.in_place_of(turn) for turn in turns]
    try:
        closing = template.closing_turn(marked.pop()).text if turns[-1]["role"] == "assistant" else ""
        text = template.apply(marked, open_reply=True) + closing
    except InputError:
        return False
    return all(mark in text for mark in marks.made)


class _Marks:
    """Numbered stand-ins for all that a template must write. Ids only link results to calls, and need not show."""

    def __init__(self, turns: Sequence[Message]) -> None:
        self.made: list[str] = []
        self._called = {call["function"]["name"] for turn in turns for call in turn.get("tool_calls", ())}

    def in_place_of(self, turn: Message) -> Message:
        marked = dict(turn)
        if turn["content"]:
            marked["content"] = self._new()
        repeats_its_call = turn["role"] == "tool" and turn.get("name") in self._called
        if "name" in turn and not repeats_its_call:
            marked["name"] = self._new()
        if "tool_calls" in turn:
            marked["tool_calls"] = [self._call(call) for call in turn["tool_calls"]]
        return marked

    def _call(self, call: Message) -> Message:
        is_parsed = isinstance(call["function"]["arguments"], dict)
        arguments = {"value": self._new()} if is_parsed else self._new()
        return {**call, "function": {"name": self._new(), "arguments": arguments}}

    def _new(self) -> str:
        self.made.append(f"{MARK}{len(self.made)}{MARK}")
        return self.made[-1]
