"""The open streams to agents."""

import asyncio
import secrets
from collections.abc import Callable

from oncue.server.access import Access, Caller
from oncue.server.engine.persistence.saving import Batch
from oncue.server.engine.runs import lifecycle
from oncue.server.engine.state import Agent, Outbound, Run, State
from oncue.server.engine.statuses import FAILED
from oncue.server.engine.watches import readings
from oncue.server.errors import OverLimit, Refusal, Unavailable
from oncue.server.runtime import job_specs
from oncue.v1 import agent_service_pb2 as pb
from oncue.v1.reading_pb2 import Reading

# Well under the size of message that an agent accepts.
MESSAGE_BYTES = 2 << 20
PATHS_IN_MESSAGE = 400
# An agent that sends but never reads would otherwise make its outbox grow for ever.
MAX_UNSENT_MESSAGES = 10_000


class Session:
    def __init__(self, agent: Agent, caller: Caller) -> None:
        self.agent = agent
        self.caller = caller
        self.outbox: asyncio.Queue[pb.ServerMessage | Exception | None] = asyncio.Queue()
        self.watch_jobs: dict[str, int] = {}  # a hash of each that it was sent
        self.questions: dict[str, asyncio.Future[pb.Answer]] = {}
        self._overflowed = False

    def send(self, message: pb.ServerMessage) -> None:
        if self.outbox.qsize() < MAX_UNSENT_MESSAGES and not self._overflowed:
            self.outbox.put_nowait(message)
        elif not self._overflowed:
            self._overflowed = True
            self.end(Unavailable("the agent has not been reading its messages"))

    def end(self, error: Exception | None = None) -> None:
        self.outbox.put_nowait(error)
        for future in self.questions.values():
            if not future.done():
                future.set_exception(Unavailable(f"agent {self.agent.name} went away before it answered"))


class Sessions:
    def __init__(self, access: Access) -> None:
        self._access = access
        self.open: dict[Agent, Session] = {}
        self.owed: dict[Session, int] = {}  # the sequence that each is told after the next commit
        self._asked: dict[str, Session] = {}
        # Jobs that were too large to send, each with the reason.
        self._unsendable_runs: list[tuple[Agent, Run, str]] = []
        self._oversized_watches: list[tuple[Agent, str, str]] = []

    def close(self) -> None:
        for session in self.open.values():
            session.end(Unavailable("this server has stopped leading"))

    def prepare(self, state: State, batch: Batch) -> list[tuple[Session, pb.ServerMessage]]:
        """Writes the messages that go out when the batch is committed."""
        owed, self.owed = self.owed, {}
        prepared = []
        for agent, outbound in batch.outbound.items():
            if session := self.open.get(agent):
                prepared += [
                    (session, message) for message in self._write(state, session, outbound, owed.pop(session, 0))
                ]
        return prepared + [(session, pb.ServerMessage(stored=sequence)) for session, sequence in owed.items()]

    def fail_oversized(self, current_state: Callable[[], State]) -> None:
        """Fails the attempts and watches that `prepare` could not send, as their agents would have."""
        while self._unsendable_runs:
            agent, run, reason = self._unsendable_runs.pop()
            if agent.runs.get(run.id) is run:
                state, run.reason = current_state(), reason
                lifecycle.end_attempt(state, run, agent, FAILED, state.now)
        while self._oversized_watches:
            agent, watch_id, reason = self._oversized_watches.pop()
            readings.take(current_state(), agent, watch_id, Reading(error=reason))

    async def ask(self, agent: Agent, question: pb.Question, seconds: float) -> pb.Answer:
        """Raises Unavailable if the agent goes away, and TimeoutError if it takes too long."""
        session = self.open[agent]
        question.id = secrets.token_hex(16)
        future: asyncio.Future[pb.Answer] = asyncio.get_running_loop().create_future()
        session.questions[question.id] = future
        self._asked[question.id] = session
        session.send(pb.ServerMessage(questions=[question]))
        try:
            return await asyncio.wait_for(future, seconds)
        finally:
            del session.questions[question.id], self._asked[question.id]

    def answer(self, answer: pb.Answer) -> None:
        session = self._asked.get(answer.id)
        if session and not (future := session.questions[answer.id]).done():
            future.set_result(answer)

    def _write(self, state: State, session: Session, outbound: Outbound, stored: int) -> list[pb.ServerMessage]:
        messages, size = [pb.ServerMessage(stored=stored)], 0
        for count, (path, wanted) in enumerate(outbound.paths.items(), 1):
            (messages[-1].watch_paths if wanted else messages[-1].forget_paths).append(path)
            if count % PATHS_IN_MESSAGE == 0:
                messages.append(pb.ServerMessage())
        access, add = self._access, messages[-1].leases.add
        for run in outbound.leases:
            if run.id not in session.agent.runs:
                continue  # it was given up again before the commit
            if size > MESSAGE_BYTES:
                messages.append(pb.ServerMessage())
                size, add = 0, messages[-1].leases.add
            try:
                job = job_specs.job_bytes(state, access, run)
            except Refusal as error:
                self._unsendable_runs.append((session.agent, run, str(error)))
                continue
            size += len(job) + 100
            lease = add(
                run_id=run.id, token=run.token, attempt=run.attempt, job=job, trigger=run.trigger, due_micros=run.due_at
            )
            if run.details or run.task.definition.trigger_path:
                job_specs.fill_inputs(state, lease, run)
                size += lease.inputs.ByteSize()
            if run.task.definition.from_app or run.task.definition.may_start:
                lease.credential = job_specs.credential(access, run)
        for run_id, token in outbound.aborts:
            messages[-1].aborts.add(run_id=run_id, token=token)
        messages[-1].read_watches.extend(outbound.reads)
        for watch_id, watch in outbound.watches.items():
            if watch is None:
                session.watch_jobs.pop(watch_id, None)
                messages[-1].forget_watches.append(watch_id)
                continue
            try:
                watch_job = job_specs.watch_job(state, access, watch)
            except OverLimit as error:
                self._oversized_watches.append((session.agent, watch_id, str(error)))
                session.watch_jobs.pop(watch_id, None)
                messages[-1].forget_watches.append(watch_id)
                continue
            data = watch_job.SerializeToString(deterministic=True)
            # A watch that is sent again starts afresh, which one that has a reading need not do unless it has changed.
            if watch.reading is None or session.watch_jobs.get(watch_id) != hash(data):
                session.watch_jobs[watch_id] = hash(data)
                size += len(data)
                if size > MESSAGE_BYTES:
                    messages.append(pb.ServerMessage())
                    size = len(data)
                messages[-1].watches.append(watch_job)
        return messages
