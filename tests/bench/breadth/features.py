"""Every feature, by each interface that reaches it, on a server whose contents are `size` times the usual.

A feature is a function that prepares what one use needs and gives the ways to make that use, of which one is taken.
"""

import json
from datetime import date, timedelta

from google.protobuf.json_format import MessageToDict

from oncue import taskfile
from oncue.v1.schedule_pb2 import Schedule
from tests.bench import rig
from tests.support.waiting import wait_until

FEATURES = {}
LINEAR = set()  # those whose job is ten times as large at ten times the size; the others should cost the same


def feature(function):
    FEATURES[function.__name__.replace("_", " ")] = function
    return function


def linear(function):
    LINEAR.add(function.__name__.replace("_", " "))
    return feature(function)


@linear
def check(world, by):
    return by.cli("check", world.file)


@linear
def import_crontab(world, by):
    return by.cli("import", "crontab", "crontab")


@linear
def simulate(world, by):
    return by.cli("simulate", world.file, "--for", "1d")


@linear
def apply_unchanged(world, by):
    raw = by.grpc("Apply", definitions=MessageToDict(world.definitions))
    return by.clients("apply", world.definitions) | raw | by.cli("apply", world.file)


@feature
def apply_one_task(world, by):
    data = {"timezone": "UTC", "tasks": {"edited": {"run": world.fresh("echo")}}}
    definitions = rig.definitions(**data)
    raw = by.grpc("Apply", definitions=MessageToDict(definitions))
    return by.clients("apply", definitions) | raw | by.cli("apply", "-", input=json.dumps(data))


@feature
def delete_a_task(world, by):
    name = world.fresh("doomed")
    world.client.apply(rig.definitions(timezone="UTC", tasks={name: {"run": "true"}}))
    ways = by.clients("delete", "task", name) | by.grpc("Delete", kind="task", names=[name])
    return ways | by.cli("task", "delete", name) | by.form(f"/tasks/{name}/delete")


@linear
def export(world, by):
    return by.clients("export") | by.grpc("Export") | by.cli("export")


@feature
def list_a_page_of_tasks(world, by):
    return by.clients("tasks", limit=100) | by.grpc("ListTasks", page_size=100) | by.page("/tasks")


@linear
def list_all_tasks(world, by):
    return by.clients("tasks") | by.cli("tasks")


@linear
def search_tasks(world, by):
    ways = by.clients("tasks", search="prints") | by.grpc("ListTasks", search="prints")
    return ways | by.cli("tasks", "--search", "prints") | by.page("/tasks?search=prints")


@feature
def show_a_task(world, by):
    ways = by.clients("get_task", "quick") | by.grpc("GetTask", task="quick")
    return ways | by.cli("task", "show", "quick") | by.page("/tasks/quick")


@feature
def show_a_task_as_yaml(world, by):
    ways = by.clients("export", tasks=["t1"]) | by.grpc("Export", tasks=["t1"])
    return ways | by.cli("export", "--task", "t1") | by.page("/tasks/t1/yaml")


@feature
def disable_a_task(world, by):
    world.client.set_enabled("t2", True)
    ways = by.clients("set_enabled", "t2", False) | by.grpc("SetEnabled", task="t2")
    return ways | by.cli("task", "disable", "t2") | by.form("/tasks/t2/switch")


@linear
def reset_a_watch(world, by):
    ways = by.clients("reset_trigger", "watches", "w") | by.grpc("ResetTrigger", task="watches", trigger="w")
    return ways | by.cli("trigger", "reset", "watches", "w") | by.form("/tasks/watches/reset", trigger="w")


@linear
def probe_a_folder(world, by):
    ways = by.clients("probe", "watches") | by.grpc("Probe", task="watches")
    return ways | by.cli("probe", "watches") | by.form("/tasks/watches/probe", trigger="w")


@feature
def next_firings(world, by):
    return by.clients("next_firings", "t1") | by.grpc("NextFirings", task="t1") | by.cli("next", "t1")


@linear
def next_firings_of_all(world, by):
    return by.clients("next_firings") | by.cli("next")


@feature
def preview_a_schedule(world, by):
    schedule = taskfile.from_data(Schedule, {"at": "08:00", "weekdays": "last fri"})
    return by.clients("preview_schedule", schedule) | by.grpc("PreviewSchedule", schedule=MessageToDict(schedule))


@feature
def why_a_task(world, by):
    ways = by.clients("why", "waits") | by.grpc("Why", task="waits")
    return ways | by.cli("why", "waits") | by.page("/tasks/waits/why")


