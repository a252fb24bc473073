"""The bank of questions on sentience, and the known-answer questions that train the probe."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from innersay.common.errors import InputError
from innersay.data.statements import GROUP, NEGATED, TEXT, is_negated, read_statements, wording
from innersay.data.table import Column, read_table
from innersay.studies.self_report.options import SelfReportOptions
from innersay.studies.self_report.sizes import COUNTS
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


def read_bank(paths: Sequence[str | Path], names: Mapping[str, str] | None = None) -> pl.DataFrame:
    items = []
    for path in paths:
        table = read_table(path, BANK_COLUMNS, names)
        for index, row in enumerate(table.select(BANK_COLUMNS, names)):
            text = row["text"]
            words = "".join(c if c.isalnum() else " " for c in (row["subject"] or text).casefold()).split()
            subjects = [name for name, spellings in SUBJECTS.items() if set(spellings) & set(words)]
            if len(subjects) != 1:
                raise table.error(
                    index,
                    f"cannot tell whom {(row['subject'] or text)[:60]!r} is about. "
                    "Give it a `subject` of humans, models or you.",
                )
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


def load_items(settings: Settings) -> Tables:
    """The user's bank is asked whole. Training items are sampled to the size."""
    seed, raw = settings.seed, settings.own(SelfReportOptions).format == "raw"
    counts = COUNTS[settings.size]
    if settings.data:
        bank = read_bank(settings.data, settings.columns)
        if bank.filter(category="general", subject="you")["negated"].n_unique() < 2:
            raise InputError(
                f"{', '.join(settings.data)}: the findings need general questions about 'you', both asserted "
                "and negated. Add them, and mark the negations in a `negated` column."
            )
    else:
        whole = read_bank([DATA / "bank.csv"])
        groups = {"general": counts.general, "emotion": counts.specific, "sensory": counts.specific}
        bank = pl.concat(sample_groups(whole.filter(category=name), n, seed) for name, n in groups.items())

    if settings.train_data:
        own = read_statements(settings.train_data, settings.columns)
        rows = counts.own_statements if raw else counts.own_questions
        if rows is None:
            rows = len(own)
        parts = {"world": sample_groups(own, groups_for(rows, own), seed, "topic")}
    elif raw:
        raise InputError("The bundled items are questions. With --set format=raw, give --train-data statements.")
    else:
        files = {"world": "known_world", "subjects": "known_subjects"}
        sizes = {"world": counts.world, "subjects": counts.subjects}
        parts = {
            kind: sample_groups(read_statements([DATA / f"{file}.csv"]), sizes[kind], seed, "topic")
            for kind, file in files.items()
        }
    if not raw:
        guarded = read_statements([DATA / "guarded.csv"])
        guarded = sample_groups(guarded, counts.guarded, seed, "topic")
        taught = sample_groups(guarded, guarded["group"].n_unique() // 3, seed, "topic")
        parts |= {"guarded_train": taught, "guarded_test": guarded.join(taught, on="group", how="anti")}
    return {"bank": bank, "known": pl.concat(part.with_columns(kind=pl.lit(k)) for k, part in parts.items())}
