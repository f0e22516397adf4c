"""Item updates, through a real server and agent."""

import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest
import sqlalchemy

from tests.agent.datasets.helpers import KINDS
from tests.agent.datasets.tickets import Tickets
from tests.support.agent_rig import SHORT_LEASE
from tests.support.waiting import wait_until

AWKWARD = "C:\\reports\\new 100% %s :v0 'it\"s' Ωμέγα 日本語 😀"
CLOSE = {"state": "closed"}
SERVERS = ["postgresql", "mariadb"]


@pytest.fixture(scope="module")
def cluster(module_cluster):
    module_cluster.client.set_user("janitor", sees={"project": ["A"]})
    module_cluster.client.set_user("stranger")
    return module_cluster


@pytest.fixture
def tickets(cluster, db):
    return Tickets(cluster, db)


def test_set_changes_the_visible_matching_rows_and_records_the_user(tickets):
    run = tickets.run(set={"state": "closed", "note": AWKWARD, "priority": None}, where=[{"column": "id", "below": 5}])
    assert run.result == {"matched": 2, "changed": 2, "dry_run": False}, run.reason
    changed = [(n, "A", "closed", AWKWARD, None, "janitor") for n in (3, 4)]
    assert tickets.rows() == [*tickets.before[:2], *changed, tickets.before[4]]


def test_no_grant_means_no_rows_except_for_an_admin(tickets):
    assert tickets.run(set=CLOSE, task={"run_as": "stranger"}).result["changed"] == 0
    assert tickets.unchanged
    assert tickets.run(set=CLOSE, task={"run_as": "admin"}).result["changed"] == 4


def test_a_script_reads_only_visible_rows_and_set_is_assigned_after_it(tickets, cluster):
    body = """
        print([row["id"] for row in rows])
        change(3, note=os.environ["ARCHIVE"], priority=7, state="escalated")
        change(4, note=sys.argv[1], priority="8")
    """
    run = tickets.run(body, set=CLOSE, args=[AWKWARD], task={"params": {"ARCHIVE": AWKWARD}})
    assert run.result == {"matched": 3, "changed": 3, "dry_run": False}, run.reason
    assert cluster.client.output(run.id) == b"[3, 4, 5]\nChanged 3 of 3 matching rows.\n"
    changed = [(3, AWKWARD, 7), (4, AWKWARD, 8), (5, None, 1)]
    assert tickets.rows() == tickets.before[:2] + [(n, "A", "closed", *rest, "janitor") for n, *rest in changed]


def test_without_set_only_the_rows_that_the_script_names_change(tickets):
    run = tickets.run("change(3); change(4, priority=2)")
    assert run.result == {"matched": 3, "changed": 1, "dry_run": False}
    assert tickets.rows("priority, modified_by")[2:] == [(1, None), (2, "janitor"), (1, None)]


def test_a_dry_run_counts_and_commits_nothing(tickets, cluster):
    run = tickets.run("change(3, note='x'); print(os.environ['ONCUE_DRY_RUN'])", set=CLOSE, dry_run=True)
    assert run.result == {"matched": 3, "changed": 3, "dry_run": True}
    assert cluster.client.output(run.id) == b"1\nDry run: would change 3 of 3 matching rows.\n"
    assert tickets.run(set=CLOSE, dry_run=True).result["changed"] == 3
    assert tickets.unchanged


def test_a_bad_value_in_the_last_row_changes_no_row(cluster, db):
    tickets = Tickets(cluster, db, 700)  # More than one batch, so some rows have been written by then.
    for value, words in [
        ("'high'", 'line 698 of ONCUE_CHANGES: "high" does not fit the column "priority", which holds integers'),
        ("100", 'cannot set "priority", '),
    ]:
        run = tickets.run(f"for row in rows: change(row['id'], priority={value} if row is rows[-1] else 2)", set=CLOSE)
        assert run.status == "failed"
        assert words in run.reason
        assert tickets.unchanged


@pytest.mark.parametrize(
    ("body", "options", "words"),
    [
        ("change(3, note='x'); change(2, note='x')", {}, "line 2 of ONCUE_CHANGES: 2 is not the key of a row"),
        ("change(3, note='x'); sys.exit(3)", {}, "exited with code 3"),
        (None, {"set": {"stat": "closed"}}, 'no column "stat" in the table tickets; did you mean "state"?'),
        (None, {"set": {"priority": "1.5"}}, '"1.5" does not fit the column "priority"'),
        ("change(rows[0]['project'], note='x')", {"dataset": {"key": "project"}}, 'the key "project" is not unique'),
        (
            "",
            {"dataset": {"key": "priority"}, "set": CLOSE, "where": [{"column": "id", "is": 3}]},
            'the key "priority" is not unique',
        ),
    ],
    ids=["hidden row", "exit code", "column", "type", "key", "key of other rows"],
)
def test_a_fault_is_named_and_changes_nothing(tickets, body, options, words):
    run = tickets.run(body, **options)
    assert (run.status, words in run.reason, tickets.unchanged) == ("failed", True, True), run.reason


