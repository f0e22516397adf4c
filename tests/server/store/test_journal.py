import random
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import func, select

from oncue.server.engine.changes import Changes
from oncue.server.store import journal, tables
from oncue.server.store.errors import StoreError
from tests.server.store.test_writer import random_rows
from tests.support.services.proxy import Proxy
from tests.support.stores import commit, on_both, on_postgres, rows, run_change, run_row, setting, through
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


def test_a_server_empties_its_journal_with_no_reader(cluster):
    cluster.apply("tasks: {note: {run: 'true', queue: idle}}\nqueues: {idle: {state: paused}}")
    cluster.client.run("note")
    with closing(sqlite3.connect(cluster.server.folder / "oncue.db")) as store:
        query = "SELECT (SELECT count(*) FROM runs), (SELECT count(*) FROM journal)"
        wait_until(lambda: store.execute(query).fetchone() == (1, 0))