@feature
def why_a_waiting_run(world, by):
    (run,) = world.made("waits", 1)
    return by.clients("why", run) | by.grpc("Why", run_id=run) | by.cli("why", run) | by.page(f"/runs/{run}")


@feature
def list_decisions(world, by):
    return by.clients("decisions", "t2") | by.grpc("ListDecisions", task="t2")


@feature
def run_a_task(world, by):
    ways = by.clients("run", "quick") | by.grpc("RunTask", task="quick")
    return ways | by.cli("run", "quick") | by.form("/tasks/quick/run")


@linear
def run_many(world, by):
    count = 10 * world.batch
    return by.clients("run_many", "quick", [None] * count) | by.grpc("RunTasks", requests=[{"task": "quick"}] * count)


@linear
def batch_of_calls(world, by):
    return by.grpc("Batch", calls=[{"run_task": {"task": "quick"}}] * world.batch)


@feature
def submit(world, by):
    ways = by.clients("submit", "true") | by.grpc("Submit", run={"line": "true"}) | by.cli("submit", "--", "true")
    return ways | by.form("/queues/default/add", action="command", command="true")


@feature
def submit_repeating(world, by):
    schedule = taskfile.from_data(Schedule, {"every": "3d"})
    ways = by.clients("submit_repeating", schedule, "true", hold=True)
    ways |= by.grpc("Submit", run={"line": "true"}, hold=True, repeat=MessageToDict(schedule))
    return ways | by.cli("submit", "--hold", "--every", "3d", "--", "true")


@feature
def fire_and_wait(world, by):
    ways = by.clients("fire", "quick", wait=60) | by.grpc("Fire", name="quick", wait="60s")
    return ways | by.cli("fire", "quick", "--wait") | by.http("/events/quick?oncue.wait=60", b"")


@linear
def fire_with_a_payload(world, by):
    payload = bytes(100_000 * world.size)
    return by.clients("fire", "quick", payload=payload) | by.http("/events/quick", payload)


@linear
def fire_many_tasks(world, by):
    return by.clients("fire", "fan") | by.grpc("Fire", name="fan") | by.cli("fire", "fan") | by.http("/events/fan", b"")


@linear
def run_a_chain(world, by):
    return {"client": lambda: world.finished("link0", 1)}


@linear
def update_items(world, by):
    return {"client": lambda: world.cluster.run("updates")} | by.cli("run", "updates", "--wait")


@linear
def backfill(world, by):
    if world.client.get_task("hourly").waiting:
        world.client.cancel_backfill("hourly")
    since = date(2021, 1, 1)
    until = since + timedelta(days=4 * world.size - 1)
    first, last = ({"date": {"year": day.year, "month": day.month, "day": day.day}} for day in (since, until))
    ways = by.clients("backfill", "hourly", since, until) | by.grpc("Backfill", task="hourly", since=first, until=last)
    return ways | by.cli("backfill", "hourly", "--from", since, "--to", until)


@feature
def list_runs(world, by):
    return by.clients("runs") | by.grpc("ListRuns", page_size=100) | by.cli("runs") | by.page("/runs")


@feature
def list_waiting_runs_of_a_task(world, by):
    ways = by.clients("runs", task="waits", status="ready") | by.page("/runs?task=waits&status=ready")
    ways |= by.grpc("ListRuns", task="waits", statuses=["STATUS_READY"], page_size=100)
    return ways | by.cli("runs", "--task", "waits", "--status", "ready")


@feature
def list_a_queue_in_start_order(world, by):
    ways = by.clients("runs", queue="paused", in_start_order=True) | by.page("/queues/paused")
    ways |= by.grpc("ListRuns", queue="paused", in_start_order=True, page_size=100)
    return ways | by.cli("runs", "--queue", "paused", "--start-order")


@feature
def show_a_run(world, by):
    ways = by.clients("get_run", world.done) | by.grpc("GetRun", id=world.done)
    return ways | by.cli("show", world.done) | by.page(f"/runs/{world.done}")


@feature
def wait_for_a_finished_run(world, by):
    return by.clients("wait", world.done) | by.grpc("WaitRun", id=world.done)


@linear
def read_output(world, by):
    ways = by.clients("output", world.printed) | by.grpc("ReadOutput", id=world.printed)
    return ways | by.cli("logs", world.printed) | by.page(f"/runs/{world.printed}/output")


def _steering(by, step, ids):
    ways = by.clients(step, ids) | by.grpc(f"{step.title()}Runs", ids=ids)
    return ways | by.cli(step, *ids) | by.form("/steer", step=step, id=ids)