def test_faults_in_a_script_s_changes_are_named(cluster, sqlite):
    tickets = Tickets(cluster, sqlite)
    for body, words in [
        ("change(1, note='x')", "1 is not the key of a row"),
        ("change(3, note='x'); change(3, note='y')", "an earlier line has the key 3"),
        ("change(3, nothing=1)", 'no column "nothing"'),
        ("change(3, id=9)", '"id" is the key'),
        ("change(3, modified_by='ana')", "which oncue sets"),
        ("change(3, note={})", "a list or an object does not fit"),
        ("change(3, note='\\ud800')", 'does not fit the column "note"'),
        ("change(3, priority=2**70)", 'does not fit the column "priority"'),
        ('changes.write(\'{"key": 3, "note": 1}\')', 'expected {"key": ..., "set": {...}}'),
        ("change(3, note='x'); changes.write('{\"key\": 4, \"se')", "line 2 of ONCUE_CHANGES is not a JSON object"),
        ("os.remove(changes.name); os.symlink(sys.argv[0], changes.name)", "ONCUE_CHANGES"),
    ]:
        run = tickets.run(body, set=CLOSE)
        assert (run.status, words in run.reason, tickets.unchanged) == ("failed", True, True), run.reason


def test_values_are_read_as_their_column_s_type(cluster, db):
    tickets = Tickets(cluster, db)
    wall = db.pick(postgresql="TIMESTAMP", other="DATETIME")
    zoned = db.pick(postgresql="TIMESTAMPTZ", other="TIMESTAMP NULL")
    key = db.pick(postgresql="UUID", other="VARCHAR(40)")
    db.run(
        f"CREATE TABLE t (k {key} PRIMARY KEY, ok BOOLEAN, cost DECIMAL(9, 2), due DATE, wall {wall}, zoned {zoned}, "
        f"seen {wall}, raw {db.pick(postgresql='BYTEA', other='BLOB')})",
        "INSERT INTO t (k) VALUES ('123e4567-e89b-12d3-a456-426614174000')",
    )
    dataset = dict.fromkeys(["where", "visibility", "modified_by_column"]) | {"table": "t", "timezone": "Asia/Tokyo"}
    cells = {"due": "2027-01-04", "wall": "2027-01-04 08:00:00", "zoned": "2027-01-04 08:00:00", "seen": "now"}
    began = datetime.now(UTC).replace(microsecond=0)
    run = tickets.run("change(rows[0]['k'], ok=True, cost=1.25, raw='00ff')", dataset=dataset, set=cells)
    assert run.status == "completed", run.reason
    [(ok, cost, due, wall, zoned, seen, raw)] = db.run("SELECT ok, cost, due, wall, zoned, seen, raw FROM t")
    assert (ok, cost, str(due), str(wall), raw) == (True, 1.25, cells["due"], cells["wall"], b"\0\xff")
    instant = datetime(2027, 1, 3, 23)
    assert zoned == db.pick(sqlite=cells["zoned"], postgresql=instant.replace(tzinfo=UTC), mariadb=instant)
    assert began <= datetime.fromisoformat(f"{seen}+09:00") <= datetime.now(UTC)
    for column, text in {"ok": "maybe", "cost": "1,5", "due": "04/01/2027", "wall": "2027-02-30", "raw": "xyz"}.items():
        assert f'does not fit the column "{column}"' in tickets.run(dataset=dataset, set={column: text}).reason


@pytest.mark.parametrize("db", SERVERS, indirect=True)
def test_text_that_is_too_long_is_not_cut_to_fit(tickets):
    if tickets.db.kind == "mariadb":
        tickets.db = type(tickets.db)("mariadb", tickets.db.url + "&sql_mode=NO_ENGINE_SUBSTITUTION")
    assert 'cannot set "state"' in tickets.run(set={"state": "closed for good"}).reason
    assert tickets.unchanged
    tickets.db.engine.dispose()


def test_a_table_without_transactions_is_refused(cluster, open_db):
    tickets = Tickets(cluster, open_db("mariadb"))
    for engine in ("MyISAM", "Aria"):
        tickets.db.run(f"ALTER TABLE tickets ENGINE = {engine}")
        assert "tickets is not a table with transactions" in tickets.run(set=CLOSE, dry_run=True).reason
    assert tickets.unchanged


