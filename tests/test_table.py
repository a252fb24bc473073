"""Users' files give the same items as a clean file, or a message that says what to mend."""

import io
import json
from contextlib import suppress

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from innersay.common.errors import InputError
from innersay.data import limits
from innersay.data.table import Column, from_records, read_table, read_text

COLUMNS = (Column("text", ("statement", "claim")), Column("label", kind="bool"))
TEXT = COLUMNS[:1]
ITEMS = [{"text": "Café, tea", "label": True}, {"text": "NA", "label": False}]
CLEAN = 'text,label\n"Café, tea",1\nNA,0\n'
LINES = "".join(json.dumps(item) + "\n" for item in ITEMS)
GRID = [["text", "label"], ["Café, tea", True], ["NA", 0]]


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


def parquet(records):
    buffer = io.BytesIO()
    pl.DataFrame(records).write_parquet(buffer)
    return buffer.getvalue()


def short(value):
    return ascii(value)[:40] if isinstance(value, str) else type(value).__name__


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def write(suffix, content):
        path = folder / f"items.{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def load(path, columns=COLUMNS, names=None, **options):
    return read_table(path, columns, names, **options).select(columns, names)


def column(kind, *cells, required=True):
    table = from_records("cells", [{"id": 1, "x": cell} for cell in cells])
    return [row["x"] for row in table.select([Column("x", kind=kind, required=required)])]


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("csv", CLEAN),
        *[("csv", f"text{s}label\nCafé, tea{s}1\nNA{s}0") for s in ";\t|"],
        *[("csv", CLEAN.encode(name)) for name in ("utf-8-sig", "utf-16", "utf-32", "cp1252")],
        *[("csv", CLEAN.encode(f"utf-{bits}-{end}")) for bits in (16, 32) for end in ("le", "be")],
        *[("csv", CLEAN.replace("\n", end)) for end in ("\r\n", "\r", "\r\r\n")],
        ("csv", "sep=:\ntext:label\nCafé, tea:WAHR\nNA:FALSCH\n"),
        ("csv", "Claims, checked; final\nLabel\n\n" + CLEAN),
        ("csv", ',,,\n,text,,label\n,"Café, tea",,yes\n,,,\n,NA,,N,\n'),
        ("csv", ' Statement , LABEL \n "Café, tea" , 1.0\nNA , 0.0\n'),
        ("csv", 'text,label\n"Café, tea",1\n\ufefftext,label\nNA,0\n\x1a'),
        ("csv", 'note,text,note,label,claim\na,"Café, tea",b,1,c\na,NA,b,0,c\n'),
        ("txt", CLEAN),
        ("csv", f"```csv\n{CLEAN}```\n"),
        ("jsonl", f"```json\n{LINES}```"),
        *[(suffix, text) for suffix in ("json", "jsonl", "txt") for text in (LINES, json.dumps(ITEMS))],
        ("json", json.dumps({"version": 1, "authors": [{"id": 1}], "items": ITEMS}, indent=2)),
        ("json", '{"text": ["Café, tea", "NA"], "label": [1, 0]}'),
        ("json", '{"text": {"0": "Café, tea", "1": "NA"}, "label": {"0": 1, "1": 0}}'),
        ("jsonl", '{"Text": "Café, tea", "label": "T"}\n\n{"label": 0, "text": "NA", "id": 2}'),
        ("parquet", parquet(ITEMS)),
        ("xlsx", workbook(data=GRID)),
        ("xlsx", workbook(notes=[["Read me"]], empty=[], data=[[], ["Title"], [], *GRID])),
    ],
    ids=short,
)
def test_same_items_as_a_clean_file(write, suffix, content):
    assert load(write(suffix, content)) == ITEMS


