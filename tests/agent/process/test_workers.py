"""The supervisor's pools of workers, with a worker that evaluates what it is sent."""

import asyncio
import random
import sys
from functools import partial

import pytest

from oncue.agent.process import protocol
from oncue.agent.process.client import Supervisor
from oncue.agent.process.protocol import Command
from tests.support.agent_rig import SECOND, alive
from tests.support.supervisors import end_supervisors, supervised

START = """
import os, time
from oncue.agent.process.worker_link import WorkerLink
link = WorkerLink()
link.ready()
"""
# It calls each call quick, so that they come in batches whatever they do.
SINGLE = """
for key, request in link.one_by_one():
    link.done(key, eval(request), wall_micros=1)
"""
SHARED = """
while (messages := link.receive()) is not None:
    for name, key, request in messages:
        if name == "cancel":
            link.done(key, "cancelled")
        elif request != "wait":
            link.done(key, eval(request))
    link.flush()
"""
COMMAND = Command([sys.executable, "-u", "-c", START + SINGLE])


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
    workers = [supervisor.worker(COMMAND, "pool") for _ in range(2)]
    for n, exit in enumerate(await asyncio.gather(*calls)):
        assert exit.reply == n and (exit.output == b"*** %d\n" % n or exit.output_offset)
    for worker in workers:
        worker.retire()
    assert [exit.code for exit in await asyncio.gather(*map(ending, workers))] == [0, 0]


async def test_a_crash_or_a_timeout_costs_one_call_and_its_worker(supervisor):
    supervisor.worker(COMMAND, "pool")
    crashed, slow, last = (call(supervisor, *each[:1], timeout=each[1]) for each in CALLS)
    assert ((await crashed).code, (await crashed).cause) == (7, "")
    for _ in range(2):
        supervisor.worker(COMMAND, "pool")
    assert ((await slow).cause, (await last).reply) == (protocol.TIMED_OUT, 5)


CALLS = [("os._exit(7)", 0), ("time.sleep(600)", SECOND // 10), ("5", 0)]


async def warm_up(supervisor):
    """Makes the pool send whole batches."""
    await asyncio.gather(*(call(supervisor, "0") for _ in range(30)))


async def test_calls_behind_a_slow_one_in_its_batch_go_to_another_worker(supervisor):
    supervisor.worker(COMMAND, "pool")
    await warm_up(supervisor)
    slow = supervisor.call("pool", "time.sleep(600)", "note", [], 0, 0)
    stopped, behind = ending(slow), [call(supervisor, str(n)) for n in range(10)]
    supervisor.worker(COMMAND, "pool")
    assert [exit.reply for exit in await asyncio.gather(*behind)] == list(range(10))
    slow.stop()
    assert (await stopped).cause == protocol.ABORTED


@pytest.mark.parametrize("seed", range(3))
async def test_in_batches_each_call_is_made_once_and_keeps_its_output_whatever_the_others_do(
    supervisor, tmp_path, seed
):
    chance, made = random.Random(seed), tmp_path / "made"
    # What a call does besides leaving its number, with how often that is chosen and what it then prints.
    kinds = {
        "None": (150, b""),
        "print('x', end='')": (100, b"x"),
        "print(end='\\0')": (20, b"\0"),
        "print('x' * 100_000)": (3, b"x" * 100_000 + b"\n"),
        "'x' * 1000": (10, b""),
        "time.sleep(0.003)": (15, b""),
        "print('bye') or os._exit(7)": (1, b"bye\n"),
    }
    chosen = chance.choices(list(kinds), [weight for weight, _ in kinds.values()], k=600)
    outputs, handles, exits = [bytearray() for _ in chosen], [], []

    def add_worker(_=None):
        supervisor.worker(COMMAND, "pool").on_exit = add_worker

    def take_chunk(n, offset, data):
        outputs[n] += data
        handles[n].acknowledge(offset)

    add_worker(), add_worker()
    await warm_up(supervisor)
    for n, kind in enumerate(chosen):
        request = f"open({str(made)!r}, 'ab', 0).write(b'{n} '), {kind}, {n}"
        handles.append(supervisor.call("pool", request, "note", [], 0, 0))
        exits.append(ending(handles[n]))
        handles[n].on_chunk = partial(take_chunk, n)
    aborted = {chance.randrange(16), chance.randrange(600)}
    for n in aborted:
        await asyncio.sleep(0.001)
        handles[n].stop()
    for n, exit in enumerate(await asyncio.gather(*exits)):
        if n not in aborted:
            assert (exit.cause, outputs[n] + exit.output) == ("", kinds[chosen[n]][1])
            assert exit.code == 7 if "exit" in chosen[n] else exit.reply[-1] == n
    numbers = list(map(int, made.read_text().split()))
    assert len(numbers) == len(set(numbers)) and set(numbers) | aborted == set(range(600))


async def test_a_shared_worker_is_asked_to_cancel_one_call_and_lives_on(supervisor):
    supervisor.worker(Command([sys.executable, "-u", "-c", START + SHARED]), "pool", shared=True)
    pid = (await call(supervisor, "os.getpid()")).reply
    exit = await call(supervisor, "wait", timeout=SECOND // 10)
    assert (exit.cause, exit.reply) == (protocol.TIMED_OUT, "cancelled")
    assert alive(pid)


async def test_calls_go_on_with_no_agent_and_the_next_gets_their_replies(tmp_path):
    first, second = (Supervisor(tmp_path / "supervisor", lambda: "test") for _ in range(2))
    try:
        await first.open()
        first.worker(COMMAND, "pool")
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
