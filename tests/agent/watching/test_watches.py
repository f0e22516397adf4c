"""Timing and reporting, with a list in place of the server."""

import asyncio
import threading

import pytest

from oncue.agent.watching import watches as module
from oncue.agent.watching.sources.files import folder, hashing
from oncue.agent.watching.watches import Watches
from oncue.v1.reading_pb2 import Reading
from tests.support.readings import files, job, value
from tests.support.waiting import wait_until


class Server:
    def __init__(self):
        self.requests, self.failures, self.busy = [], 0, False
        self.watches = Watches(self.receive, "agent")

    async def receive(self, request):
        assert not self.busy and request.agent_id == "agent"
        self.busy = True
        try:
            await asyncio.sleep(0.01)
        finally:  # `clear` cancels a report that is under way.
            self.busy = False
        self.requests.append(request)
        if self.failures:
            self.failures -= 1
            raise ConnectionError("the answer was lost")

    def readings(self, watch_id):
        return [request.readings[watch_id] for request in self.requests if watch_id in request.readings]

    def repeats(self, watch_id):
        return sum(watch_id in request.unchanged for request in self.requests)


@pytest.fixture
async def server(monkeypatch):
    monkeypatch.setattr(module, "QUIET_DELAY", 0.02)
    monkeypatch.setattr(module, "RETRY_DELAY", 0.02)
    server = Server()
    yield server
    server.watches.clear()


def until(condition):
    return asyncio.to_thread(wait_until, condition)


async def test_only_a_reading_that_differs_is_sent_in_full(server, web):
    web.routes["/"] = "1"
    watch = job(http=web.url, every="0.02s")
    server.watches.start(watch)
    await until(lambda: server.repeats("watch") >= 2)
    web.routes["/"] = "2"
    await until(lambda: len(server.readings("watch")) == 2)
    server.watches.start(watch)
    await until(lambda: len(server.readings("watch")) == 3)
    assert list(map(value, server.readings("watch"))) == [1, 2, 2]


async def test_a_report_that_fails_is_made_again_in_full(server, web):
    web.routes["/"], server.failures = "1", 2
    server.watches.start(job(http=web.url, every="1h"))
    await until(lambda: len(server.readings("watch")) == 3)
    assert len(web.requests) == 1


async def test_a_report_cut_short_by_a_new_session_is_made_again(web):
    web.routes["/"], requests = "1", asyncio.Queue()

    async def never_answer(request):
        requests.put_nowait(request)
        await asyncio.Event().wait()

    watches = Watches(never_answer, "agent")
    for _session in range(2):
        watches.start(job(http=web.url, every="1h"))
        assert value((await requests.get()).readings["watch"]) == 1
        watches.clear()


async def test_watches_stuck_in_threads_delay_no_other_and_keep_one_thread_each(server, web, monkeypatch):
    stuck, mended = [], threading.Event()

    def dead_mount(source, _):
        stuck.append(source.path)
        mended.wait()
        return Reading(fingerprint="back")

    monkeypatch.setattr(folder, "read", dead_mount)
    web.routes["/"] = "1"
    jobs = [job(id=f"stuck{n}", folder=f"/{n}", every="0.05s", timeout="0.05s") for n in range(40)]
    try:
        for _session in range(2):
            server.watches.clear()
            server.requests.clear()
            for one in [*jobs, job(http=web.url, every="0.05s")]:
                server.watches.start(one)
            await until(lambda: all(server.repeats(name) >= 2 for name in ("watch", "stuck0", "stuck39")))
        assert "timed out" in server.readings("stuck0")[0].error
        await until(lambda: len(set(stuck)) == 40)  # A reading can time out before its thread has started.
        assert len(stuck) == len(set(stuck)) == 40
    finally:
        mended.set()
    await until(lambda: any(reading.fingerprint == "back" for reading in server.readings("stuck0")))


async def test_reading_resumes_after_retry_after_which_a_new_session_does_not_cut_short(server, web):
    web.routes["/long"], web.routes["/short"] = ((503, "", {"Retry-After": pause}) for pause in ("600", "0.2"))
    long, short = (job(id=name, http=f"{web.url}/{name}", every="0.02s") for name in ("long", "short"))
    server.watches.start(long)
    await until(lambda: server.readings("long"))
    server.watches.clear()
    server.watches.start(long)
    server.watches.start(short)
    await until(lambda: server.readings("short"))
    web.routes["/short"] = "1"
    await until(lambda: not server.readings("short")[-1].error)
    assert len(server.readings("long")) == 2 and [path for path, _ in web.requests].count("/long") == 1


async def test_a_forgotten_watch_is_reported_no_more(server, web):
    web.routes["/"] = "1"
    for name in ("kept", "forgotten"):
        server.watches.start(job(id=name, http=web.url, every="0.02s"))
    await until(lambda: server.repeats("forgotten"))
    server.watches.forget("forgotten")
    kept, forgotten = server.repeats("kept"), server.repeats("forgotten")
    await until(lambda: server.repeats("kept") > kept + 3)
    assert server.repeats("forgotten") <= forgotten + 1  # One report may have been under way.


async def test_a_probe_does_not_wait_out_a_long_settle(server, tmp_path):
    (tmp_path / "a").touch()
    assert len(files(await server.watches.probe(job(folder={"path": str(tmp_path), "settle": "1h"})))) == 1


async def test_a_refresh_reads_at_once_and_returns_when_the_reading_is_on_its_way(server, tmp_path):
    (tmp_path / "a").touch()
    server.watches.start(job(folder={"path": str(tmp_path), "settle": "0s"}, every="1h"))
    await until(lambda: server.readings("watch"))
    (tmp_path / "a").rename(tmp_path / ".away")
    await server.watches.refresh(["watch", "unknown"])
    (tmp_path / ".away").rename(tmp_path / "a")
    await server.watches.refresh(["watch"])
    await until(lambda: len(server.readings("watch")) == 3)
    assert [len(files(reading)) for reading in server.readings("watch")] == [1, 0, 1]


async def test_a_slow_watch_reads_on_until_a_large_file_has_been_hashed(server, tmp_path, monkeypatch):
    monkeypatch.setattr(hashing, "NEW_BYTES_PER_POLL", hashing.SMALL_SIZE)
    server.watches.start(job(folder={"path": str(tmp_path), "settle": "0s"}, every="1s"))
    await until(lambda: server.readings("watch"))
    with (tmp_path / "large").open("wb") as file:
        file.truncate(200 * hashing.SMALL_SIZE)
    await until(lambda: files(server.readings("watch")[-1]))