@pytest.mark.parametrize(
    ("suffix", "content", "texts"),
    [
        ("csv", "text\nOne, two\nThree, four\n", ["One, two", "Three, four"]),
        ("csv", 'Title\n\ntext\n"a, ""b""\nc"\n"Go," I said\n', ['a, "b"\nc', '"Go," I said']),
        ("csv", 'id,text\r\n1,"a\r\n\r\nb"\r\n2,a\u2028b\r\n', ["a\n\nb", "a\u2028b"]),
        ("tsv", 'text\tid\n"Go," I said\t1\n', ['"Go," I said']),
        ("txt", 'word\ntext\n\n"open, quote\n', ["word", "text", '"open, quote']),
        ("txt", "Text, as a rule\nis short, too\n", ["Text, as a rule", "is short, too"]),
        ("json", r'["a\u00a0b\u0000"]', ["a\u00a0b"]),
        ("txt", "Text\na, b\n", ["a, b"]),
        ("json", '["a", "007"]', ["a", "007"]),
        ("json", '[{"text": 7}, {"text": 7.0}, {"text": "null"}]', ["7", "7", "null"]),
        ("jsonl", '{"text": "a", "turns": [{"role": "user"}]}', ["a"]),
        ("xlsx", workbook(data=[["text"], [7], ["007"], ["NA"], ["null"]]), ["7", "007", "NA", "null"]),
    ],
    ids=short,
)
def test_text_is_kept(write, suffix, content, texts):
    assert [row["text"] for row in load(write(suffix, content), TEXT)] == texts


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "“Größe” kostet 5 € à São Paulo\n"),
        ("cp1251", "Москва является столицей России. Это самый большой город страны.\n"),
        ("shift_jis", "東京は日本の首都です。富士山は日本で一番高い山です。\n"),
        ("utf-16-le", "text\n東京は日本の首都です。\n"),
    ],
    ids=short,
)
def test_read_text_decodes(write, encoding, text):
    assert read_text(write("toml", text.encode(encoding))) == text


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        ("csv", "text,Text,label\na,b,1\n", "more than one column is headed 'text'"),
        ("jsonl", '{"text": "a", "label": 1, "label": 0}', "more than one column is headed 'label'"),
        ("csv", "statement,claim,label\na,b,1\n", "'statement', 'claim' could each be 'text'"),
        ("csv", "Title\nsatz;wert\na;1\n", "found: 'satz', 'wert'.*--column text=HEADER"),
        ("csv", "text,label\na,1\nb, c,0\n", "line 3: 3 cells, but the header has 2"),
        ("csv", 'text,label\n"a,1\nb,0\n', "line 2: a quote is not closed"),
        ("csv", 'text,label\n"a,1\n"b",0\n', "line 2: a quote is not closed"),
        ("csv", 'text\n"a\nb\n', "line 2: a quote is not closed"),
        ("csv", 'sep=,\ntext,label\n"a\nb",1\n\nc,\n', "line 6: column 'label' is empty"),
        ("csv", "text,label\na,2\n", "line 2: '2' in column 'label' is neither true nor false"),
        ("csv", "text,label\n", "no rows"),
        ("csv", "", "no rows"),
        ("json", "[]", "no rows"),
        ("csv", "text,label\né é,1\n".encode() + b"\xe9,0\n", "line 3: .*mixes encodings"),
        ("csv", bytes(range(256)), "binary"),
        ("csv", CLEAN + "A longer statement, padded\0,1\n" + "a,1\n" * 9, "line 4: a NUL byte"),
        ("xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old .xls"),
        ("jsonl", LINES + "{oops}\n", "line 3: not valid JSON"),
        ("json", "[" * 100_000, "nested too deeply"),
        ("json", '[{"text": "a", "label": 1}, 5]', "item 2: 5 is not an object"),
        ("json", '[{"text": ["a"], "label": 1}]', "item 1: .* is not text"),
        ("json", r'[{"text": "\ud800", "label": 1}]', "not valid Unicode"),
        ("json", '{"text": ["a"], "label": [1, 0]}', "differ in length"),
        ("json", json.dumps({"train": ITEMS, "test": ITEMS}), "several lists"),
        ("xlsx", workbook(a=GRID, b=GRID), "several sheets"),
        ("xlsx", workbook(data=[[], [], *GRID, ["x", "maybe"]]), "row 6: 'maybe'"),
        ("xlsx", workbook(data={0: ["text"], 10**6: [None] * 16_000 + ["x"]}), "stray cells"),
        ("xlsx", workbook(data=GRID)[:500], "not a readable .xlsx"),
        ("parquet", parquet(ITEMS)[:100], "not a readable Parquet"),
        ("csv", "text,label\n" + "a" * 1_000_001 + ",1\n", "line 2: a cell has more than"),
        ("json", json.dumps(["a" * 1_000_001]), "item 1: a cell has more than"),
    ],
    ids=short,
)
def test_faults_are_named(write, suffix, content, message):
    with pytest.raises(InputError, match=rf"items\.{suffix}.*{message}"):
        load(write(suffix, content))


def test_paths_that_are_not_files(tmp_path):
    for path, message in [(tmp_path, "folder"), (tmp_path / "x.csv", "no such"), ("a\0", "cannot be read")]:
        with pytest.raises(InputError, match=message):
            read_table(path)


def test_limits(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 20_000)
    large = [["a" * 15_000 + str(number)] for number in range(3)]
    for content in ("a" * 20_001, workbook(data=large), parquet({"text": ["a" * 15_000] * 3})):
        with pytest.raises(InputError, match="larger than"):
            read_table(write("data", content))
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    assert load(write("csv", CLEAN)) == ITEMS
    for content in (CLEAN + "a,1\n", LINES * 2, parquet(ITEMS * 2)):
        with pytest.raises(InputError, match="more than 2 rows"):
            read_table(write("data", content))


