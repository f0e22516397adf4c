"""The workloads. Each takes a Peer and a size, and gives figures."""

import asyncio
import contextlib
import inspect
import math
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.bench.compare.peer import CALLERS, call, descendants, megabytes

HERD_WINDOW = 30
IDLE_WINDOW = 5


def _quantiles(milliseconds):
    ordered = sorted(milliseconds)
    return {f"p{q}_ms": round(ordered[math.ceil(q / 100 * len(ordered)) - 1], 3) for q in (50, 99)}


def _cpu_seconds(processes):
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2])
    return total


async def _quiet():
    for _ in range(100):
        processes = descendants()
        before = _cpu_seconds(processes)
        await asyncio.sleep(0.2)
        if _cpu_seconds(processes) - before < 0.04 + len(processes) / 2000:
            return


async def _warm(peer, kind, n=1):
    """Starts the workers, and has them run n jobs, so that nobody's start-up is timed."""
    await call(peer.start_workers)
    await call(peer.submit_many, kind, n)
    await peer.marks(kind, n)
    await _quiet()


async def _throughput(peer, kind, n):
    first = min(n, 500)
    await _warm(peer, kind, first)
    began = time.perf_counter()
    await call(peer.submit_many, kind, n)
    await peer.wait(kind, n)
    while not await call(peer.recorded, first + n):
        await asyncio.sleep(0.005)
    return {"per_s": round(n / (time.perf_counter() - began), 1)}


async def noop(peer, n=20_000):
    return await _throughput(peer, "noop", n)


async def spawn(peer, n=4000):
    return await _throughput(peer, "true", n)


async def echo(peer, n=2000):
    return await _throughput(peer, "echo", n)


async def loop(peer, n=1000):
    await _warm(peer, "true")
    began = time.perf_counter()
    await peer.submit_in_loop("true", n)
    return {"per_s": round(n / (time.perf_counter() - began), 1)}


async def submit(peer, n=10_000):
    tickets = iter(range(n))

    def in_thread():
        for _ in tickets:
            peer.submit("noop")

    async def in_task():
        for _ in tickets:
            await peer.submit("noop")

    await call(peer.submit, "noop")
    began = time.perf_counter()
    if inspect.iscoroutinefunction(peer.submit):
        await asyncio.gather(*(in_task() for _ in range(CALLERS)))
    else:
        with ThreadPoolExecutor(CALLERS) as pool:
            for future in [pool.submit(in_thread) for _ in range(CALLERS)]:
                future.result()
    return {"per_s": round(n / (time.perf_counter() - began), 1)}


async def latency(peer, n=120):
    await _warm(peer, "true")
    samples = []
    for _ in range(5 + n):
        await asyncio.sleep(random.uniform(0.005, 0.02))
        began = time.time_ns()
        await call(peer.submit, "stamp")
        samples.append(((await peer.marks("stamp", 1))[0] - began) / 1e6)
    return _quantiles(samples[5:])


async def chain(peer, n=500):
    await _warm(peer, "true")
    await call(peer.submit_chain, n)
    marks = await peer.marks("hop", n)
    return {"hop_ms": round((marks[-1] - marks[0]) / 1e6 / (n - 1), 3)}


async def compute(peer, n=8):
    async def seconds(*batches):
        began = time.perf_counter()
        for size in batches:
            await call(peer.submit_many, "compute", size)
            await peer.marks("compute", size)
        return time.perf_counter() - began

    await _warm(peer, "noop")
    apart, cold, together = await seconds(*[1] * n), await seconds(n), await seconds(n)
    return {"speedup": round(apart / together, 2), "first_speedup": round(apart / cold, 2)}


async def _schedule(peer, kind, n, lead):
    peer.args.schedules, peer.args.at = n, math.ceil(time.time() + lead)
    await call(peer.schedule, kind, n)
    await _warm(peer, kind)


async def _lateness(peer, kind, n):
    await _schedule(peer, kind, n, peer.args.lead)
    at = peer.args.at
    if (margin := at - time.time()) < 0:
        raise RuntimeError(f"ready {-margin:.1f} s after the schedules were due; raise --lead")
    await asyncio.sleep(margin)
    if len(marks := await peer.marks(kind, n, at + HERD_WINDOW)) != n:
        raise RuntimeError(f"{len(marks)} of {n} jobs started within {HERD_WINDOW} s")
    return [mark / 1e6 - at * 1e3 for mark in marks]


async def herd(peer, n=10_000):
    return _quantiles(await _lateness(peer, "noop", n))


async def burst(peer, n=2000):
    return {"per_s": round(n / max(await _lateness(peer, "true", n)) * 1000, 1)}


async def idle(peer, n=10_000):
    await _schedule(peer, "true", n, 12 * 3600)
    processes = descendants()
    before = _cpu_seconds(processes)
    await asyncio.sleep(IDLE_WINDOW)
    load = 100 * (_cpu_seconds(processes) - before) / IDLE_WINDOW
    return {"cpu_pct": round(load, 2), "pss_mb": megabytes(processes, "pss"), "rss_mb": megabytes(processes, "rss")}


async def _workflow(peer, prepare, n, expected):
    run, times = await call(prepare, n), []
    for _ in range(peer.args.repeats):
        await _quiet()
        began = time.perf_counter()
        result = await call(run)
        times.append(time.perf_counter() - began)
        if int(result) != expected:
            raise RuntimeError(f"the result is {result}, not {expected}")
    return {"seconds": round(statistics.median(times), 4)}


async def pipeline(peer, n=40):
    return await _workflow(peer, peer.pipeline, n, n)


async def fanout(peer, n=1000):
    return await _workflow(peer, peer.fanout, n, n * (n - 1))


async def fleet(peer, n=200):
    return await _workflow(peer, peer.fleet, n, n)


_ALL = noop, spawn, echo, loop, submit, latency, chain, compute, herd, burst, idle, pipeline, fanout, fleet
WORKLOADS = {workload.__name__: workload for workload in _ALL}
