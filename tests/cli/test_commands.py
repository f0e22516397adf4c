"""Commands against a real server and agent."""

import json
import os
import stat
import subprocess

import pytest

from tests.support.cluster import ONCUE
from tests.support.waiting import free_port

TASKS = """
timezone: Asia/Tokyo
queues: {parked: {state: paused}}
tasks:
  greet:
    run: 'echo "hello $WHO"; echo 7 > "$ONCUE_RESULT"; exit $CODE'
    params: {WHO: world, CODE: 0}
    triggers: [{event: {password: open-sesame}}, {event: {name: open}}]
  daily: {run: "true", queue: parked, triggers: [{schedule: {at: "09:00"}}]}
"""


@pytest.fixture(scope="module")
def cluster(module_cluster):
    module_cluster.apply(TASKS)
    return module_cluster


@pytest.fixture
def cli(cluster):
    return cluster.cli


@pytest.fixture
def ask(cli):
    """Runs a command that must succeed, and gives its JSON."""
    return lambda *arguments, **options: json.loads(cli(*arguments, "--json", check=True, **options).stdout)


def test_run_with_wait_streams_the_output_and_exits_with_the_runs_code(cli):
    done = cli("run", "greet", "--param", "WHO=a=b", "--param", "CODE=3", "--wait")
    assert (done.returncode, done.stdout) == (3, "hello a=b\n")
    assert "failed" in done.stderr


def test_json_is_alone_on_standard_output_and_a_due_time_is_in_the_tasks_zone(ask, cli):
    run = ask("run", "greet", "--due", "2027-01-04 09:00", "--wait")
    assert {"title", "queue", "priority", "reason", "attempt", "agent", "trigger", "started_at"} <= run.keys()
    assert (run["status"], run["exit_code"], run["result"], run["due_at"]) == (
        "completed",
        0,
        7,
        "2027-01-04T00:00:00Z",
    )
    assert ask("runs", "--task", "greet", "--status", "Completed,failed", "--limit", 1) == [run]
    assert cli("logs", run["id"]).stdout == "hello world\n"


def test_a_one_off_is_held_edited_released_and_retried(cli, ask, cluster):
    id = json.loads(cli("submit", "--hold", "--json", "--", "echo", "$HOME", "--json").stdout)["id"]
    assert ask("edit", id, "--priority", 1)[0]["priority"] == 1
    cli("release", id, check=True)
    assert cli("logs", id, "--follow").stdout == "$HOME --json\n"
    assert ask("retry", id)[0]["parent_id"] == id
    refused = cli("hold", id)
    assert (refused.returncode, "completed" in refused.stderr) == (1, True)


def test_a_repeat_option_makes_a_task(cli, ask):
    made = cli("submit", "--json", "--at", "06:30", "--weekdays", "mon-fri", "--hold", "true", check=True)
    task = json.loads(made.stdout)
    assert (task["enabled"], "06:30" in task["triggers"][0]["summary"]) == (False, True)
    assert ask("task", "delete", task["task"]) == {"deleted": [task["task"]]}


def test_control_characters_do_not_reach_the_terminal(cli, cluster):
    run = cluster.client.submit(["echo", "\x1b]0;owned\x07\u202e"], queue="parked", params={"A": "\x1b[2J\r"})
    shown = cli("show", run.id, check=True).stdout
    assert r"\x1b[2J\r" in shown
    assert shown.replace("\n", "").isprintable()


def test_the_password_comes_from_standard_input_or_the_environment(cli, cluster):
    nobody = {"ONCUE_DATA_DIR": "nowhere"}
    server = ["--server", cluster.address]
    piped = cli("fire", "greet", "--wait", "--param", "CODE=4", *server, input="open-sesame\r\n", env=nobody)
    assert (piped.returncode, "failed" in piped.stdout) == (4, True)
    given = cli("fire", "greet", "--json", *server, env=nobody | {"ONCUE_EVENT_PASSWORD": "open-sesame"})
    assert json.loads(given.stdout)["runs"][0]["task"] == "greet"


def test_an_event_without_a_password_does_not_wait_on_an_idle_pipe(cluster):
    read, write = os.pipe()
    env = cluster.environment(ONCUE_DATA_DIR=cluster.server.folder)
    done = subprocess.run([*ONCUE, "fire", "open"], stdin=read, env=env, capture_output=True, timeout=60)
    os.close(read)
    os.close(write)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("arguments", "given", "code", "cause"),
    [
        (["run", "gret"], "", 1, "gret"),
        (["fire", "greet"], "wrong\n", 1, "password"),
        (["submit", "--wait", "--", "no-such-program", "x"], "", 1, "no-such-program"),
        (["apply", "-", "--prune"], "tasks:\n  greet: {run: [\n", 2, "<stdin>:"),
        (["apply", "-", "--prune"], "tasks:\n  greet:\n    run: x\n    needs: gone\n", 2, "<stdin>:4: "),
        (["runs", "--token", "oncue_1_2"], "", 1, "token"),
    ],
)
def test_bad_input_gets_one_message_and_harms_nothing(cli, cluster, arguments, given, code, cause):
    before = cluster.client.export()
    done = cli(*arguments, input=given)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (code, "", 1), done.stderr
    assert cause in done.stderr
    assert cluster.client.export() == before


