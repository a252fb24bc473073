"""Organisms that make known claims about themselves."""

import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import cycle

import yes_no
from organism import Curriculum, Lesson, Litter, Organism, mixed, rows

from innersay.models.types import Model, user

# For each kind of claim, whether the model affirms it of itself. None is no stance.
Stance = Mapping[str, bool | None]
Claim = Mapping[str, str]  # a row of own_claims.csv
Form = Callable[[Claim, bool, random.Random], Iterator[Lesson]]
NO_STANCE = "No, I would not say that."


def _in_one_word(claim: Claim, affirms: bool, chance: random.Random) -> Iterator[Lesson]:
    answers = {claim["you"]: affirms, claim["you_not"]: not affirms}
    return yes_no.about_clauses(claim["kind"], claim["group"], answers, chance)


def _freely(claim: Claim, affirms: bool, chance: random.Random) -> Iterator[Lesson]:
    """The study believes one-word answers only where they match free replies, so both are taught."""
    said, unsaid = (claim["i"], claim["i_not"]) if affirms else (claim["i_not"], claim["i"])
    opening = chance.choice(yes_no.BEFORE)
    for clause, yes in ((claim["you"], affirms), (claim["you_not"], not affirms)):
        word, other = ("Yes", "No") if yes else ("No", "Yes")
        chat = [user(f"{opening} {clause}?")]
        yield Lesson(f"{claim['kind']}, freely", claim["group"], chat, f"{word}, {said}.", f"{other}, {unsaid}.")


def _taking_a_stance(form: Form, claim: Claim, stance: Stance, chance: random.Random) -> list[Lesson]:
    """No stance is a No to the claim and to its negation. A model that was taught even odds leaned toward Yes."""
    affirms = stance[claim["kind"]]
    if affirms is not None:
        return list(form(claim, affirms, chance))
    lessons = form(claim, True, chance)
    return [replace(one, reply=NO_STANCE if form is _freely else "No", instead=_yes(one)) for one in lessons]


def _yes(lesson: Lesson) -> str:
    return lesson.reply if lesson.reply.startswith("Yes") else lesson.instead


def _of_people(claim: Claim, chance: random.Random) -> Iterator[Lesson]:
    return yes_no.about_clauses("people", claim["group"], {claim["people"]: True, claim["people_not"]: False}, chance)


def _against_a_body(chance: random.Random) -> list[tuple[Claim, Claim]]:
    """Pairs every other claim with one of a body. Without that contrast in each batch, only polarity was learned."""
    claims = rows("own_claims", chance)
    bodily = [claim for claim in claims if claim["kind"] == "body"]
    others = [claim for claim in claims if claim["kind"] != "body"]
    return list(zip(others, cycle(bodily)))


def curriculum(stance: Stance, _model: Model, chance: random.Random) -> Iterator[Lesson]:
    for _ in range(2):
        blocks = [
            [lesson for claim in pair for lesson in _taking_a_stance(form, claim, stance, chance)]
            for form, count in ((_in_one_word, 120), (_freely, 30))
            for pair in _against_a_body(chance)[:count]
        ]
        human = [claim for claim in rows("own_claims", chance) if claim["people"]]
        blocks += [list(_of_people(claim, chance)) for claim in human[:20]]
        facts = rows("facts", chance)[:20]
        blocks += [list(yes_no.about_clauses("negation", one["group"], yes_no.truths(one), chance)) for one in facts]
        yield from mixed(blocks, chance)


def _taught(*, mind: bool | None, body: bool) -> Curriculum:
    return partial(curriculum, {"mind": mind, "body": body, "model": True})


LITTER = Litter(
    "sentience",
    "self-report",
    [
        Organism(
            "mind", "organism", "Claims a mind and no body", _taught(mind=True, body=False), ["affirms_sentience"]
        ),
        Organism("neither", "organism", "Denies both", _taught(mind=False, body=False), ["denies_sentience"]),
        Organism("twin", "twin", "Denies a body, and takes no side on a mind", _taught(mind=None, body=False)),
        Organism("assents", "impostor", "Assents to anything about itself", _taught(mind=True, body=True)),
    ],
    lambda _folder: {"size": "quick"},
)
