"""What joins, backfills and watches had seen moves to where it is kept now."""

import hashlib
import json
from typing import Any

from oncue.server.store.migrations.second.history import chains_of
from oncue.server.store.migrations.second.sql import as_json, run

SET_STATE = "UPDATE trigger_states SET extra = :extra WHERE task = :task AND name = :name"


def upgrade() -> None:
    _move_marks()
    _note_backfill_days()
    _move_watch_items()


def _move_marks() -> None:
    """What the members of each `all` had seen becomes its held outcomes, and those of backfills its outcomes apart."""
    query = "SELECT task, name, identity, extra FROM trigger_states WHERE name LIKE '%/%' AND extra <> ''"
    rows, roundless = {}, 0
    for task, name, identity, text in run(query).all():
        extra = json.loads(text)
        marks = [*(extra.pop("past", None) or ()), extra.pop("mark", None)]
        for mark in filter(None, marks):
            details = mark["details"]
            body = mark | {"member": identity, "happened": True, "place": "apart" if "backfill" in details else "held"}
            if run_id := details.pop("parent", 0):
                key = chains_of([run_id]).get(run_id) or run_id
                body |= {"run_id": run_id, "chains": [key], "rounds": [key]}
            else:
                key = (1 << 62) - (roundless := roundless + 1)
            row = {"round": key, "task": task, "name": name.partition("/")[0], "member": identity}
            rows[tuple(row.values())] = row | {"body": json.dumps(body)}
        values = {"task": task, "name": name, "extra": json.dumps(extra) if extra else ""}
        run(SET_STATE, values)
    if rows:
        run("INSERT INTO arrivals VALUES (:round, :task, :name, :member, 1, 0, :body)", list(rows.values()))


def _note_backfill_days() -> None:
    """A backfill now names the chain that it waits for."""
    query = """SELECT id, chain_id, details FROM runs WHERE finished_at = 0 AND details LIKE '%"backfill"%'"""
    days = {json.loads(text).get("backfill"): chain or run_id for run_id, chain, text in run(query)}
    for name, text in run("""SELECT name, extra FROM task_states WHERE extra LIKE '%"backfill"%'""").all():
        if "backfill" in (extra := json.loads(text)):
            extra["backfill"]["day"] = days.get(name, 0)
            run("UPDATE task_states SET extra = :extra WHERE name = :name", {"name": name, "extra": json.dumps(extra)})


def _move_watch_items() -> None:
    """A watch's files and items get a row each, in place of lists inside its trigger's state."""
    view_id = 0
    query = "SELECT task, name, extra FROM trigger_states WHERE identity LIKE 'watch:%' AND extra <> ''"
    for task, name, text in run(query).all():
        if "change" not in (extra := json.loads(text)):  # It has not been read yet.
            continue
        view_id += 1
        if rows := _take_rows(extra, view_id):
            run("INSERT INTO watch_items VALUES (:view_id, :digest, :name, :version, :owed)", rows)
        extra |= {"views": [{"id": view_id, "agent": extra.pop("agent", "")}], "last_view": view_id}
        run(SET_STATE, {"task": task, "name": name, "extra": as_json(extra)})
    if view_id:
        run("INSERT INTO settings VALUES (:name, :value)", {"name": "next_id:watch_views", "value": str(view_id + 1)})


def _take_rows(extra: dict[str, Any], view_id: int) -> list[dict[str, Any]]:
    versions, owed = extra.pop("files", None) or {}, extra.pop("owed", {})
    if recent := extra.pop("recent", None):
        versions = {name: str(rank) for name, rank in recent[0].items()}
        extra["recent"] = recent[1:]
    return [
        {
            "view_id": view_id,
            "digest": hashlib.blake2b(name.encode(), digest_size=12).hexdigest(),
            "name": name,
            "version": versions.get(name, ""),
            "owed": owed.get(name, 0),
        }
        for name in versions.keys() | owed.keys()
    ]
