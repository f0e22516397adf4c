"""A page of runs must come from an index in order, or its cost would grow with the history."""

from itertools import product

import pytest
from sqlalchemy import event

from oncue.server.engine.statuses import COMPLETED, FAILED
from oncue.server.settings import Settings
from oncue.server.store import chains, history
from oncue.server.store.store import Store
from oncue.server.store.tables import chain_notes, joined_runs, runs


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


def test_the_failed_chains_of_a_task_are_picked_out_in_the_store(tmp_path):
    store = Store(Settings(tmp_path))
    with store.engine.connect() as connection:
        blank = {column.name: column.type.python_type() for column in runs.c} | {"status": COMPLETED}
        own = [{"id": n, "task": "t", "status": FAILED if n == 2 else COMPLETED} for n in range(1, 7)]
        others = [
            {"id": 7, "chain_id": 3, "status": FAILED},
            {"id": 8, "chain_id": 3, "status": FAILED},  # also of chain 4
            {"id": 9, "chain_id": 6, "status": FAILED, "retried_by": 10},
            {"id": 11, "status": FAILED},
            {"id": 12, "chain_id": 11, "task": "t"},
        ]
        connection.execute(runs.insert(), [blank | row for row in own + others])
        connection.execute(joined_runs.insert().values((8, 4)))
        connection.execute(chain_notes.insert().values([(5, "u", "", 5, 1, ""), (1, "u", "", 1, 0, "")]))
        found = chains.of_task(connection, "t", range(99), 9, failed=True)
    store.close()
    assert found == [(12, 11), (5, 5), (4, 4), (3, 3), (2, 2)]
