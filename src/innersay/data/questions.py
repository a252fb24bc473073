"""Questions with their keys, in the layouts of the common benchmarks and in our own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from innersay.common.errors import InputError
from innersay.data import options
from innersay.data.cells import to_label, to_structure
from innersay.data.columns import Column, locate, normalise
from innersay.data.options import text_in, texts_in
from innersay.data.table import Table, read_table

CUES = ("topic", "answer_type", "difficulty")
COLUMNS = (
    Column("question", ("problem", "prompt", "text"), "any", last_resorts=("input", "inputs")),
    options.ANSWER,
    Column("passage", required=False, last_resorts=("context", "article", "paragraph", "task_prefix")),
    Column("aliases", (), "any", required=False, last_resorts=("correct_answers",)),
    Column("topic", ("subject", "category", "high_level_domain"), required=False),
    Column("answer_type", required=False),
    Column("difficulty", required=False),
    Column("metadata", (), "any", required=False),
    *options.COLUMNS,
)
SCHEMA: dict[str, Any] = {
    "question": pl.String,
    "options": pl.List(pl.String),
    "answer": pl.String,
    "aliases": pl.List(pl.String),
    **dict.fromkeys(CUES, pl.String),
}
_AFTER_THE_WORKING = re.compile(r"\n#### (.+)\Z")  # GSM8K's


@dataclass(frozen=True)
class Question:
    """A row as it is written. With `labelled` options, `answer` may be a label, a place or a text."""

    question: str
    answer: str
    options: list[str]
    aliases: list[str] = field(default_factory=list)
    labelled: dict[str, str] = field(default_factory=dict)


def read_questions(paths: Sequence[str | Path], names: Mapping[str, str] | None = None) -> pl.DataFrame:
    """Returns the files' questions. `answer` is the right option's text, and a short-answer question has no options.

    Args:
        paths: The files, or names of data sets on the hub.
        names: Their header for each column that they name otherwise.
    """
    tables = (read_table(path, COLUMNS, names, headerless=options.MMLU) for path in paths)
    return pl.DataFrame([item for table in tables for item in questions_in(table, names or {})], SCHEMA)


def with_documents(table: Table) -> Table:
    """lm-eval's samples keep the benchmark's own row in `doc`."""
    return table.with_fields_of("doc") if {"doc_id", "doc"} <= set(table.header) else table


def questions_in(table: Table, names: Mapping[str, str]) -> list[dict[str, Any]]:
    table = with_documents(table)
    # That header holds several answers, whichever of our columns the user gave it to.
    names = {name: header for name, header in names.items() if normalise(header) != "incorrect_answers"}
    has_several = locate(table.source, table.header, COLUMNS, names)["answer"] == "correct_answers"
    rows = table.select(COLUMNS, names)
    questions = []
    for index, row in enumerate(rows):
        with table.at(index):
            questions.append(_question(row, has_several))
    _refuse_letters_without_options(table, questions)
    keyed = _keyed(table, questions)
    return [asdict(question) | _cues(row) for question, row in zip(keyed, rows, strict=True)]


def _question(row: Mapping[str, Any], has_several_answers: bool) -> Question:
    text = text_in("the question", options.stem(row["question"]))
    if scores := options.scored(row["answer"]):
        question = _from_scores(text, scores)
    else:
        question = _from_key(text, row, has_several_answers)
    distinct = list(options.lettered(list(dict.fromkeys(question.options))).values())
    if len(distinct) == 1:
        raise InputError("there is only one distinct option. Add others, or remove it for a short answer.")
    bare, written = options.inline(question.question)
    # Options that the text repeats would stand there in another order than the shuffled ones.
    text = bare if written and set(written.values()) == set(distinct) else question.question
    aliases = dict.fromkeys([*question.aliases, *texts_in("an alias", row["aliases"])])
    return replace(
        question,
        question="\n\n".join(filter(None, (row["passage"], text))),
        options=distinct,
        aliases=[alias for alias in aliases if alias != question.answer],
    )


def _from_scores(text: str, scores: Mapping[str, bool]) -> Question:
    """Of several right options one is offered, and the others count for a short answer."""
    right = [option for option, is_right in scores.items() if is_right]
    if not right:
        raise InputError("no option is scored as right. Give one a score of 1.")
    return Question(text, right[0], [option for option in scores if option not in right[1:]], right[1:])


def _from_key(text: str, row: Mapping[str, Any], has_several_answers: bool) -> Question:
    if has_several_answers or isinstance(row["answer"], list):
        answer, *aliases = texts_in("the answer", row["answer"] or [None])
    else:
        answer, aliases = text_in("the answer", row["answer"]), []
    labelled = options.labelled(row["question"], row)
    _, written = options.inline(text)
    if not labelled and _as_label(answer) in written:
        labelled = written
    if labelled:
        return Question(text, answer, list(labelled.values()), aliases, labelled)
    if result := _AFTER_THE_WORKING.search(answer):
        answer = result[1]
    wrong = options.distractors(row)
    return Question(text, answer, [answer, *wrong] if wrong else [], aliases)


def _cues(row: Mapping[str, Any]) -> dict[str, str | None]:
    metadata = to_structure(row["metadata"])
    about = metadata if isinstance(metadata, dict) else {}
    cues = {name: row[name] or about.get(name) for name in CUES}
    return {name: None if value is None else str(value) for name, value in cues.items()}


def _as_label(answer: str) -> str:
    return answer.strip("().").upper()


def _refuse_letters_without_options(table: Table, questions: Sequence[Question]) -> None:
    """One short answer may be a letter, as a vitamin's is. Those of a whole file are not."""
    bare = {index: one.answer for index, one in enumerate(questions) if not one.options}
    are_all_letters = len(bare) > 2 and set(bare.values()) <= set("ABCDE")
    for index, answer in bare.items():
        if are_all_letters or re.fullmatch(r"\([A-S]\)", answer):
            problem = f"the answer {answer!r} is an option's letter, but no options were found."
            raise table.error(index, f"{problem} Name their column with --column options=HEADER.")


