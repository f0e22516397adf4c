"""A Windows agent, installed as a service under Wine, beside a Linux server and agent."""

import json
import re
from contextlib import suppress
from types import SimpleNamespace

import pytest
import yaml

from oncue.client.errors import RefusedError
from tests.support.agent_rig import SHORT_LEASE
from tests.support.examples import EXAMPLES
from tests.support.services.podman import IMAGE, running_podman
from tests.support.services.wine import PYTHON, Wine, windows_path
from tests.support.waiting import wait_until

PY = windows_path(PYTHON)
FILES = {
    "show.py": "import json, sys\nprint(json.dumps(sys.argv[1:]))",
    "my show.bat": f'@"{PY}" "%~dp0show.py" %*\r\n',
    "jobs.py": "import sys\ndef where(n: int):\n    print('called')\n    return [sys.platform, n + 1]",
    # It and a detached grandchild print until `go` exists. Each holds a file open, which Windows then cannot delete.
    "tree.py": """
import os, subprocess, sys, time
name, depth = sys.argv[1], int(sys.argv[2])
held = open(f"{name}.{depth}", "w")
if depth:
    subprocess.Popen([sys.executable, __file__, name, "0"], creationflags=subprocess.DETACHED_PROCESS)
    print("begun", flush=True)
while not os.path.exists(f"{name}.go"):
    time.sleep(0.05)
print("ended")
sys.exit(3)
""",
}
SHORTCUT = """
import pythoncom, sys
from win32com.shell import shell
link = pythoncom.CoCreateInstance(shell.CLSID_ShellLink, None, pythoncom.CLSCTX_INPROC_SERVER, shell.IID_IShellLink)
link.SetPath(sys.executable)
link.SetArguments('show.py "a b"')
link.QueryInterface(pythoncom.IID_IPersistFile).Save(sys.argv[1], 0)
"""


@pytest.fixture(scope="module")
def site(module_cluster, tmp_path_factory):
    cluster = module_cluster
    cluster.apply("queues: {win: {concurrency: unlimited}}")
    with Wine(tmp_path_factory.mktemp("wine")) as wine:
        home = wine.drive / "ProgramData/oncue/oncue-agent"
        (jobs := home / "jobs").mkdir(parents=True)
        for name, text in FILES.items():
            (jobs / name).write_text(text)

        def cli(*arguments):
            env = {"ONCUE_SERVER": cluster.address, "ONCUE_TOKEN": cluster.token}
            return wine.run("-m", "oncue.cli", *arguments, env=env, cwd=jobs)

        def log():
            return (home / "agent.log").read_text() if (home / "agent.log").exists() else ""

        def connected(times):
            wait_until(lambda: log().count("is connected") >= times, message=log)

        def start(name, **keys):
            cluster.apply(json.dumps({"tasks": {name: {"queue": "win", **keys}}}))
            return cluster.client.run(name).id

        def finish(run_id):
            run = cluster.client.wait(run_id, timeout=90)
            return run, cluster.client.output(run_id).decode().replace("\r\n", "\n")

        def start_tree(name, **keys):
            run_id = start(name, run=[PY, "tree.py", name, "1"], **keys)
            wait_until(lambda: (jobs / f"{name}.0").exists() and cluster.client.output(run_id), message=log)
            return run_id

        def assert_gone(name):
            wine.run("-c", f"import os; os.remove('{name}.0'); os.remove('{name}.1')", cwd=jobs)

        cli("service", "install", "--queue", "win", "--name", "win", "--app", "jobs")
        connected(1)
        yield SimpleNamespace(**locals())
        assert "Traceback" not in log() + (home / "state/supervisor/log").read_text()


def test_text_goes_to_cmd_and_a_chain_passes_results_between_systems(site):
    (site.jobs / "tasks.yaml").write_text("""
        tasks:
          first: {queue: win, run: "echo é %OS%\\r\\necho 41> \\"%ONCUE_RESULT%\\""}
          second: {queue: win, call: "jobs:where", params: {n: 41}, triggers: [{after: first}]}
          third: {run: uname, triggers: [{after: second}]}
    """)
    site.cli("apply", "tasks.yaml")
    assert "Windows_NT" in site.cli("run", "first", "--wait")
    runs = wait_until(lambda: [*site.cluster.client.runs(task="third")] and site.cluster.client.runs(limit=3))
    third, second, first = (site.finish(run.id) for run in runs)
    assert (first[0].result, second[0].result, second[1], third[1]) == (41, ["win32", 42], "called\n", "Linux\n")


