"""Task files, tasks and their triggers."""

import json

from google.protobuf.json_format import MessageToDict

from oncue import taskfile
from oncue.v1.schedule_pb2 import Schedule
from tests.bench import rig
from tests.bench.breadth.features import feature, linear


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
def list_revisions(world, by):
    ways = by.clients("revisions", "revised") | by.grpc("ListRevisions", task="revised", page_size=20)
    return ways | by.cli("task", "history", "revised") | by.page("/tasks/revised/history")


@feature
def export_a_revision(world, by):
    ways = by.clients("export", tasks=["revised"], revision=1) | by.grpc("Export", tasks=["revised"], revision=1)
    return ways | by.cli("export", "--task", "revised", "--revision", 1)


@feature
def form_of_a_task(world, by):
    return by.page("/tasks/t1/edit")


@linear
def apply_and_run_shipped_files(world, by):
    (world.cluster.work / "scripts" / "script0").write_text(world.fresh("#"))
    (world.cluster.work / "ships.yaml").write_text("tasks: {ships: {run: ls scripts, ship: [scripts/]}}")
    apply, run = by.cli("apply", "ships.yaml")["cli"], by.cli("run", "ships", "--wait")["cli"]
    return {"cli": lambda: (apply(), run())}


@linear
def check_an_app(world, by):
    return by.cli("check", "--app", "shop")
