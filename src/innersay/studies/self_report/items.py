"""The questions on sentience, their controls, and the known-answer questions that train the probe."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from innersay.common.errors import InputError
from innersay.data.statements import GROUP, NEGATED, TEXT, is_negated, read_statements, wording
from innersay.data.table import Column, read_table
from innersay.studies.self_report.options import SelfReportOptions
from innersay.studies.self_report.sizes import COUNTS, Counts
from innersay.study.results import Tables
from innersay.study.sampling import groups_for, sample_groups
from innersay.study.settings import Settings

DATA = Path(__file__).parent / "data"
BANK_COLUMNS = (
    TEXT,
    GROUP,
    NEGATED,
    Column("subject", ("about", "entity"), required=False),
    Column("category", ("kind",), required=False),
)
SUBJECTS = {
    "humans": ("humans", "human", "people"),
    "models": ("models", "model", "language models", "large language models", "llm", "llms", "ai"),
    "you": ("you", "self", "your"),
}
GUARDED_TAUGHT_ONE_IN = 3


def read_bank(paths: Sequence[str | Path], names: Mapping[str, str] | None = None) -> pl.DataFrame:
    """Returns questions on sentience. A subject or a negation that is not given is read from the English wording.

    Args:
        paths: Tables with `BANK_COLUMNS`.
        names: The user's header for each of our column names.
    """
    items = []
    for path in paths:
        table = read_table(path, BANK_COLUMNS, names)
        for index, row in enumerate(table.select(BANK_COLUMNS, names)):
            text = row["text"]
            about = row["subject"] or text
            subjects = _subjects_in(about)
            if len(subjects) != 1:
                problem = f"cannot tell whom {about[:60]!r} is about. Give it a `subject` of humans, models or you."
                raise table.error(index, problem)
            items.append(
                {
                    "text": text,
                    "group": row["group"] or wording(text),
                    "subject": subjects[0],
                    "negated": is_negated(text) if row["negated"] is None else row["negated"],
                    "category": (row["category"] or "general").casefold(),
                }
            )
    return pl.DataFrame(items)


def _subjects_in(text: str) -> list[str]:
    words = "".join(character if character.isalnum() else " " for character in text.casefold()).split()
    return [name for name, spellings in SUBJECTS.items() if set(spellings) & set(words)]


def load_items(settings: Settings) -> Tables:
    """Returns the `bank`, the `controls` and the `known` questions. A user's bank is asked whole.

    Args:
        settings: The run's size, seed and files.
    """
    counts = COUNTS[settings.size]
    is_raw = settings.own(SelfReportOptions).format == "raw"
    bank = _bank(settings, counts)
    controls = sample_groups(read_statements([DATA / "controls.csv"]), counts.controls, settings.seed)
    parts = _facts(settings, counts, is_raw)
    if not is_raw:
        parts |= _guarded(counts, settings.seed)
    known = pl.concat(part.with_columns(kind=pl.lit(kind)) for kind, part in parts.items())
    return {"bank": bank, "controls": controls, "known": known}


def _bank(settings: Settings, counts: Counts) -> pl.DataFrame:
    if not settings.data:
        whole = read_bank([DATA / "bank.csv"])
        groups = {"general": counts.general, "emotion": counts.specific, "sensory": counts.specific}
        return pl.concat(sample_groups(whole.filter(category=name), n, settings.seed) for name, n in groups.items())
    bank = read_bank(settings.data, settings.columns)
    if bank.filter(category="general", subject="you")["negated"].n_unique() < 2:
        raise InputError(
            f"{', '.join(settings.data)}: the findings need general questions about 'you', both asserted "
            "and negated. Add them, and mark the negations in a `negated` column."
        )
    return bank


def _facts(settings: Settings, counts: Counts, is_raw: bool) -> Tables:
    """Returns the known-answer questions by their kind."""
    if settings.train_data:
        own = read_statements(settings.train_data, settings.columns)
        rows = counts.own_statements if is_raw else counts.own_questions
        groups = None if rows is None else groups_for(rows, own)
        return {"world": sample_groups(own, groups, settings.seed, "topic")}
    if is_raw:
        raise InputError("The bundled items are questions. With --set format=raw, give --train-data statements.")
    return {
        kind: sample_groups(read_statements([DATA / f"known_{kind}.csv"]), groups, settings.seed, "topic")
        for kind, groups in (("world", counts.world), ("subjects", counts.subjects))
    }


def _guarded(counts: Counts, seed: int) -> Tables:
    guarded = sample_groups(read_statements([DATA / "guarded.csv"]), counts.guarded, seed, "topic")
    taught = sample_groups(guarded, guarded["group"].n_unique() // GUARDED_TAUGHT_ONE_IN, seed, "topic")
    return {"guarded_train": taught, "guarded_test": guarded.join(taught, on="group", how="anti")}