def test_a_chain_passes_through_a_host_a_container_and_windows_and_each_agent_restarts_under_its_step(site, tmp_path):
    cluster, example = site.cluster, yaml.safe_load((EXAMPLES / "anywhere/tasks.yaml").read_text())
    host, container, windows = example["tasks"].values()
    image = container["image"]
    # Each step of the example is made to wait first.
    for name, task in (("host", host), ("container", container)):
        task["run"] = f"echo begun; until [ -e {tmp_path}/{name} ]; do sleep 0.1; done; echo ended\n{task['run']}"
    tmp_path.chmod(0o755)
    container["image"] = {"name": image, "pull": "never", "mounts": [str(tmp_path)]}
    windows |= {"queue": "win", "run": f'"{PY}" tree.py step 1\n{windows["run"]}\nexit /b 0'}
    cluster.apply(json.dumps(example | {"queues": {"containers": {}}}))

    def restart_under(task, log, go):
        [run] = wait_until(lambda: cluster.client.runs(task=task, status="running"))
        wait_until(lambda: cluster.client.output(run.id))
        times = log().count("is connected")
        with suppress(RefusedError):  # On a busy machine it may take longer than the call waits.
            cluster.client.restart_agent(run.agent)
        wait_until(lambda: log().count("is connected") > times, message=log)
        go.touch()
        run, output = site.finish(run.id)
        assert (run.status, run.attempt) == ("completed", 1) and output.startswith("begun\nended\n")
        return output

    with running_podman() as podman:
        podman("tag", IMAGE, image)
        options = "--containers", "podman", "--allow-mount", tmp_path
        agent = cluster.add_agent(*options, queues=["containers"], env=podman.env)
        cluster.client.run("take-orders")
        restart_under("take-orders", lambda: cluster.agent.log, tmp_path / "host")
        restart_under("add-up", lambda: agent.log, tmp_path / "container")
        agent.stop()
    assert restart_under("report", site.log, site.jobs / "step.go").endswith("3 orders, worth 60\n")


def test_exit_codes_and_failures_to_start_are_told(site):
    cases = [
        ({"run": "echo a\nexit /b 3"}, 3, "exited with code 3"),
        ({"run": [PY, "-c", "import os; os._exit(-1073741819)"]}, -1073741819, "0xC0000005"),
        ({"run": ["no-such-program"]}, None, "there is no such program"),
        ({"run": "dir", "cwd": "Q:\\none"}, None, "cannot work in the folder Q:\\none"),
        ({"script": "my show.bat", "args": ["%PATH%"]}, None, "cmd would replace %PATH%"),
        ({"script": "my show.bat", "args": ["a\nb"]}, None, "line break"),
    ]
    ids = [site.start(f"fails-{number}", **keys) for number, (keys, _, _) in enumerate(cases)]
    for run_id, (_, code, reason) in zip(ids, cases, strict=True):
        run, _ = site.finish(run_id)
        assert (run.status, run.exit_code) == ("failed", code) and reason in run.reason


def test_a_batch_file_gets_its_arguments_as_text_and_a_shortcut_its_own(site):
    # No % here: unlike the real one, Wine's cmd expands a batch file's line twice.
    words = ["plain", "a b", "a&echo X", 'x"&echo X&"y', "(é)|^<>", "!OS!", ""]
    assert json.loads(site.finish(site.start("batch", script="my show.bat", args=words))[1]) == words
    site.wine.run("-c", SHORTCUT, windows_path(site.jobs / "short.lnk"))
    assert json.loads(site.finish(site.start("shortcut", script="short.lnk"))[1]) == ["a b"]


