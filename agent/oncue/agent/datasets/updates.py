"""An item update: every matching row is changed in one transaction, or none is."""

import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

from sqlalchemy.exc import DBAPIError

from oncue.agent.attempts.attempt import Attempt
from oncue.agent.attempts.folders import WorkFolder, open_left
from oncue.agent.datasets.databases.base import Database
from oncue.agent.datasets.matched import Matched
from oncue.agent.datasets.rows import read_objects
from oncue.agent.datasets.selection import Selection
from oncue.agent.datasets.target import Target
from oncue.agent.datasets.worker import Worker
from oncue.agent.datasets.writer import Writer
from oncue.agent.errors import JobError

MAX_LINE = 16 << 20

_PATIENCE = 10


class UpdateRun:
    """Only `run` and the other coroutines are on the event loop; the rest is on the worker's thread."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._job = attempt.job.job
        self._update = self._job.update
        self._dry_run = attempt.lease.inputs.dry_run
        self._worker = Worker(_PATIENCE)

    async def run(self) -> dict[str, object]:
        """Returns the run's result. When cancelled it rolls back, unless the commit has already gone through."""
        try:
            return await self._worker.run(self._transact)
        except JobError as error:
            raise JobError(f"dataset {self._update.dataset}: {error}") from None
        except sqlite3.Error as error:
            raise JobError(f"the agent cannot keep the rows' keys in a temporary file: {error}") from None

    def _transact(self) -> dict[str, object]:
        job, update = self._job, self._update
        with self._worker.database(job, update.dataset, seconds=None, write=True) as database:
            selection = Selection(database, job, update.dataset, update.where, self._attempt.lease.due_micros)
            target = Target(selection)
            writer = Writer(selection, target, update.set, job.data.user)
            if update.script or target.through_query:
                matched = self._by_key(selection, target, writer)
            else:
                self._worker.check()
                writer.set_all()
                matched = writer.changed
            database.settle()
            if not self._dry_run:
                self._commit(database)
        verb = "Dry run: would change" if self._dry_run else "Changed"
        self._attempt.write(f"{verb} {writer.changed:,} of {matched:,} matching rows.\n".encode())
        return {"matched": matched, "changed": writer.changed, "dry_run": self._dry_run}

    def _by_key(self, selection: Selection, target: Target, writer: Writer) -> int:
        with closing(Matched(target.key_title)) as matched:
            if self._update.script:
                self._through_script(selection, target, writer, matched)
            else:
                with closing(target.lock(matched, for_script=False)) as batches:
                    for _ in batches:
                        self._worker.check()
            for rows in matched.rest() if self._update.set else ():
                self._worker.check()
                writer.set_some(rows)
            return matched.count

    def _through_script(self, selection: Selection, target: Target, writer: Writer, matched: Matched) -> None:
        # The rows are not in the folder that the job's user gets, where a link could be put in their place.
        with WorkFolder(self._attempt.host.work_folder) as private:
            path = private.path / "rows.jsonl"
            with path.open("w", encoding="utf-8") as file, closing(target.lock(matched, for_script=True)) as batches:
                for rows in batches:
                    self._worker.check()
                    file.writelines([selection.encoder.row(row) + "\n" for row in rows])
            changes = self._worker.on_loop(partial(self._run_script, path))
            self._apply(changes, target, writer, matched)

    async def _run_script(self, rows: Path) -> Path:
        attempt, update = self._attempt, self._update
        folder = attempt.make_folder()
        changes = folder.path / "changes.jsonl"
        folder.hand_over(attempt.job.policy.account(attempt.job.user))
        variables = attempt.variables() | {"ONCUE_CHANGES": str(changes), "ONCUE_DRY_RUN": "1" if self._dry_run else ""}
        args = attempt.lease.inputs.args if attempt.lease.inputs.HasField("args") else update.args
        finished = await attempt.job.run_script(update.script, args, variables, stdin=rows, on_output=attempt.write)
        if finished.failure:
            raise JobError(f"the script {update.script} {finished.failure}")
        return changes

    def _apply(self, changes: Path, target: Target, writer: Writer, matched: Matched) -> None:
        job = self._attempt.job
        with open_left(changes, "ONCUE_CHANGES", job.policy.account(job.user)) as file:
            for number, _, line in read_objects(iter(partial(file.readline, MAX_LINE), b""), "ONCUE_CHANGES"):
                try:
                    if line.keys() != {"key", "set"} or not isinstance(line["set"], dict):
                        raise JobError('expected {"key": ..., "set": {...}}')
                    row = matched.take(target.read_key(line["key"]))
                    full = (line["set"] or self._update.set) and writer.change(row, line["set"])
                except JobError as error:
                    raise JobError(f"line {number} of ONCUE_CHANGES: {error}") from None
                if full:
                    self._worker.check()
                    writer.flush()
        writer.flush()

    def _commit(self, database: Database) -> None:
        seconds = self._worker.on_loop(self._leave_to_commit)
        try:
            database.commit(seconds)
        except DBAPIError as error:
            if error.connection_invalidated:
                raise JobError("the connection broke during the commit, so either all rows changed or none") from None
            raise

    async def _leave_to_commit(self) -> float:
        """Returns the seconds for which the lease is sure to last."""
        seconds = await self._attempt.guard_last_step()
        self._worker.committing = True
        return seconds
