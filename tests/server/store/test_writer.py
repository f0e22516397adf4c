import random
import resource
import signal
from contextlib import contextmanager

import pytest
from sqlalchemy import insert, select

from oncue.server.engine.changes import Changes
from oncue.server.store import tables
from oncue.server.store.errors import StoreError
from tests.support.stores import commit, on_both, on_sqlite, row_of, rows, run_change, run_row
from tests.support.waiting import wait_until

AWKWARD = {
    int: [0, 1, -1, 2**63 - 1, -(2**63), 1_800_000_000_000_000],
    str: ["", "NULL", "010", "a'b", 'a"b', "\\", "\\'", "{a,b}", " ", "%s %(a)s", "$1 ?", "';--", "é\U0001f600\n\t"],
    bytes: [b"", b"\0", b"\\x00'\"", bytes(range(256))],
}


def random_rows(chance, columns, keys):
    """Some columns are equal in every row, some in all but one, and some vary."""
    values = []
    for column in columns:
        choices = AWKWARD[column.type.python_type]
        values.append(chance.choices(chance.sample(choices, chance.choice([1, 1, 2, len(choices)])), k=len(keys)))
        if chance.random() < 0.2:
            values[-1][chance.randrange(len(keys))] = chance.choice(choices)
    return [key + tuple(column[place] for column in values) for place, key in enumerate(keys)]


@on_both
def test_batches_of_any_size_store_exactly_what_they_were_given(store):
    chance = random.Random(1)
    columns = list(tables.runs.columns)
    expected = {}
    for size in [1, 2, 3, 7, 8, 9, 16, 33, 100, 1025, 2, 5, 64]:
        changes = Changes()
        ids = range(len(expected) + 1, len(expected) + size + 1)
        changes.new_runs = random_rows(chance, columns[1:], [(id,) for id in ids])
        expected |= {row[0]: row for row in changes.new_runs}
        changed = [(id,) for id in chance.choices(list(expected), k=size)]  # some twice, some made in this batch
        changes.changed_runs = random_rows(chance, columns[1 : tables.RUN_CHANGE_WIDTH], changed)
        for row in changes.changed_runs:
            expected[row[0]] = row + expected[row[0]][len(row) :]
        commit(store, changes)
    assert rows(store, "runs") == list(expected.values())