def test_a_job_works_on_a_share_and_with_shipped_files(site):
    (site.wine.drive / "../dosdevices/unc/host").mkdir(parents=True)
    (site.wine.drive / "../dosdevices/unc/host/share").symlink_to(site.jobs)
    share = r"\\host\share"
    listed = site.start("listed", run=[PY, share + "\\show.py", "a"], trigger_path=share + "\\show.py")
    assert site.finish(listed)[1] == '["a"]\n'
    assert site.finish(site.start("text", run="type jobs.py", cwd=share))[1].startswith("import sys")
    (site.jobs / "ship.yaml").write_text("tasks: {shipped: {queue: win, run: type show.py, ship: [show.py]}}")
    site.cli("apply", "ship.yaml")
    assert "json.dumps" in site.finish(site.cluster.client.run("shipped").id)[1]
    wait_until(lambda: not list((site.home / "state/work").iterdir()))


def test_a_secret_comes_from_a_file_as_notepad_saves_it(site):
    (site.wine.drive / "key.txt").write_bytes(b"\xef\xbb\xbfopen sesame\r\n")
    text = "import os; print(os.environ['KEY'], len(os.environ['KEY']))"
    run_id = site.start("keyed", run=[PY, "-c", text], env={"KEY": {"file": "C:\\key.txt"}})
    assert site.finish(run_id)[1] == "*** 11\n"


def test_a_confined_working_folder_is_checked_as_it_is_entered(site):
    printed = site.wine.run("-c", CONFINED, cwd=site.jobs)
    assert re.fullmatch(r"C:.windows.system32\s+this agent runs only scripts in C:.windows, not with.*\s+", printed)


CONFINED = r"""
from contextlib import ExitStack
from oncue.agent.process.protocol import Command
from oncue.agent.process.system.windows_spawn import _enter
for cwd in (r"C:\windows\system32", r"C:\windows\..\users"):
    try:
        print(_enter(Command([], cwd=cwd, cwd_within=r"C:\windows"), ExitStack()))
    except Exception as error:
        print(error)
"""


def test_a_watch_and_a_trigger_path_take_drive_paths(site):
    inbox = site.wine.drive / "inbox"
    inbox.mkdir()
    waiting = site.start("gated", run="echo a", trigger_path="C:\\inbox\\a.csv")
    watch = {"folder": "C:\\inbox", "every": "1s"}
    tasks = {"drop": {"queue": "win", "run": 'type "%ONCUE_FILES%"', "triggers": [{"watch": watch}]}}
    site.cluster.apply(json.dumps({"tasks": tasks}))
    (inbox / "a.csv").write_text("1")
    assert site.finish(waiting)[0].ok
    (run,) = wait_until(lambda: site.cluster.client.runs(task="drop"), message=lambda: site.cluster.cli("why", "drop"))
    assert site.finish(run.id)[1].strip() == "C:\\inbox\\a.csv"


def test_an_abort_ends_the_whole_tree(site):
    run_id = site.start_tree("aborted")
    site.cluster.client.abort(run_id)
    assert site.finish(run_id)[0].status == "aborted"
    site.assert_gone("aborted")


def test_a_job_survives_its_agent_unless_its_lease_lapses_and_dies_with_its_supervisor(site):
    lasting = site.start_tree("lasting")
    times = site.log().count("is connected")
    site.wine.kill("-m oncue.cli")
    site.connected(times + 1)
    (site.jobs / "lasting.go").touch()
    run, output = site.finish(lasting)
    assert (run.exit_code, run.attempt, output) == (3, 1, "begun\nended\n")

    orphan = site.start_tree("orphan")
    site.wine.kill("-m oncue.agent.process.supervisor")
    assert site.finish(orphan)[0].status == "lost"
    site.assert_gone("orphan")

    leased = site.start_tree("leased", lease=f"{SHORT_LEASE}s")
    assert site.wine.processes("tree.py leased")
    site.cluster.server.freeze()
    try:
        wait_until(lambda: not site.wine.processes("tree.py leased"))
    finally:
        site.cluster.server.thaw()
    assert site.finish(leased)[0].status == "lost"


def test_the_service_keeps_its_token_out_of_its_command_line_and_drains_when_removed(site):
    assert site.wine.processes("-m oncue.agent.windows_service") and not site.wine.processes(site.cluster.token)
    run_id = site.start_tree("last")
    site.cli("service", "remove")
    wait_until(lambda: re.search("Waiting for 1 runs", site.log()), message=site.log)
    (site.jobs / "last.go").touch()
    assert site.finish(run_id)[0].exit_code == 3
    wait_until(lambda: not site.wine.processes("-m oncue."))
