import time
from functools import partial

import pytest

from oncue.server.access import Access, open_keyring
from oncue.server.access.crypto.tls import Transport
from oncue.server.definitions.model import TaskDef
from oncue.server.engine.changes import Changes
from oncue.server.engine.statuses import COMPLETED, FAILED, HELD
from oncue.server.runtime.chores import old_revisions, pruner, search_index
from oncue.server.runtime.chores.pruner import Filters
from oncue.server.runtime.core import Core
from oncue.server.settings import Settings
from oncue.server.store import chains, history, tables
from oncue.taskfile.repository.manifests import digest_of
from oncue.v1.task_pb2 import Manifest, Task
from tests.support.stores import commit, on_both, row_of, rows, run_row
from tests.support.waiting import wait_until

HOUR = 3600 * 1_000_000
DAY = 24 * HOUR
NOW = time.time_ns() // 1000


@pytest.fixture
async def core(store):
    keyring = open_keyring(store.engine, Settings(store.data_dir), Transport.PLAINTEXT)
    core = Core(store, store.read(lambda connection: Access.load(connection, keyring)))
    await core.load()
    yield core
    await core.close()


async def add(core, runs, data=b"x"):
    core.changes.new_runs += runs
    core.changes.put("settings", ("next_id:runs",), str(runs[-1][0] + 1))
    core.state.next_run_id = runs[-1][0] + 1
    for id, *_ in runs:
        core.changes.put("attempts", (id, 1), *row_of(tables.attempts)[2:])
        core.changes.put("output", (id, 1, 0), data)
        core.changes.put("attachments", (id, "payload"), b"")
    await core.commit()


def left(store):
    by_table = [[row[0] for row in rows(store, table)] for table in ("runs", "attempts", "output", "attachments")]
    assert all(ids == by_table[0] for ids in by_table)
    return by_table[0]


@on_both
async def test_a_purge_takes_the_finished_runs_that_pass_every_filter(core):
    usual = {"status": COMPLETED, "task": "t", "queue": "q", "project": "p", "finished_at": 5}
    odd = [{}, {"task": "u"}, {"queue": "r"}, {"project": "o"}, {"status": FAILED}, {"finished_at": 11}, {}]
    odd.append({"status": HELD, "finished_at": 0})
    await add(core, [run_row(id, **usual | values) for id, values in enumerate(odd, 1)])
    assert await pruner.purge(core, Filters(projects=[])) == 0
    assert await pruner.purge(core, Filters([1, 2, 3, 4, 5, 6, 8], "t", "q", [COMPLETED, HELD], 10, ["p"])) == 1
    assert left(core.store) == [2, 3, 4, 5, 6, 7, 8]
    assert await pruner.purge(core, Filters()) == 6
    assert left(core.store) == [8]


@on_both
@pytest.mark.parametrize(("count", "size", "commits"), [(1200, 1, 3), (5, 600, 3)])
async def test_a_purge_goes_in_batches_limited_by_rows_and_by_bytes(core, monkeypatch, count, size, commits):
    monkeypatch.setattr(pruner, "BATCH_BYTES", 1000)
    await add(core, [run_row(id, finished_at=1) for id in range(1, count + 1)], b"x" * size)
    before = core.store.sequence
    assert await pruner.purge(core, Filters()) == count
    assert (left(core.store), core.store.sequence - before) == ([], commits)


@on_both
async def test_keep_takes_only_its_own_queues_old_runs_and_decisions(core):
    old, young = NOW - 3 * HOUR, NOW - HOUR
    lives = [
        ("kept", NOW + 9 * HOUR, NOW + 9 * HOUR),  # made while the clock was wrong
        ("kept", old, old),
        ("default", old, old),
        ("kept", old, 0),
        ("kept", old, young),
        ("kept", old, old),
        ("kept", young, young),
    ]
    await add(core, [run_row(n, queue=q, created_at=a, finished_at=b) for n, (q, a, b) in enumerate(lives, 1)])
    for id, (task, last_at) in enumerate([("kept", old), ("kept", young), ("default", old)], 1):
        core.changes.put("decisions", (id,), *row_of(tables.decisions, task=task, first_at=old, last_at=last_at)[1:])
        core.state.catalog.tasks[task] = TaskDef(task, "default", b"", "", "run", task, 5, "UTC", "admin")
    await core.commit()
    core.clock_steady_for = pruner.CLOCK_PROBATION
    await pruner.apply_keep(core, "kept", 2 * HOUR)
    assert left(core.store) == [1, 3, 4, 5, 7]
    assert [row[0] for row in rows(core.store, "decisions")] == [2, 3]


