"""Reads a schedule's `if`: every entry must give a row."""

import asyncio
import re
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from functools import partial

from oncue.agent.attempts.folders import WorkFolder
from oncue.agent.attempts.jobs import Prepared
from oncue.agent.datasets.columns import unknown_column
from oncue.agent.datasets.filters import read_filters
from oncue.agent.datasets.rows import read_objects
from oncue.agent.datasets.selection import Selection, zone_of
from oncue.agent.datasets.worker import Worker
from oncue.agent.errors import JobError
from oncue.v1.agent_service_pb2 import Answer
from oncue.v1.dataset_pb2 import Condition, Filter
from oncue.v1.values_pb2 import Words

MAX_ROWS = 10_000
MAX_BYTES = 16 << 20
DEFAULT_SECONDS = 30

_CUT = b'"_cut": true'
_PATIENCE = 1  # The server waits only a few seconds beyond the timeout.


async def read_conditions(job: Prepared, entries: Sequence[Condition], due: int) -> Answer:
    """Raises JobError. The entries after one that gives no row are not read."""
    rows = []
    for number, entry in enumerate(entries, 1):
        title = f"dataset {entry.dataset}" if entry.dataset else f"script {entry.script}"
        if len(entries) > 1:
            title += f" (entry {number})"
        reader = _Reader(job, entry, due, number if len(entries) > 1 else None, MAX_BYTES // len(entries))
        try:
            async with asyncio.timeout(reader.seconds):
                found = await reader.read()
        except TimeoutError:
            raise JobError(f"{title}: timed out after {reader.seconds:g} s") from None
        except (JobError, OSError) as error:
            raise JobError(f"{title}: {error}") from None
        if not found:
            return Answer(no_rows=f"{title} gave no row")
        rows += found
    return Answer(rows=b"\n".join([*rows, b""]))


def _with_member(line: bytes, member: bytes) -> bytes:
    start = line[:-1].rstrip()
    return start + (b"" if start == b"{" else b", ") + member + b"}"


class _Reader:
    def __init__(self, job: Prepared, entry: Condition, due: int, number: int | None, room: int) -> None:
        self.seconds = entry.timeout.ToMicroseconds() / 1e6 or DEFAULT_SECONDS
        self._job, self._entry, self._due, self._number, self._room = job, entry, due, number, room
        self._worker = Worker(_PATIENCE)

    async def read(self) -> list[bytes]:
        entry, run = self._entry, self._worker.run
        if entry.dataset:
            return await run(self._read_dataset)
        with WorkFolder() as folder:
            variables = await run(partial(self._write_inputs, folder))
            variables["ONCUE_DUE_AT"] = self._job.due_text(self._due)
            folder.hand_over(self._job.policy.account(self._job.user))
            finished = await self._job.run_script(entry.script, Words(), variables, grace=_PATIENCE)
        if finished.failure:
            raise JobError(finished.failure)
        return await run(lambda: self._keep(self._filter(finished.stdout)))

    def _lines(self, dataset: str, filters: Iterable[Filter], ending: str = "") -> Generator[str, None, None]:
        job, worker = self._job.job, self._worker
        # The database's own limit comes later than ours, and ends the statement even if this agent dies.
        with worker.database(job, dataset, seconds=self.seconds + 1) as database:
            selection = Selection(database, job, dataset, filters, self._due, self._entry.things)
            with closing(selection.batches(ending)) as batches:
                for rows in batches:
                    worker.check()
                    yield from map(selection.encoder.row, rows)

    def _read_dataset(self) -> list[bytes]:
        with closing(self._lines(self._entry.dataset, self._entry.where, f" LIMIT {MAX_ROWS + 1}")) as lines:
            return self._keep(lines)

    def _write_inputs(self, folder: WorkFolder) -> dict[str, str]:
        variables = {}
        for number, source in enumerate(self._entry.inputs):
            path = folder.path / f"input-{number}.jsonl"
            variables["ONCUE_INPUT_" + re.sub(r"\W", "_", source.dataset).upper()] = str(path)
            try:
                with (
                    path.open("w", encoding="utf-8") as file,
                    closing(self._lines(source.dataset, source.where)) as lines,
                ):
                    file.writelines(line + "\n" for line in lines)
            except JobError as error:
                raise JobError(f"input {source.dataset}: {error}") from None
        return variables

    def _filter(self, output: bytes) -> list[str]:
        entry = self._entry
        zone = zone_of(self._job.job, entry.inputs[0].dataset if entry.inputs else "")
        tests = read_filters(entry.where, zone, self._due)
        lines, names = [], set[str]()
        for _, line, row in read_objects(output.split(b"\n"), "its output"):
            self._worker.check()
            names.update(row)
            if tests.matches(row):
                lines.append(line)
        for check in tests.leaves():
            if names and check.column not in names:
                raise unknown_column(check.column, names, "any of its rows")
        return lines

    def _keep(self, lines: Iterable[str]) -> list[bytes]:
        """As many as fit. If some are left out, the last one says so."""
        kept: list[bytes] = []
        room = self._room - len(b", " + _CUT)
        for text in lines:
            line = _with_member(text.encode(), b'"_entry": %d' % self._number) if self._number else text.encode()
            room -= len(line) + 1
            if room < 0 or len(kept) == MAX_ROWS:
                if not kept:
                    raise JobError(f"its first row is over the limit of {self._room / (1 << 20):.3g} MiB")
                kept[-1] = _with_member(kept[-1], _CUT)
                break
            kept.append(line)
        return kept