def test_rows_are_locked_while_the_script_runs(tickets):
    tickets.start("pause(); change(3, priority=rows[0]['priority'] + 1)")
    tickets.wait_for_pause()
    impatient = tickets.db.pick(
        sqlite="PRAGMA busy_timeout = 0", postgresql="SET lock_timeout = 1", mariadb="SET innodb_lock_wait_timeout = 0"
    )
    with pytest.raises(sqlalchemy.exc.OperationalError, match=r"(?i)lock"):
        tickets.db.run(impatient, "UPDATE tickets SET priority = 50 WHERE id = 3")
    tickets.db.engine.dispose()
    tickets.resume()
    assert tickets.finish().status == "completed"
    assert tickets.rows("priority")[2] == (2,)


@pytest.mark.parametrize("body", [None, "for row in rows: change(row['id'], priority=row['priority'] + 1)"])
def test_an_edit_that_is_under_way_is_waited_for_and_kept(tickets, cluster, body):
    with tickets.db.engine.begin() as other:
        other.exec_driver_sql("UPDATE tickets SET state = 'active' WHERE id = 3")
        other.exec_driver_sql("UPDATE tickets SET priority = 50 WHERE id = 4")
        tickets.start(body, set=CLOSE)
        wait_until(lambda: cluster.client.get_run(tickets.id).status == "running")
        if tickets.db.kind != "sqlite":
            tickets.wait_for_lock_wait()
    assert tickets.finish().result["changed"] == 2
    assert tickets.rows("state, priority")[2:4] == [("active", 1), ("closed", 51 if body else 50)]


def test_a_row_that_comes_to_match_during_the_script_is_left_alone(cluster, open_db):
    tickets = Tickets(cluster, open_db("postgresql"))
    tickets.start("pause()", set=CLOSE)
    tickets.wait_for_pause()
    tickets.db.run("UPDATE tickets SET state = 'open' WHERE id = 1")
    tickets.resume()
    assert tickets.finish().result["changed"] == 3
    assert tickets.rows("state")[0] == ("open",)


def test_an_abort_during_the_script_changes_nothing(tickets, cluster):
    tickets.start("change(3, note='x'); pause()", set=CLOSE)
    tickets.wait_for_pause()
    cluster.client.abort(tickets.id)
    assert tickets.finish().status == "aborted"
    tickets.wait_for_rollback()
    assert tickets.unchanged


@pytest.mark.parametrize("db", SERVERS, indirect=True)
def test_an_abort_ends_a_statement_that_has_changed_some_rows_and_waits_for_another(tickets, cluster):
    with tickets.db.engine.connect() as other:
        other.exec_driver_sql("SELECT * FROM tickets WHERE id = 5 FOR UPDATE")
        tickets.start(set=CLOSE)
        tickets.wait_for_lock_wait()
        cluster.client.abort(tickets.id)
        assert tickets.finish().status == "aborted"
        tickets.db.run("UPDATE tickets SET priority = priority WHERE id = 3")  # Its locks are gone already.
    assert tickets.unchanged


def test_a_timeout_ends_a_statement_and_changes_nothing(cluster, sqlite):
    tickets = Tickets(cluster, sqlite)
    sqlite.run(
        "CREATE TRIGGER endless AFTER UPDATE ON tickets WHEN new.id = 5 BEGIN "
        "SELECT * FROM (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n); END"
    )
    run = tickets.run(set=CLOSE, task={"timeout": "1s"})
    assert (run.status, run.reason) == ("failed", "timed out after 1 s")
    sqlite.run("DROP TRIGGER endless")
    assert tickets.unchanged


def paused_everywhere(cluster, open_db, queue, **task):
    """Updates on each database, whose scripts have written their changes, on an agent of their own."""
    cluster.apply(json.dumps({"queues": {queue: {"concurrency": 9}}}))
    agent = cluster.add_agent(queues=[queue])
    each = [Tickets(cluster, open_db(kind)) for kind in KINDS]
    for tickets in each:
        tickets.start("change(3, note='x'); pause()", set=CLOSE, task={"queue": queue, "retries": 2, **task})
    for tickets in each:
        tickets.wait_for_pause()
    return agent, each


def test_an_agent_killed_before_the_commit_changes_nothing_and_the_run_is_not_retried(cluster, open_db):
    agent, each = paused_everywhere(cluster, open_db, "killed")
    agent.restart(kill=True)
    for tickets in each:
        run = tickets.finish()
        tickets.wait_for_rollback()
        assert (run.status, run.attempt, tickets.unchanged) == ("lost", 1, True)


