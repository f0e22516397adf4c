import random
import sqlite3
from contextlib import closing, suppress
from functools import partial
from itertools import product
from unittest.mock import Mock

import psycopg
import pytest
from sqlalchemy import func, select

from oncue.server.engine.changes import Changes
from oncue.server.engine.statuses import COMPLETED, FAILED
from oncue.server.store import chains, failed_chains, failures, history, journal, search, tables
from oncue.server.store.errors import LostLeadership, StoreError
from tests.faults.disk import Disk, can_mount
from tests.server.store.test_leadership import commit_in_the_end, take_over
from tests.server.store.test_writer import random_rows
from tests.support.services.proxy import Proxy
from tests.support.stores import commit, on_both, on_postgres, on_sqlite, rows, run_change, run_row, setting, through
from tests.support.waiting import wait_until

KEYED = ("output", "call_keys", "arrivals")


def count(store, table):
    return store.peek(lambda connection: connection.scalar(select(func.count()).select_from(table)))


class Model:
    """Makes random changes, and keeps the tables that they should come to."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.tables = {name: {} for name in ("runs", *KEYED)}

    def changes(self):
        chance, runs, columns, changes = self.chance, self.tables["runs"], list(tables.runs.columns), Changes()
        ids = [(len(runs) + 1 + place,) for place in range(chance.randint(1, 3))]
        changes.new_runs = random_rows(chance, columns[1:], ids)
        runs |= {row[0]: row for row in changes.new_runs}
        changed = [(id,) for id in chance.choices(list(runs), k=3)]
        changes.changed_runs = random_rows(chance, columns[1 : tables.RUN_CHANGE_WIDTH], changed)
        changes.moved_runs[chance.choice(list(runs))] = chance.choice("abc")
        changes.retried_runs[chance.choice(list(runs))] = chance.randrange(9)
        for row in changes.changed_runs:
            runs[row[0]] = row + runs[row[0]][len(row) :]
        for column, values in (("queue", changes.moved_runs), ("retried_by", changes.retried_runs)):
            place = tables.runs.columns.keys().index(column)
            runs |= {id: (*runs[id][:place], value, *runs[id][place + 1 :]) for id, value in values.items()}
        for name in KEYED:
            table, expected = tables.metadata.tables[name], self.tables[name]
            width = len(table.primary_key)
            for row in random_rows(chance, list(table.columns), [()] * 2):
                changes.put(name, row[:width], *row[width:])
                expected[row[:width]] = row
            if chance.random() < 0.5:
                changes.delete(name, key := chance.choice(list(expected)))
                del expected[key]
        return changes

    def check(self, store, **options):
        for name, expected in self.tables.items():
            assert rows(store, name, **options) == sorted(expected.values())


@on_both
def test_reads_see_every_commit_whether_or_not_the_journal_can_be_emptied(store, open_store):
    model = Model(1)
    for step in range(8):
        for _ in range(model.chance.choice([1, 5, journal.ENTRIES_AT_ONCE + 1])):
            commit(store, model.changes())
        model.check(store, may_write=False)
        assert count(store, tables.journal) > 0
        if step % 3 == 0:
            store.close()
            store = open_store()
            assert store.lead()
        elif step % 3 == 1:
            commit(store, setting("not for the journal"))
        else:
            model.check(store)
        assert (count(store, tables.journal), count(store, tables.runs)) == (0, len(model.tables["runs"]))
    model.check(store)


@on_both
def test_a_change_that_goes_straight_to_its_table_follows_those_in_the_journal(store):
    commit(store, Changes(new_runs=[run_row(1)]))
    commit(store, Changes(changed_runs=[run_change(1, result="x" * journal.MAX_ENTRY_BYTES)]))
    assert count(store, tables.journal) == 0
    commit(store, Changes(changed_runs=[run_change(1, result="small")]))
    assert rows(store, "runs") == [run_row(1, result="small")]


@on_postgres
def test_entries_whose_move_was_not_confirmed_are_not_moved_twice(open_store, database, postgres):
    with Proxy(postgres.port) as link:
        store = open_store(database=through(link, database))
        assert store.lead()
        commit(store, Changes(new_runs=[run_row(1)]))
        link.lose_answer_to(b"EXECUTE fence")
        with pytest.raises(StoreError):
            store.catch_up()
        commit(store, Changes(new_runs=[run_row(2)]))
        assert rows(store, "runs") == [run_row(1), run_row(2)]


@on_sqlite
def test_entries_that_are_left_on_a_full_disk_are_moved_with_the_help_of_the_reserve(open_store, tmp_path):
    if not can_mount():
        pytest.skip("mounting a tmpfs takes root")
    with Disk(tmp_path / "data", 16) as disk:
        with closing(open_store()) as store:
            assert store.lead()
            for first in range(1, 2000, 100):
                commit(store, Changes(new_runs=[run_row(first + n, result="x" * 200) for n in range(100)]))
        with closing(open_store()) as store:
            disk.fill()

            def leads():
                with suppress(StoreError):
                    return store.lead()

            assert not leads()
            wait_until(leads)
            assert count(store, tables.runs) == 2000


@on_sqlite
def test_a_full_disk_takes_no_more_entries_than_a_purge_can_move(open_store, tmp_path, monkeypatch):
    if not can_mount():
        pytest.skip("mounting a tmpfs takes root")
    monkeypatch.setattr(journal, "MAX_SECONDS", 3600)
    with Disk(tmp_path / "data", 16) as disk, closing(open_store()) as store:
        assert store.lead()
        large = Changes()  # leaves a long log, which the entries can write over
        large.put("attachments", (1, "payload"), b"x" * 1_500_000)
        commit(store, large)
        reserve = tmp_path / "data/oncue.db.reserve"
        wait_until(lambda: reserve.exists() and reserve.stat().st_size > 3_000_000)
        disk.fill()
        with pytest.raises(StoreError):
            for number in range(1, 250):
                commit(store, Changes(new_runs=[run_row(number, result="x" * 60_000)]))
                store.tend_journal()
        store.database.release_reserve()
        commit(store, Changes(), lambda connection: connection.execute(tables.runs.delete()))
        assert (count(store, tables.journal), count(store, tables.runs)) == (0, 0)


def test_a_server_empties_its_journal_with_no_reader(cluster):
    cluster.apply("tasks: {note: {run: 'true', queue: idle}}\nqueues: {idle: {state: paused}}")
    cluster.client.run("note")
    with closing(sqlite3.connect(cluster.server.folder / "oncue.db")) as store:
        query = "SELECT (SELECT count(*) FROM runs), (SELECT count(*) FROM journal)"
        wait_until(lambda: store.execute(query).fetchone() == (1, 0))


@on_postgres
def test_a_transaction_that_arrives_late_is_not_taken_for_the_next(store, open_store, monkeypatch):
    write, held_up = store.database.write, []

    def slow_network(fence, writes, statements):
        if not held_up:
            held_up.append((fence, list(writes), statements))
            raise psycopg.OperationalError("the database does not answer")
        monkeypatch.undo()
        write(*held_up[0])
        write(fence, writes, statements)

    commit(store, Changes(new_runs=[run_row(1)]))
    monkeypatch.setattr(store.database, "write", slow_network)
    assert rows(store, "runs") == [run_row(1)]  # this reader tries to empty the journal
    commit_in_the_end(store, store.sequence + 1, Changes(new_runs=[run_row(2)]))
    store.close()
    assert rows(open_store(), "runs", may_write=False) == [run_row(1), run_row(2)]


@on_postgres
def test_a_server_that_leads_again_does_not_write_the_entries_of_its_earlier_term(store, open_store, monkeypatch):
    commit(store, Changes(new_runs=[run_row(1)]))
    commit(store, setting("not for the journal"))
    commit(store, Changes(changed_runs=[run_change(1, reason="running")]))
    other = open_store("other")
    take_over(other)
    commit(other, Changes(changed_runs=[run_change(1, reason="ended")]))
    other.catch_up()
    other.close()
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(journal, "entries", Mock(side_effect=psycopg.OperationalError("the connection is lost")))
        store.lead()
    assert rows(store, "runs") == [run_row(1, reason="ended")]


def test_a_commit_that_is_left_over_from_an_earlier_term_is_refused(store):
    sequence = store.sequence + 1
    assert store.lead()
    for changes in (Changes(new_runs=[run_row(1)]), setting("not for the journal")):
        with pytest.raises(LostLeadership):
            store.commit(sequence, changes)
    commit(store, Changes(new_runs=[run_row(2)]))
    assert rows(store, "runs") == [run_row(2)]


@on_postgres
def test_a_text_that_an_index_cannot_hold_is_refused_before_it_is_acknowledged(store):
    long, keyed = random.Random(1).randbytes(4000).hex(), Changes()
    keyed.put("limit_starts", ("quota", long, 1), 1)
    for changes in (keyed, Changes(new_runs=[run_row(1, queue=long)])):
        with pytest.raises(psycopg.errors.ProgramLimitExceeded):
            commit(store, changes)
    assert store.lead()


def questions():
    """One of each shape of query that the server asks of its history."""
    everything = range(99)
    for task, queue, status, projects, narrowing in product(
        ["", "t"],
        ["", "q"],
        [0, COMPLETED, FAILED],
        [None, ["a", "b"]],
        [history.NO_NARROWING, history.Narrowing(2, 8, "x"), history.Narrowing(params={"A": "1"})],
    ):
        filters = {"task": task, "queue": queue, "status": status, "projects": projects, "narrowing": narrowing}
        yield partial(history.newest_runs, **filters, limit=200 if queue else 5)
    for task, projects in product(["", "t"], [None, ["a"]]):
        yield partial(history.newest_ids, task=task, projects=projects, limit=5)
        yield partial(failures.count, task=task, projects=projects)
        yield partial(failures.newest, task=task, projects=projects, before=9, limit=5)
        yield partial(failures.ids_by_project, task=task, projects=projects, until=99)
    yield from (
        history.projects_with_runs,
        partial(history.runs_by_id, ids=everything),
        partial(history.newest_times, task="t", limit=5),
        partial(history.tasks_with_runs, names=["t", "u"]),
        partial(history.last_activity_before, moment=7),
        partial(history.runs_from, task="t", first_id=2, limit=5),
        partial(history.attempts_of, run_id=6),
        partial(history.output_end, run_id=6, attempt=1, size=3),
        partial(history.newest_decisions, task="t", project="a", limit=5),
        partial(history.switches_until, task="t", project="a", moment=99),
        partial(search.params_to_index, first_id=1, count=99),
        partial(search.search_output, ids=everything, text=b"%", limit=9),
        partial(chains.load, ids=everything),
        partial(chains.newest, projects=["a"], within=everything, limit=5),
        partial(chains.newest_followed, projects=["a"], within=everything, limit=5),
        partial(chains.newest_failed, within=everything, limit=5),
        partial(chains.of_task, task="t", within=everything, limit=5),
        partial(failed_chains.of_task, task="t", within=everything, limit=5),
        partial(failed_chains.suspects, ids=everything),
        partial(chains.parts, whole=1, earlier=[], statuses=[], after=0, limit=5),
        partial(chains.parts_to_read, whole=1, after=0, limit=5),
        partial(chains.failed_backfill_days, projects=None),
        partial(chains.archived_arrivals, rounds=everything),
    )


@on_both
def test_history_is_the_same_before_and_after_the_journal_is_emptied(store):
    for n in range(1, 10):
        same = {"task": "t", "queue": "q", "project": "a", "created_at": n}
        changes = Changes(new_runs=[run_row(n, **same, chain_id=n // 2 * (n % 2), part_of=int(n == 9))])
        details = '{"backfill":"t","params":{"A":"1"}}'
        ended = {"status": (FAILED, COMPLETED)[n % 3 > 0], "agent": "x", "finished_at": n, "details": details}
        changes.changed_runs = [run_change(n - 1, **ended)] * (n > 1)
        changes.put("output", (n, 1, 0), b"100%\n")
        changes.put("attempts", (n, 1), 0, FAILED, "it's '%s'", "x", n, n, "")
        changes.put("decisions", (n,), "t", "", "off", "?", 1, n, n, "a")
        changes.put("audit", (n,), n, "ada", "a", "run", "t")
        changes.put("joined_runs", (n, 1))
        changes.put("chain_notes", (n, "u", ""), n, n % 2, "")
        changes.put("arrivals", (n, "u", "", "t"), 0, n, "{}")
        commit(store, changes)
        if n == 4:
            store.catch_up()

    def ask(connection):
        return [question(connection) for question in questions()]

    answers = store.read(ask, may_write=False)
    assert count(store, tables.journal) == 5
    assert answers == store.read(ask) and all(answers)
