import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from oncue.server.engine.changes import Changes
from oncue.server.errors import StartError
from oncue.server.settings import Settings
from oncue.server.store import backup, tables
from oncue.server.store.store import Store
from tests.support.cluster import Cluster
from tests.support.stores import commit, on_both, on_sqlite, rows, run_row, setting
from tests.support.waiting import wait_until

TASKS = """
queues: {named: {}, shut: {state: disabled}}
tasks:
  greet: {run: echo "hello $WHO" | rev, env: {WHO: {secret: who}}}
  slow: {run: echo $ONCUE_RUN_ID >> began; until test -e go; do sleep 0.05; done}
"""


def save(store, path):
    with backup.snapshot(store) as file:
        path.write_bytes(file.read())
    return path


def fill(store):
    changes = Changes()
    for table in set(backup.COPIED) - {tables.journal}:
        for n in range(1100 if table.name in ("runs", "output") else 3):
            values = {int: n, str: f"é'{n}", bytes: b"\0\xff" * n}
            row = tuple(values[column.type.python_type] for column in table.columns)
            changes.put(table.name, row[: len(table.primary_key)], *row[len(table.primary_key) :])
    commit(store, changes)


@on_both
def test_a_backup_holds_what_was_still_in_the_journal(store, tmp_path):
    commit(store, Changes(new_runs=[run_row(1), run_row(2)]))
    assert backup.restore(save(store, tmp_path / "backup"), Settings(tmp_path / "new")) == 2


def everything(store):
    return {table.name: rows(store, table.name) for table in backup.COPIED}


@on_both
def test_a_restored_store_has_everything_with_queues_paused_and_ids_moved_ahead(cluster, tmp_path, request):
    cluster.client.set_secret("who", "dear reader")
    cluster.apply(TASKS)
    before = cluster.run("greet")
    file = tmp_path / "backup"
    cluster.cli("backup", file, check=True)
    after = cluster.run("greet")
    assert b"dear reader" not in file.read_bytes()
    assert cluster.key_file.read_bytes().strip() not in file.read_bytes()

    other = "" if cluster.database else request.getfixturevalue("postgres").create_database()
    with Cluster(tmp_path / "restored", other) as restored:
        restored.key_file = cluster.key_file
        restored.cli("restore", file, *(["--database", other] if other else []), check=True)
        restored.add_server()
        restored.add_agent()
        client = restored.connect(cluster.token)
        assert [run.message for run in client.runs()] == [before.message]
        assert client.output(before.id) == b"redaer raed olleh\n"
        states = {queue.name: queue.state for queue in client.queues()}
        assert states == {"default": "paused", "named": "paused", "shut": "disabled"}
        run = client.run("greet")
        assert (run.status, run.id > after.id) == ("ready", True)
        client.set_queue_state("default", "open")
        assert client.wait(run.id, timeout=60).ok
        assert client.output(run.id) == b"redaer raed olleh\n"


@on_sqlite
def test_a_run_that_ended_after_the_backup_is_not_started_again_by_a_restore(cluster, tmp_path):
    cluster.client.set_secret("who", "dear reader")
    cluster.apply(TASKS)
    run = cluster.client.run("slow")
    wait_until((cluster.work / "began").exists)
    cluster.cli("backup", tmp_path / "backup", check=True)
    (cluster.work / "go").touch()
    assert cluster.client.wait(run.id, timeout=60).ok
    cluster.run("greet")  # by which time the agent has heard that the first result is stored
    cluster.server.stop()
    (cluster.server.folder / "oncue.db").unlink()
    cluster.cli("restore", tmp_path / "backup", check=True)
    cluster.server.start()
    assert cluster.client.wait(run.id, timeout=60).status == "lost"
    assert (cluster.work / "began").read_text().split() == [str(run.id)]


@on_both
def test_a_backup_is_of_one_moment_while_commits_go_on(store, tmp_path):
    fill(store)
    done = threading.Event()

    def write():
        while not done.is_set():
            number = 10_000 + store.sequence
            changes = Changes(new_runs=[run_row(number)])
            changes.put("settings", ("last",), str(number))
            commit(store, changes)

    with ThreadPoolExecutor() as threads:
        writing = threads.submit(write)
        try:
            wait_until(lambda: store.sequence > 5)
            file = save(store, tmp_path / "backup")
        finally:
            done.set()
    writing.result()
    with closing(sqlite3.connect(file)) as copy:
        last = copy.execute("SELECT value FROM settings WHERE name = 'last'").fetchone()[0]
        assert copy.execute("SELECT max(id) FROM runs").fetchone() == (int(last),)
    assert not list(store.data_dir.glob(".backup-*"))


@on_sqlite
def test_moving_to_postgresql_brings_every_row_and_retires_the_file(store, postgres):
    fill(store)
    expected = everything(store)
    settings = Settings(store.data_dir, database=postgres.create_database())
    with pytest.raises(StartError, match="another server"):
        backup.move(settings)
    store.close()
    assert backup.move(settings) == 1100
    with closing(Store(settings)) as moved:
        assert moved.lead()
        assert everything(moved) == expected
    assert [path.name for path in store.data_dir.glob("*.db*") if path.suffix != ".lock"] == ["oncue.db.moved"]


@on_both
def test_a_restore_never_writes_over_a_store(store, tmp_path, database):
    file = save(store, tmp_path / "backup")
    commit(store, setting("key_check"))
    store.close()
    with pytest.raises(StartError, match="already holds a store"):
        backup.restore(file, Settings(store.data_dir, database=database))


@on_sqlite
def test_what_is_not_a_whole_backup_is_refused_and_no_store_is_made(store, tmp_path):
    fill(store)
    whole = save(store, tmp_path / "backup").read_bytes()
    settings = Settings(tmp_path / "new")
    for damaged in (b"", b"tasks: {}\n" * 100, whole[: len(whole) // 2], whole[:-4096], whole[:-100]):
        (tmp_path / "bad").write_bytes(damaged)
        with pytest.raises(StartError, match="not a whole backup"):
            backup.restore(tmp_path / "bad", settings)
    assert not settings.data_dir.exists()
    assert backup.restore(tmp_path / "backup", settings) == 1100
    assert (tmp_path / "backup").read_bytes() == whole


def test_a_restore_with_the_wrong_key_is_refused_and_can_be_repeated(cluster, tmp_path):
    cluster.cli("backup", tmp_path / "backup", check=True)
    (tmp_path / "wrong.key").write_text("ab" * 32)
    (tmp_path / "wrong.key").chmod(0o600)
    restoring = ("restore", tmp_path / "backup", "--data-dir", tmp_path / "new", "--key-file")
    assert "is not the one that this store was made with" in cluster.cli(*restoring, tmp_path / "wrong.key").stderr
    cluster.cli(*restoring, cluster.key_file, check=True)


def test_a_backup_that_cannot_be_written_names_its_file(cluster):
    assert "cannot write /proc/oncue.backup: " in cluster.cli("backup", "/proc/oncue.backup").stderr