@on_both
async def test_history_survives_a_clock_that_is_far_ahead_for_an_hour(core):
    """To a server whose clock is 60 days ahead, last week's runs look 67 days old."""
    ages = [100 * DAY, 67 * DAY, 60 * DAY, HOUR // 2]  # the last was made under the wrong clock
    await add(core, [run_row(n, queue="q", created_at=NOW - a, finished_at=NOW - a) for n, a in enumerate(ages, 1)])
    core.clock_steady_for = HOUR
    await pruner.apply_keep(core, "q", 30 * DAY)
    assert left(core.store) == [2, 3, 4]
    core.clock_steady_for = 2 * HOUR  # so it was right, and the server had been off
    await pruner.apply_keep(core, "q", 30 * DAY)
    assert left(core.store) == [4]


@on_both
async def test_the_audit_trail_can_be_given_a_retention(core):
    for id, age in enumerate([9 * DAY, 8 * DAY, 6 * DAY, 2 * HOUR], 1):
        core.changes.put("audit", (id,), *row_of(tables.audit, at=NOW - age)[1:])
    await core.commit()
    await pruner.apply_audit_keep(core, 7 * DAY)
    assert [row[0] for row in rows(core.store, "audit")] == [3, 4]


def add_revision(core, task, number, age, *contents, project="default"):
    manifest = Manifest(files=[{"digest": digest_of(data)} for data in contents]).SerializeToString()
    for data in (*contents, manifest) if contents else ():
        core.changes.put("shipped", (project, digest_of(data), 0), data)
    body = Task(ship={"digest": digest_of(manifest)}).SerializeToString() if contents else b""
    core.changes.put("revisions", (task, number), NOW - age, project, "changed", "", "", body)


@on_both
async def test_a_revision_is_kept_for_a_time_after_it_was_replaced_and_a_file_while_one_ships_it(core):
    add_revision(core, "edited", 1, 30 * DAY, b"first", b"shared")
    add_revision(core, "edited", 2, 20 * DAY, b"second", b"shared")
    add_revision(core, "edited", 3, 1 * DAY, b"third")
    add_revision(core, "deleted", 1, 30 * DAY, b"gone")
    add_revision(core, "deleted", 2, 20 * DAY)
    add_revision(core, "other/steady", 1, 30 * DAY, b"first", project="other")
    core.changes.put("shipped", ("default", digest_of(b"stray"), 0), b"stray")

    async def files():
        await old_revisions.delete_unused_files(core)
        return sorted(f"{row[0]} {row[3].decode()}" for row in rows(core.store, "shipped") if len(row[3]) < 10)

    await core.commit()
    kept = ["default second", "default shared", "default third", "other first"]
    assert await files() == ["default first", "default gone", *kept]
    assert await old_revisions.delete_replaced(core, NOW - 7 * DAY)
    numbers = {tuple(row[:2]) for row in rows(core.store, "revisions")}
    assert numbers == {("edited", 2), ("edited", 3), ("deleted", 2), ("other/steady", 1)}
    assert await files() == kept and len(rows(core.store, "shipped")) == len(kept) + 3
    assert not await old_revisions.delete_replaced(core, NOW - 7 * DAY)


@on_both
async def test_parameters_are_found_before_and_after_they_are_indexed_and_go_with_their_runs(core, monkeypatch):
    monkeypatch.setattr(search_index, "RUNS_AT_ONCE", 4)
    details = [f'{{"params":{{"N":"{number % 3}"}}}}' for number in range(1, 11)]
    await add(
        core, [run_row(number, status=COMPLETED, finished_at=1, details=text) for number, text in enumerate(details, 1)]
    )

    def found():
        narrowing = history.Narrowing(params={"N": "1"})
        return [row.id for row in core.store.read(partial(history.newest_runs, narrowing=narrowing, limit=9))]

    assert found() == [10, 7, 4, 1]
    assert await search_index.catch_up(core) == 9
    assert found() == [10, 7, 4, 1] and len(rows(core.store, "run_params")) == 8
    await pruner.purge(core, Filters())
    assert rows(core.store, "run_params") == []


def test_a_server_prunes_by_itself_and_purged_ids_stay_spent(empty_cluster, open_store):
    store = open_store(empty_cluster.folder / "server-1")
    assert store.lead()
    keys = Changes()
    keys.put("call_keys", ("old",), NOW - 25 * HOUR, "1")
    keys.put("call_keys", ("young",), NOW - 23 * HOUR, "2")
    commit(store, keys)
    store.close()
    server = empty_cluster.add_server("--audit-keep", "1s")
    empty_cluster.add_agent(queues=["brief"])
    empty_cluster.apply("{queues: {brief: {keep: 1s}}, tasks: {note: {run: echo, queue: brief}}}")
    client = empty_cluster.client
    first = client.run("note")
    wait_until(lambda: not client.runs() and not client.audit())
    server.restart()
    assert client.run("note").id > first.id
    server.stop()
    left_keys = {row[0] for row in rows(open_store(server.folder), "call_keys")}
    assert left_keys & {"old", "young"} == {"young"}


@on_both
async def test_a_chain_is_listed_for_as_long_as_any_of_its_runs_is_kept(core):
    core.changes.put("joined_runs", (6, 3))
    chain_ids = {1: 0, 2: 0, 3: 0, 4: 0, 5: 2, 6: 2, 7: 0}
    await add(core, [run_row(id, chain_id=chain, finished_at=1) for id, chain in chain_ids.items()])
    assert await pruner.purge(core, Filters(ids=[2, 3, 4])) == 3

    def listed(within, limit):
        return core.store.read(partial(chains.newest, projects=None, within=within, limit=limit))

    assert listed(range(1, 8), 9) == [7, 3, 2, 1]
    assert listed(range(1, 8), 2) == [7, 3]
    assert listed(range(2, 3), 9) == [2]
