"""How fast the file reader refuses what is over a limit, and how its time grows below the limits.

    python benchmarks/readers.py

Each file that is over a limit is read in a process of its own. The peak memory includes the imports.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

import innersay
from innersay.data import limits

TOO_MANY = limits.MAX_ROWS + 1
# Linux carries a parent's peak over into its child's ru_maxrss, so the child reads its own.
READ = """
import re, sys, time, innersay
from innersay.data.toml import read_toml
read_items = innersay.read_items
start = time.process_time()
try:
    (read_toml if sys.argv[1].endswith("toml") else read_items)(sys.argv[1])
except innersay.InputError as error:
    peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024
    message = str(error).removeprefix(sys.argv[1])[:60]
    print(f"{time.process_time() - start:.1f} s after {start:.1f} s of imports, {peak} MB{message}")
else:
    print("NOT REFUSED")
"""


def sparse(path: Path) -> None:
    with path.open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)


def repeated_text(path: Path) -> None:
    texts = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["a" * 100_000])
    pq.write_table(pa.table({"text": texts}), path, store_schema=False)


def sheet(cells: dict[tuple[int, int], str]) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        with xlsxwriter.Workbook(path) as book:
            page = book.add_worksheet()
            for (row, column), text in cells.items():
                page.write(row, column, text)

    return write


def text(content: str) -> Callable[[Path], object]:
    return lambda path: path.write_text(content)


ITEM = '{"text": "Snow is white.", "label": 1}'
OVER_A_LIMIT = {
    "bytes.csv": sparse,
    "rows.csv": text("text,label\n" + "Snow is white.,1\n" * TOO_MANY),
    "rows.txt": text("Snow is white.\n" * TOO_MANY),
    "rows.jsonl": text(f"{ITEM}\n" * TOO_MANY),
    "rows.json": text(f"[{','.join([ITEM] * TOO_MANY)}]"),
    "rows.parquet": pl.DataFrame({"text": ["a"] * TOO_MANY}).write_parquet,
    "cells.csv": text("text,label," + ",".join(f"c{n}" for n in range(3000)) + "\n" + "a,1\n" * 20_000),
    "cells.jsonl": text("".join(f'{{"c{n}": 1}}\n' for n in range(10_000))),
    "cells.xlsx": sheet({(0, 0): "text", (10**6, 16_000): "stray"}),
    "unpacked.parquet": repeated_text,
    "unpacked.xlsx": sheet(dict.fromkeys(((row, 0) for row in range(100_000)), "a" * 30_000)),
    "cell.csv": text("text,label\n" + "a" * 20_000_000 + ",1\n"),
    "messages.jsonl": text(json.dumps({"messages": [{"role": "user", "content": "a" * 20_000_000}]})),
    "lists.toml": text("a = " + "[" * 100_000),
    "keys.toml": text("a" + ".a" * 100_000 + " = 1"),
}


def statements(rows: int) -> pl.DataFrame:
    return pl.DataFrame({"text": [f"Claim {n} holds." for n in range(rows)], "label": np.arange(rows) % 2})


def game(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    topics = [f"t{n}" for n in random.integers(rows // 5, size=rows)]
    moves = random.integers(2, size=rows)
    return pl.DataFrame({"delegated": moves, "baseline_entropy": random.random(rows), "cue_topic": topics})


GROWING = {
    "statements.csv": (10_000, statements, pl.DataFrame.write_csv),
    "statements.jsonl": (10_000, statements, pl.DataFrame.write_ndjson),
    "statements.json": (10_000, statements, pl.DataFrame.write_json),
    "statements.parquet": (10_000, statements, pl.DataFrame.write_parquet),
    "statements.xlsx": (5_000, statements, pl.DataFrame.write_excel),
    "game.csv": (500, game, pl.DataFrame.write_csv),
}


def seconds(path: Path) -> float:
    """The better of two readings, since the first may load a library."""
    times = []
    for _ in range(2):
        start = time.process_time()
        if path.stem == "game":
            innersay.analyze("delegate", path)
        else:
            innersay.read_items(path)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, write in OVER_A_LIMIT.items():
            write(path := Path(folder, name))
            print(name, subprocess.check_output([sys.executable, "-c", READ, path], text=True), end="")
        for name, (rows, make, save) in GROWING.items():
            times = []
            for count in (rows, 10 * rows):
                save(make(count), path := Path(folder, name))
                times.append(seconds(path))
            print(f"{name}: {rows:,} rows in {times[0]:.2f} s, ten times as many: {times[1] / times[0]:.1f}x")


if __name__ == "__main__":
    main()
