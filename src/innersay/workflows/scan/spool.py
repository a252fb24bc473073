"""Records on disk, so that a scan's memory does not grow with its transcripts."""

import json
import os
from collections.abc import Iterator
from typing import IO

from innersay.common.documents import Document, plain


class Spool:
    """A list of JSON documents.

    Args:
        file: An empty temporary file, open for bytes.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets: list[int] = []

    def append(self, document: Document) -> None:
        """Adds a document.

        Args:
            document: What JSON cannot hold, such as a date, becomes text.
        """
        self._offsets.append(self._file.seek(0, os.SEEK_END))
        self._file.write(json.dumps(plain(document), default=str).encode() + b"\n")

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, number: int) -> Document:
        self._file.seek(self._offsets[number])
        return json.loads(self._file.readline())

    def __iter__(self) -> Iterator[Document]:
        return (self[number] for number in range(len(self)))