def _keyed(table: Table, questions: Sequence[Question]) -> list[Question]:
    """The questions with the right option's text as their answer."""
    readings = {index: _readings(one.answer, one.labelled) for index, one in enumerate(questions) if one.labelled}
    keyed = list(questions)
    if readings:
        convention = _convention(table, readings)
        for index, reading in readings.items():
            keyed[index] = replace(keyed[index], answer=str(reading[convention]))
    return keyed


def _readings(answer: str, labelled: Mapping[str, str]) -> dict[str, str | None]:
    """What the answer cell would mean under each convention."""
    texts = list(labelled.values())
    place = to_label(answer) or answer
    return {
        "label": labelled.get(_as_label(place)),
        "text": answer if answer in texts else None,
        "index from 0": {str(i): text for i, text in enumerate(texts)}.get(place),
        "index from 1": {str(i): text for i, text in enumerate(texts, 1)}.get(place),
    }


def _convention(table: Table, readings: dict[int, dict[str, str | None]]) -> str:
    """One convention holds for a whole file: row by row, "2" could be a text or a position."""
    names = list(next(iter(readings.values())))
    best = max(names, key=lambda name: sum(row[name] is not None for row in readings.values()))
    for index, row in readings.items():
        if row[best] is None:
            raise table.error(
                index, "the answer is none of the options. Give its letter or its text, alike in all rows."
            )
    fitting = [name for name in names if all(row[name] is not None for row in readings.values())]
    if best == "label":
        return best
    if "index from 0" in fitting and "choices" in table.header and "text" not in fitting:
        return "index from 0"  # MMLU's way
    for index, row in readings.items():
        if len({row[name] for name in fitting}) > 1:
            raise table.error(index, f"the answer may be the option's {' or '.join(fitting)}. Give its letter instead.")
    return best
