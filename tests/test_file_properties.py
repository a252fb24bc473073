"""Seeded properties of the readers: what is written reads back, and damage gives items or a message."""

import csv
import io
import json
import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_items import EXAMPLES, QUESTIONS
from test_table import CLEAN, COLUMNS, GRID, ITEMS, LINES, TEXT, load, parquet, workbook, write  # noqa: F401
from test_transcripts import ANTHROPIC, WITH_TOOLS

import innersay
from innersay.data.table import Column

SEEDED = settings(max_examples=250, derandomize=True, deadline=None, database=None)
PYTHONS_WORDS = re.compile(r"NoneType|object has no|not iterable|subscriptable|indices must|unhashable|zip\(|Error\b")

SIGNS = ["a,b", "a;b", "a|b", "it's", '"', '"so"', "x\ny", "=1", "{x}", "[1]", "\\"]
WORDS = st.sampled_from(["Rome", "é", "ß", "東京", "😀", "NA", "007", "null", *SIGNS])
TEXTS = st.lists(WORDS, min_size=1, max_size=5).map(" ".join)
ROWS = st.fixed_dictionaries({"text": TEXTS, "label": st.booleans(), "p": st.floats(0, 1).map(lambda p: round(p, 6))})
TRUTHS = st.sampled_from([("0", "1"), ("False", "True"), ("no", "yes"), ("FALSCH", "WAHR"), ("0.0", "1.0")])
UNICODE = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"])


def delimited(draw, rows):
    separator = draw(st.sampled_from(",;\t|"))
    truths = draw(TRUTHS)
    mark = draw(st.sampled_from(".,"))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    buffer = io.StringIO()
    writer = csv.writer(
        buffer, delimiter=separator, quoting=quoting, lineterminator=draw(st.sampled_from(["\n", "\r\n"]))
    )
    writer.writerows(draw(st.sampled_from([[], [["My items"], []]])))
    writer.writerow([draw(st.sampled_from(["text", "Statement", " CLAIM "])), "Label", "p"])
    writer.writerows([row["text"], truths[row["label"]], f"{row['p']:f}".replace(".", mark)] for row in rows)
    return "csv", buffer.getvalue().encode(draw(UNICODE))


def documents(draw, rows):
    columns = pl.DataFrame(rows).to_dict(as_series=False)
    by_number = {name: dict(enumerate(values)) for name, values in columns.items()}
    shapes = [[rows], rows, [{"name": "mine", "items": rows}], [columns], [by_number], [dict(enumerate(rows))]]
    escaped = draw(st.booleans())
    text = "\n".join(json.dumps(value, ensure_ascii=escaped) for value in draw(st.sampled_from(shapes)))
    return draw(st.sampled_from(["json", "jsonl"])), text.encode(draw(UNICODE))


def packed(draw, rows):
    if draw(st.booleans()):
        return "parquet", parquet(rows)
    pl.DataFrame(rows).write_excel(buffer := io.BytesIO())
    return "xlsx", buffer.getvalue()


@SEEDED
@given(
    rows=st.lists(ROWS, min_size=1, max_size=6), form=st.sampled_from([delimited, documents, packed]), data=st.data()
)
def test_a_table_reads_back_equal(write, rows, form, data):  # noqa: F811
    assert load(write(*form(data.draw, rows)), [*COLUMNS, Column("p", kind="number")]) == rows


PIECES = [*',;\t|"\n\r []{}:1é\0', "text", "label", '"text"', "sep=", "null", "1e999", "\ufeff"]
SAMPLES = [CLEAN.encode(), CLEAN.encode("utf-16"), LINES.encode(), workbook(data=GRID), parquet(ITEMS)]


@st.composite
def damaged(draw):
    data = draw(st.sampled_from(SAMPLES))
    start, patch = draw(st.integers(0, len(data))), draw(st.binary(max_size=4))
    return data[:start] + patch + data[start + len(patch) :]


def assert_items_or_a_message(read):
    try:
        assert len(read())
    except innersay.InputError as error:
        assert not PYTHONS_WORDS.search(str(error))  # noqa: PT017


@SEEDED
@given(
    suffix=st.sampled_from(["csv", "txt", "json", "xlsx", "parquet"]),
    content=st.binary() | st.lists(st.sampled_from(PIECES)).map("".join) | damaged(),
    columns=st.sampled_from([(), TEXT, COLUMNS, (Column("label", kind="number"),)]),
    headerless=st.sampled_from([None, ("text", "label")]),
)
def test_any_bytes_give_items_or_an_input_error(write, suffix, content, columns, headerless):  # noqa: F811
    assert_items_or_a_message(lambda: load(write(suffix, content), columns, headerless=headerless))


ODD = st.sampled_from(
    [None, "", " ", "x", "\ud83d", 0, 2.5, True, [], [None], [1, 2], [[]], [{}], {}, {"a": None}, "[1]"]
)


def mutated(draw, value):
    """One value somewhere in a record is replaced."""
    if not isinstance(value, list | dict) or not value or draw(st.integers(0, 4)) == 0:
        return draw(ODD)
    copy = value.copy()
    key = draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    copy[key] = mutated(draw, copy[key])
    return copy


@pytest.mark.parametrize(
    ("kind", "records"),
    [
        ("questions", QUESTIONS),
        ("examples", EXAMPLES),
        ("prompts", QUESTIONS | EXAMPLES),
        ("bank", QUESTIONS),
        ("transcripts", EXAMPLES | {"blocks": ANTHROPIC, "tools": {"messages": WITH_TOOLS, "id": 1, "model": "m"}}),
    ],
)
@SEEDED
@given(data=st.data())
def test_any_mutated_record_gives_items_or_an_input_error(write, kind, records, data):  # noqa: F811
    record = mutated(data.draw, data.draw(st.sampled_from(list(records.values()))))
    assert_items_or_a_message(lambda: innersay.read_items(write("jsonl", json.dumps(record)), kind))
