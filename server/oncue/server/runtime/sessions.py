"""The open streams to agents."""

import asyncio
import secrets
from typing import TYPE_CHECKING

from oncue.server.access import Caller
from oncue.server.engine.persistence.saving import Batch
from oncue.server.engine.state import Agent, Mail
from oncue.server.errors import Unavailable
from oncue.server.runtime import job_specs
from oncue.v1 import agent_service_pb2 as pb

if TYPE_CHECKING:
    from oncue.server.runtime.core import Core

# Well under the size of message that an agent accepts.
MESSAGE_BYTES = 2 << 20
PATHS_IN_MESSAGE = 400


class Session:
    def __init__(self, agent: Agent, caller: Caller) -> None:
        self.agent = agent
        self.caller = caller
        self.outbox: asyncio.Queue[pb.ServerMessage | Exception | None] = asyncio.Queue()
        self.watch_jobs: dict[str, int] = {}  # a hash of each that it was sent
        self.questions: dict[str, asyncio.Future[pb.Answer]] = {}

    def send(self, message: pb.ServerMessage) -> None:
        self.outbox.put_nowait(message)

    def end(self, error: Exception | None = None) -> None:
        self.outbox.put_nowait(error)
        for future in self.questions.values():
            if not future.done():
                future.set_exception(Unavailable(f"agent {self.agent.name} went away before it answered"))


class Sessions:
    def __init__(self, core: "Core") -> None:
        self._core = core
        self.open: dict[Agent, Session] = {}
        self.owed: dict[Session, int] = {}  # the sequence that each is told after the next commit
        self._asked: dict[str, Session] = {}

    def close(self) -> None:
        for session in self.open.values():
            session.end(Unavailable("this server has stopped leading"))

    def prepare(self, batch: Batch) -> list[tuple[Session, pb.ServerMessage]]:
        """Writes the messages that go out when the batch is committed."""
        owed, self.owed = self.owed, {}
        letters = []
        for agent, mail in batch.mail.items():
            if session := self.open.get(agent):
                letters += [(session, message) for message in self._write(session, mail, owed.pop(session, 0))]
        return letters + [(session, pb.ServerMessage(stored=sequence)) for session, sequence in owed.items()]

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

    def _write(self, session: Session, mail: Mail, stored: int) -> list[pb.ServerMessage]:
        messages, size = [pb.ServerMessage(stored=stored)], 0
        for count, (path, wanted) in enumerate(mail.paths.items(), 1):
            (messages[-1].watch_paths if wanted else messages[-1].forget_paths).append(path)
            if count % PATHS_IN_MESSAGE == 0:
                messages.append(pb.ServerMessage())
        core, add = self._core, messages[-1].leases.add
        for run in mail.leases:
            if run.id not in session.agent.runs:
                continue  # it was given up again before the commit
            if size > MESSAGE_BYTES:
                messages.append(pb.ServerMessage())
                size, add = 0, messages[-1].leases.add
            job = job_specs.job_bytes(core, run)
            size += len(job) + len(run.details_json) + 100
            lease = add(
                run_id=run.id, token=run.token, attempt=run.attempt, job=job, trigger=run.trigger, due_micros=run.due_at
            )
            if run.details or run.task.lane_key.path:
                job_specs.fill_inputs(lease, run)
        for run_id, token in mail.aborts:
            messages[-1].aborts.add(run_id=run_id, token=token)
        for watch_id, watch in mail.watches.items():
            if watch is None:
                session.watch_jobs.pop(watch_id, None)
                messages[-1].forget_watches.append(watch_id)
                continue
            watch_job = job_specs.watch_job(core, watch)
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
