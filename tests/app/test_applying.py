"""An app's tasks through `check`, `apply` and `up`."""

import textwrap

import pytest

from oncue import taskfile
from oncue.cli.arguments import parse_module
from oncue.client import Client, InvalidError
from tests.support.cluster import Part

JOBS = """
import enum
from datetime import date, timedelta
from oncue.app import App

print("noise at import")
app = App(timezone="Asia/Tokyo", defaults={"retries": 2}, limits={"user": {"concurrency": 1, "per": "user_id"}})

class Plan(enum.Enum):
    FREE = "free"
    PAID = "paid"

@app.task(queue="mail", uses="user", timeout=timedelta(minutes=1.5))
def email(user_id: int, subject: str, plan: Plan = Plan.FREE, day: date | None = None, urgent: bool = False): ...

@app.task(schedule={"at": "02:30"}, triggers=[{"after": email}], name="nightly-digest")
async def digest(): ...
"""


def write(cluster, **files):
    for name, text in files.items():
        (cluster.work / name.replace("_", ".")).write_text(textwrap.dedent(text))


def test_an_apps_tasks_are_ordinary_tasks_and_each_side_prunes_only_its_own(module_cluster):
    cluster = module_cluster
    write(
        cluster, jobs_py=JOBS, tasks_yaml="tasks: {report: {run: date, triggers: [{after: email}]}, old: {run: date}}"
    )
    assert "valid: 4 tasks" in cluster.cli("check", "tasks.yaml", "--app", "jobs", check=True).stdout
    cluster.cli("apply", "tasks.yaml", "--app", "jobs", check=True)
    stored = taskfile.to_data(cluster.client.export())
    assert stored["queues"] == {"mail": {"concurrency": "unlimited"}}
    assert stored["tasks"]["email"] == {
        "call": "jobs:email",
        "from_app": True,
        "queue": "mail",
        "uses": ["user"],
        "retries": 2,
        "timeout": "1m30s",
        "timezone": "Asia/Tokyo",
        "params": {
            "user_id": {"type": "integer", "required": True},
            "subject": "",
            "plan": {"default": "free", "choices": ["free", "paid"]},
            "day": "null",
            "urgent": {"default": "false", "type": "boolean"},
        },
    }
    assert [trigger.kind for trigger in cluster.client.get_task("nightly-digest").triggers] == ["schedule", "after"]
    with pytest.raises(InvalidError, match="user_id is required"):
        cluster.client.run("email")

    def names():
        return {task.name for task in cluster.client.tasks()}

    write(cluster, tasks_yaml="tasks: {report: {run: date}}", jobs_py=JOBS.rpartition("@app.task")[0])
    assert "missing" not in cluster.cli("apply", "tasks.yaml", "--prune", check=True).stdout
    assert names() == {"email", "nightly-digest", "report"}
    cluster.cli("apply", "--app", "jobs", "--prune", check=True)
    assert names() == {"email", "report"}


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("@app.task(retrys=1)\ndef a(): ...", "bad.py:3: tasks.a: unknown key 'retrys'; did you mean 'retries'?"),
        ("@app.task(priority=12)\ndef a(): ...", "bad.py:3: `priority` is from 1"),
        ("@app.task\ndef a(*rest): ...", "a cannot take `*rest`"),
        ("@app.task\ndef twice(): ...", 'bad.py:3: "twice" is defined twice\nbad.yaml:1: "twice" is defined twice'),
        ("@app.task\ndef a(): yield", "a is a generator"),
        ("1 / 0", 'bad.py", line 3, in <module>'),
        ("del app", "--app bad: the module has no oncue.app.App"),
    ],
)
def test_a_fault_in_an_app_is_named_with_its_place(empty_cluster, code, words):
    write(
        empty_cluster, bad_py=f"from oncue.app import App\napp = App()\n{code}", bad_yaml="tasks: {twice: {run: date}}"
    )
    done = empty_cluster.cli("check", "bad.yaml", "--app", "bad")
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("given", ["shop/jobs.py", "./shop/jobs.py", "shop.jobs:app"])
def test_a_path_in_place_of_a_module_is_refused_with_the_modules_name(given):
    with pytest.raises(ValueError, match=r"such as shop\.jobs$"):
        parse_module(given)


def test_up_needs_no_file_to_run_an_app(empty_cluster):
    write(empty_cluster, jobs_py=JOBS)
    arguments = ["up", "--app", "jobs", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    up = Part(empty_cluster, "up", arguments, {}, empty_cluster.work)
    empty_cluster.agents.append(up)
    up.start(wait=False).wait_until(lambda: "Applied --app jobs" in up.log)
    with Client((up.folder / "address").read_text(), token=(up.folder / "admin.token").read_text()) as client:
        run = client.wait(client.run("email", params={"user_id": 7, "subject": "hi"}).id, timeout=60)
    assert run.ok, run.reason