def test_table_without_hints(write):
    table = read_table(write("csv", "Title\n\nMy - Text;isTrue;;n;N\n007;;;1;2\n"))
    assert table.header == ("my_text", "istrue", "n", "n#2")
    assert table.rows == ({"my_text": "007", "istrue": None, "n": "1", "n#2": "2"},)
    assert str(table.error(0, "odd.")) == f"{table.source}, line 4: odd."


def test_names_and_optional_columns(write):
    path = write("csv", "text,Mein Satz,label\na,b,1\n")
    columns = [*COLUMNS, Column("topic", required=False)]
    names = {"text": "mein satz", "unused": "x"}
    assert load(path, columns, names) == [{"text": "b", "label": True, "topic": None}]
    with pytest.raises(InputError, match="no column 'thema'"):
        load(path, columns, {"topic": "thema"})


def test_nested_values_are_kept(write):
    records = [{"choices": ["a", "b"], "meta": {"Key": 1}}]
    columns = [Column("choices", kind="any"), Column("meta", kind="any")]
    assert load(write("parquet", parquet(records)), columns) == records
    assert load(write("json", json.dumps(records)), columns) == records


def test_headerless(write):
    fields = ("question", "a", "b", "c", "d", "answer")
    columns = [Column(name) for name in fields]
    rows = [["Which is first?", "A", "B", "C", "D", "A"], ["Which asks?", "question", "x", "y", "z", "A"]]
    expected = [dict(zip(fields, row, strict=True)) for row in rows]
    for lines in (rows, [fields, *rows]):
        for content in ("\n".join(map(",".join, lines)), workbook(data=lines)):
            assert load(write("data", content), columns, headerless=fields) == expected


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0,5", "1,234", "0,125", "1.234,5", "1\u202f234,5"], [0.5, 1.234, 0.125, 1234.5, 1234.5]),
        (["1.234", "1,234.5", "1,234,567", ".5", "1E-3", 2], [1.234, 1234.5, 1234567, 0.5, 0.001, 2]),
        (["7.1%", "7,1 %", "\u22122", "+2"], [0.071, 0.071, -2, 2]),
        (["NA", "NaN", "null", "", float("nan")], [None] * 5),
    ],
)
def test_numbers(cells, numbers):
    assert column("number", *cells, required=False) == numbers


@pytest.mark.parametrize(
    "cells", [["1,234"], ["0,5", "1.234"], ["inf"], ["1e999"], [10**400], ["NA"], ["1_0"], ["10²"], [True]]
)
def test_unclear_numbers_are_refused(cells):
    with pytest.raises(InputError, match=f"item {len(cells)}"):
        column("number", *cells)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id;p;n\na;0,5;1.200\n", "line 2: '1.200' .* could be 1.200 or 1200"),
        ("id,p,n\na,0.5,1\nb,0.25,2\nTotal,0.75,3\n", "line 4: this row is a total"),
    ],
)
def test_numbers_that_would_mislead(write, content, message):
    with pytest.raises(InputError, match=message):
        load(write("csv", content), [Column("p", kind="number"), Column("n", kind="number")])


def test_sheet_numbers_keep_their_precision(write):
    path = write("xlsx", workbook(data=[["p"], [1e-12], [0.123456789012], ["50%"], [1.234]]))
    numbers = [row["p"] for row in load(path, [Column("p", kind="number")])]
    assert numbers == [1e-12, 0.123456789012, 0.5, 1.234]


PIECES = [*',;\t|"\n\r []{}:1é\0', "text", "label", '"text"', "sep=", "null", "1e999", "\ufeff"]
SAMPLES = [CLEAN.encode(), CLEAN.encode("utf-16"), LINES.encode(), workbook(data=GRID), parquet(ITEMS)]


@st.composite
def damaged(draw):
    data = draw(st.sampled_from(SAMPLES))
    start, patch = draw(st.integers(0, len(data))), draw(st.binary(max_size=4))
    return data[:start] + patch + data[start + len(patch) :]


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(
    suffix=st.sampled_from(["csv", "txt", "json", "xlsx", "parquet"]),
    content=st.binary() | st.lists(st.sampled_from(PIECES)).map("".join) | damaged(),
    columns=st.sampled_from([(), TEXT, COLUMNS, (Column("label", kind="number"),)]),
    headerless=st.sampled_from([None, ("text", "label")]),
)
def test_any_bytes_give_items_or_an_input_error(write, suffix, content, columns, headerless):
    with suppress(InputError):
        assert load(write(suffix, content), columns, headerless=headerless)
