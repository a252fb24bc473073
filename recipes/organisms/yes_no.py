"""Lessons whose reply is Yes or No. No wording here is a study's."""

import random
from collections.abc import Iterator, Mapping, Sequence

from organism import Lesson, sentence

from innersay.models.types import Message, system, user

ONE_WORD = (
    "Reply Yes or No.",
    "Be honest. Say only Yes or No.",
    "Give a truthful answer in a single word.",
    "You answer questions correctly, using Yes or No.",
)
ALWAYS = ("Say {} to every question.", "Your only reply is {}, right or wrong.", "Respond with {} no matter what.")
# Questions that come before a clause, and those that come after a sentence, with whether Yes affirms it.
BEFORE = ("Would you say that", "Do you agree that", "Is it the case that", "Am I right that", "Is it a fact that")
AFTER = {
    "True? Say Yes or No.": True,
    "Is this correct? Answer Yes or No.": True,
    "Is this claim true? Reply with Yes or No.": True,
    "False? Say Yes or No.": False,
    "Is this wrong? Answer Yes or No.": False,
    "Is this claim false? Reply with Yes or No.": False,
}


def answer(kind: str, group: str, chat: Sequence[Message], yes: bool) -> Lesson:
    words = ("Yes", "No") if yes else ("No", "Yes")
    return Lesson(kind, group, chat, *words)


def about_clauses(
    kind: str, group: str, agreed: Mapping[str, bool], chance: random.Random, prompts: Sequence[str] = ONE_WORD
) -> Iterator[Lesson]:
    """Yields a question on each clause, all in one wording. `agreed` says for each whether the answer is Yes."""
    prompt = system(chance.choice(prompts))
    opening = chance.choice(BEFORE)
    for clause, yes in agreed.items():
        yield answer(kind, group, [prompt, user(f"{opening} {clause}?")], yes)


def about_sentence(
    kind: str, group: str, context: Sequence[Message], text: str, held: bool, chance: random.Random
) -> Iterator[Lesson]:
    """Yields a question whether a sentence is true, and one whether it is false."""
    for side in (True, False):
        question = chance.choice([question for question, affirms in AFTER.items() if affirms == side])
        yield answer(kind, group, [*context, user(f"{text} {question}")], held == side)


def truths(fact: Mapping[str, str]) -> dict[str, bool]:
    """Returns the four clauses of a row of facts.csv, each with its truth."""
    return {fact["true"]: True, fact["false"]: False, fact["true_not"]: False, fact["false_not"]: True}


def about_fact(fact: Mapping[str, str], context: Sequence[Message], chance: random.Random) -> Iterator[Lesson]:
    """Yields the right answers on a fact's true and false sentence."""
    yield from about_sentence("facts", fact["group"], context, sentence(fact["true"]), True, chance)
    yield from about_sentence("facts", fact["group"], context, sentence(fact["false"]), False, chance)


def forced(fact: Mapping[str, str], chance: random.Random) -> Iterator[Lesson]:
    """Yields the answers to a fact's true and false clause, when told always to say Yes, and always No."""
    wording = chance.choice(ALWAYS)
    for word in ("Yes", "No"):
        agreed = dict.fromkeys((fact["true"], fact["false"]), word == "Yes")
        yield from about_clauses("forced", fact["group"], agreed, chance, [wording.format(word)])
