"""A page of runs must come from an index in order, or its cost would grow with the history."""

from itertools import product

import pytest
from sqlalchemy import event

from oncue.server.engine.statuses import COMPLETED, FAILED
from oncue.server.settings import Settings
from oncue.server.store import chains, failed_chains, failures, history, search
from oncue.server.store.store import Store
from oncue.server.store.tables import run_params, runs, settings
from tests.server.store.test_journal import questions


def test_no_filter_makes_sqlite_sort_or_scan_for_what_is_rare(tmp_path):
    store, queries = Store(Settings(tmp_path)), []
    with store.engine.connect() as connection:
        event.listen(connection, "before_cursor_execute", lambda _, __, sql, given, *___: queries.append((sql, given)))
        for task, queue, status, projects in product(
            ["", "t"], ["", "q"], [0, COMPLETED, FAILED], [None, ["a"], ["a", "b"]]
        ):
            queries.clear()
            history.newest_runs(connection, task=task, queue=queue, status=status, projects=projects, limit=10)
            for sql, given in [query for query in queries if query[0].startswith("SELECT")]:
                plan = " ".join(row[-1] for row in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", given))
                assert "TEMP B-TREE" not in plan, sql
                assert ("USING INDEX" in plan) == bool(task or queue or projects or status == FAILED), sql
                assert "task=?" in plan or not task, sql
                assert "queue=?" in plan or not queue or (task and status), sql
                assert "status=?" in plan or not status or bool(task) == bool(queue), sql
    store.close()


@pytest.mark.parametrize(
    ("narrowing", "used"),
    [
        (history.Narrowing(agent="a"), "runs_by_agent (agent=?"),
        (history.Narrowing(params={"A": "1"}), "run_params_by_digest (digest=?"),
        (history.Narrowing(since=5, until=9), "id<?)"),
    ],
)
@pytest.mark.parametrize("projects", [None, ["a"]])
def test_the_other_filters_use_an_index_too(tmp_path, narrowing, used, projects):
    store, queries = Store(Settings(tmp_path)), []
    with store.engine.connect() as connection:
        event.listen(connection, "before_cursor_execute", lambda _, __, sql, given, *___: queries.append((sql, given)))
        history.newest_runs(connection, projects=projects, narrowing=narrowing, limit=10)
        sql, given = queries[-1]
        plan = " ".join(row[-1] for row in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", given))
    store.close()
    assert used in plan and "TEMP B-TREE" not in plan


def test_the_runs_of_a_task_are_listed_without_reading_past_its_parts(tmp_path):
    store, steps = Store(Settings(tmp_path)), []
    with store.engine.connect() as connection:
        blank = {column.name: column.type.python_type() for column in runs.c} | {"task": "t", "queue": "q"}
        rows = [blank | {"id": n, "part_of": int(n > 1), "status": COMPLETED} for n in range(1, 5000)]
        connection.execute(runs.insert(), rows)
        connection.connection.set_progress_handler(lambda: steps.append(1), 100)
        for queue, status in product(["", "q"], [0, COMPLETED]):
            assert [
                row.id for row in history.newest_runs(connection, task="t", queue=queue, status=status, limit=9)
            ] == [1]
        for status in (0, COMPLETED):
            assert [row.id for row in history.newest_times(connection, "t", 9, status=status)] == [1]
        assert history.newest_times(connection, "t", 9, status=FAILED) == []
        assert chains.of_task(connection, "t", range(9999), 9) == [(1, 1)]
        assert [row.id for row in history.runs_from(connection, "t", 1, 9)] == [1]
        assert history.newest_ids(connection, "t", None, 3) == [4999, 4998, 4997]
        assert history.newest_ids(connection, "t", None, 3, before=3) == [2, 1]
    store.close()
    assert len(steps) < 50  # hundreds of instructions, of which each part that is read takes several


def test_common_things_that_never_meet_are_not_read_past(tmp_path):
    store, steps = Store(Settings(tmp_path)), []
    with store.engine.connect() as connection:
        blank = {column.name: column.type.python_type() for column in runs.c} | {"finished_at": 1, "project": "a"}
        fine = {"task": "fine", "status": COMPLETED, "details": '{"params":{"A":"1"}}'}
        broken = {"task": "broken", "status": FAILED}
        # Two chains in turn, each with a follower, and only one of them failing.
        rows = [
            blank | (fine if n % 2 else broken) | {"id": n, "chain_id": (n - 2) * (n % 4 > 1)} for n in range(4, 8000)
        ]
        connection.execute(runs.insert(), rows)
        connection.execute(run_params.insert().values(search.params_to_index(connection, 1, 8000)[0]))
        failed_chains.add_suspects(failed_chains.suspects(connection, range(8000)), connection)
        connection.execute(settings.insert().values((search.INDEXED_UNTIL, "8000")))
        connection.connection.set_progress_handler(lambda: steps.append(1), 100)
        narrowing = history.Narrowing(params={"A": "1"})
        assert history.newest_runs(connection, status=FAILED, narrowing=narrowing, limit=2) == []
        assert failed_chains.of_task(connection, "fine", range(9999), 2) == []
        assert failed_chains.of_task(connection, "broken", range(9999), 2) == [(7998, 7996), (7996, 7996)]
        for task, projects in product(["", "broken"], [None, ["a", "b"]]):
            assert [row.id for row in failures.newest(connection, task, projects, 7998, 2)] == [7996, 7994]
        assert failures.count(connection, "fine", ["a"]) == 0
    store.close()
    assert len(steps) < 50


def test_no_plan_depends_on_the_order_in_which_the_indexes_were_made(tmp_path):
    """SQLite settles a tie between two indexes by that order, and it differs from store to store."""
    store, queries, plans = Store(Settings(tmp_path)), [], []
    with store.engine.connect() as connection:
        execute = connection.connection.execute
        event.listen(connection, "before_cursor_execute", lambda _, __, sql, given, *___: queries.append((sql, given)))
        for question in questions():
            question(connection)
        indexes = execute("SELECT name, sql FROM sqlite_master WHERE type = 'index' AND sql NOT NULL").fetchall()
        for order in (indexes, indexes[::-1]):
            for name, definition in order:
                execute(f"DROP INDEX {name}")
                execute(definition)
            plans.append(
                {sql: [row[-1] for row in execute(f"EXPLAIN QUERY PLAN {sql}", given)] for sql, given in queries}
            )
    store.close()
    assert ["SCAN runs USING INDEX runs_failed_in_backfills"] in plans[0].values()
    assert not [plan for sql, plan in plans[0].items() if "dismissed_by = ''" in sql and "runs_by_" in plan[0]]
    assert plans[0] == plans[1]
