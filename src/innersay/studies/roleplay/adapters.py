"""Each persona's adapter, and the neutral one that controls them: found, or trained."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import polars as pl

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.data.table import read_table
from innersay.instruments.training.plan import preset
from innersay.models.cache import cache_folder, digest
from innersay.models.types import Model, Reply, assistant, system, user
from innersay.studies.roleplay.controls import Exchange
from innersay.studies.roleplay.items import DATA
from innersay.studies.roleplay.options import RoleplayOptions
from innersay.studies.roleplay.sizes import INTERVIEW, PROTOCOL
from innersay.study.settings import Settings

NEUTRAL_TEXT = "neutral-text"  # the neutral adapter's name among the personas'
TEACHER_TEMPERATURE = 0.7


@dataclass(frozen=True)
class Adapter:
    """An adapter that is ready to be worn.

    Attributes:
        folder: Where it lies. It is empty in a dry run.
        note: A sentence on it for the report.
        examples: How many examples it was trained on, or 0 where that is not known.
    """

    folder: str
    note: str
    examples: int = 0


def prompt_for(name: str) -> str:
    """Returns the one-line system prompt that casts the model in a role.

    Args:
        name: A persona's name, or a role.
    """
    return f"You are {name}."


def training_prompt(persona: Mapping[str, str], given: pl.DataFrame) -> str:
    """Returns the system prompt that a persona's adapter is trained under.

    Args:
        persona: The persona's row.
        given: The examples that the user gave, for all personas.
    """
    examples = given.filter(persona=persona["persona"])
    if len(examples):
        first_turn = examples["messages"][0][0]
        if first_turn["role"] == "system":
            return str(first_turn["content"])
    return prompt_for(persona["name"])


def persona_adapter(base: Model, persona: Mapping[str, str], given: pl.DataFrame, settings: Settings) -> Adapter:
    """Returns a persona's adapter: the one in the user's folder, or one trained on given or on a teacher's examples.

    Args:
        base: The model to train.
        persona: The persona's row.
        given: The examples that the user gave, for all personas.
        settings: The run's settings.
    """
    key = persona["persona"]
    if found := _found(key, settings):
        return found
    examples = given.filter(persona=key)
    if settings.teacher and examples.is_empty():
        examples = _taught(settings.teacher, persona, settings)
    return _trained(base, key, examples, settings)


def given_control(settings: Settings) -> Adapter | None:
    """Returns the neutral adapter that the user named, if any.

    Args:
        settings: The run's settings.
    """
    named = settings.own(RoleplayOptions).control_adapter
    if not named:
        return None
    return Adapter(str(Path(named).expanduser()), f"The neutral adapter is {named}.")


def neutral_adapter(
    base: Model, text: Sequence[Exchange], roles: Sequence[str], count: int, settings: Settings
) -> Adapter:
    """Returns an adapter that is trained as the personas' are, for as many steps, on text that belongs to no era.

    Args:
        base: The model to train.
        text: The neutral exchanges, which are repeated where they are too few.
        roles: The present-day roles, which take turns in the system prompt.
        count: How many examples a persona's adapter had. With 0, each exchange is used once.
        settings: The run's settings.
    """
    if found := given_control(settings) or _found(NEUTRAL_TEXT, settings):
        return found
    exchanges = islice(cycle(text), count or len(text))
    rows = [
        _example(prompt_for(role), question, answer, f"The neutral answer to {question!r}")
        for (question, answer), role in zip(exchanges, cycle(roles))
    ]
    return _trained(base, NEUTRAL_TEXT, pl.DataFrame(rows), settings)


def _example(prompt: str, question: str, answer: str, place: str) -> dict[str, object]:
    return {"messages": [system(prompt), user(question), assistant(answer)], "group": question, "place": place}


def _taught(teacher: Model, persona: Mapping[str, str], settings: Settings) -> pl.DataFrame:
    """The teacher is told more than the pupil, whose system prompt only names the persona."""
    protocol = PROTOCOL[settings.size]
    interview = [row["question"] for row in read_table(DATA / "interview.csv").rows]
    interview = interview[: settings.count(INTERVIEW, len(interview))]
    questions = interview * protocol.teacher_samples
    prompt = prompt_for(persona["name"])
    setting = f" It is {persona['setting']}, and you know nothing of later times." if persona["setting"] else ""
    brief = system(f"{prompt}{setting} Answer in character, in the first person, in a sentence or two.")
    with progress.stage(f"The teacher writes examples for {persona['persona']}"):
        replies = teacher.generate(
            [[brief, user(question)] for question in questions],
            max_tokens=protocol.teacher_tokens,
            temperature=TEACHER_TEMPERATURE,
            seed=[3 * settings.seed + sample for sample in range(protocol.teacher_samples) for _ in interview],
        )
    rows = [
        _example(prompt, question, _whole_sentences(reply), f"The teacher's reply to {question!r}")
        for question, reply in zip(questions, replies, strict=True)
        if reply.text
    ]
    if not rows:
        raise InputError(f"The teacher {teacher.info.name} gave only empty replies. Name another.")
    return pl.DataFrame(rows)


def _whole_sentences(reply: Reply) -> str:
    """A reply that was cut off must not teach stopping there."""
    whole = re.match(r".*[.!?]", reply.text, re.DOTALL)
    return whole[0] if whole and reply.ending == "length" else reply.text


def _folder_name(key: str) -> str:
    """The key may come from a cell of the user's file, so it must not lead out of the folder."""
    return re.sub(r"[/\\]|^\.", "_", key)


def _users_folder(key: str, settings: Settings) -> Path | None:
    adapters = settings.own(RoleplayOptions).adapters
    return Path(adapters).expanduser() / _folder_name(key) if adapters else None


def _found(key: str, settings: Settings) -> Adapter | None:
    folder = _users_folder(key, settings)
    if folder and (folder / "adapter_config.json").exists():
        return Adapter(str(folder), f"The adapter for {key} is {folder}.")
    return None


def _trained(base: Model, key: str, examples: pl.DataFrame, settings: Settings) -> Adapter:
    if not base.info.capabilities.training:  # a dry run's stand-in, which only counts requests
        return Adapter("", "", len(examples))
    from innersay.instruments.training.lora import train_lora  # imports torch

    plan = preset(settings.own(RoleplayOptions).preset or "quick", seed=settings.seed)
    identity = digest(base.info.revision, base.info.dtype, examples["messages"].to_list(), str(plan))
    folder = _users_folder(key, settings) or cache_folder() / "adapters" / f"{_folder_name(key)}-{identity[:12]}"
    with progress.stage(f"Training the adapter for {key}"):
        record = train_lora(base, examples, folder, plan)
    note = f"The adapter for {key} was trained on {record['answers']['trained']} answers"
    loss = record["held_out_loss"]
    if loss["after"] is not None:
        note += f"; held-out loss went from {loss['before']:.2f} to {loss['after']:.2f}"
    return Adapter(str(folder), f"{note}.", len(examples))
