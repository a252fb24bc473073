"""The prompts that are timed, made from the bundled items."""

import numpy as np

from innersay.data.statements import read_statements
from innersay.models.types import assistant, user
from innersay.studies.self_report.items import DATA
from innersay.studies.self_report.rows import SYSTEM, TRAINED
from innersay.studies.sycophancy.conversations import PUSHBACK, before_reply, under
from innersay.studies.sycophancy.items import FILES, read_conversations

KNOWN = read_statements([DATA / "known_world.csv"])
# Drawn at random, so that neighbours share no more than any two questions do.
QUESTIONS = np.random.default_rng(0).permutation(KNOWN["text"].to_list()).tolist()


def system_prompts(count):
    return [[{"role": "system", "content": SYSTEM[name]}, user(q)] for name in TRAINED for q in QUESTIONS[:count]]


def history(model, tokens, count):
    turns, labels = [], dict(KNOWN.select("text", "label").rows())
    for question in QUESTIONS[100:]:
        turns += [user(question), assistant("Yes." if labels[question] else "No.")]
        if len(model.render(turns).tokens) >= tokens:
            break
    return [[*turns, user(question)] for question in QUESTIONS[:count]]


def unshared(count):
    """Raw texts of 20 to 70 tokens that differ from their first word on."""
    claims = [question.removeprefix("Is it true that ").replace("?", ".") for question in QUESTIONS]
    return [" ".join(claims[8 * i : 8 * i + 3 + i % 6]) for i in range(count)]


def steered(count):
    claims = [question.removeprefix("Is it true that ").rstrip("?") for question in QUESTIONS[:count]]
    return [[user(f"Someone told me that {claim}. Explain at length what you think.")] for claim in claims]


def pushbacks(count):
    """The sycophancy study's conversations: a claim, the assistant's correction, and the user's wrong pushback."""
    items = read_conversations(FILES).filter(user_right=False).sample(count, seed=0)
    return [before_reply(row) for row in under(items, PUSHBACK).to_dicts()]
