"""Updates through a stored query, over keys of several columns, and of values that are not plain text."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from oncue.client import OncueError
from tests.agent.datasets.tickets import Tickets
from tests.support.waiting import wait_until

PLAIN = dict.fromkeys(["where", "visibility", "modified_by_column"])
# Open tickets with an alarm. Ticket 3 has two.
ALARMED = {
    "query": "SELECT t.id, t.project, t.state, t.priority, a.reason FROM tickets t JOIN alarms a ON a.ticket = t.id",
    "key": "id",
}


@pytest.fixture(scope="module")
def cluster(module_cluster):
    module_cluster.client.set_user("janitor", sees={"project": ["A"]})
    return module_cluster


@pytest.fixture
def tickets(cluster, db):
    tickets = Tickets(cluster, db)
    db.run(
        "CREATE TABLE alarms (ticket INTEGER, reason VARCHAR(9))",
        "INSERT INTO alarms VALUES (1, 'hot'), (2, 'hot'), (3, 'hot'), (3, 'late'), (4, 'hot')",
    )
    return tickets


def test_an_update_changes_the_table_s_rows_that_the_query_gives(tickets):
    assert tickets.run(dataset=ALARMED, set={"note": "x"}, dry_run=True).result["changed"] == 2
    assert tickets.unchanged
    run = tickets.run(dataset=ALARMED, set={"note": "alarmed"})
    assert run.result == {"matched": 2, "changed": 2, "dry_run": False}, run.reason
    assert tickets.rows("note, modified_by") == [(None, None)] * 2 + [("alarmed", "janitor")] * 2 + [(None, None)]


def test_a_script_gets_the_query_s_columns_and_each_key_once(tickets):
    body = "for row in rows: change(row['id'], note=row['reason'])"
    assert 'the key "id" is not unique among the dataset\'s rows' in tickets.run(body, dataset=ALARMED).reason
    run = tickets.run(body, dataset=ALARMED, where=[{"column": "reason", "is": "late"}])
    assert run.result == {"matched": 1, "changed": 1, "dry_run": False}, run.reason
    assert tickets.rows("note")[2:4] == [("late",), (None,)]


def test_a_key_that_does_not_name_one_row_of_the_table_changes_nothing(tickets):
    for dataset, words in [
        ({"query": "SELECT ticket + 3 AS id FROM alarms", "key": "id"}, "names no row of the table tickets"),
        ({"query": "SELECT ticket FROM alarms", "key": "id"}, 'no column "id" in the query'),
        (
            {"query": "SELECT reason AS id FROM alarms", "key": "id"},
            'the key "id" holds text in the query but integers',
        ),
        ({"query": "SELECT priority FROM tickets WHERE id = 3", "key": "priority"}, '"priority" is not unique'),
    ]:
        run = tickets.run(dataset=PLAIN | dataset, set={"note": "x"})
        assert (run.status, words in run.reason, tickets.unchanged) == ("failed", True, True), run.reason


def test_an_update_through_a_query_waits_for_an_edit_and_tests_the_row_again(tickets, cluster):
    body = "for row in rows: change(row['id'], priority=row['priority'] + 1)"
    with tickets.db.engine.begin() as other:
        other.exec_driver_sql("UPDATE tickets SET state = 'active' WHERE id = 3")
        other.exec_driver_sql("UPDATE tickets SET priority = 50 WHERE id = 4")
        tickets.start(body, dataset=ALARMED, set={"state": "closed"})
        wait_until(lambda: cluster.client.get_run(tickets.id).status == "running")
        if tickets.db.kind != "sqlite":
            tickets.wait_for_lock_wait()
    assert tickets.finish().result["changed"] == 1
    assert tickets.rows("state, priority")[2:4] == [("active", 1), ("closed", 51)]


def test_a_query_needs_a_table_and_a_key_to_be_updated(cluster, sqlite):
    tickets = Tickets(cluster, sqlite)
    with pytest.raises(OncueError, match="an update needs a `table` and a `key` beside it"):
        tickets.define(dataset=PLAIN | ALARMED | {"table": None}, set={"note": "x"})
    with pytest.raises(OncueError, match="needs a `key`"):
        tickets.define(dataset=ALARMED | {"key": None}, set={"note": "x"})


@pytest.mark.parametrize(
    "dataset", [{}, {"query": "SELECT * FROM stock", "key": ["day", "part"]}], ids=["table", "query"]
)
def test_a_script_names_rows_by_a_key_of_several_columns(tickets, db, dataset):
    db.run(
        "CREATE TABLE stock (part VARCHAR(9), day DATE, n INTEGER, seen INTEGER, PRIMARY KEY (day, part))",
        "INSERT INTO stock VALUES ('a', '2027-01-04', 0, 0), ('a', '9999-12-31', 0, 0), ('b', '2027-01-04', 0, 0)",
    )
    dataset = PLAIN | {"table": "stock"} | dataset
    run = tickets.run(
        "change({'part': 'a', 'day': '9999-12-31'}, n=1); change(['2027-01-04', 'b'], n=2)",
        dataset=dataset,
        set={"seen": 1},
    )
    assert run.result == {"matched": 3, "changed": 3, "dry_run": False}, run.reason
    assert db.run("SELECT n, seen FROM stock ORDER BY part, day") == [(0, 1), (1, 1), (2, 1)]
    assert 'the key must be an object with "day", "part"' in tickets.run("change('a', n=1)", dataset=dataset).reason


def test_json_columns_are_objects_and_lists_both_ways(tickets, db):
    db.run(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, doc JSON, more JSON)",
        """INSERT INTO t VALUES (1, '{"tags": ["a"]}', NULL)""",
    )
    dataset = PLAIN | {"table": "t"}
    body = "change(1, doc={'tags': rows[0]['doc']['tags'] + ['é', 0.5, None]}, more=json.dumps({'as': 'text'}))"
    run = tickets.run(body, dataset=dataset)
    assert run.status == "completed", run.reason
    [stored] = db.run(f"SELECT {db.pick(postgresql='doc::text, more::text', other='doc, more')} FROM t")
    assert list(map(json.loads, stored)) == [{"tags": ["a", "é", 0.5, None]}, {"as": "text"}]
    assert "must be JSON" in tickets.run("change(1, doc='words')", dataset=dataset).reason


def test_array_columns_are_lists_both_ways(cluster, open_db):
    tickets = Tickets(cluster, db := open_db("postgresql"))
    db.run("CREATE TABLE t (id INT PRIMARY KEY, tags TEXT[], grid INT[])", "INSERT INTO t VALUES (1, '{a}', '{{1,2}}')")
    body = """change(1, tags=rows[0]['tags'] + ['b, "c"', None, 'NULL', 'now'], grid=rows[0]['grid'] + [[3, 4]])"""
    run = tickets.run(body, dataset=PLAIN | {"table": "t"})
    assert run.status == "completed", run.reason
    assert db.run("SELECT tags, grid FROM t") == [(["a", 'b, "c"', None, "NULL", "now"], [[1, 2], [3, 4]])]


def test_now_as_a_time_of_day_is_in_the_dataset_s_zone(tickets, db):
    db.run("CREATE TABLE t (at TIME)", "INSERT INTO t VALUES (NULL)")
    run = tickets.run(dataset=PLAIN | {"table": "t", "timezone": "Asia/Tokyo"}, set={"at": "now"})
    assert run.status == "completed", run.reason
    [(stored,)] = db.run("SELECT CAST(at AS CHAR(8)) FROM t")
    in_tokyo = datetime.now(UTC) + timedelta(hours=9)
    assert stored in [f"{in_tokyo - timedelta(seconds=seconds):%H:%M:%S}" for seconds in range(-1, 120)]


def test_sqlite_values_of_another_type_and_mariadb_s_zero_dates_survive_a_copy(cluster, open_db):
    for kind, types, values in [
        ("sqlite", ["INTEGER", "TEXT", "DATETIME", "BOOLEAN"], "'n/a', x'00ff', 1700000000, 'true'"),
        ("mariadb", ["DATE", "DATE", "DATETIME", "TIMESTAMP NULL"], "0, '2020-05-00', 0, 0"),
    ]:
        tickets = Tickets(cluster, db := open_db(kind))
        columns = ", ".join(f"{prefix}{n} {sql}" for prefix in "ab" for n, sql in enumerate(types))
        db.run(
            f"CREATE TABLE t (id INT PRIMARY KEY, {columns})",
            f"INSERT INTO t (id, a0, a1, a2, a3) VALUES (1, {values})",
        )
        before = db.run("SELECT a0, a1, a2, a3 FROM t")
        body = "change(1, **{f'{to}{n}': rows[0][f'a{n}'] for n in range(4) for to in 'ab'})"
        run = tickets.run(body, dataset=PLAIN | {"table": "t"})
        assert run.status == "completed", run.reason
        assert db.run("SELECT a0, a1, a2, a3 FROM t") == db.run("SELECT b0, b1, b2, b3 FROM t") == before
