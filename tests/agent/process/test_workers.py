"""The supervisor's pools of workers, with a worker that evaluates what it is sent."""

import asyncio
import sys

import pytest

from oncue.agent.process import protocol
from oncue.agent.process.client import Supervisor
from oncue.agent.process.protocol import Command
from tests.support.agent_rig import SECOND, alive
from tests.support.supervisors import end_supervisors, supervised

WORKER = """
import os, time
from oncue.agent.process.worker_link import WorkerLink
link = WorkerLink()
link.ready()
while (messages := link.receive()) is not None:
    for name, key, *request in messages:
        if name == "cancel":
            link.done(key, "cancelled")
        elif request != ["wait"]:
            link.done(key, eval(*request))
    link.flush()
"""
COMMAND = Command([sys.executable, "-u", "-c", WORKER])


@pytest.fixture
async def supervisor():
    async with supervised() as supervisor:
        yield supervisor


def ending(handle):
    future = asyncio.get_running_loop().create_future()
    handle.on_chunk = lambda offset, data: future.get_loop().call_soon(handle.acknowledge, offset)
    handle.on_exit = future.set_result
    return future


def call(supervisor, request, *, needles=(), timeout=0):
    return ending(supervisor.call("pool", request, "note", list(needles), timeout, 0))


async def test_each_call_has_its_own_reply_and_masked_output(supervisor):
    calls = [call(supervisor, f"print('hunter2', {n}) or {n}", needles=[b"hunter2"]) for n in range(200)]
    workers = [supervisor.worker(COMMAND, "pool", 1) for _ in range(2)]
    for n, exit in enumerate(await asyncio.gather(*calls)):
        assert exit.reply == n and (exit.output == b"*** %d\n" % n or exit.output_offset)
    for worker in workers:
        worker.retire()
    assert [exit.code for exit in await asyncio.gather(*map(ending, workers))] == [0, 0]


async def test_a_crash_or_a_timeout_costs_one_call_and_its_worker(supervisor):
    supervisor.worker(COMMAND, "pool", 1)
    crashed, slow, last = (call(supervisor, *each[:1], timeout=each[1]) for each in CALLS)
    assert ((await crashed).code, (await crashed).cause) == (7, "")
    for _ in range(2):
        supervisor.worker(COMMAND, "pool", 1)
    assert ((await slow).cause, (await last).reply) == (protocol.TIMED_OUT, 5)


CALLS = [("os._exit(7)", 0), ("time.sleep(600)", SECOND // 10), ("5", 0)]


async def test_a_shared_worker_is_asked_to_cancel_one_call_and_lives_on(supervisor):
    supervisor.worker(COMMAND, "pool", 10)
    pid = (await call(supervisor, "os.getpid()")).reply
    exit = await call(supervisor, "wait", timeout=SECOND // 10)
    assert (exit.cause, exit.reply) == (protocol.TIMED_OUT, "cancelled")
    assert alive(pid)


async def test_calls_go_on_with_no_agent_and_the_next_gets_their_replies(tmp_path):
    first, second = (Supervisor(tmp_path / "supervisor", lambda: "test") for _ in range(2))
    try:
        await first.open()
        first.worker(COMMAND, "pool", 1)
        for n in range(3):
            first.call("pool", f"{n} * 2", n, [], 0, 0)
        await first.close(leave_running=True)
        await second.open()
        endings = {note: ending(handle) for handle, note, _ in second.survivors}
        second.resume()
        assert {note: (await future).reply for note, future in endings.items()} == {0: 0, 1: 2, 2: 4}
        await second.close()
    finally:
        end_supervisors(tmp_path)
