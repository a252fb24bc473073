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
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "innersay"
    return Path(os.environ.get("INNERSAY_CACHE") or default).expanduser()


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Cache:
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
        """A damaged entry reads as a missing one, and so is computed again."""
        with self._explained():
            row = self._db.execute("SELECT crc, value FROM entries WHERE key = ?", (key,)).fetchone()
        return row[1] if row and zlib.crc32(row[1]) == row[0] else None

    def put(self, model: str, entries: Iterable[tuple[str, bytes]]) -> None:
        """One transaction: a batch is stored whole or not at all."""
        with self._explained(), self._db:
            self._db.executemany(
                "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)",
                ((key, model, zlib.crc32(value), value) for key, value in entries),
            )

    def usage(self) -> list[tuple[str, int, int]]:
        """Model, entries, bytes."""
        with self._explained():
            query = "SELECT model, COUNT(*), SUM(LENGTH(value)) FROM entries GROUP BY model ORDER BY model"
            return self._db.execute(query).fetchall()

    def clear(self, model: str | None = None) -> int:
        with self._explained():
            with self._db:
                removed = self._db.execute("DELETE FROM entries WHERE ?1 IS NULL OR model = ?1", (model,))
            self._db.execute("VACUUM")
        return removed.rowcount
