import asyncio

import pytest

from oncue.server.engine.changes import Changes
from oncue.server.errors import Unavailable
from oncue.server.runtime import committer
from oncue.server.store import journal
from oncue.server.store.errors import StoreError
from tests.support.stores import rows, run_row


class Work:
    """The engine's side of a committer: runs that are to be written, and those of each commit so far."""

    def __init__(self, store):
        self.unwritten, self.commits, self.announced = [], [], asyncio.Event()
        self.committer = committer.Committer(store, self.cut, lambda: bool(self.unwritten), pytest.fail)

    def add(self, id):
        self.unwritten.append(id)
        self.committer.wake()

    def cut(self):
        ids, self.unwritten = self.unwritten, []

        def announce(seconds):
            self.commits.append(ids)
            self.announced.set()

        return (Changes(new_runs=list(map(run_row, ids))), [], lambda: announce) if ids else None


@pytest.fixture
async def work(store):
    work = Work(store)
    yield work
    await work.committer.close()


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


async def test_a_change_that_nobody_waits_for_shares_the_next_callers_commit(work, monkeypatch):
    monkeypatch.setattr(committer, "LINGER_SECONDS", 3600)
    work.add(1)
    await asyncio.sleep(0)  # the turn in which a commit would begin
    work.add(2)
    await work.committer.durable(True)
    assert work.commits == [[1, 2]]


async def test_it_is_committed_by_itself_if_no_caller_comes(work):
    work.add(1)
    await work.announced.wait()
    assert work.commits == [[1]]


async def test_new_work_is_refused_for_as_long_as_the_journal_cannot_be_emptied(work, store, monkeypatch):
    def refuse(entries):
        raise StoreError("no room")

    monkeypatch.setattr(journal, "MAX_SECONDS", 0)
    with monkeypatch.context() as full:
        full.setattr(journal, "emptying", refuse)
        work.add(1)
        await until(lambda: work.committer.trouble)
        with pytest.raises(Unavailable, match="no room"):
            await work.committer.durable(True)
    await until(lambda: not work.committer.trouble)
    assert rows(store, "runs") == [run_row(1)] and rows(store, "journal") == []
