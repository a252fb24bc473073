"""A content-addressed store of finished work, shared by studies, runs and processes."""

import hashlib
import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from innersay.common.errors import InputError

# Part of the file's name. Raise it when a key comes to mean another result; old entries are then not read.
FORMAT = 1


def cache_folder() -> Path:
    """Returns the folder that INNERSAY_CACHE names, or else `innersay` in the user's cache folder."""
    if chosen := os.environ.get("INNERSAY_CACHE"):
        return Path(chosen).expanduser()
    if all_caches := os.environ.get("XDG_CACHE_HOME"):
        return Path(all_caches, "innersay").expanduser()
    return Path.home() / ".cache" / "innersay"


def digest(*parts: object) -> str:
    """Returns a SHA-256 digest in hexadecimal, to serve as a key.

    Args:
        parts: Values that JSON can hold. The order of a dictionary's keys makes no difference.
    """
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Cache:
    """Bytes by key, in one SQLite file. Each entry has a checksum, and the name of the model that it came from.

    Attributes:
        path: The file.
    """

    def __init__(self) -> None:
        self.path = cache_folder() / f"cache-{FORMAT}.sqlite"
        with self._explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, timeout=120, check_same_thread=False)
            self._db.execute(
                "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, model TEXT, crc INTEGER, value BLOB)"
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.DatabaseError) as error:
            raise InputError(
                f"The cache {self.path} cannot be used: {error}. Free some disk space, delete that file if it "
                "is damaged, or set INNERSAY_CACHE to another folder. Then run the same command again."
            ) from error

    def get(self, key: str) -> bytes | None:
        """Returns an entry's value, or None. A damaged entry reads as a missing one, and so is computed again.

        Args:
            key: The key that it was stored under.
        """
        with self._explained():
            row = self._db.execute("SELECT crc, value FROM entries WHERE key = ?", (key,)).fetchone()
        if row is None:
            return None
        checksum, value = row
        if zlib.crc32(value) != checksum:
            return None
        return value

    def put(self, model: str, entries: Iterable[tuple[str, bytes]]) -> None:
        """Stores entries in one transaction, so that a batch is stored whole or not at all.

        Args:
            model: The name by which they are counted and cleared.
            entries: Each key with its value.
        """
        rows = ((key, model, zlib.crc32(value), value) for key, value in entries)
        with self._explained(), self._db:
            self._db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)

    def usage(self) -> list[tuple[str, int, int]]:
        """Returns a row for each model: its name, the number of its entries, and their bytes."""
        with self._explained():
            query = "SELECT model, COUNT(*), SUM(LENGTH(value)) FROM entries GROUP BY model ORDER BY model"
            return self._db.execute(query).fetchall()

    def clear(self, model: str | None = None) -> int:
        """Removes entries, and returns how many.

        Args:
            model: The model whose entries go. None removes them all.
        """
        with self._explained():
            with self._db:
                removed = self._db.execute("DELETE FROM entries WHERE ?1 IS NULL OR model = ?1", (model,))
            self._db.execute("VACUUM")
        return removed.rowcount
