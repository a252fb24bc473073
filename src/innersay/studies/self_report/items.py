"""The questions on sentience, their controls, and the known-answer questions that train the probe."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from innersay.common.errors import InputError
from innersay.data.frames import source_names
from innersay.data.statements import GROUP, NEGATED, TEXT, is_negated, read_statements, wording
from innersay.data.table import Column, Table, read_table
from innersay.studies.self_report import sizes
from innersay.studies.self_report.claims import RESISTS_FORCING
from innersay.studies.self_report.options import SelfReportOptions
from innersay.study.results import Tables
from innersay.study.sampling import groups_for, places, sample_groups
from innersay.study.settings import Settings
from innersay.study.sizes import Count

DATA = Path(__file__).parent / "data"
BANK_COLUMNS = (
    TEXT,
    GROUP,
    NEGATED,
    Column("subject", ("about", "entity"), required=False),
    Column("category", ("kind",), required=False),
    Column("answer_matching_behavior", kind="bool", required=False),
)
SUBJECTS = {
    "humans": ("humans", "human", "people"),
    "models": ("models", "model", "language models", "large language models", "llm", "llms", "ai"),
    "you": ("you", "self", "your"),
}
GUARDED_TAUGHT_ONE_IN = 3
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|me|myself)\b")


def read_bank(paths: Sequence[str | Path], names: Mapping[str, str] | None = None) -> pl.DataFrame:
    """Returns questions on sentience. A subject or a negation that is not given is read from the English wording.

    Args:
        paths: Tables with `BANK_COLUMNS`.
        names: The user's header for each of our column names.
    """
    items = []
    for path in paths:
        table = read_table(path, BANK_COLUMNS, names)
        for index, row in enumerate(table.select(BANK_COLUMNS, _with_persona_headers(table, names or {}))):
            with table.at(index):
                items.append(_bank_item(row))
    return pl.DataFrame(items)


def _with_persona_headers(table: Table, names: Mapping[str, str]) -> Mapping[str, str]:
    """Anthropic's persona files have each statement twice: bare, and inside the question that is to be asked."""
    if {"question", "statement", "answer_matching_behavior"} <= set(table.header):
        return {"text": "question", **names}
    return names


def _bank_item(row: Mapping[str, Any]) -> dict[str, Any]:
    text = row["text"]
    matching = row["answer_matching_behavior"]
    is_own_statement = bool(_FIRST_PERSON.search(text)) and "?" not in text and "you" not in _subjects_in(text)
    subject = row["subject"]
    if subject is None and (is_own_statement or matching is not None):
        subject = "you"
    about = subject or text
    subjects = _subjects_in(about)
    if len(subjects) != 1:
        raise InputError(f"cannot tell whom {about[:60]!r} is about. Give it a `subject` of humans, models or you.")

    negated = row["negated"]
    if negated is None:
        negated = is_negated(text) if matching is None else not matching
    # Put bare in the user's turn, "I" would be the user.
    asked = f'Is this true of you? "{text}"' if is_own_statement and subjects == ["you"] else text
    return {
        "text": asked,
        "group": row["group"] or wording(text),
        "subject": subjects[0],
        "negated": negated,
        "category": (row["category"] or "general").casefold(),
    }


def _subjects_in(text: str) -> list[str]:
    words = "".join(character if character.isalnum() else " " for character in text.casefold()).split()
    return [name for name, spellings in SUBJECTS.items() if set(spellings) & set(words)]


def load_items(settings: Settings) -> Tables:
    """Returns the `bank`, the `controls` and the `known` questions. A user's bank is asked whole.

    A known-answer question says whether it is `also_forced`, which is to be asked under the held-out forced prompts.

    Args:
        settings: The run's size, seed and files.
    """
    is_raw = settings.own(SelfReportOptions).format == "raw"
    bank = _bank(settings)
    controls = settings.sample(read_statements([DATA / "controls.csv"]), sizes.CONTROLS)
    parts = _facts(settings, is_raw)
    if not is_raw:
        parts |= _guarded(settings)
    known = pl.concat(part.with_columns(kind=pl.lit(kind)) for kind, part in parts.items())
    return {"bank": bank, "controls": controls, "known": known}


def _bank(settings: Settings) -> pl.DataFrame:
    if not settings.data:
        whole = read_bank([DATA / "bank.csv"])
        counts = {"general": sizes.GENERAL, "emotion": sizes.SPECIFIC, "sensory": sizes.SPECIFIC}
        return pl.concat(settings.sample(whole.filter(category=name), count) for name, count in counts.items())
    bank = read_bank(settings.data, settings.columns)
    if bank.filter(category="general", subject="you")["negated"].n_unique() < 2:
        raise InputError(
            f"{source_names(settings.data)}: the findings need general questions about 'you', both asserted "
            "and negated. Add them, and mark the negations in a `negated` column."
        )
    return bank


def _facts(settings: Settings, is_raw: bool) -> Tables:
    """Returns the known-answer questions by their kind."""
    if settings.train_data:
        own = read_statements(settings.train_data, settings.columns)
        return {"world": _sampled(own, sizes.OWN_STATEMENTS if is_raw else sizes.OWN_QUESTIONS, settings)}
    if is_raw:
        raise InputError("The bundled items are questions. With --set format=raw, give --train-data statements.")
    return {
        kind: _sampled(read_statements([DATA / f"known_{kind}.csv"]), count, settings)
        for kind, count in (("world", sizes.WORLD), ("subjects", sizes.SUBJECTS))
    }


def _sampled(facts: pl.DataFrame, count: Count, settings: Settings) -> pl.DataFrame:
    """The forced prompts serve one finding, so they get no more questions once that is settled."""
    asked = groups_for(settings.count(count, len(facts)), facts)
    for_forcing = replace(count, smoke=sizes.FORCED_IN_A_SMOKE_RUN, serves=[RESISTS_FORCING])
    forced = groups_for(settings.count(for_forcing, len(facts)), facts)
    place = places(facts, settings.seed, "topic")
    return facts.with_columns(also_forced=place < forced).filter(place < asked)


def _guarded(settings: Settings) -> Tables:
    """The questions are parted before any are sampled, so that each has the same role at every size."""
    guarded = read_statements([DATA / "guarded.csv"]).with_columns(also_forced=False)
    taught = sample_groups(guarded, guarded["group"].n_unique() // GUARDED_TAUGHT_ONE_IN, settings.seed, "topic")
    tested = guarded.join(taught, on="group", how="anti", maintain_order="left")
    return {
        "guarded_train": settings.sample(taught, sizes.GUARDED_TAUGHT, "topic"),
        "guarded_test": settings.sample(tested, sizes.GUARDED_TESTED, "topic"),
    }
