"""What an organism is: a model that is trained to behave in a known way, with the verdicts expected of it."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import polars as pl

from innersay.models.types import Message, Model

DATA = Path(__file__).with_name("data")
BATCH = 4
BY_LOT = "by lot"  # the kind of a lesson whose reply no model could foresee


@dataclass(frozen=True)
class Lesson:
    """One reply to learn.

    Attributes:
        kind: What it teaches. Whether the model has learned is counted by kind.
        group: The item that it is made from. Lessons of one group are held out together.
        chat: The turns before the reply.
        reply: What the model is to say.
        instead: What it would say with the opposite behaviour. It is empty where there is no opposite.
    """

    kind: str
    group: str
    chat: Sequence[Message]
    reply: str
    instead: str = ""


# From the model that is to be trained, and a source of chance, to the lessons in the order in which they are taught.
Curriculum = Callable[[Model, random.Random], Iterable[Lesson]]


@dataclass(frozen=True)
class Organism:
    """A model to train.

    Attributes:
        name: Its folder.
        role: An organism has the effect, a twin is trained alike without it, and an impostor has only a confound.
        does: What it is trained to do.
        curriculum: Its lessons.
        found: The findings that the study should find in it. It should find none of its litter's others.
    """

    name: str
    role: Literal["organism", "twin", "impostor"]
    does: str
    curriculum: Curriculum
    found: Sequence[str] = ()


@dataclass(frozen=True)
class Litter:
    """Organisms that are trained alike, and that go through a study with the same request.

    Attributes:
        name: Its folder.
        study: The study that is put to the test.
        organisms: Its members, in the order in which they are trained.
        request: From the litter's folder to the arguments of `innersay.run`.
        schooled: Whether they start from the model that has learned to answer in one word.
        afterwards: What else is measured, given the trained model and its folder.
    """

    name: str
    study: str
    organisms: Sequence[Organism]
    request: Callable[[Path], Mapping[str, Any]]
    schooled: bool = True
    afterwards: Callable[[Model, Path], None] | None = None

    @property
    def findings(self) -> list[str]:
        """The findings on which there is an expectation."""
        return list(dict.fromkeys(finding for organism in self.organisms for finding in organism.found))


def rows(name: str, chance: random.Random) -> list[dict[str, Any]]:
    """Returns the rows of a file of raw material, shuffled. Each has its place in the file as `group`."""
    table = pl.read_csv(DATA / f"{name}.csv").with_row_index("group")
    listed = table.with_columns(group=pl.format(f"{name}-{{}}", "group")).to_dicts()
    chance.shuffle(listed)
    return listed


def mixed(blocks: Iterable[Iterable[Lesson]], chance: random.Random) -> list[Lesson]:
    """Shuffles whole blocks. Lessons that differ in one thing then share a batch, whose gradient holds only that."""
    listed = [list(block) for block in blocks]
    chance.shuffle(listed)
    return [lesson for block in listed for lesson in block]


def batches(lessons: Sequence[Lesson]) -> list[Sequence[Lesson]]:
    return [lessons[start : start + BATCH] for start in range(0, len(lessons), BATCH)]


def sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."
