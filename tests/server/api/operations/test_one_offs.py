"""One-off runs share a nameless task, so each must keep its own command."""

import pytest


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_each_one_off_keeps_its_command_and_title_through_a_restart_an_edit_and_a_retry(empty_cluster):
    cluster = empty_cluster
    cluster.add_server()
    (cluster.work / "jobs").mkdir()
    for name in ("a", "b"):
        script = cluster.work / "jobs" / name
        script.write_text(f'#!/bin/sh\necho {name} "$@"\n')
        script.chmod(0o755)
    cluster.apply("queues: {default: {folder: jobs}}")
    submit = cluster.client.submit
    made = [submit("echo line"), submit(["printf", "list\\n"]), submit(script="a", args="1"), submit(script="c")]
    cluster.client.edit(made[3].id, script="b")
    cluster.server.stop()
    cluster.server.start()
    client = cluster.client
    client.edit(made[3].id, args="2")
    cluster.add_agent()

    def outcomes(runs):
        return [(client.wait(run.id).title, client.output(run.id)) for run in runs]

    printed = {"echo": b"line\n", "printf": b"list\n", "a": b"a 1\n", "b": b"b 2\n"}
    expected = [(f"Run of {name}", output) for name, output in printed.items()]
    assert outcomes(made) == expected
    assert outcomes(client.retry([run.id for run in made])) == expected


def test_a_repeating_one_off_is_named_after_the_letters_of_its_title(module_cluster):
    made = module_cluster.cli("submit", "--hold", "--every", "1d", "--title", "Überprüfung", "--", "true", check=True)
    assert "uberprufung" in made.stdout + made.stderr
