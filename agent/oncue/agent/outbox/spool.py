"""Keeps on disk the reports and output that the server has not stored promptly."""

import asyncio
import logging
import sqlite3
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from oncue.agent.disk_space import with_room
from oncue.agent.errors import AgentError

log = logging.getLogger(__name__)

SPOOL_AFTER = 250_000
"""Microseconds for which something unacknowledged stays in memory alone."""

_SETUP = """
PRAGMA auto_vacuum = FULL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS reports (token INTEGER PRIMARY KEY, ended INTEGER, report BLOB);
CREATE TABLE IF NOT EXISTS output (token INTEGER, position INTEGER, run INTEGER, data BLOB, UNIQUE (token, position));
"""


class Spool:
    """All writes go through one thread, so they happen in the order in which they are asked for."""

    def __init__(self, path: Path) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._failing = False
        try:
            with_room(lambda: path.touch(0o600))
            self._database = sqlite3.connect(path, check_same_thread=False)
            with_room(lambda: self._database.executescript(_SETUP))
            self.old_reports: list[tuple[int, bytes]] = self._all("SELECT ended, report FROM reports ORDER BY ended")
            self.old_output: list[tuple[int, int, int, int]] = self._all(
                "SELECT run, token, position, length(data) FROM output ORDER BY token, position"
            )
        except sqlite3.Error as error:
            raise AgentError(f"cannot read {path}: {error}; remove it to give up the results in it") from None

    def save_reports(self, rows: Sequence[tuple[int, int, bytes]]) -> asyncio.Future[bool]:
        return self._write("INSERT OR REPLACE INTO reports VALUES (?, ?, ?)", rows)

    def drop_reports(self, tokens: Sequence[tuple[int]]) -> None:
        self._write("DELETE FROM reports WHERE token = ?", tokens)

    def save_output(self, rows: Sequence[tuple[int, int, int, bytes]]) -> asyncio.Future[bool]:
        return self._write("INSERT OR REPLACE INTO output VALUES (?, ?, ?, ?)", rows)

    def drop_output(self, keys: Sequence[tuple[int, int]]) -> None:
        self._write("DELETE FROM output WHERE token = ? AND position = ?", keys)

    async def read_output(self, keys: Sequence[tuple[int, int]]) -> list[bytes]:
        def read() -> list[bytes]:
            query = "SELECT data FROM output WHERE token = ? AND position = ?"
            return [self._database.execute(query, key).fetchone()[0] for key in keys]

        return await asyncio.wrap_future(self._thread.submit(read))

    def close(self) -> None:
        self._thread.shutdown()
        self._database.close()

    def _all(self, query: str) -> list[Any]:
        return self._database.execute(query).fetchall()

    def _write(self, statement: str, rows: Sequence[tuple[object, ...]]) -> asyncio.Future[bool]:
        def write() -> bool:
            try:
                with self._database:
                    self._database.executemany(statement, rows)
            except sqlite3.Error as error:
                if not self._failing:
                    log.warning("Cannot write to the state folder, so results stay in memory: %s", error)
                self._failing = True
            else:
                self._failing = False
            return not self._failing

        return asyncio.shield(asyncio.wrap_future(self._thread.submit(write)))
