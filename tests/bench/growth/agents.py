"""500 agents, each with a run, through a restart of the server.

Each has its own connection and speaks the agent protocol, beating as often as an agent does, but starts no process.
"""

import asyncio
import multiprocessing
import random
import time
from contextlib import suppress

import grpc
import psutil

from oncue.client.channel import open_async_channel
from oncue.client.settings import resolve
from oncue.v1 import agent_service_pb2 as pb
from oncue.v1.agent_service_pb2_grpc import AgentServiceStub
from oncue.v1.run_pb2 import Run
from tests.bench import rig
from tests.bench.growth import Figure
from tests.support.waiting import wait_until

PROCESSES = 4
BEAT_SECONDS = 5
IDLE_SECONDS = 10


async def _speak(stream, hello, finish):
    await stream.write(pb.AgentMessage(beat=1, hello=hello))
    await asyncio.sleep(random.uniform(0, BEAT_SECONDS))
    while True:
        message = pb.AgentMessage(beat=time.monotonic_ns())
        if finish.is_set():
            message.sequence = 1
            for attempt in hello.holding:
                message.reports.add(run_id=attempt.run_id, token=attempt.token, status=Run.STATUS_COMPLETED)
        await stream.write(message)
        await asyncio.sleep(BEAT_SECONDS)


async def _be_agent(settings, name, finish):
    stub = AgentServiceStub(await open_async_channel(settings, settings.addresses[0]))
    hello = pb.Hello(id=name, life="only", name=name, slots=1)
    while True:
        stream = stub.Session(metadata=settings.metadata)
        speaking = asyncio.create_task(_speak(stream, hello, finish))
        with suppress(grpc.aio.AioRpcError):
            async for message in stream:
                for lease in message.leases:
                    hello.holding.add(run_id=lease.run_id, token=lease.token)
        speaking.cancel()
        await asyncio.gather(speaking, return_exceptions=True)
        await asyncio.sleep(random.uniform(0.25, 1))


def _be_agents(address, token, names, finish):
    async def together():
        await asyncio.gather(*(_be_agent(resolve(address, token=token), name, finish) for name in names))

    asyncio.run(together())


def measure(scale, postgres):
    count, context = max(PROCESSES, round(500 * scale)), multiprocessing.get_context("spawn")
    names, finish = [f"agent-{n}" for n in range(count)], context.Event()
    with rig.serving(postgres) as cluster:
        client = cluster.client
        client.apply(rig.definitions(tasks={"long": {"run": "true", "overlap": "allow"}}))
        token = client.create_token(queues=["default"]).text
        shares = [(cluster.address, token, names[n::PROCESSES], finish) for n in range(PROCESSES)]
        processes = [context.Process(target=_be_agents, args=share, daemon=True) for share in shares]
        try:
            for process in processes:
                process.start()
            client.run_many("long", [None] * count)
            wait_until(lambda: sum(queue.running for queue in client.queues()) == count)
            load = psutil.Process(cluster.server.pid).cpu_percent(IDLE_SECONDS)
            yield Figure(f"server's load with {count} idle agents", load, "% of a core", 10)
            yield Figure("server's memory", rig.memory_mb(cluster.server), "MB")
            for how in ("stop", "kill"):
                began = time.monotonic()
                cluster.server.restart(kill=how == "kill")
                restarted = client.server().now
                wait_until(lambda since=restarted: _heard(client, since) == count)
                yield Figure(f"from a {how} until each agent has been heard again", time.monotonic() - began, "s")
            finish.set()
            wait_until(lambda: not client.runs(status=("ready", "running"), limit=1))
            good = sum(run.ok and run.attempt == 1 for run in client.runs(limit=None))
            yield Figure("runs lost or repeated", count - good, f"of {count}", 0)
        finally:
            for process in processes:
                process.kill()


def _heard(client, since):
    return sum(agent.status == "online" and agent.heard_at > since for agent in client.agents())