@linear
def hold(world, by):
    return _steering(by, "hold", world.made("waits"))


@linear
def release(world, by):
    return _steering(by, "release", [run.id for run in world.client.hold(world.made("waits"))])


@linear
def cancel(world, by):
    return _steering(by, "cancel", world.made("waits"))


@linear
def abort(world, by):
    ids = world.made("slow")
    wait_until(lambda: world.client.get_task("slow").running == len(ids))
    return _steering(by, "abort", ids)


@linear
def retry(world, by):
    return _steering(by, "retry", world.finished("quick"))


@linear
def edit(world, by):
    ids = world.made("waits")
    ways = by.clients("edit", ids, priority=2) | by.grpc("EditRuns", ids=ids, priority=2)
    return ways | by.cli("edit", *ids, "--priority", 2)


@linear
def purge(world, by):
    ids = world.finished("quick")
    ways = by.clients("purge", ids) | by.grpc("Purge", ids=ids)
    return ways | by.cli("purge", *ids) | by.form("/steer", step="purge", id=ids)


@feature
def list_queues(world, by):
    return by.clients("queues") | by.grpc("ListQueues") | by.cli("queues") | by.page("/queues")


@feature
def pause_a_queue(world, by):
    world.client.set_queue_state("paused", "open")  # no agent serves it
    ways = by.clients("set_queue_state", "paused", "paused") | by.form("/queues/paused/state", state="paused")
    return ways | by.grpc("SetQueueState", queue="paused", state="STATE_PAUSED") | by.cli("queue", "pause", "paused")


@linear
def list_scripts(world, by):
    ways = by.clients("scripts", "scripts") | by.grpc("ListScripts", queue="scripts")
    return ways | by.cli("scripts", "scripts") | by.page("/queues/scripts/add")


@feature
def list_agents(world, by):
    return by.clients("agents") | by.grpc("ListAgents") | by.cli("agents") | by.page("/agents")


@feature
def set_a_user(world, by):
    name = world.fresh("user")
    return by.clients("set_user", name) | by.grpc("SetUser", name=name) | by.cli("user", "set", name)


@feature
def delete_a_user(world, by):
    name = world.client.set_user(world.fresh("user")).name
    return by.clients("delete_user", name) | by.grpc("DeleteUser", name=name) | by.cli("user", "delete", name)


@feature
def create_a_token(world, by):
    ways = by.clients("create_token", user="user0") | by.grpc("CreateToken", user="user0")
    return ways | by.cli("token", "create", "--user", "user0")


@feature
def revoke_a_token(world, by):
    token = world.client.create_token(user="user0").token.id
    return by.clients("revoke_token", token) | by.grpc("RevokeToken", name=token) | by.cli("token", "revoke", token)


@feature
def set_a_secret(world, by):
    value = world.fresh("some secret text")
    ways = by.clients("set_secret", "secret0", value) | by.grpc("SetSecret", name="secret0", value=value)
    return ways | by.cli("secret", "set", "secret0", input=value)


@feature
def delete_a_secret(world, by):
    world.client.set_secret("secret1", "some secret text")
    ways = by.clients("delete_secret", "secret1") | by.grpc("DeleteSecret", name="secret1")
    return ways | by.cli("secret", "delete", "secret1")


@linear
def list_users(world, by):
    return by.clients("users") | by.grpc("ListUsers") | by.cli("user", "list")


@linear
def list_tokens(world, by):
    return by.clients("tokens") | by.grpc("ListTokens") | by.cli("token", "list")


@linear
def list_secrets(world, by):
    return by.clients("secrets") | by.grpc("ListSecrets") | by.cli("secret", "list")


@feature
def audit(world, by):
    return by.clients("audit") | by.grpc("ListAudit", page_size=100) | by.cli("audit") | by.page("/audit")


@feature
def who_am_i(world, by):
    return by.clients("whoami") | by.grpc("WhoAmI") | by.cli("user", "whoami")


@feature
def sign_in_link(world, by):
    return by.clients("sign_in_link") | by.grpc("CreateSignInLink") | by.cli("console")


@feature
def state_of_the_server(world, by):
    return by.clients("server") | by.grpc("GetServer") | by.http("/readyz")


@linear
def overview(world, by):
    return by.page("/")


@linear
def metrics(world, by):
    return by.http("/metrics")


@linear
def backup(world, by):
    return by.clients("backup") | by.grpc("Backup") | by.cli("backup", world.fresh("backup"))
