"""From a path to bytes, and from bytes to text."""

import codecs
import re
from pathlib import Path

from innersay.common.errors import InputError
from innersay.data import limits

_SAMPLE_BYTES = 2**16
# UTF-32 first: its little-endian mark begins with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_NOT_TEXT = {
    b"\xd0\xcf\x11\xe0": "an old .xls or password-protected workbook. Save it as plain .xlsx or CSV",
    b"\x1f\x8b": "a gzip archive. Unpack it first",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive. Unpack it first",
    b"PK\x03\x04": "a zip archive or workbook, not text. Unpack it or save it as UTF-8 text",
    b"%PDF-": "a PDF. Save the data as UTF-8 text",
}
# Those in real use: among all that exist, some rare one fits any short file.
_CODE_PAGES = [
    *(f"cp{number}" for number in (*range(1250, 1258), 850, 866, 874, 932, 949)),
    *("big5", "euc_jp", "gb18030", "iso8859_2", "koi8_r", "mac_roman"),
]
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")
# What other code pages look like when read as cp1252: runs of accents, or symbols and capitals in words.
_NOT_WESTERN = re.compile(r"[À-ÿ]{4}|[^\x00-\x7f]{6}|[a-z][ƒ†‡‰¢£¥¦§¨¬¯±³¶¹¼¾¿ìòùýþð\u201a][a-z]|[a-z]{2}[ŽŠŸÀ-ÖØ-Þ]")


def read_bytes(path: str | Path) -> bytes:
    try:
        file = Path(path).expanduser()
        if file.is_dir():
            raise InputError(f"{path}: this is a folder. Name a file in it.")
        limits.check_bytes(str(path), file.stat().st_size)
        with file.open("rb") as stream:
            data = stream.read(limits.MAX_FILE_BYTES + 1)  # a pipe reports no size
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except (OSError, ValueError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read ({cause}). Check the path and permissions.") from None
    limits.check_bytes(str(path), len(data))
    return data


def read_text(path: str | Path) -> str:
    """The text of a file in any common encoding, with LF line ends and no byte-order mark."""
    return decode(str(path), read_bytes(path))


def decode(source: str, data: bytes) -> str:
    for magic, what in _NOT_TEXT.items():
        if data.startswith(magic):
            raise InputError(f"{source}: this is {what}.")
    declared = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None) or _wide(data)
    try:
        text = data.decode(declared or "utf-8")
    except UnicodeDecodeError as error:
        if declared or _mostly_utf8(data):
            name = declared or "utf-8"
            line = data[: error.start].decode(name, "replace").count("\n") + 1
            raise InputError(
                f"{source}, line {line}: bytes that are not {name.upper()}; the file is binary, damaged "
                "or mixes encodings. Save it again as UTF-8 text."
            ) from None
        text = _legacy(source, data)
    text = text.lstrip("\ufeff").rstrip("\x1a")  # DOS tools end files with Ctrl-Z
    if len(_CONTROL.findall(text, 0, _SAMPLE_BYTES)) > min(len(text), _SAMPLE_BYTES) / 50:
        raise _binary(source)
    # Joined files carry a mark at each seam.
    text = re.sub(r"\r\r?\n|\r", "\n", text).replace("\n\ufeff", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{source}, line {line}: a NUL byte, as in binary files. Remove it and save as UTF-8.")
    return text


def _wide(data: bytes) -> str | None:
    """UTF-16 or UTF-32 without a mark, told by where the zero bytes fall."""
    head = data[:_SAMPLE_BYTES]
    if len(head) < 4 or b"\0" not in head:
        return None
    if not any(head[3::4]) and max(head[2::4]) <= 0x10:
        return "utf-32-le"
    if not any(head[0::4]) and max(head[1::4]) <= 0x10:
        return "utf-32-be"
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) < max(len(head) / 200, 3 * min(even, odd), 2):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _mostly_utf8(data: bytes) -> bool:
    text = data.decode("utf-8", "replace")
    bad = text.count("\ufffd")
    return len(text) - len(text.encode("ascii", "ignore")) - bad >= bad


def _legacy(source: str, data: bytes) -> str:
    # Detectors often take a short Western file for something rarer, so cp1252 gets the first try.
    try:
        western = data.decode("cp1252")
    except UnicodeDecodeError:
        western = None
    if western is not None and not _NOT_WESTERN.search(western, 0, 16 * _SAMPLE_BYTES):
        return western

    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=_CODE_PAGES)
    best = matches.best()
    if best is None:
        raise _binary(source)
    rivals = [match for match in matches if match.chaos <= best.chaos and match.coherence >= best.coherence]
    if len(rivals) > 1:
        names = ", ".join(match.encoding for match in rivals[:3])
        raise InputError(f"{source}: its encoding is unclear ({names}?). Save it as UTF-8.")
    return str(best)


def _binary(source: str) -> InputError:
    return InputError(f"{source}: binary data, or text in an unknown encoding. Save it as UTF-8 text.")
