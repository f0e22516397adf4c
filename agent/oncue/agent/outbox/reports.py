"""Reports of attempts that have ended, held until the server has stored them."""

import time
from collections import deque
from collections.abc import Callable

from oncue.agent import clock
from oncue.agent.outbox.spool import Spool
from oncue.agent.outbox.uploads import Uploads
from oncue.v1.agent_service_pb2 import AgentMessage, Outcome, Report
from oncue.v1.run_pb2 import Run

_MESSAGE_BYTES = 2 << 20
_MESSAGE_REPORTS = 20_000
_MIN_AGE = 50_000  # A report that is younger than this does not say its age.

Ended = tuple[int, int, "Run.Status.ValueType", Outcome | None, int]
"""The run, the token, the status, the details, and when it ended."""


class Reports:
    def __init__(self, spool: Spool, uploads: Uploads, wake: Callable[[], None]) -> None:
        self._spool = spool
        self._unstored_output = uploads.unstored
        self._wake = wake
        self.held: dict[int, Ended] = {}
        self.ready: deque[Ended] = deque()
        self._sent: deque[tuple[int, list[Ended]]] = deque()
        self._spooled: set[int] = set()
        self._saved: set[int] = set()
        self.on_stored: Callable[[list[int]], None] = lambda tokens: None
        uploads.on_stored = self._output_stored
        for ended, data in spool.old_reports:
            report = Report.FromString(data)
            self._spooled.add(report.token)
            self._saved.add(report.token)
            self.add((report.run_id, report.token, report.status, report.outcome, ended - _wall_offset()))
        spool.old_reports.clear()

    @property
    def all_saved(self) -> bool:
        return self._saved.issuperset(self.held)

    def add(self, ended: Ended) -> None:
        token = ended[1]
        self.held[token] = ended
        if token not in self._unstored_output:
            if not self.ready:
                self._wake()
            self.ready.append(ended)

    def withdraw(self, token: int) -> None:
        """Drops a report that the last agent spooled, since it is about to be made again."""
        if (ended := self.held.pop(token, None)) and token not in self._unstored_output:
            self.ready.remove(ended)

    def fill(self, message: AgentMessage, count: int, sequence: int) -> None:
        """Moves up to `count` ready reports into a message."""
        batch = []
        size = 0
        now = clock.now()
        add, take = message.reports.add, self.ready.popleft
        for _ in range(min(count, _MESSAGE_REPORTS)):
            run_id, token, status, outcome, at = ended = take()
            batch.append(ended)
            if outcome is None and now - at < _MIN_AGE:
                add(run_id=run_id, token=token, status=status)
                continue
            details = add(run_id=run_id, token=token, status=status, outcome=outcome).outcome
            details.age_micros = max(now - at, 0)
            size += details.ByteSize()
            if size > _MESSAGE_BYTES:
                break
        self._sent.append((sequence, batch))

    def stored(self, sequence: int) -> None:
        held = self.held
        while self._sent and self._sent[0][0] <= sequence:
            _, batch = self._sent.popleft()
            stored = [ended[1] for ended in batch]
            for token in stored:
                del held[token]
            self.on_stored(stored)
            if self._spooled and (tokens := self._spooled.intersection(stored)):
                self._spooled -= tokens
                self._saved -= tokens
                self._spool.drop_reports([(token,) for token in tokens])

    def send_again(self) -> None:
        """For a new session."""
        while self._sent:
            self.ready.extendleft(reversed(self._sent.pop()[1]))

    async def spill(self, before: int) -> None:
        """Writes to disk those that had ended by then."""
        offset = _wall_offset()
        rows = [
            (token, at + offset, Report(run_id=run_id, token=token, status=status, outcome=outcome).SerializeToString())
            for run_id, token, status, outcome, at in self.held.values()
            if at <= before and token not in self._saved
        ]
        if rows:
            tokens = {row[0] for row in rows}
            self._spooled |= tokens
            if await self._spool.save_reports(rows):
                self._saved |= tokens & self._spooled

    def _output_stored(self, token: int) -> None:
        if ended := self.held.get(token):
            self.add(ended)


def _wall_offset() -> int:
    # The lease clock starts again when the machine does, so the spool keeps wall time.
    return time.time_ns() // 1000 - clock.now()
