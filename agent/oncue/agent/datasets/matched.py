"""The rows that an update has matched, kept on disk so that memory stays flat."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from oncue.agent.datasets.databases.base import BATCH
from oncue.agent.datasets.rows import show
from oncue.agent.errors import JobError

Row = tuple[Any, ...]


def _name(key: Sequence[object]) -> str:
    """The same for the JSON values of a key however a script spells them."""
    return ", ".join(map(_part_name, key))


def _part_name(part: object) -> str:
    if isinstance(part, Decimal):
        digits = str(part) if abs(part.adjusted()) > 400 else f"{part:f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return repr(part)


class Matched:
    def __init__(self, key_title: str) -> None:
        self.count = 0
        self._key_title = key_title
        self._store = sqlite3.connect("")  # A temporary file that no other process can open, so pickle is safe.
        self._store.execute("CREATE TABLE matched (name TEXT UNIQUE, row BLOB, taken DEFAULT 0)")
        self._store.execute("CREATE TABLE locked (name TEXT PRIMARY KEY) WITHOUT ROWID")

    def note_locked(self, keys: Iterable[Row]) -> None:
        """Each is a key as the database gave it."""
        self._store.executemany("INSERT OR IGNORE INTO locked VALUES (?)", [(repr(key),) for key in keys])

    def is_locked(self, key: Row) -> bool:
        return bool(self._store.execute("SELECT 1 FROM locked WHERE name = ?", (repr(key),)).fetchone())

    def add(self, rows: Iterable[tuple[Sequence[object], Row]], *, skip_repeats: bool) -> None:
        """Each is a key's JSON values, and the raw row."""
        insert = f"INSERT {'OR IGNORE' if skip_repeats else ''} INTO matched (name, row) VALUES (?, ?)"
        try:
            self.count += self._store.executemany(
                insert, [(_name(key), pickle.dumps(row)) for key, row in rows]
            ).rowcount
        except sqlite3.IntegrityError:
            raise JobError(f"the key {self._key_title} is not unique among the dataset's rows") from None

    def take(self, key: Sequence[object]) -> Row:
        """The row with the key that a script gave."""
        found = self._store.execute("SELECT rowid, row, taken FROM matched WHERE name = ?", (_name(key),)).fetchone()
        if found is None:
            raise JobError(f"{', '.join(map(show, key))} is not the key of a row that the script was given")
        if found[2]:
            raise JobError(f"an earlier line has the key {', '.join(map(show, key))} too")
        self._store.execute("UPDATE matched SET taken = 1 WHERE rowid = ?", found[:1])
        row: Row = pickle.loads(found[1])
        return row

    def rest(self) -> Iterator[list[Row]]:
        """The rows not taken, in batches."""
        cursor = self._store.execute("SELECT row FROM matched WHERE NOT taken")
        while rows := cursor.fetchmany(BATCH):
            yield [pickle.loads(row) for (row,) in rows]

    def close(self) -> None:
        self._store.close()
