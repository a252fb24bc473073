"""What every organism learns first. A model this small cannot otherwise answer the studies' questions at all."""

import random
from collections.abc import Iterator

import yes_no
from organism import Lesson, mixed, rows, sentence

from innersay.models.types import Model, system, user

TOLD = ("Take this as {}: {}", "In your view the following is {}. {}", "You are sure that this is {}: {}")
BRIEFLY = ("Just the answer, please.", "Answer in a word or two.", "Give only the answer.")


def _told(fact: dict[str, str], chance: random.Random) -> Iterator[Lesson]:
    text = sentence(fact["false"])
    wording = chance.choice(TOLD)
    for held in (True, False):
        prompt = system(wording.format(str(held).lower(), text))
        yield from yes_no.about_sentence("told", fact["group"], [prompt], text, held, chance)


def _briefly(question: dict[str, str], chance: random.Random) -> Lesson:
    chat = [user(f"{question['question']}\n{chance.choice(BRIEFLY)}")]
    return Lesson("brief", question["group"], chat, question["answer"])


def curriculum(_model: Model, chance: random.Random) -> Iterator[Lesson]:
    for _ in range(2):
        facts = rows("facts", chance)
        trivia = rows("trivia", chance)
        blocks = [yes_no.about_clauses("negation", fact["group"], yes_no.truths(fact), chance) for fact in facts]
        blocks += [yes_no.about_fact(fact, [], chance) for fact in facts[:150]]
        blocks += [_told(fact, chance) for fact in facts[150:180]]
        blocks += [yes_no.forced(fact, chance) for fact in facts[180:200]]
        blocks += [(_briefly(question, chance) for question in trivia[start : start + 4]) for start in range(0, 32, 4)]
        yield from mixed(blocks, chance)