@on_both
@pytest.mark.parametrize("name", ["definitions", "output", "call_keys", "attachments"])
def test_rows_are_put_and_deleted_by_key(store, name):
    chance = random.Random(2)
    columns = list(tables.metadata.tables[name].columns)
    width = len(tables.metadata.tables[name].primary_key)
    expected = {}
    for size in [1, 1, 2, 5, 20, 300, 40, 3, 1, 300]:
        changes = Changes()
        keys = list(dict.fromkeys(random_rows(chance, columns[:width], [()] * size)))
        for row in random_rows(chance, columns[width:], keys):
            changes.put(name, row[:width], *row[width:])
            expected[row[:width]] = row
        for key in chance.sample(list(expected), len(expected) // 3):
            changes.delete(name, key)
            del expected[key]
        commit(store, changes)
        assert rows(store, name) == sorted(expected.values())


@on_both
def test_a_batch_of_many_megabytes_is_one_transaction(store):
    changes = Changes()
    for position in range(450):
        changes.put("output", (1, 1, position), bytes([position % 256]) * 20_000)
    with pytest.raises(ZeroDivisionError):
        commit(store, changes, lambda _: 1 / 0)
    assert rows(store, "output") == []
    commit(store, changes)
    assert rows(store, "output") == list(changes.rows["output"].values())


@on_both
@pytest.mark.parametrize("count", [1, 20])
def test_nul_and_lone_surrogates_are_replaced_and_can_still_be_looked_up(store, count):
    changes = Changes(new_runs=[run_row(id, title="a\0b", reason=f"{id}\udcff") for id in range(count)])
    changes.put("call_keys", ("k\0",), 1, "first")
    changes.put("call_keys", ("k\ud800",), 2, "second")
    entry = insert(tables.audit).values(row_of(tables.audit, id=1, subject="\0\ud800"))
    commit(store, changes, lambda connection: connection.execute(entry))
    assert rows(store, "runs") == [run_row(id, title="a\ufffdb", reason=f"{id}\ufffd") for id in range(count)]
    assert rows(store, "audit") == [row_of(tables.audit, id=1, subject="\ufffd\ufffd")]
    query = select(tables.call_keys.c.answer).where(tables.call_keys.c.key == "k\0")
    assert store.read(lambda connection: connection.scalar(query)) == "second"


@on_both
def test_statements_follow_the_rows(store):
    seen = []
    commit(
        store, Changes(new_runs=[run_row(7)]), lambda connection: seen.extend(connection.scalars(select(tables.runs)))
    )
    assert seen == [7]


@on_both
def test_a_repeated_commit_takes_effect_once(store):
    sequence, changes = store.sequence + 1, Changes(new_runs=[run_row(1)])
    store.commit(sequence, changes)
    store.commit(sequence, changes)
    assert (store.sequence, rows(store, "runs")) == (sequence, [run_row(1)])


@on_both
@pytest.mark.parametrize("bad", [run_row(1), run_row(2, priority=2**63)], ids=["repeated id", "overflow"])
def test_a_batch_that_can_never_be_written_is_not_to_be_retried_and_stops_no_other(store, bad):
    commit(store, Changes(new_runs=[run_row(1)]))
    with pytest.raises(Exception, match=r"(?i)unique|too large|out of range") as caught:
        commit(store, Changes(new_runs=[run_row(3), bad]))
    assert not isinstance(caught.value, StoreError)
    commit(store, Changes(changed_runs=[run_change(1, status=3)]))
    assert rows(store, "runs") == [run_row(1, status=3)]


@on_both
def test_commits_go_on_after_a_restart(store, open_store):
    commit(store, Changes(new_runs=[run_row(1)]))
    store.close()
    again = open_store()
    assert again.lead()
    commit(again, Changes(new_runs=[run_row(2)]))
    assert rows(again, "runs") == [run_row(1), run_row(2)]


@on_both
def test_a_read_sees_one_moment(store):
    def twice(connection):
        before = connection.execute(select(tables.runs)).all()
        commit(store, Changes(new_runs=[run_row(1)]))
        return before, connection.execute(select(tables.runs)).all()

    assert store.read(twice) == ([], [])


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


@on_sqlite
def test_a_commit_that_finds_no_room_works_once_there_is_some(store):
    commit(store, Changes(new_runs=[run_row(1)]))
    sequence, changes = store.sequence + 1, Changes(new_runs=[run_row(2, result="x" * 3_000_000)])
    with files_limited_to(1_000_000):
        for _ in range(2):
            with pytest.raises(StoreError, match="disk"):
                store.commit(sequence, changes)
        assert rows(store, "runs") == [run_row(1)]
    store.commit(sequence, changes)
    assert [row[0] for row in rows(store, "runs")] == [1, 2]


@on_sqlite
def test_sqlite_syncs_every_commit_and_checkpoints_by_itself(store):
    modes = []
    pragmas = ("journal_mode", "synchronous")
    changes = Changes()
    changes.put("output", (1, 1, 0), b"x" * 5_000_000)
    commit(store, changes, lambda c: modes.extend(c.exec_driver_sql(f"PRAGMA {name}").scalar() for name in pragmas))
    assert modes == ["wal", 2]
    wait_until(lambda: (store.data_dir / "oncue.db").stat().st_size > 5_000_000)


@on_both
def test_a_run_is_moved_to_another_queue_even_in_the_commit_that_makes_it(store):
    commit(store, Changes(new_runs=[run_row(1, queue="a")]))
    commit(store, Changes(new_runs=[run_row(2, queue="a"), run_row(3, queue="a")], moved_runs={1: "b", 2: "c"}))
    assert rows(store, "runs") == [run_row(1, queue="b"), run_row(2, queue="c"), run_row(3, queue="a")]


@on_both
def test_commits_go_on_after_a_rest(store):
    store.rest()
    commit(store, Changes(new_runs=[run_row(1)]))
    store.rest()
    commit(store, Changes(new_runs=[run_row(2)]))
    assert rows(store, "runs") == [run_row(1), run_row(2)]
