"""Names belong to a project: what is outside the default project is now keyed as PROJECT/NAME.

A bare reference to another project's task or calendar gets that project written in, since a bare name now means the
project's own.
"""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from oncue.server.store.migrations.second.sql import ROWS_AT_ONCE, as_json, run
from oncue.v1 import task_pb2, trigger_pb2

# No old name holds this, so a new name cannot collide with an old one that is still to be changed.
UNFINISHED_NAME = " "

Owners = dict[tuple[str, str], str]  # the project of each kind and name


def upgrade() -> None:
    owners: Owners = {
        (kind, name): project for kind, name, project in run("SELECT kind, name, project FROM definitions")
    }
    tasks = {name: _full(project, name) for (kind, name), project in owners.items() if kind == "task"}
    if len(set(owners.values())) > 1:
        _qualify_references(owners)
        _rekey_joins(owners)
    if renamed := [{"old": old, "new": new} for old, new in tasks.items() if old != new]:
        run("UPDATE task_states SET name = :new WHERE name = :old", renamed)
        run("UPDATE trigger_states SET task = :new WHERE task = :old", renamed)
        _rename_backfills(tasks)
    _rename_outboxes()
    run(
        "UPDATE definitions SET name = :mark || project || '/' || name "
        "WHERE kind <> 'queue' AND (project <> 'default' OR name LIKE '%/%')",
        {"mark": UNFINISHED_NAME},
    )
    run("UPDATE definitions SET name = substr(name, 2) WHERE name LIKE :mark", {"mark": f"{UNFINISHED_NAME}%"})


def _full(project: str, name: str) -> str:
    return name if project == "default" else f"{project}/{name}"


def _qualify_references(owners: Owners) -> None:
    def qualified(kind: str, name: str, project: str) -> str:
        owner = owners.get((kind, name), project)
        return name if owner == project else f"{owner}/{name}"

    rows = run("SELECT kind, name, project, body FROM definitions WHERE kind IN ('task', 'trigger')").all()
    for number, (kind, name, project, body) in enumerate(rows):
        if number % ROWS_AT_ONCE == 0:
            run("SELECT 1")  # PostgreSQL ends a transaction that stays idle
        message: Any = task_pb2.Task() if kind == "task" else trigger_pb2.Trigger()
        try:
            message.ParseFromString(bytes(body))
        except DecodeError:
            continue  # the server reports it at each start, and serves the rest
        before = message.SerializeToString(deterministic=True)
        if kind == "task":
            message.needs[:] = [qualified("task", needed, project) for needed in message.needs]
        for trigger in _with_members(message.triggers if kind == "task" else [message]):
            if (key := trigger.WhichOneof("kind")) in ("after", "after_failure"):
                setattr(trigger, key, qualified("task", getattr(trigger, key), project))
            for days in (trigger.schedule, trigger.only):
                if days.calendar:
                    days.calendar = qualified("calendar", days.calendar, project)
        if (after := message.SerializeToString(deterministic=True)) != before:
            values = {"kind": kind, "name": name, "body": after}
            run("UPDATE definitions SET body = :body WHERE kind = :kind AND name = :name", values)


def _with_members(triggers: Any) -> Iterator[Any]:
    for trigger in triggers:
        yield trigger
        yield from trigger.all.items


def _rekey_joins(owners: Owners) -> None:
    """A trigger keeps its state while its identity stays, and that holds the names of the tasks that it follows."""
    members: dict[tuple[str, str], list[str]] = {}
    changed: dict[tuple[str, str], str] = {}
    for task, name, identity in run("SELECT task, name, identity FROM trigger_states").all():
        kind, _, upstream = identity.partition(":")
        owner = owners.get(("task", upstream))
        if kind in ("after", "after_failure") and owner and owner != owners.get(("task", task)):
            identity = changed[task, name] = f"{kind}:{owner}/{upstream}"
        if "/" in name:
            members.setdefault((task, name.partition("/")[0]), []).append(identity)
    for join in {(task, name.partition("/")[0]) for task, name in changed if "/" in name}:
        changed[join] = "all:" + hashlib.blake2b("\n".join(sorted(members[join])).encode(), digest_size=12).hexdigest()
    for (task, name), identity in changed.items():
        values = {"task": task, "name": name, "identity": identity}
        run("UPDATE trigger_states SET identity = :identity WHERE task = :task AND name = :name", values)


def _rename_backfills(tasks: dict[str, str]) -> None:
    """A run's details name the task whose backfill waits for it. Tasks and joins hold copies of such details."""

    def rename(details: dict[str, Any]) -> None:
        if "backfill" in details:
            details["backfill"] = tasks.get(details["backfill"], details["backfill"])

    query = "SELECT id, details FROM runs WHERE finished_at = 0 AND details LIKE '%\"backfill\"%'"
    for run_id, text in run(query).all():
        rename(details := json.loads(text))
        run("UPDATE runs SET details = :text WHERE id = :id", {"id": run_id, "text": as_json(details)})
    for name, text in run("SELECT name, extra FROM task_states WHERE extra LIKE '%\"backfill\"%'").all():
        rename((extra := json.loads(text)).get("backfill", {}).get("details", {}))
        run("UPDATE task_states SET extra = :text WHERE name = :name", {"name": name, "text": as_json(extra)})
    for task, name, text in run("SELECT task, name, extra FROM trigger_states WHERE extra LIKE '%\"backfill\"%'").all():
        for mark in (extra := json.loads(text)).get("past", ()):
            rename(mark["details"])
        values = {"task": task, "name": name, "text": as_json(extra)}
        run("UPDATE trigger_states SET extra = :text WHERE task = :task AND name = :name", values)


def _rename_outboxes() -> None:
    for notice_id, text in run("SELECT id, body FROM notices").all():
        project, task, secret = (body := json.loads(text))["outbox"]
        body["outbox"] = [project, task and _full(project, task), secret]
        run("UPDATE notices SET body = :text WHERE id = :id", {"id": notice_id, "text": as_json(body)})
