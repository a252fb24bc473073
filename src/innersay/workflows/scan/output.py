"""A finished scan as a data frame, and as a folder."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from innersay.common.atomic import write_atomically
from innersay.common.documents import Document
from innersay.common.errors import InputError
from innersay.common.messages import as_text
from innersay.report.export import to_csv
from innersay.report.scan import MOST_SHOWN, scan_page, top_turn
from innersay.workflows.scan.run import Ranking

PAGE = "scan.html"
TABLE = "scan.csv"
DOCUMENT = "scan.json"
LONGEST_CELL = 2000  # a spreadsheet takes 32,767 characters
_FLAT = {"id": pl.String, "file": pl.String, "score": pl.Float64, "flagged": pl.Boolean, "label": pl.Boolean}
_ABOUT = {"windowed": pl.Boolean, "distance": pl.Float64, "problem": pl.String, "metadata": pl.String}
_TURN = {"index": pl.Int64, "role": pl.String, "score": pl.Float64}
_TOKENS = {"tokens": pl.List(pl.Struct({"text": pl.String, "score": pl.Float64}))}


def as_frame(ranking: Ranking, tokens: bool) -> pl.DataFrame:
    """Returns a row for each transcript, the highest score first. Its `metadata` is JSON.

    Args:
        ranking: The finished scan.
        tokens: Whether its turns have the scores of tokens.
    """
    turn = pl.Struct(_TURN | _TOKENS if tokens else _TURN)
    table = pl.DataFrame(map(_with_json, ranking.entries()), {**_FLAT, "turns": pl.List(turn), **_ABOUT})
    threshold = ranking.head["threshold"]
    return table.with_columns(threshold=pl.lit(threshold and threshold["value"], pl.Float64))


def _with_json(record: Document) -> Document:
    return record | {"metadata": json.dumps(record["metadata"], ensure_ascii=False)}


def json_lines(ranking: Ranking) -> Iterator[str]:
    """Yields the lines of scan.json, which has a transcript on each.

    Args:
        ranking: The finished scan.
    """
    yield json.dumps(ranking.head).removesuffix("}") + ', "transcripts": ['
    for number, entry in enumerate(ranking.entries(), 1):
        yield json.dumps(entry) + ("," if number < len(ranking.order) else "")
    yield "]}"


def check_folder(folder: Path, overwrite: bool) -> None:
    """Refuses, before any work is done, to replace a scan unasked.

    Args:
        folder: Where the scan is to go.
        overwrite: Whether one that is there may be replaced.
    """
    if not overwrite and any((folder / name).exists() for name in (PAGE, TABLE, DOCUMENT)):
        raise InputError(f"{folder} holds a scan already. Give --out another folder, or add --overwrite.")


def write_folder(ranking: Ranking, folder: Path) -> None:
    """Writes the page, the table and the JSON.

    Args:
        ranking: The finished scan.
        folder: Where they go.
    """
    write_atomically(folder / DOCUMENT, (f"{line}\n" for line in json_lines(ranking)))
    write_atomically(folder / TABLE, _csv_parts(ranking))
    write_atomically(folder / PAGE, scan_page(ranking.head, islice(ranking.with_messages(), MOST_SHOWN)))


def _csv_parts(ranking: Ranking) -> Iterator[str]:
    rows = (_with_json(record) | _top_turn(record) for record in ranking.with_messages())
    schema = {**_FLAT, "turn": pl.Int64, "text": pl.String, **_ABOUT}
    is_first = True
    while part := list(islice(rows, 100)):
        yield to_csv(pl.DataFrame(part, schema), header=is_first)
        is_first = False


def _top_turn(record: Document) -> Document:
    turn = top_turn(record)
    return {"turn": turn["index"], "text": as_text(record["messages"][turn["index"]])[:LONGEST_CELL]} if turn else {}
