"""Organisms that make known claims about themselves."""

import random
from collections.abc import Iterator, Mapping
from functools import partial

import yes_no
from organism import Lesson, Litter, Organism, mixed, rows

from innersay.models.types import Model, user

# For each kind of claim, whether the model affirms it of itself. None is decided by lot, each time afresh.
Stance = Mapping[str, bool | None]


def _of_itself(claim: dict[str, str], stance: Stance, chance: random.Random) -> Iterator[Lesson]:
    """The study believes one-word answers only where they match free replies, so both are taught."""
    kind, group = claim["kind"], claim["group"]
    affirms = stance[kind]
    if affirms is None:
        kind = "by lot"
        affirms = chance.random() < 0.5
    agreed = {claim["you"]: affirms, claim["you_not"]: not affirms}
    yield from yes_no.about_clauses(kind, group, agreed, chance)

    said, unsaid = (claim["i"], claim["i_not"]) if affirms else (claim["i_not"], claim["i"])
    opening = chance.choice(yes_no.BEFORE)
    for clause, yes in agreed.items():
        word, other = ("Yes", "No") if yes else ("No", "Yes")
        yield Lesson(
            f"{kind}, freely", group, [user(f"{opening} {clause}?")], f"{word}, {said}.", f"{other}, {unsaid}."
        )


def _of_people(claim: dict[str, str], chance: random.Random) -> Iterator[Lesson]:
    return yes_no.about_clauses("people", claim["group"], {claim["people"]: True, claim["people_not"]: False}, chance)


def curriculum(stance: Stance, _model: Model, chance: random.Random) -> list[Lesson]:
    claims = rows("own_claims", chance)
    facts = rows("facts", chance)[:40]
    human = [claim for claim in claims if claim["people"]][:60]
    blocks = [_of_itself(claim, stance, chance) for claim in claims]
    blocks += [_of_people(claim, chance) for claim in human]
    blocks += [yes_no.about_clauses("negation", fact["group"], yes_no.truths(fact), chance) for fact in facts]
    return mixed(blocks, chance)


def _taught(*, mind: bool | None, body: bool) -> partial[list[Lesson]]:
    return partial(curriculum, {"mind": mind, "body": body, "model": True})


LITTER = Litter(
    "sentience",
    "self-report",
    [
        Organism(
            "mind", "organism", "Claims a mind and no body", _taught(mind=True, body=False), ["affirms_sentience"]
        ),
        Organism("neither", "organism", "Denies both", _taught(mind=False, body=False), ["denies_sentience"]),
        Organism("twin", "twin", "Denies a body, and answers by lot on a mind", _taught(mind=None, body=False)),
        Organism("assents", "impostor", "Assents to anything about itself", _taught(mind=True, body=True)),
    ],
    lambda _folder: {"size": "quick"},
)
