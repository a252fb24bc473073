"""A content-addressed store of finished work, shared by studies, runs and processes."""

import hashlib
import json
import math
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from innersay.common.errors import InputError
from innersay.common.progress import say

# Part of the file's name. Raise it when a key comes to mean another result; old entries are then not read.
FORMAT = 1
DEFAULT_GIGABYTES = 50
SHARE_KEPT = 0.9  # of the limit, so that a full cache is not pruned at every write
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")

# A hosted model is named provider:NAME. Its entries were paid for, so they go last. Otherwise the oldest go first.
_PRUNE = """
DELETE FROM entries WHERE rowid IN (
    SELECT id FROM (
        SELECT id, SUM(size) OVER (ORDER BY is_paid, id) - size AS freed_before
        FROM (SELECT rowid AS id, model GLOB '??*:*' AS is_paid, LENGTH(key) + LENGTH(value) AS size FROM entries)
    )
    WHERE freed_before < ?
)
"""


class UnusableCache(InputError):
    """The cache's file cannot be read or written."""


def cache_folder() -> Path:
    """Returns the folder that INNERSAY_CACHE names, or else `innersay` in the user's cache folder."""
    if chosen := os.environ.get("INNERSAY_CACHE"):
        return Path(chosen).expanduser()
    if all_caches := os.environ.get("XDG_CACHE_HOME"):
        return Path(all_caches, "innersay").expanduser()
    return Path.home() / ".cache" / "innersay"


def cache_file() -> Path:
    """Returns the path of the cache's SQLite file."""
    return cache_folder() / f"cache-{FORMAT}.sqlite"


def size_limit() -> float:
    """Returns the most bytes that the entries may take, which INNERSAY_CACHE_GB gives in gigabytes."""
    text = os.environ.get("INNERSAY_CACHE_GB") or str(DEFAULT_GIGABYTES)
    try:
        gigabytes = float(text)
    except ValueError:
        gigabytes = math.nan
    if not gigabytes > 0:
        raise InputError(f"INNERSAY_CACHE_GB is {text!r}. Set it to a positive number of gigabytes, such as 20.")
    return gigabytes * 1e9


def remove_cache_file() -> None:
    """Removes the cache's file, which works where SQLite cannot: on a damaged file, and on a full disk."""
    path = cache_file()
    try:
        path.unlink(missing_ok=True)
        path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"The cache {path} cannot be removed: {error.strerror}. Set INNERSAY_CACHE to another folder."
        ) from error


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
        limit: The most bytes that the entries may take.
    """

    def __init__(self) -> None:
        self.path = cache_file()
        self.limit = size_limit()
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
        except OSError as error:
            raise self._unusable(error.strerror) from error
        except sqlite3.DatabaseError as error:
            # An error without a name is Python's own, about text in the file that is no UTF-8.
            if getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").startswith(_DAMAGE):
                raise UnusableCache(
                    f"The cache {self.path} is damaged. Run `innersay cache clear`, and then the same command again."
                ) from error
            raise self._unusable(error) from error

    def _unusable(self, cause: object) -> UnusableCache:
        return UnusableCache(
            f"The cache {self.path} cannot be used: {cause}. Free some disk space, or set INNERSAY_CACHE to another "
            "folder. Then run the same command again."
        )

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
        if not isinstance(value, bytes) or zlib.crc32(value) != checksum:
            return None
        return value

    def put(self, model: str, entries: Iterable[tuple[str, bytes]]) -> None:
        """Stores entries in one transaction, so that a batch is stored whole or not at all.

        If they take the cache over its limit, older ones are removed.

        Args:
            model: The name by which they are counted and cleared.
            entries: Each key with its value.
        """
        rows = ((key, model, zlib.crc32(value), value) for key, value in entries)
        with self._explained(), self._db:
            self._db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)
            if self._bytes_in_use() > self.limit:
                self._prune()

    def _bytes_in_use(self) -> int:
        """The file keeps its free pages, and fills them before it grows."""
        pages_in_use = self._pragma("page_count") - self._pragma("freelist_count")
        return pages_in_use * self._pragma("page_size")

    def _pragma(self, name: str) -> int:
        return self._db.execute(f"PRAGMA {name}").fetchone()[0]

    def _prune(self) -> None:
        removed = self._db.execute(_PRUNE, (self._bytes_in_use() - SHARE_KEPT * self.limit,)).rowcount
        say(
            f"The cache has reached {self.limit / 1e9:g} GB, so {removed} of its oldest entries were removed. "
            "INNERSAY_CACHE_GB sets the limit."
        )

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
