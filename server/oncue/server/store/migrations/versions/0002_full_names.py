"""Names belong to a project: what is outside the default project is now keyed as PROJECT/NAME.

Runs and decisions keep the project that they had. A bare reference to another project's task or calendar gets that
project written in, since a bare name now means the project's own.
"""

import hashlib
import json
import logging
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op
from google.protobuf.message import DecodeError

from oncue.v1 import task_pb2, trigger_pb2

revision = "0002"
down_revision = "0001"

log = logging.getLogger("oncue.server.store.schema")

ROWS_AT_ONCE = 10_000
REPORTS = 10  # for each large table
# No old name holds this, so a new name cannot collide with an old one that is still to be changed.
UNFINISHED_NAME = " "

Owners = dict[tuple[str, str], str]  # the project of each kind and name


def upgrade() -> None:
    # A standby of 0.1.0 that was left running does not look at the schema again. This keeps it from taking over.
    _run("ALTER TABLE leadership RENAME COLUMN expires_at TO lease_ends_at")
    owners: Owners = {
        (kind, name): project for kind, name, project in _run("SELECT kind, name, project FROM definitions")
    }
    tasks = {name: _full(project, name) for (kind, name), project in owners.items() if kind == "task"}
    if len(set(owners.values())) > 1:
        _qualify_references(owners)
        _rekey_joins(owners)
    _rename_history("runs", " AND finished_at <> 0")
    _rename_history("decisions", "")
    if renamed := [{"old": old, "new": new} for old, new in tasks.items() if old != new]:
        # An unfinished run follows its task, which may have moved to another project since.
        _run(
            "UPDATE runs SET task = d.project || '/' || d.name FROM definitions AS d "
            "WHERE runs.finished_at = 0 AND d.kind = 'task' AND d.name = runs.task AND d.project <> 'default'"
        )
        _run("UPDATE task_states SET name = :new WHERE name = :old", renamed)
        _run("UPDATE trigger_states SET task = :new WHERE task = :old", renamed)
        _rename_backfills(tasks)
    _rename_outboxes()
    _run(
        "UPDATE definitions SET name = :mark || project || '/' || name "
        "WHERE kind <> 'queue' AND (project <> 'default' OR name LIKE '%/%')",
        {"mark": UNFINISHED_NAME},
    )
    _run("UPDATE definitions SET name = substr(name, 2) WHERE name LIKE :mark", {"mark": f"{UNFINISHED_NAME}%"})


def _run(sql: str, values: Any = None) -> Any:
    return op.get_bind().execute(sa.text(sql), values)


def _full(project: str, name: str) -> str:
    return name if project == "default" else f"{project}/{name}"


def _rename_history(table: str, condition: str) -> None:
    first, last = _run(f"SELECT coalesce(min(id), 1), coalesce(max(id), 0) FROM {table}").one()
    total, done = _run(f"SELECT count(*) FROM {table}").scalar(), 0
    while first <= last:
        # Ids have gaps of millions after a restore, so batches are counted in rows.
        values = {"first": first, "rows": ROWS_AT_ONCE}
        end = _run(f"SELECT id FROM {table} WHERE id >= :first ORDER BY id LIMIT 1 OFFSET :rows", values).scalar()
        _run(
            f"UPDATE {table} SET task = project || '/' || task "
            f"WHERE id >= :first AND id < :end AND task <> '' AND project <> 'default'{condition}",
            {"first": first, "end": end or last + 1},
        )
        first, before, done = end or last + 1, done, min(total, done + ROWS_AT_ONCE)
        if total > ROWS_AT_ONCE and done * REPORTS // total > before * REPORTS // total:
            log.info("upgrading the store: %s of %s %s", f"{done:,}", f"{total:,}", table)


def _qualify_references(owners: Owners) -> None:
    def qualified(kind: str, name: str, project: str) -> str:
        owner = owners.get((kind, name), project)
        return name if owner == project else f"{owner}/{name}"

    rows = _run("SELECT kind, name, project, body FROM definitions WHERE kind IN ('task', 'trigger')").all()
    for number, (kind, name, project, body) in enumerate(rows):
        if number % ROWS_AT_ONCE == 0:
            _run("SELECT 1")  # PostgreSQL ends a transaction that stays idle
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
            _run("UPDATE definitions SET body = :body WHERE kind = :kind AND name = :name", values)


def _with_members(triggers: Any) -> Iterator[Any]:
    for trigger in triggers:
        yield trigger
        yield from trigger.all.items


def _rekey_joins(owners: Owners) -> None:
    """A trigger keeps its state while its identity stays, and that holds the names of the tasks that it follows."""
    members: dict[tuple[str, str], list[str]] = {}
    changed: dict[tuple[str, str], str] = {}
    for task, name, identity in _run("SELECT task, name, identity FROM trigger_states").all():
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
        _run("UPDATE trigger_states SET identity = :identity WHERE task = :task AND name = :name", values)


def _rename_backfills(tasks: dict[str, str]) -> None:
    """A run's details name the task whose backfill waits for it. Tasks and joins hold copies of such details."""

    def rename(details: dict[str, Any]) -> None:
        if "backfill" in details:
            details["backfill"] = tasks.get(details["backfill"], details["backfill"])

    query = "SELECT id, details FROM runs WHERE finished_at = 0 AND details LIKE '%\"backfill\"%'"
    for run_id, text in _run(query).all():
        rename(details := json.loads(text))
        _run("UPDATE runs SET details = :text WHERE id = :id", {"id": run_id, "text": _json(details)})
    for name, text in _run("SELECT name, extra FROM task_states WHERE extra LIKE '%\"backfill\"%'").all():
        rename((extra := json.loads(text)).get("backfill", {}).get("details", {}))
        _run("UPDATE task_states SET extra = :text WHERE name = :name", {"name": name, "text": _json(extra)})
    for task, name, text in _run(
        "SELECT task, name, extra FROM trigger_states WHERE extra LIKE '%\"backfill\"%'"
    ).all():
        for mark in (extra := json.loads(text)).get("past", ()):
            rename(mark["details"])
        values = {"task": task, "name": name, "text": _json(extra)}
        _run("UPDATE trigger_states SET extra = :text WHERE task = :task AND name = :name", values)


def _rename_outboxes() -> None:
    for notice_id, text in _run("SELECT id, body FROM notices").all():
        project, task, secret = (body := json.loads(text))["outbox"]
        body["outbox"] = [project, task and _full(project, task), secret]
        _run("UPDATE notices SET body = :text WHERE id = :id", {"id": notice_id, "text": _json(body)})


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
