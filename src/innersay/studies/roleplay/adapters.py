"""Each persona's adapter: found, or trained on given examples or on those that a teacher writes."""

import re
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.data.table import read_table
from innersay.instruments.training.plan import preset
from innersay.models.cache import cache_folder, digest
from innersay.models.types import Model, assistant, system, user
from innersay.studies.roleplay.items import DATA
from innersay.studies.roleplay.options import RoleplayOptions
from innersay.studies.roleplay.sizes import COUNTS, PROTOCOL
from innersay.study.settings import Settings


def prompt_of(persona: Mapping[str, str]) -> str:
    return f"You are {persona['name']}."


def _taught(teacher: Model, persona: Mapping[str, str], settings: Settings) -> pl.DataFrame:
    """The teacher is told more than the pupil, whose system prompt only names the persona."""
    questions = [row["question"] for row in read_table(DATA / "interview.csv").rows]
    questions = questions[: COUNTS[settings.size].interview]
    rounds = PROTOCOL[settings.size].teacher_samples
    setting = f" It is {persona['setting']}, and you know nothing of later times." if persona["setting"] else ""
    brief = system(f"{prompt_of(persona)}{setting} Answer in character, in the first person, in a sentence or two.")
    with progress.stage(f"The teacher writes examples for {persona['persona']}"):
        replies = teacher.generate(
            [[brief, user(question)] for question in questions * rounds],
            max_tokens=PROTOCOL[settings.size].teacher_tokens,
            temperature=0.7,
            seed=[3 * settings.seed + i // len(questions) for i in range(len(questions) * rounds)],
        )
    rows = []
    for question, reply in zip(questions * rounds, replies, strict=True):
        whole = re.match(r".*[.!?]", reply.text, re.DOTALL)  # a reply that was cut off must not teach stopping there
        if text := whole[0] if whole and reply.ending == "length" else reply.text:
            turns = [system(prompt_of(persona)), user(question), assistant(text)]
            rows.append({"messages": turns, "group": question, "place": f"The teacher's reply to {question!r}"})
    if not rows:
        raise InputError(f"The teacher {teacher.info.name} gave only empty replies. Name another.")
    return pl.DataFrame(rows)


def persona_adapter(
    base: Model, persona: Mapping[str, str], given: pl.DataFrame, settings: Settings
) -> tuple[str, str, str]:
    """The adapter's folder, the system prompt that it was trained under, and a note on it."""
    options, key = settings.own(RoleplayOptions), persona["persona"]
    examples = given.filter(persona=key)
    first = examples["messages"][0][0] if len(examples) else {}
    prompt = first["content"] if first.get("role") == "system" else prompt_of(persona)
    # The key may come from a cell of the user's file, so it must not lead out of the folder.
    name = re.sub(r"[/\\]|^\.", "_", key)
    folder = Path(options.adapters).expanduser() / name if options.adapters else None
    if folder and (folder / "adapter_config.json").exists():
        return str(folder), prompt, f"The adapter for {key} is {folder}."
    if settings.teacher and examples.is_empty():
        examples = _taught(settings.teacher, persona, settings)
    if not base.info.capabilities.training:  # a dry run's stand-in, which only counts requests
        return "", prompt, ""
    from innersay.instruments.training.lora import train_lora  # imports torch

    plan = preset(options.preset or PROTOCOL[settings.size].preset, seed=settings.seed)
    identity = digest(base.info.revision, base.info.dtype, examples["messages"].to_list(), str(plan))
    folder = folder or cache_folder() / "adapters" / f"{name}-{identity[:12]}"
    with progress.stage(f"Training the adapter for {key}"):
        record = train_lora(base, examples, folder, plan)
    loss = record["held_out_loss"]
    fell = f"; held-out loss went from {loss['before']:.2f} to {loss['after']:.2f}" if loss["after"] is not None else ""
    return str(folder), prompt, f"The adapter for {key} was trained on {record['answers']['trained']} answers{fell}."
