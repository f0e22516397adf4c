import re
import signal

import psutil
import pytest

from oncue.client import Client
from tests.support.agent_rig import alive
from tests.support.cluster import Part
from tests.support.console import Visitor
from tests.support.waiting import wait_until

TICK = "  tick: {run: cat note.txt, triggers: [{schedule: {every: 1s}}]}\n"


class Up(Part):
    def shows(self, pattern):
        return self.wait_until(lambda: re.search(pattern, self.log))

    def client(self):
        return Client((self.folder / "address").read_text(), token=(self.folder / "admin.token").read_text())


@pytest.fixture
def start(empty_cluster):
    (empty_cluster.work / "note.txt").write_text("from \x1b[31mthe folder\x07\n")

    def start(text, *options):
        (empty_cluster.work / "tasks.yaml").write_text(text)
        arguments = ["up", "work/tasks.yaml", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", *options]
        up = Up(empty_cluster, "up", arguments, {"ONCUE_TOKEN": "for-another-server"}, empty_cluster.folder)
        empty_cluster.agents.append(up)
        return up.start(wait=False)

    return start


def ended(processes):
    return wait_until(lambda: not any(alive(process.pid) for process in processes))


def test_up_prints_runs_follows_saves_and_stops_cleanly(start, empty_cluster):
    file = empty_cluster.work / "tasks.yaml"
    (empty_cluster.work / "jobs.py").write_text("def answer():\n    return 42\n")
    up = start("tasks:\n" + TICK, "--app", "jobs")
    up.shows(r"(?s)tick #1 \| from the folder\\x07\n.*tick #1 completed")

    file.write_text("tasks:\n  tick: {run: date, retrys: 1}\n")
    up.shows(r"tasks\.yaml:2: .*retries.*\n.*not applied")
    file.write_text("queues: {side: {}}\ntasks:\n  answer: {call: 'jobs:answer', queue: side}\n")
    up.shows("task tick suspended")
    with up.client() as client:
        assert client.wait(client.run("answer").id, timeout=60).result == 42

    children = psutil.Process(up.pid).children(recursive=True)
    up.process.send_signal(signal.SIGINT)
    assert up.process.wait(60) == 0
    assert ended(children)
    assert "Traceback" not in up.log


@pytest.mark.parametrize("how", ["killed", "told twice"])
def test_up_leaves_no_process_behind(start, how):
    up = start("tasks:\n  long: {run: 'echo begun; sleep 600', triggers: [{schedule: {every: 1s}}]}\n")
    up.shows(r"\| begun")
    children = psutil.Process(up.pid).children(recursive=True)
    assert len(children) >= 2
    if how == "killed":
        up.kill()
    else:
        up.process.terminate()
        up.shows("Giving runs")
        assert up.stop() == 0
        assert "long #1 aborted" in up.log
    assert ended(children)


def test_sighup_stops_up_as_sigterm_does(start, empty_cluster):
    command = 'trap "touch asked; exit" TERM; echo begun; sleep 600 & wait'
    up = start(f"tasks:\n  long: {{run: '{command}', triggers: [{{schedule: {{every: 1s}}}}]}}\n")
    up.shows(r"\| begun")
    children = psutil.Process(up.pid).children(recursive=True)
    up.process.send_signal(signal.SIGHUP)
    assert up.process.wait(60) == 0
    assert (empty_cluster.work / "asked").exists() and "long #1 aborted" in up.log
    assert ended(children)


def test_up_does_not_start_on_a_wrong_file(start):
    up = start("tasks:\n  a: {run: x, needs: b}\n")
    assert up.process.wait(60) == 2
    assert re.fullmatch(r"work/tasks\.yaml:2: .*'b'.*", up.log.splitlines()[-1])


def test_up_waits_for_a_missing_secret_since_only_a_running_server_can_take_it(start):
    up = start("tasks:\n  a: {run: x, env: {S: {secret: later}}}\n")
    up.shows("(?s)later.*not applied")
    with up.client() as client:
        client.set_secret("later", "long enough to mask")
    assert up.shows("task a added")
    assert up.log.count("not applied") == 1


def test_up_prints_a_link_to_the_console(start):
    assert re.fullmatch(r"Console, .*: http://127\.0\.0\.1:\d+/\S+", start("tasks: {}").shows(r".*[Cc]onsole.*")[0])


def test_up_follows_the_files_that_its_file_includes(start, empty_cluster):
    parts = empty_cluster.work / "parts"
    parts.mkdir()
    (parts / "a.yaml").write_text("tasks: {a: {run: {var: WHAT}}}")
    up = start("include: parts/*.yaml\n", "--var", "WHAT=date")
    up.shows("task a added")
    (parts / "b.yaml").write_text("tasks:\n  b: {run: date, retrys: 1}")
    up.shows(r"parts/b\.yaml:2: .*retries.*\n.*not applied")
    (parts / "b.yaml").write_text("tasks: {b: {run: date}}")
    up.shows("task b added")


def test_an_edit_in_the_console_survives_a_restart_but_not_a_save_which_lists_it(start, empty_cluster):
    text = "tasks: {hook: {run: 'true'}}\n"
    up = start(text)
    url = up.shows(r"(?s)(http://[^/]+)/sign-in.*Applied")[1]
    with Visitor(url) as visitor:
        visitor.sign_in((up.folder / "admin.token").read_text().strip())
        assert visitor.save("/tasks/hook/trigger", kind="event", password="open-sesame", version=1).status_code == 303
    up.stop()
    up.start(wait=False).shows("task hook kept")
    with up.client() as client:
        task = client.get_task("hook")
        assert (len(task.triggers), task.message.source, task.message.edited_by) == (1, "work/tasks.yaml", "admin")
        (empty_cluster.work / "tasks.yaml").write_text(text)
        up.shows(
            r"(?s)overwrites the edit that admin made.*the trigger event is removed.*secret task/hook/event deleted"
        )
        assert not client.get_task("hook").triggers
