"""Shipped files and secrets from files, from a task file to a job."""

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from oncue import taskfile
from oncue.client import DefinitionsError
from tests.support.waiting import wait_until

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change user")


@pytest.fixture(scope="module")
def cluster(module_cluster):
    module_cluster.apply("queues: {strict: {}, users: {}}")
    return module_cluster


@pytest.fixture
def ship(cluster, tmp_path):
    """Applies tasks that ship the folder scripts, whose hello.sh is given."""

    def apply(tasks, script='echo "hello $(cat scripts/name)"', **options):
        (tmp_path / "scripts").mkdir(exist_ok=True)
        (tmp_path / "scripts/hello.sh").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "scripts/hello.sh").chmod(0o755)
        (tmp_path / "scripts/name").write_text("world")
        (tmp_path / "scripts/empty").touch()
        (tmp_path / "tasks.yaml").write_text(f"defaults: {{ship: scripts/}}\ntasks: {tasks}")
        return cluster.client.apply(taskfile.read(tmp_path / "tasks.yaml").definitions, **options)

    return apply


def output(cluster, task):
    run = cluster.run(task)
    return cluster.client.output(run.id).decode() if run.ok else run.reason


def test_a_run_starts_in_a_read_only_copy_that_goes_with_it(cluster, ship):
    ship("""{
      run: {run: ./scripts/hello.sh}, script: {script: scripts/hello.sh},
      look: {run: 'stat -c %a . scripts/name scripts/empty; echo $ONCUE_SHIPPED'},
      elsewhere: {run: 'pwd; cat $ONCUE_SHIPPED/scripts/name', cwd: /}, none: {run: 'echo "[$ONCUE_SHIPPED]"', ship: []}
    }""")
    assert [output(cluster, task) for task in ("run", "script", "elsewhere", "none")] == [
        "hello world\n",
        "hello world\n",
        "/\nworld",
        "[]\n",
    ]
    *modes, copy = output(cluster, "look").split()
    assert modes == ["555", "444", "444"]
    wait_until(lambda: not os.path.exists(copy))


def test_many_files_all_arrive(cluster, ship, tmp_path):
    (tmp_path / "scripts").mkdir()
    for number in range(250):
        (tmp_path / f"scripts/n{number:03}").write_text(f"{number} ")
    ship("{t: {run: 'cat scripts/n[0-9]*'}}")
    assert output(cluster, "t").split() == list(map(str, range(250)))


def test_neither_a_job_nor_a_damaged_cache_changes_what_the_next_run_gets(cluster, ship):
    spoil = "chmod u+w scripts/name; echo bad > scripts/name; echo $ONCUE_SHIPPED"
    ship(f"{{spoil: {{run: '{spoil}'}}, t: {{run: scripts/hello.sh}}}}")
    cache = Path(output(cluster, "spoil").strip()).parents[2] / "shipped"
    assert output(cluster, "t") == "hello world\n"
    assert [path.write_text("bad") for path in cache.iterdir()]
    assert output(cluster, "t") == "hello world\n"


def test_a_changed_file_is_a_revision_that_can_be_undone(cluster, ship, tmp_path):
    client, tasks = cluster.client, "{undo: {run: scripts/hello.sh}}"
    ship(tasks)
    assert all(change.action == "missing" for change in ship(tasks).changes)
    (tmp_path / "scripts/big").write_bytes(os.urandom(5 << 20))
    touched = ["ship.scripts/big", "ship.scripts/hello.sh"]
    (change,) = [each for each in ship(tasks, "wc -c < scripts/big", dry_run=True).changes if each.action == "changed"]
    assert [each.key for each in change.differences] == touched
    ship(tasks, "wc -c < scripts/big")
    assert output(cluster, "undo") == f"{5 << 20}\n"
    assert [each.key for each in client.revisions("undo")[0].differences] == touched
    exported = taskfile.dump(client.export(tasks="undo", revision=1))
    cluster.apply(exported)
    assert output(cluster, "undo") == "hello world\n"
    with pytest.raises(DefinitionsError, match="this project has no shipped files with that digest"):
        cluster.apply(exported.replace("project: default", "project: other"))


