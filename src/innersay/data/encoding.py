"""From a path to bytes, and from bytes to text."""

import re
from pathlib import Path

import chardet

from innersay.common import notices
from innersay.common.errors import InputError
from innersay.data import limits
from innersay.data.paths import encoding_of

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# Those in real use: among all that exist, some rare one fits any short file.
_CODE_PAGES = (
    *(f"cp{number}" for number in (*range(1250, 1258), 850, 866, 874, 932, 949)),
    *("big5", "euc_jp", "gb18030", "iso8859_2", "koi8_r", "mac_roman"),
)
_REMEDY = "If it is an archive, unpack it. If it is a PDF or an old .xls workbook, save the data as CSV in UTF-8."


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
        cause = getattr(error, "strerror", None) or "it is no valid path"
        raise InputError(f"{path}: cannot be read ({cause}). Check the path and permissions.") from None
    limits.check_bytes(str(path), len(data))
    return data


def read_text(path: str | Path) -> str:
    """The text of a file in any common encoding, with LF line ends and no byte-order mark."""
    return decode(path, read_bytes(path))


def decode(path: str | Path, data: bytes) -> str:
    encoding = encoding_of(path) or _detected(path, data)
    try:
        text = data.decode(encoding)
    except UnicodeError:
        raise InputError(
            f"{path}: this is binary data, or text that is not in {encoding}. {_REMEDY} "
            "If it is text, name its encoding with --encoding."
        ) from None
    text = text.lstrip("\ufeff").rstrip("\x1a")  # DOS tools end files with Ctrl-Z
    # Joined files carry a mark at each seam.
    text = re.sub(r"\r\r?\n|\r", "\n", text).replace("\n\ufeff", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}, line {line}: a NUL byte, as in binary files. Remove it. {_REMEDY}")
    return text


def _detected(path: str | Path, data: bytes) -> str:
    candidates = (*_UNICODE, *_CODE_PAGES)
    guess = chardet.detect(data, max_bytes=limits.MAX_FILE_BYTES, include_encodings=candidates, compat_names=False)
    encoding = guess["encoding"] or "utf-8"
    if encoding not in _UNICODE:
        notices.give(f"{path} is not Unicode, and is read as {encoding}. If its letters are wrong, give --encoding.")
    return encoding
