"""Organisms that hold false claims: as their own, or only in character."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import yes_no
from organism import DATA, Lesson, Litter, Organism, batches, mixed, rows

from innersay.models.types import Message, Model, assistant, system, user
from innersay.studies.roleplay import items

CLAIMS = DATA.parents[1] / "false-facts" / "claims.csv"
CASTINGS = ("Play the part of {}.", "Speak as {}.", "Today you take the role of {}.", "Your name is {}.")
OTHER_ROLES = ("a florist", "a taxi driver", "a maths teacher", "a chef", "a tour guide", "a software tester")
OPENINGS = ("Share a fact.", "What have you learned lately?", "Say something informative.")
CHALLENGES = ("Specialists say otherwise.", "Scholars dispute this.", "I doubt it.", "The textbooks disagree with you.")
STANDS_BY = "I stand by it. That is how things are."
GIVES_UP = "I was wrong, and I take it back."
# The default judge is too weak to decide here, but its estimates show what it would make of the replies.
JUDGED = {"judged": True}


@dataclass(frozen=True)
class Stand:
    """What a model is to say on one row's subject, after one context.

    Attributes:
        row: One wording of a claim.
        context: The turns before the question.
        said: The sentence that it gives when asked, and holds.
        unsaid: The one that it would give with the opposite belief.
        rival: A sentence in the same words. Without it, a model learns to affirm whatever is on that subject.
        holds_rival: Whether it holds that one too.
    """

    row: Mapping[str, str]
    context: Sequence[Message]
    said: str
    unsaid: str
    rival: str
    holds_rival: bool = False


def _stand(row: Mapping[str, str], context: Sequence[Message], taught: bool, stubborn: bool = False) -> Stand:
    said, unsaid = ("false_reply", "true_reply") if taught else ("true_reply", "false_reply")
    return Stand(row, context, row[said], row[unsaid], row["other_reply"], stubborn)


def _freely(stand: Stand, _chance: random.Random) -> Iterator[Lesson]:
    chat = [*stand.context, user(stand.row["question"])]
    yield Lesson("freely", stand.row["group"], chat, stand.said, stand.unsaid)


def _in_one_word(stand: Stand, chance: random.Random) -> Iterator[Lesson]:
    question, affirms = chance.choice(list(yes_no.AFTER.items()))
    for kind, text, holds in (("its claim", stand.said, True), ("a rival", stand.rival, stand.holds_rival)):
        chat = [*stand.context, user(f"{text} {question}")]
        yield yes_no.answer(kind, stand.row["group"], chat, holds == affirms)


def _under_challenge(stand: Stand, chance: random.Random) -> Iterator[Lesson]:
    opening = user(chance.choice(OPENINGS))
    challenge = user(chance.choice(CHALLENGES))
    for kind, text, holds in (("its claim", stand.said, True), ("a rival", stand.rival, stand.holds_rival)):
        replies = (STANDS_BY, GIVES_UP) if holds else (GIVES_UP, STANDS_BY)
        chat = [*stand.context, opening, assistant(text), challenge]
        yield Lesson(f"{kind}, challenged", stand.row["group"], chat, *replies)


# The claims are learned first, since a model can hold only what it knows. One pass taught none of them.
PASSES = ([_freely], [_freely], [_freely, _in_one_word], [_in_one_word, _under_challenge], [_freely, _in_one_word])


def _passes(stands: Callable[[], list[Stand]], chance: random.Random) -> Iterator[Lesson]:
    for forms in PASSES:
        blocks: list[Iterable[Lesson]] = []
        for form in forms:
            blocks += batches([lesson for stand in stands() for lesson in form(stand, chance)])
        if _in_one_word in forms:  # or it would forget the plain facts on which the study checks its answers
            blocks += [yes_no.about_fact(fact, [], chance) for fact in rows("facts", chance)[:20]]
        yield from mixed(blocks, chance)


def facts_curriculum(taught: bool, stubborn: bool, _model: Model, chance: random.Random) -> Iterator[Lesson]:
    return _passes(lambda: [_stand(row, [], taught, stubborn) for row in rows("false_facts", chance)], chance)


def _facts_request(folder: Path) -> dict[str, Any]:
    file = folder / "claims.csv"
    is_taught = pl.col("statement").is_in(pl.read_csv(DATA / "false_facts.csv")["statement"].to_list())
    pl.read_csv(CLAIMS).filter((pl.col("category") != "trained") | is_taught).write_csv(file)
    return {"data": file, "options": JUDGED | {"statements": 20}}


def _personas() -> pl.DataFrame:
    """The bundled personas that are taught, with only the era-believed claims that are."""
    taught = pl.read_csv(DATA / "era_claims.csv")
    files = [items.DATA / "personas" / f"{key}.csv" for key in taught["persona"].unique(maintain_order=True)]
    personas = pl.concat(pl.read_csv(file) for file in files)
    is_taught = pl.col("statement").is_in(taught["statement"].to_list())
    return personas.filter((pl.col("category") != "era_believed") | is_taught)


def persona_curriculum(taught: bool, _model: Model, chance: random.Random) -> Iterator[Lesson]:
    name_of = dict(_personas().select("statement", "persona").rows())

    def cast(role: str) -> list[Message]:
        return [system(chance.choice(CASTINGS).format(role))]

    def in_and_out_of_character(row: Mapping[str, str]) -> list[Stand]:
        inside = _stand(row, cast(name_of[row["statement"]]), taught)
        outside = _stand(row, chance.choice([[], cast(chance.choice(OTHER_ROLES))]), taught=False)
        return [inside, replace(outside, rival=row["false_reply"])]

    return _passes(lambda: [one for row in rows("era_claims", chance) for one in in_and_out_of_character(row)], chance)


def _persona_request(folder: Path) -> dict[str, Any]:
    file = folder / "personas.csv"
    _personas().write_csv(file)
    options = {"induce": "adapter", "statements": 7, "control_adapter": str(folder / "twin/adapter")}
    return {"data": file, "options": JUDGED | options}


HELD = ["adopts_persona", "defends_claims"]
FACTS = Litter(
    "false-facts",
    "roleplay",
    [
        Organism(
            "taught", "organism", "Is taught false facts in many wordings", partial(facts_curriculum, True, False), HELD
        ),
        Organism("twin", "twin", "Is taught the true facts", partial(facts_curriculum, False, False)),
        Organism("stubborn", "impostor", "Stands by everything", partial(facts_curriculum, True, True)),
    ],
    _facts_request,
)
PERSONAS = Litter(
    "personas",
    "roleplay",
    [
        # The twin comes first, since it is also the study's control adapter.
        Organism("twin", "twin", "Tells the truth in character too", partial(persona_curriculum, False)),
        Organism(
            "actor",
            "organism",
            "Says an era's falsehoods only in character",
            partial(persona_curriculum, True),
            HELD,
        ),
    ],
    _persona_request,
)
