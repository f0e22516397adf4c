import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from sqlalchemy import text

from oncue.server.engine.changes import Changes
from oncue.server.store.errors import LostLeadership, StoreError
from tests.support.services.postgres import Postgres
from tests.support.services.proxy import Proxy
from tests.support.stores import commit, on_postgres, rows, run_row, through
from tests.support.waiting import wait_until

pytestmark = on_postgres


def runs(*ids):
    return Changes(new_runs=[run_row(id) for id in ids])


def run_ids(store):
    return [row[0] for row in rows(store, "runs", may_write=False)]


def commit_in_the_end(store, sequence, changes):
    def attempt():
        with suppress(StoreError):
            store.commit(sequence, changes)
            return True

    wait_until(attempt)


def take_over(store):
    """As if the leader had not been heard from for the length of its lease."""

    def attempt():
        with store.engine.begin() as connection:
            connection.exec_driver_sql("UPDATE leadership SET lease_ends_at = 0")
        return store.lead()

    wait_until(attempt)


@pytest.fixture
def link(postgres):
    with Proxy(postgres.port) as proxy:
        yield proxy


@pytest.fixture
def far_store(link, open_store, database):
    store = open_store(database=through(link, database))
    assert store.lead()
    return store


def test_of_servers_that_start_together_on_an_empty_database_one_leads(open_store):
    with ThreadPoolExecutor(4) as threads:
        stores = list(threads.map(open_store, "abcd"))
        leads = list(threads.map(lambda store: store.lead(), stores))
    assert sorted(leads) == [False, False, False, True]
    assert not any(store.trusted() for store, leading in zip(stores, leads, strict=True) if not leading)


def test_a_standby_cannot_write_but_leads_as_soon_as_the_leader_has_closed(store, open_store):
    standby = open_store("standby")
    commit(store, runs(1))
    assert not standby.lead()
    with pytest.raises(LostLeadership):
        commit(standby, runs(2))
    store.close()
    assert standby.lead()
    commit(standby, runs(3))
    assert run_ids(standby) == [1, 3]


def test_a_deposed_leader_is_told_and_writes_nothing(open_store):
    old, new, told = open_store("old"), open_store("new"), threading.Event()
    assert old.lead(told.set)
    take_over(new)
    with pytest.raises(LostLeadership):
        commit(old, runs(1))
    wait_until(told.is_set)
    assert not old.trusted()
    assert run_ids(new) == []


def test_a_leader_paused_inside_a_commit_neither_blocks_the_takeover_nor_finishes(store, open_store):
    new, sequence = open_store("new"), store.sequence + 1
    with pytest.raises(StoreError):
        store.commit(sequence, runs(1), [lambda _: (take_over(new), commit(new, runs(2)))])
    with pytest.raises(LostLeadership):
        store.commit(sequence, runs(1))
    assert run_ids(new) == [2]


def test_a_commit_whose_answer_was_lost_is_not_made_twice(far_store, link):
    sequence = far_store.sequence + 1
    link.lose_answer_to(b"EXECUTE fence")
    with pytest.raises(StoreError):
        far_store.commit(sequence, runs(1))
    assert run_ids(far_store) == [1]
    far_store.commit(sequence, runs(1))
    commit(far_store, runs(2))
    assert run_ids(far_store) == [1, 2]


def test_a_link_that_drops_in_silence_hangs_nothing(far_store, link):
    sequence = far_store.sequence + 1
    with pytest.raises(StoreError, match="does not answer"):
        far_store.commit(sequence, runs(1), [lambda _: link.drop()])  # which leaves its transaction open
    wait_until(lambda: not far_store.trusted())
    link.mend()
    commit_in_the_end(far_store, sequence, runs(1))
    wait_until(far_store.trusted)
    assert run_ids(far_store) == [1]


def test_a_leader_outlasts_a_crash_of_the_database(open_store):
    with Postgres() as own:
        store = open_store(database=own.create_database())
        assert store.lead()
        commit(store, runs(1))
        own.stop(crash=True)
        sequence = store.sequence + 1
        with pytest.raises(StoreError):
            store.commit(sequence, runs(2))
        with pytest.raises(StoreError):
            run_ids(store)
        own.start()
        commit_in_the_end(store, sequence, runs(2))
        assert run_ids(store) == [1, 2]


def test_a_commit_counts_only_once_a_synchronous_replica_has_it(open_store, monkeypatch):
    monkeypatch.setattr("oncue.server.store.databases.postgres.WRITE_TIMEOUT_SECONDS", 1.0)

    def require_replica(name):
        own.execute(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
        own.stop()
        own.start()

    with Postgres() as own:
        store = open_store(database=own.create_database())
        assert store.lead()
        require_replica("absent")
        sequence = store.sequence + 1

        def refused_although_visible():
            with suppress(StoreError):
                visible = run_ids(store)
                with pytest.raises(StoreError):
                    store.commit(sequence, runs(1))
                return visible

        wait_until(refused_although_visible)
        require_replica("")
        commit_in_the_end(store, sequence, runs(1))
        assert run_ids(store) == [1]


def test_a_database_that_has_lost_commits_ends_the_term(store):
    """So it looks after a failover to a replica that was behind."""
    commit(store, runs(1))
    with store.engine.begin() as connection:
        connection.exec_driver_sql("DELETE FROM journal; UPDATE commits SET sequence = sequence - 1")
    with pytest.raises(LostLeadership, match="the database is at commit"):
        commit(store, runs(2))
    assert store.lead()
    commit(store, runs(1))


def test_a_link_that_breaks_under_a_long_read_is_one_error_and_no_traceback(store, caplog):
    def read_a_little(connection):
        query = text("SELECT pg_backend_pid() FROM generate_series(1, 100)").execution_options(yield_per=1)
        with connection.execute(query) as found, store.engine.connect() as other:
            other.execute(text("SELECT pg_terminate_backend(:pid, 60000)"), {"pid": next(iter(found))[0]})
        connection.execute(text("SELECT 1"))

    with pytest.raises(StoreError):
        store.read(read_a_little)
    assert not [record for record in caplog.records if record.exc_info]
