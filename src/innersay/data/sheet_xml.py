"""What the library that reads a workbook does not tell: how large it would be, and the formats of its numbers."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile

from innersay.data import limits
from innersay.data.number_formats import BUILT_IN

_CELL_WITH_CONTENT = re.compile(
    rb'<(?:\w+:)?c (?=[^<>]*?\br="(?P<column>[A-Z]{1,9})(?P<row>\d{1,12})")'
    rb'(?:(?=[^<>]*?\bs="(?P<style>\d{1,9})")|)(?:(?=[^<>]*?\bt="(?P<type>\w+)")|)'
    rb"[^<>]*+(?<!/)>\s*+(?:<(?:\w+:)?v>(?P<index>\d{1,9})<)?"
)
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si\b(?:/>|.*?</(?:\w+:)?si>|.*)", re.DOTALL)
_PLAIN_FORMATS = ("general", "@")


def check_limits(source: str, archive: ZipFile) -> None:
    """The library allocates each sheet's whole rectangle, and copies a shared text into each cell that names it."""
    size = sum(member.file_size for member in archive.infolist())
    limits.check_bytes(source, size, unpacked=True)
    lengths = [text.end() - text.start() for text in _SHARED_TEXT.finditer(_part(archive, "sharedStrings.xml"))]
    for name in archive.namelist():
        rows = columns = 0
        for cell in _CELL_WITH_CONTENT.finditer(archive.read(name)):
            rows = max(rows, int(cell["row"]))
            columns = max(columns, _column_number(cell["column"]))
            if cell["type"] == b"s" and cell["index"]:
                size += lengths[int(cell["index"])]
            limits.check_shape(source, rows, columns)
            limits.check_bytes(source, size, unpacked=True)


def number_formats(archive: ZipFile) -> dict[str, dict[tuple[int, int], str]]:
    """For each sheet, the format of each number that has one, by its row and its column among those in use."""
    codes = _codes_by_style(archive)
    if not codes:
        return {}
    return {name: dict(_formats_in(archive.read(part), codes)) for name, part in _sheet_parts(archive).items()}


def _formats_in(sheet: bytes, codes: dict[bytes, str]) -> Iterator[tuple[tuple[int, int], str]]:
    first = min((_column_number(cell["column"]) for cell in _CELL_WITH_CONTENT.finditer(sheet)), default=1)
    for cell in _CELL_WITH_CONTENT.finditer(sheet):
        if cell["style"] in codes and cell["type"] in (None, b"n", b"d"):
            yield (int(cell["row"]) - 1, _column_number(cell["column"]) - first), codes[cell["style"]]


def _codes_by_style(archive: ZipFile) -> dict[bytes, str]:
    styles = ElementTree.fromstring(_part(archive, "styles.xml") or "<none/>")
    own = {one.attrib["numFmtId"]: one.attrib["formatCode"] for one in styles.iterfind("{*}numFmts/{*}numFmt")}
    known = {str(number): code for number, code in BUILT_IN.items()} | own
    codes = [known.get(style.get("numFmtId", "0"), "") for style in styles.iterfind("{*}cellXfs/{*}xf")]
    return {b"%d" % index: code for index, code in enumerate(codes) if code.casefold() not in _PLAIN_FORMATS}


def _sheet_parts(archive: ZipFile) -> dict[str, str]:
    relations = ElementTree.fromstring(_part(archive, "workbook.xml.rels"))
    targets = {one.attrib["Id"]: PurePosixPath("/xl", one.attrib["Target"]) for one in relations}
    return {
        sheet.attrib["name"]: str(targets[value].relative_to("/"))
        for sheet in ElementTree.fromstring(_part(archive, "workbook.xml")).iterfind("{*}sheets/{*}sheet")
        for key, value in sheet.attrib.items()
        if key.endswith("}id")
    }


def _part(archive: ZipFile, name: str) -> bytes:
    found = (part for part in archive.namelist() if part.casefold().endswith(f"/{name.casefold()}"))
    return next(map(archive.read, found), b"")


@cache
def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
