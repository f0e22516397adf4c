"""Commands that need no server."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest

from oncue.cli.root import root
from tests.support.waiting import free_port

TASKS = """\
timezone: Europe/Berlin
tasks:
  night: {run: date, triggers: [{schedule: {at: "02:30"}}]}
  tokyo: {run: date, timezone: Asia/Tokyo, triggers: [{schedule: {at: "13:00"}}]}
  load: {run: date, triggers: [{after: night}]}
  page: {run: date, triggers: [{after_failure: load}]}
"""


@pytest.fixture
def cli(empty_cluster):
    (empty_cluster.work / "tasks.yaml").write_text(TASKS)
    return empty_cluster.cli


def test_every_command_has_a_summary_and_examples_that_use_its_own_options():
    def leaves(group, path):
        for name in group.list_commands(click.Context(group)):
            command = group.get_command(click.Context(group), name)
            yield from (
                leaves(command, [*path, name]) if isinstance(command, click.Group) else [([*path, name], command)]
            )

    commands = list(leaves(root, ["oncue"]))
    assert len(commands) > 50
    for path, command in commands:
        assert command.help and command.examples, path
        flags = {flag for param in command.params for flag in param.opts} | {"--"}
        for example in command.examples:
            assert " ".join(path) in example
            assert {word for word in example.split() if word.startswith("--")} <= flags, example


def test_check_gives_every_error_its_line(cli, empty_cluster):
    (empty_cluster.work / "form.yaml").write_text("tasks:\n  a: {run: x, retrys: 1}\n  b: {run: x, timeout: soon}\n")
    (empty_cluster.work / "meaning.yaml").write_text(
        "tasks:\n  a: {run: x, needs: c}\n  b:\n    run: x\n    queue: q\n"
    )
    form, meaning = cli("check", "form.yaml"), cli("check", "meaning.yaml", "--json")
    assert (form.returncode, meaning.returncode) == (2, 2)
    assert [line.split(": ")[0] for line in form.stderr.splitlines()] == ["form.yaml:2", "form.yaml:3"]
    assert "retries" in form.stderr
    assert [line.split(": ")[0] for line in json.loads(meaning.stdout)["problems"]] == [
        "meaning.yaml:2",
        "meaning.yaml:5",
    ]


def test_next_reads_a_time_without_an_offset_in_each_tasks_zone(cli):
    done = cli("next", "--file", "tasks.yaml", "--after", "2027-03-27 12:00", "--count", 2, "--json", check=True)
    assert json.loads(done.stdout) == {
        "night": ["2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"],
        "tokyo": ["2027-03-27T04:00:00Z", "2027-03-28T04:00:00Z"],
    }


def test_simulate_follows_a_chain_through_a_failure(cli):
    what_if = ["--takes", "night=20m", "--fails", "load", "--task", "page"]
    done = cli("simulate", "tasks.yaml", "--from", "2027-01-04", "--for", "1d", *what_if, "--json", check=True)
    entries = json.loads(done.stdout)
    assert {entry["task"] for entry in entries} == {"page"}
    assert "2027-01-04T01:50:00Z" <= entries[0]["at"] < "2027-01-04T02:00:00Z"


def test_an_imported_crontab_passes_check(cli):
    imported = cli("import", "crontab", "-", input="@reboot up\n0 1 * * * backup\n", check=True)
    assert "@reboot" in imported.stderr
    assert "1 task" in cli("check", "-", input=imported.stdout, check=True).stdout


def test_no_server_is_one_message(cli):
    address = f"127.0.0.1:{free_port()}"
    done = cli("runs", "--server", address)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", f"Error: no server is listening at {address}\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rnus"], "Did you mean 'runs'"),
        (["show", "9" * 30], "not in the range"),
        (["run", "a", "--param", "X"], "NAME=VALUE"),
        (["run", "a", "--due", "01/02/2027"], "ambiguous"),
        (["runs", "--status", "done"], "completed"),
        (["submit", "--script", "a", "--", "b"], "exactly one"),
        (["submit", "--every", "soon", "--", "b"], "--every"),
        (["purge"], "--all"),
        (["apply", "absent.yaml"], "absent.yaml: cannot be read"),
        (["why", "\udcff"], "UTF-8"),
    ],
)
def test_bad_usage_is_one_line_that_names_the_cause(cli, arguments, cause):
    done = cli("--server", f"127.0.0.1:{free_port()}", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


def test_the_client_distribution_keeps_step_with_the_whole(cli):
    top = Path(__file__).parents[2]
    whole, client = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"] for folder in (top, top / "client")
    )
    assert cli("--version").stdout == f"oncue {client['version']}\n"
    assert set(client["dependencies"]) <= set(whole["dependencies"])


def test_the_shell_completes_commands(cli):
    assert "_ONCUE_COMPLETE=bash_complete" in cli("completion", "bash", check=True).stdout
    done = cli(env={"_ONCUE_COMPLETE": "bash_complete", "COMP_WORDS": "oncue queue pa", "COMP_CWORD": "2"})
    assert done.stdout == "plain,pause\n"


def test_the_quick_commands_import_nothing_heavy():
    program = "import sys, oncue.cli.root, oncue.cli.runs.show, oncue.cli.runs.fire; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"rich", "yaml", "sqlalchemy", "oncue.server", "oncue.agent", "oncue.taskfile"} & set(loaded)


def test_check_warns_of_a_variable_that_the_shell_would_find_empty(cli, empty_cluster):
    (empty_cluster.work / "vars.yaml").write_text("vars: {DIR: /srv}\ntasks:\n  tidy: {run: ls $DIR}\n")
    done = cli("check", "vars.yaml")
    assert done.returncode == 0
    assert "vars.yaml:3: warning: the variable DIR is not filled in here" in done.stderr
