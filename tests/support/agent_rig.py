"""A real agent process, and the server's half of its protocol under a test's control.

It lets a test say what no real server would, and at exactly the awkward moment.
"""

import os
import queue
import secrets
import subprocess
import sys
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import psutil

from oncue.v1 import agent_service_pb2 as pb
from oncue.v1.agent_service_pb2_grpc import AgentServiceServicer, add_AgentServiceServicer_to_server
from oncue.v1.job_pb2 import Job
from oncue.v1.values_pb2 import Words
from tests.support.supervisors import end_supervisors, supervisors_in
from tests.support.waiting import wait_until

TOKEN = "oncue_1_agent-token"
SECOND = 1_000_000
# In seconds. Half a lease without a heartbeat's answer may end an attempt, which a busy machine must not bring about.
SHORT_LEASE = 8


def alive(pid):
    try:
        return psutil.Process(pid).status() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
    except psutil.NoSuchProcess:
        return False


def read_pids(path, count=1):
    """Waits until a job has written that many process ids to a file."""
    wait_until(lambda: path.exists() and path.read_text().count("\n") >= count)
    return [int(word) for word in path.read_text().split()]


def wait_for_sleep(pids):
    """Waits until they run `sleep 600`. In the middle of an exec, the portable mark of a process cannot be read."""
    wait_until(lambda: all(psutil.Process(pid).cmdline() == ["sleep", "600"] for pid in pids))


class Rig(AgentServiceServicer):
    def __init__(self, folder):
        self.folder = folder
        self.hellos, self.messages, self.readings, self.agents = [], [], [], []
        self.reports, self.answers, self.paths, self.attachments = {}, {}, {}, {}
        self.chunks = defaultdict(dict)
        self.up = self.answers_beats = self.stores_output = True
        self._outbox = None
        self._server = grpc.server(ThreadPoolExecutor(16), options=[("grpc.so_reuseport", 0)])
        add_AgentServiceServicer_to_server(self, self._server)
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for agent in self.agents:
            agent.kill()
            agent.wait()
        end_supervisors(self.folder)
        self.go_down()
        self._server.stop(0).wait()

    def start_agent(self, *options, env=None, wait=True, servers=None, launcher=(), prelude=""):
        """`prelude` is Python code for the agent's process to run first."""
        program = ["-c", f"{prelude}\nimport oncue.cli; oncue.cli.main()"] if prelude else ["-m", "oncue.cli"]
        own = {name: value for name, value in os.environ.items() if not name.startswith("ONCUE_")}
        own |= {"ONCUE_SERVER": servers or self.address, "ONCUE_TOKEN": TOKEN, "ONCUE_DATA_DIR": f"{self.folder}/data"}
        greeted = len(self.hellos)
        with open(self.folder / "agent.log", "ab") as log:
            self.agent = subprocess.Popen(
                [*launcher, sys.executable, *program, "agent", *map(str, options)],
                cwd=self.folder,
                env=own | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.agents.append(self.agent)
        if wait:
            self.wait(lambda: len(self.hellos) > greeted)
        return self.agent

    @property
    def log(self):
        return (self.folder / "agent.log").read_text()

    def supervisor(self):
        return next(iter(supervisors_in(self.folder)), None)

    def wait(self, condition):
        return wait_until(condition, message=lambda: self.log)

    def send(self, **fields):
        self._outbox.put(pb.ServerMessage(**fields))

    def go_down(self):
        self.up = False
        if self._outbox:
            self._outbox.put(None)

    def make_lease(self, run=None, *, inputs=None, attempt=1, **job):
        if run is not None:
            job["run"] = Words(line=run) if isinstance(run, str) else Words(items=map(str, run))
        return pb.Lease(
            run_id=secrets.randbelow(10**9) + 1,
            token=secrets.randbits(64) - 2**63,
            attempt=attempt,
            job=Job(task="job", **job).SerializeToString(),
            trigger="manual",
            due_micros=1_800_000_000 * SECOND,
            inputs=inputs,
        )

    def start(self, run=None, **job):
        lease = self.make_lease(run, **job)
        self.send(leases=[lease])
        return lease

    def abort(self, lease):
        self.send(aborts=[pb.AttemptId(run_id=lease.run_id, token=lease.token)])
        return self.report(lease)

    def report(self, lease):
        return self.wait(lambda: self.reports.get(lease.token))

    def run(self, run=None, **job):
        """Returns the report and the output."""
        lease = self.start(run, **job)
        return self.report(lease), self.output(lease)

    def output(self, lease):
        report = self.reports.get(lease.token)  # First, since all the chunks arrive before it.
        pieces = dict(self.chunks[lease.token])
        if report:
            pieces[report.outcome.output_offset] = report.outcome.output
        output = bytearray()
        for offset, data in sorted(pieces.items()):
            assert offset == len(output) or not data
            output += data
        return bytes(output)

    def ask(self, **about):
        question = pb.Question(id=secrets.token_hex(4), **about)
        self.send(questions=[question])
        return self.wait(lambda: self.answers.get(question.id))

    def Session(self, messages, context):
        if not self.up:
            context.abort(grpc.StatusCode.UNAVAILABLE, "this server is a standby")
        if dict(context.invocation_metadata()).get("authorization") != f"Bearer {TOKEN}":
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is not valid")
        first = next(messages)
        outbox = self._outbox = queue.SimpleQueue()
        outbox.put(pb.ServerMessage(heard=first.beat))
        self.hellos.append(first.hello)
        threading.Thread(target=self._listen, args=(messages, outbox), daemon=True).start()
        yield from iter(outbox.get, None)

    def _listen(self, messages, outbox):
        with suppress(grpc.RpcError):
            for message in messages:
                if not self.up:
                    break
                self.messages.append(message)
                self.paths.update(message.paths)
                self.reports.update({report.token: report for report in message.reports})
                outbox.put(pb.ServerMessage(heard=message.beat if self.answers_beats else 0, stored=message.sequence))
        outbox.put(None)

    def SendOutput(self, request, context):
        if not (self.up and self.stores_output):
            context.abort(grpc.StatusCode.UNAVAILABLE, "the store is away")
        for chunk in request.chunks:
            self.chunks[chunk.token][chunk.offset] = chunk.data
        return pb.Received()

    def FetchAttachment(self, request, context):
        if request.name not in self.attachments:
            context.abort(grpc.StatusCode.NOT_FOUND, "there is no such file")
        for data in self.attachments[request.name]:
            yield pb.AttachmentPart(data=data)

    def SendReadings(self, request, context):
        self.readings.append(request)
        return pb.Received()

    def SendAnswer(self, request, context):
        self.answers[request.id] = request
        return pb.Received()