def test_a_secret_file_is_read_for_each_run_and_masked(cluster, tmp_path):
    file = tmp_path / "db"
    cluster.apply(f"tasks: {{db: {{run: 'echo $PASSWORD ${{#PASSWORD}}', env: {{PASSWORD: {{file: {file}}}}}}}}}")
    assert output(cluster, "db") == f"cannot read PASSWORD from {file}: No such file or directory"
    for secret in ("first-secret", "the-second-secret"):
        file.write_text(f"{secret}\r\n")
        masked, length = output(cluster, "db").split()
        assert (secret in masked, int(length)) == (False, len(secret))
    with pytest.raises(DefinitionsError, match="goes only in a task's `env`"):
        cluster.apply("tasks: {t: {run: x, notify: {to: {file: /a}}}}")


@needs_root
def test_another_user_gets_the_copy_and_reads_secret_files_with_only_their_own_rights(cluster, ship):
    cluster.add_agent("--allow-user", "nobody", queues=["users"])
    with tempfile.NamedTemporaryFile(dir="/tmp", buffering=0) as file:
        file.write(b"root-only")
        env = f"{{A: {{file: {file.name}}}}}"
        ship(f"{{theirs: {{run: 'scripts/hello.sh; echo ${{#A}}', user: nobody, queue: users, env: {env}}}}}")
        assert output(cluster, "theirs").endswith("Permission denied for the user nobody")
        os.chmod(file.name, 0o644)
        assert output(cluster, "theirs") == "hello world\n9\n"


def test_an_agent_that_runs_only_its_own_scripts_refuses_both(cluster, ship, tmp_path):
    script = "script: scripts/hello.sh, queue: strict"
    ship(f"{{shipped: {{{script}}}, reads: {{{script}, ship: [], env: {{A: {{file: tasks.yaml}}}}}}}}")
    cluster.add_agent("--only-scripts-in", str(tmp_path), queues=["strict"])
    assert output(cluster, "shipped").endswith("not shipped files")
    assert output(cluster, "reads").endswith("not with secrets from files")


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_postgresql_stores_shipped_files_whole(empty_cluster, tmp_path):
    empty_cluster.add_server()
    empty_cluster.add_agent()
    (tmp_path / "empty").touch()
    (tmp_path / "data").write_bytes(data := os.urandom(1_200_000))
    for paths in ("data", "[data, empty]"):
        (tmp_path / "tasks.yaml").write_text(f"tasks: {{t: {{run: sha256sum data, ship: {paths}}}}}")
        empty_cluster.client.apply(taskfile.read(tmp_path / "tasks.yaml").definitions)
        assert output(empty_cluster, "t").split()[0] == hashlib.sha256(data).hexdigest()


@needs_root
def test_an_agent_that_is_not_root_can_remove_a_read_only_copy():
    with tempfile.TemporaryDirectory(dir="/tmp") as parent:
        work = Path(parent, "attempt")
        (work / "shipped/inner").mkdir(parents=True)
        (work / "shipped/inner/file").touch(0o444)
        for path in (Path(parent), work, *work.rglob("*")):
            os.chown(path, 65534, 65534)
        for path in (work / "shipped/inner", work / "shipped"):
            path.chmod(0o555)
        program = "import os, sys; from oncue.agent.attempts.folders import WorkFolder as W; os.setuid(65534); "
        subprocess.run([sys.executable, "-c", program + "W.remove_path(sys.argv[1])", work], check=True)
        assert not work.exists()


def test_a_server_forgets_a_replaced_revision_and_its_files_once_no_attempt_runs_it(empty_cluster, tmp_path):
    empty_cluster.add_server("--revision-keep", "1s")
    empty_cluster.add_agent()
    client = empty_cluster.client

    def apply(text):
        (tmp_path / "text").write_text(text)
        wait = f"until [ -e {tmp_path}/go ]; do sleep 0.1; done"
        tasks = f"{{busy: {{run: 'cat text; {wait}', ship: text}}, idle: {{run: echo {text}}}}}"
        (tmp_path / "tasks.yaml").write_text(f"tasks: {tasks}")
        client.apply(taskfile.read(tmp_path / "tasks.yaml").definitions)

    apply("old")
    old, run = client.export(tasks="busy"), client.run("busy")
    wait_until(lambda: client.output(run.id))
    apply("new")
    wait_until(lambda: len(client.revisions("idle")) == 1)
    assert len(client.revisions("busy")) == 2
    (tmp_path / "go").touch()

    def refusal():
        try:
            client.apply(old, dry_run=True)
        except DefinitionsError as error:
            return str(error)

    assert "no shipped files with that digest" in wait_until(refusal)
    assert [each.number for each in client.revisions("busy")] == [2]
    assert output(empty_cluster, "busy") == "new"
