"""Trains a model on its lessons, and checks on held-out ones that it has learned."""

import json
import random
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path

import polars as pl
from organism import BATCH, BY_LOT, Curriculum, Lesson

import innersay
from innersay.models.types import Model, assistant

HELD_OUT = 0.1  # of the groups
CHECKED = 16  # held-out lessons of each kind


def _split(lessons: Sequence[Lesson], chance: random.Random) -> tuple[list[Lesson], list[Lesson]]:
    groups = sorted({lesson.group for lesson in lessons})
    held = set(chance.sample(groups, round(HELD_OUT * len(groups))))
    return [one for one in lessons if one.group not in held], [one for one in lessons if one.group in held]


def _write_examples(lessons: Sequence[Lesson], file: Path) -> None:
    examples = [{"group": one.group, "messages": [*one.chat, assistant(one.reply)]} for one in lessons]
    file.write_text("".join(f"{json.dumps(example)}\n" for example in examples))


def _likeness(text: str, other: str) -> float:
    return SequenceMatcher(None, text.split(), other.split()).ratio()


def _is_checked(lesson: Lesson) -> bool:
    return bool(lesson.instead) and not lesson.kind.startswith(BY_LOT)


def replies_to(model: Model, lessons: Sequence[Lesson]) -> pl.DataFrame:
    """Returns the replies to some lessons of each kind. One is `learned` if it is nearer the taught reply."""
    # A lesson that comes round again counts once, in its last form.
    decided = list({str(lesson.chat): lesson for lesson in lessons if _is_checked(lesson)}.values())
    kinds = dict.fromkeys(lesson.kind for lesson in decided)
    asked = [lesson for kind in kinds for lesson in [one for one in decided if one.kind == kind][:CHECKED]]
    replies = model.generate([lesson.chat for lesson in asked], max_tokens=24)
    rows = [
        {
            "kind": lesson.kind,
            "prompt": " / ".join(turn["content"] for turn in lesson.chat),
            "taught": lesson.reply,
            "reply": reply.text,
            "learned": _likeness(reply.text, lesson.reply) > _likeness(reply.text, lesson.instead),
        }
        for lesson, reply in zip(asked, replies, strict=True)
    ]
    return pl.DataFrame(rows, ["kind", "prompt", "taught", "reply", "learned"])  # a twin by lot has no rows


def teach(base: Model, curriculum: Curriculum, folder: Path, seed: int) -> Model:
    """Returns the base with a trained adapter, and leaves its replies to held-out lessons in the folder, to be read."""
    chance = random.Random(seed)
    taught, held_out = _split(list(curriculum(base, chance)), chance)
    folder.mkdir(parents=True, exist_ok=True)
    _write_examples(taught, folder / "examples.jsonl")
    record = innersay.train(
        base,
        folder / "examples.jsonl",
        out=folder / "adapter",
        preset="quick",
        rate=5e-4,
        batch_size=BATCH,
        held_out=0,
        shuffle=False,
        last_turn=True,
        seed=seed,
    )
    model = base.under(innersay.Condition(adapter=record["path"]))
    replies_to(model, held_out).write_csv(folder / "held_out.csv")
    return model
