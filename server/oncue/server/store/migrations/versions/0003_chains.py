"""Runs know their chain. History gets its chains from the parent that each follower and retry has recorded."""

import json
import logging
import time
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

log = logging.getLogger("oncue.server.store.schema")

INT = sa.BigInteger().with_variant(sa.Integer, "sqlite")
ROWS_AT_ONCE = 20_000
REPORT_SECONDS = 2
ASKED_FOR = "'manual', 'retry', 'backfill'"
OPEN_FAILURE = "status + 0 IN (5, 7) AND retried_by = 0 AND part_of = 0 AND dismissed_by = ''"


def upgrade() -> None:
    for name in ("chain_id", "part_of", "retried_by"):
        op.add_column("runs", sa.Column(name, INT, nullable=False, server_default="0"))
    op.add_column("runs", sa.Column("dismissed_by", sa.Text, nullable=False, server_default=""))
    op.add_column("task_states", sa.Column("latest_due", INT, nullable=False, server_default="0"))
    _table("joined_runs", 2, run_id=INT, chain_id=INT)
    _table("chain_notes", 3, chain_id=INT, task=sa.Text, trigger=sa.Text, run_id=INT, refused=INT, reason=sa.Text)
    key = {"round": INT, "task": sa.Text, "trigger": sa.Text, "member": sa.Text}
    _table("arrivals", 4, **key, live=INT, newest_run=INT, body=sa.Text)
    for name in ("troubled", "at_rest_by_task", "at_rest_by_queue"):
        op.drop_index(f"runs_{name}", "runs")
    _link_history()
    _move_marks()
    _note_backfill_days()
    _run(
        "UPDATE task_states SET latest_due = coalesce((SELECT max(due_at) FROM runs WHERE runs.task = task_states.name "
        f'AND "trigger" NOT IN ({ASKED_FOR}) AND due_at <= created_at), 0)'
    )
    _index("runs", "troubled", ["status", "id"], "status + 0 IN (4, 5, 6, 7, 8)")
    _index("runs", "at_rest_by_task", ["task", "status", "id"], "status + 0 IN (3, 4, 5, 6, 7, 8)")
    _index("runs", "at_rest_by_queue", ["queue", "status", "id"], "status + 0 IN (3, 4, 5, 6, 7, 8)")
    _index("runs", "by_chain", ["chain_id", "id"], "chain_id <> 0 AND part_of = 0")
    _index("runs", "by_whole", ["part_of", "id"], "part_of <> 0")
    _index("runs", "unmended", ["chain_id", "id"], "status + 0 IN (5, 6, 7, 8) AND retried_by = 0 AND part_of = 0")
    _index("runs", "open_failures", ["project", "id"], OPEN_FAILURE)
    _index(
        "runs", "failed_in_backfills", ["id"], f"""{OPEN_FAILURE} AND replace(details, '"backfill"', '') <> details"""
    )
    _index("chain_notes", "refused", ["chain_id"], "refused = 1")
    op.create_index("joined_runs_by_chain", "joined_runs", ["chain_id", "run_id"])
    op.create_index("arrivals_by_life", "arrivals", ["live", "newest_run"])


def _run(sql: str, values: Any = None) -> Any:
    statement = sa.text(sql)
    if ":ids" in sql:
        statement = statement.bindparams(sa.bindparam("ids", expanding=True))
    return op.get_bind().execute(statement, values)


def _table(title: str, key_width: int, /, **kinds: Any) -> None:
    columns = (
        sa.Column(name, kind, primary_key=place < key_width, nullable=False, autoincrement=False)
        for place, (name, kind) in enumerate(kinds.items())
    )
    op.create_table(title, *columns)


def _index(table: str, name: str, columns: list[str], where: str) -> None:
    op.create_index(f"{table}_{name}", table, columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def _link_history() -> None:
    """A parent has a lower id than its followers, so one pass in the order of ids is enough."""
    query = (
        """SELECT id, "trigger", details FROM runs WHERE id > :after AND details LIKE '%"parent"%' """
        "ORDER BY id LIMIT :rows"
    )
    after, reported = 0, time.monotonic()
    while rows := _run(query, {"after": after, "rows": ROWS_AT_ONCE}).all():
        parents = {run_id: parent for run_id, _, text in rows if (parent := json.loads(text).get("parent"))}
        chains = _chains_of([parent for parent in parents.values() if parent <= after])
        for run_id, parent in parents.items():
            chains[run_id] = chains.get(parent) or parent
        _set("chain_id", {run_id: chains[run_id] for run_id in parents})
        _set("retried_by", {parents[row.id]: row.id for row in rows if row.trigger == "retry" and row.id in parents})
        after = rows[-1].id
        if time.monotonic() - reported >= REPORT_SECONDS:
            reported = time.monotonic()
            log.info("upgrading the store: chains are known up to run %s", f"{after:,}")


def _move_marks() -> None:
    """What the members of each `all` had seen becomes its held outcomes, and those of backfills its outcomes apart."""
    query = "SELECT task, name, identity, extra FROM trigger_states WHERE name LIKE '%/%' AND extra <> ''"
    rows, roundless = {}, 0
    for task, name, identity, text in _run(query).all():
        extra = json.loads(text)
        marks = [*(extra.pop("past", None) or ()), extra.pop("mark", None)]
        for mark in filter(None, marks):
            details = mark["details"]
            body = mark | {"member": identity, "happened": True, "place": "apart" if "backfill" in details else "held"}
            if run_id := details.pop("parent", 0):
                key = _chains_of([run_id]).get(run_id) or run_id
                body |= {"run_id": run_id, "chains": [key], "rounds": [key]}
            else:
                key = (1 << 62) - (roundless := roundless + 1)
            row = {"round": key, "task": task, "name": name.partition("/")[0], "member": identity}
            rows[tuple(row.values())] = row | {"body": json.dumps(body)}
        values = {"task": task, "name": name, "extra": json.dumps(extra) if extra else ""}
        _run("UPDATE trigger_states SET extra = :extra WHERE task = :task AND name = :name", values)
    if rows:
        _run("INSERT INTO arrivals VALUES (:round, :task, :name, :member, 1, 0, :body)", list(rows.values()))


def _note_backfill_days() -> None:
    """A backfill now names the chain that it waits for."""
    query = """SELECT id, chain_id, details FROM runs WHERE finished_at = 0 AND details LIKE '%"backfill"%'"""
    days = {json.loads(text).get("backfill"): chain or run_id for run_id, chain, text in _run(query)}
    for name, text in _run("""SELECT name, extra FROM task_states WHERE extra LIKE '%"backfill"%'""").all():
        if "backfill" in (extra := json.loads(text)):
            extra["backfill"]["day"] = days.get(name, 0)
            _run("UPDATE task_states SET extra = :extra WHERE name = :name", {"name": name, "extra": json.dumps(extra)})


def _chains_of(ids: list[int]) -> dict[int, int]:
    return dict(_run("SELECT id, chain_id FROM runs WHERE id IN :ids", {"ids": ids}).all())


def _set(column: str, values: dict[int, int]) -> None:
    if values:
        rows = [{"id": run_id, "value": value} for run_id, value in values.items()]
        _run(f"UPDATE runs SET {column} = :value WHERE id = :id", rows)
