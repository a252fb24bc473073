"""Users' files give the same items as a clean file, or a message that says what to mend."""

import io
import json
from datetime import datetime

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from innersay.common.errors import InputError
from innersay.data import limits
from innersay.data.table import Column, from_records, read_table, read_text
from innersay.data.toml import read_toml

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
        ("tsv", '"text"\t"label"\n"7"\t"Café, tea"\tTRUE\n"2"\t"NA"\tFALSE\n'),
        ("json", json.dumps(dict(enumerate(ITEMS)))),
        ("json", json.dumps(dict(zip(("first", "second"), ITEMS, strict=True)))),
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
        ("csv", 'text,id\n"Dear all, hello\nBye",1\n', ["Dear all, hello\nBye"]),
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
        ("cp1254", "Göğün eteğinde küçük bir köy var. İşçiler ve öğrenciler güneş doğmadan yürüyor.\n"),
        ("cp1250", "Az őszi erdőben gyönyörű színek vannak, és a gyűrű az asztalon maradt.\n"),
        ("cp1250", "Djeca su jučer učila u školi, a poslije će ići kući preko međe.\n"),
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
        ("tsv", 'text\tlabel\n"Wow\t1\nBad.\t0\nIt is 6"\t1\n', "line 2: a quote makes one cell of 3 lines"),
        ("csv", 'text,label\n"Wow,1\nIt is 6",0\n', "line 2: a quote makes one cell of 2 lines"),
        ("csv", b"\x1f\x8b\x08\0\0\0", "unpack it"),
        ("json", json.dumps([{"text": [{"content": "a" * 600_000}] * 2}]), "item 1: a cell has more than"),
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


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (0.125, "0%", "13%"),
        (0.125, 10, "12.50%"),
        (1234.5, '"$"#,##0.00', "$1,234.50"),
        (-1234.5, "#,##0;[Red](#,##0)", "(1,235)"),
        (-2.5, "0.0# [$€-407]", "-2.5 €"),
        (7, "000", "007"),
        (datetime(1989, 11, 9), "d mmmm yyyy", "9 November 1989"),
        (datetime(1989, 11, 9), 14, "1989-11-09"),
        (datetime(1989, 11, 9, 18, 5), "mm/dd/yy h:mm AM/PM", "11/09/89 6:05 PM"),
        (0.5, "# ?/?", None),
    ],
)
def test_a_sheets_number_is_the_text_that_it_shows(tmp_path, value, code, shown):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        book.add_worksheet("empty")
        sheet = book.add_worksheet("data")
        sheet.write("C2", "text")
        sheet.write("C3", value, book.add_format({"num_format": code}))
    if shown is None:
        with pytest.raises(InputError, match="Save the sheet as CSV"):
            load(path, TEXT)
    else:
        assert load(path, TEXT) == [{"text": shown}]
    if not isinstance(value, datetime):
        assert load(path, [Column("text", kind="number")]) == [{"text": value}]


def test_a_nested_field_can_be_named(write):
    record = {"doc": {"My Claim": "a", "votes": [True, False]}, "text": "b"}
    names = {"text": "doc.my claim", "label": "doc.votes.1"}
    as_csv = pl.DataFrame({"doc": [json.dumps(record["doc"])]}).write_csv()
    for content in (json.dumps(record), parquet([record]), as_csv):
        assert load(write("data", content), names=names) == [{"text": "a", "label": False}]
    with pytest.raises(InputError, match=r"no row has a field 'doc\.claim'"):
        load(write("json", json.dumps(record)), TEXT, {"text": "doc.claim"})


def test_a_small_file_that_unpacks_to_gigabytes_is_refused(write):
    long = pa.DictionaryArray.from_arrays(pa.array([0] * 100_000), ["a" * 30_000])
    in_lists = pa.ListArray.from_arrays([0, 100_000], pa.StructArray.from_arrays([long], ["content"]))
    contents = [workbook(data=[["a" * 30_000] * 200] * 100)]
    for array in (long, in_lists):
        pq.write_table(pa.table({"text": array}), buffer := io.BytesIO(), store_schema=False)
        contents.append(buffer.getvalue())
    for content in contents:
        with pytest.raises(InputError, match="when unpacked"):
            read_table(write("data", content))


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("csv", "Title\ntext,label\n" + '"a\nb",1\n\n' * 4),
        ("csv", "text,label\n" + 'six" long,1\n' * 4),
        ("jsonl", LINES * 2),
        ("json", json.dumps(ITEMS * 2)),
        ("json", json.dumps({"items": ITEMS * 2})),
        ("json", json.dumps(dict(enumerate(ITEMS * 2)))),
    ],
    ids=short,
)
def test_rows_are_counted_exactly_before_any_is_built(write, monkeypatch, suffix, content):
    monkeypatch.setattr(limits, "MAX_ROWS", 4)
    assert len(load(write(suffix, content))) == 4
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    monkeypatch.setattr("innersay.data.table._build", lambda *_: pytest.fail("rows were built"))
    with pytest.raises(InputError, match="more than 3 rows"):
        read_table(write(suffix, content), COLUMNS)


@pytest.mark.parametrize("text", ["a = " + "[" * 5000, "a" + ".a" * 50_000 + " = 1", "a = " + "1" * 5000], ids=short)
def test_toml_that_is_too_deep_is_refused(write, text):
    with pytest.raises(InputError, match="nested too deeply"):
        read_toml(write("toml", text))
