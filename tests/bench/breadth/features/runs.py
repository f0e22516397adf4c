"""Starting, finding and steering runs."""

from datetime import date, timedelta

from google.protobuf.json_format import MessageToDict

from oncue import taskfile
from oncue.v1.schedule_pb2 import Schedule
from tests.bench.breadth.features import feature, linear
from tests.support.waiting import wait_until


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


def _filtered(by, name, value, words):
    ways = by.clients("runs", **{name: value}) | by.grpc("ListRuns", **{name: value}, page_size=100)
    return ways | by.cli("runs", f"--{words[0]}", words[1]) | by.page(f"/runs?{words[0]}={words[1]}")


@feature
def list_runs_of_an_agent(world, by):
    return _filtered(by, "agent", "agent-1", ("agent", "agent-1"))


@feature
def list_runs_with_a_parameter(world, by):
    return _filtered(by, "params", {"item": "7"}, ("param", "item=7"))


@linear
def search_output(world, by):
    ways = by.clients("search_output", "prints", "absent") | by.grpc("SearchOutput", task="prints", text="absent")
    ways |= by.cli("logs", "--task", "prints", "--grep", "line", "--limit", 1)
    return ways | by.page(f"/runs/{world.printed}/search?text=absent")


@feature
def list_failures(world, by):
    ways = by.clients("failures", limit=20) | by.grpc("ListFailures", page_size=20)
    return ways | by.cli("failures") | by.page("/failures")


@linear
def dismiss(world, by):
    ids = world.finished("fails")
    return by.clients("dismiss", ids) | by.grpc("DismissRuns", ids=ids) | by.cli("dismiss", *ids)


@linear
def enqueue_functions_and_get_results(world, by):
    return {"client": lambda: [run.get() for run in world.app.f0.enqueue_many({"n": n} for n in range(world.batch))]}