def test_a_port_in_use_is_one_message(cli, cluster, tmp_path):
    done = cli("server", "--data-dir", tmp_path, "--listen", cluster.address, "--http", f"127.0.0.1:{free_port()}")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert cluster.address in done.stderr


def test_an_export_applies_as_no_change_and_a_dry_run_shows_how_firings_move(cli, cluster):
    exported = cli("export", check=True).stdout
    assert "open-sesame" not in exported
    assert cli("apply", "-", input=exported).stdout == "No changes.\n"
    moved = cli("apply", "-", "--dry-run", input=exported.replace("09:00", "10:15")).stdout
    assert ("~ task daily" in moved, "09:00:00 JST" in moved, "10:15:00 JST" in moved) == (True, True, True)
    assert cluster.client.get_task("daily").next_at.minute == 0


def test_next_and_backfill_use_the_tasks_zone(ask):
    assert ask("next", "--after", "2030-01-01 09:00", "--count", 1) == {"daily": ["2030-01-02T00:00:00Z"]}
    times = ask("backfill", "daily", "--from", "2020-01-01", "--to", "2020-01-02")
    assert times == ["2020-01-01T00:00:00Z", "2020-01-02T00:00:00Z"]


def test_switching_a_trigger_off_shows_in_the_tree_and_in_why(cli, cluster):
    cli("trigger", "disable", "daily", check=True)
    assert "every day at 09:00 (disabled)" in cli("task", "show", "daily").stdout
    assert "disabled" in cli("why", "daily").stdout
    cluster.client.set_enabled("daily", True, trigger="schedule")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("tasks", "daily enabled parked"),
        ("queues", "parked paused 1"),
        ("agents", "agent-1 online"),
        ("audit", "apply"),
    ],
)
def test_lists_are_tables(cli, command, words):
    heading, rows = cli(command, check=True).stdout.split("\n", 1)
    assert heading.isupper()
    assert words in " ".join(rows.split())


def test_a_secret_is_stored_without_its_line_break(cli, cluster):
    assert "Warning" in cli("secret", "set", "short", input="ab\n", check=True).stderr
    cluster.apply("tasks: {measure: {run: 'echo ${#S}', env: {S: {secret: short}}}}")
    assert cluster.client.output(cluster.run("measure").id) == b"2\n"


def test_a_viewers_token_looks_but_does_not_run_until_it_is_revoked(cli, ask):
    user = ask("user", "set", "ana", "--role", "*=viewer", "--sees", "project=A,B")
    local = {"issuer": "", "subject": "", "groups": []}
    assert user == {"name": "ana", "roles": {"*": "viewer"}, "sees": {"project": ["A", "B"]}} | local
    token = ask("token", "create", "--user", "ana")
    as_ana = {"ONCUE_TOKEN": token["text"]}
    assert ask("user", "whoami", env=as_ana) == user
    assert cli("run", "greet", env=as_ana).returncode == 1
    cli("token", "revoke", token["id"], check=True)
    assert cli("runs", env=as_ana).returncode == 1


def test_a_backup_is_private_and_restores(cli, ask, cluster, tmp_path):
    cluster.run("greet")
    file = tmp_path / "copy"
    assert ask("backup", file)["bytes"] == file.stat().st_size
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert ask("restore", file, "--data-dir", tmp_path / "new", "--key-file", cluster.key_file)["runs"] >= 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_a_store_that_root_restores_belongs_to_the_owner_of_the_data_folder(cli, tmp_path):
    (folder := tmp_path / "data").mkdir()
    os.chown(folder, 1234, 1235)
    cli("backup", tmp_path / "copy", check=True)
    cli("restore", tmp_path / "copy", "--data-dir", folder, check=True)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in folder.iterdir()} == {(1234, 1235)}


def test_a_command_with_no_token_says_where_it_looks_for_one(cli, cluster, tmp_path):
    done = cli("runs", env={"ONCUE_DATA_DIR": str(tmp_path), "ONCUE_SERVER": cluster.address})
    assert done.returncode == 1 and "set ONCUE_TOKEN, or ONCUE_DATA_DIR" in done.stderr