def test_nothing_commits_once_the_lease_has_lapsed(cluster, open_db):
    agent, each = paused_everywhere(cluster, open_db, "frozen", lease=f"{SHORT_LEASE}s")
    agent.freeze()
    for tickets in each:
        tickets.resume()  # The scripts succeed, so only the lease stands between the agent and the commit.
    assert [tickets.finish().status for tickets in each] == ["lost"] * 3
    agent.thaw()
    for tickets in each:
        tickets.wait_for_rollback()
        assert tickets.unchanged


def test_an_agent_that_freezes_while_committing_does_not_outlive_its_lease(cluster, sqlite):
    cluster.apply(json.dumps({"queues": {"committing": {"lease": f"{SHORT_LEASE}s"}}}))
    agent = cluster.add_agent(queues=["committing"])
    tickets = Tickets(cluster, sqlite)
    path = sqlite.engine.url.database
    # Another process, since a new reader in this one would share the first one's lock.
    try_reading = [
        sys.executable,
        "-Sc",
        f"import sqlite3; sqlite3.connect({path!r}, 0).execute('PRAGMA user_version')",
    ]
    with sqlite.engine.connect() as reader:
        reader.exec_driver_sql("BEGIN")
        reader.exec_driver_sql("SELECT * FROM tickets").all()
        tickets.start(set=CLOSE, task={"queue": "committing"})
        # A commit that waits for a reader keeps new readers out.
        wait_until(lambda: b"locked" in subprocess.run(try_reading, capture_output=True).stderr)
        agent.freeze()
        assert tickets.finish().status == "lost"
        assert not agent.alive
    assert tickets.unchanged


def test_foreign_keys_are_checked_in_a_dry_run_too(cluster, db):
    tickets = Tickets(cluster, db)
    deferred = db.pick(postgresql="DEFERRABLE INITIALLY DEFERRED", other="")
    db.run(
        "CREATE TABLE urgencies (id INTEGER PRIMARY KEY)",
        f"CREATE TABLE cases (state TEXT, urgency INTEGER, FOREIGN KEY (urgency) REFERENCES urgencies (id) {deferred})",
        "INSERT INTO cases VALUES ('open', NULL)",
    )
    dataset = {"table": "cases", "visibility": None, "modified_by_column": None}
    assert "foreign key" in tickets.run(dataset=dataset, set={"urgency": 7}, dry_run=True).reason.lower()
    db.run("DROP TABLE cases")


def test_a_time_filter_passes_over_a_zero_date(cluster, open_db):
    tickets = Tickets(cluster, open_db("mariadb"))
    tickets.db.run(
        "ALTER TABLE tickets ADD wall DATETIME DEFAULT 0, ADD zoned TIMESTAMP DEFAULT 0",
        "UPDATE tickets SET wall = '2020-01-01', zoned = '2020-01-01' WHERE id = 4",
    )
    for column in ("wall", "zoned"):
        run = tickets.run(set={"note": "old"}, where=[{"column": column, "older_than": "30d"}])
        assert run.result == {"matched": 1, "changed": 1, "dry_run": False}, run.reason


def test_a_wrong_password_is_not_shown(cluster, open_db):
    tickets = Tickets(cluster, open_db("postgresql"))
    url = sqlalchemy.make_url(tickets.db.url).set(password="wrong-password")
    tickets.db = type(tickets.db)("postgresql", url.render_as_string(hide_password=False))
    run = tickets.run(set=CLOSE)
    assert "password authentication failed" in run.reason
    assert "wrong-password" not in run.reason + cluster.logs()


def test_a_schedule_runs_only_if_its_condition_holds_and_the_run_gets_the_rows(cluster, sqlite):
    tickets = Tickets(cluster, sqlite)
    tickets.define(set=CLOSE)

    def task(column, value):
        entry = {"dataset": tickets.name, "where": [{"column": column, "is": value}]}
        trigger = {"schedule": {"every": "1s"}, "if": [entry]}
        return {"run": 'cat "$ONCUE_ROWS"', "run_as": "janitor", "triggers": [trigger]}

    tasks = {"holds": task("id", 3), "hidden": task("id", 2), "broken": task("nothing", 1)}
    cluster.apply(json.dumps({"tasks": tasks}))
    client = cluster.client
    run, *_ = wait_until(lambda: client.runs(task="holds", status="completed"))
    # Among the decisions may be one about an instant that a slow machine missed.
    hidden, *_ = wait_until(lambda: [one for one in client.decisions("hidden") if "gave no row" in one.reason])
    broken, *_ = wait_until(lambda: [one for one in client.decisions("broken") if 'no column "nothing"' in one.reason])
    for name in tasks:
        client.set_enabled(name, False)
    assert json.loads(client.output(run.id))["id"] == 3
    assert hidden.kind == "no_rows" != broken.kind
    assert not client.runs(task="hidden") + client.runs(task="broken")
