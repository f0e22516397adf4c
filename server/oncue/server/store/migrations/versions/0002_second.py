"""From release 0.1.0 to 0.2.0. This file changes the schema, and `migrations/second` the data."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from oncue.server.store.migrations.second import history, names, triggers
from oncue.server.store.migrations.second.sql import ROWS_AT_ONCE, log, run

revision = "0002"
down_revision = "0001"

INT = sa.BigInteger().with_variant(sa.Integer, "sqlite")
TEXT = sa.Text()
BYTES = sa.LargeBinary()


def _status_is(*numbers: int) -> str:
    return f"({' OR '.join(f'status + 0 = {number}' for number in numbers)})"


OPEN_FAILURE = f"{_status_is(5, 7)} AND retried_by = 0 AND part_of = 0 AND dismissed_by = ''"
FAILED_IN_BACKFILL = (
    f"{_status_is(5, 7)} AND retried_by = 0 AND part_of = 0 AND length(dismissed_by) = 0"
    """ AND replace(details, '"backfill"', '') <> details"""
)
AT_REST = _status_is(3, 4, 5, 6, 7, 8)
TASK_RUN = "part_of + 0 = 0"
# Building an index after the pass over the runs is quicker than keeping it up to date meanwhile.
DROPPED_RUN_INDEXES = ("by_task", "by_task_and_queue", "troubled", "at_rest_by_task", "at_rest_by_queue")
RUN_INDEXES = {
    "by_task": (["task"], TASK_RUN),
    "parts_by_task": (["task"], "part_of + 0 <> 0"),
    "by_task_and_queue": (["task", "queue"], TASK_RUN),
    "by_agent": (["agent"], "finished_at <> 0"),
    "troubled": (["status"], _status_is(4, 5, 6, 7, 8)),
    "at_rest_by_task": (["task", "status"], f"{AT_REST} AND {TASK_RUN}"),
    "at_rest_by_queue": (["queue", "status"], AT_REST),
    "by_chain": (["chain_id"], "chain_id <> 0 AND part_of = 0"),
    "by_whole": (["part_of"], "part_of <> 0"),
    "unmended": (["chain_id"], f"{_status_is(5, 6, 7, 8)} AND retried_by = 0 AND part_of = 0"),
    "open_failures": ([], OPEN_FAILURE),
    "open_failures_by_project": (["project", "retried_by"], OPEN_FAILURE),
    "open_failures_by_task": (["task"], OPEN_FAILURE),
    "failed_in_backfills": ([], FAILED_IN_BACKFILL),
}


def upgrade() -> None:
    _add_columns()
    _add_tables()
    for name in DROPPED_RUN_INDEXES:
        op.drop_index(f"runs_{name}", "runs")
    history.upgrade()  # it looks tasks up by their old names
    names.upgrade()
    triggers.upgrade()
    history.summarize()
    # A task's revisions begin with the task as it is now. When that was applied is not known.
    run(
        """INSERT INTO revisions (task, number, at, project, action, "user", label, body) """
        "SELECT name, version, 0, project, 'recorded', applied_by, '', body FROM definitions WHERE kind = 'task'"
    )
    _index_runs()


def _add_columns() -> None:
    # A standby of 0.1.0 that was left running does not look at the schema again. This keeps it from taking over.
    run("ALTER TABLE leadership RENAME COLUMN expires_at TO lease_ends_at")
    _columns("runs", chain_id=INT, part_of=INT, retried_by=INT, dismissed_by=TEXT)
    _columns("runs", revision=INT, cpu_micros=INT, peak_memory=INT)
    _columns("definitions", source=TEXT, edited=INT)
    _columns("task_states", latest_due=INT)
    _columns("queue_states", until=INT)


def _add_tables() -> None:
    _table("joined_runs", 2, run_id=INT, chain_id=INT)
    _index("joined_runs", "by_chain", ["chain_id", "run_id"])
    _table("chain_notes", 3, chain_id=INT, task=TEXT, trigger=TEXT, run_id=INT, refused=INT, reason=TEXT)
    _index("chain_notes", "refused", ["chain_id"], "refused = 1")
    _table("arrivals", 4, round=INT, task=TEXT, trigger=TEXT, member=TEXT, live=INT, newest_run=INT, body=TEXT)
    _index("arrivals", "by_life", ["live", "newest_run"])
    _table("revisions", 2, task=TEXT, number=INT, at=INT, project=TEXT, action=TEXT, user=TEXT, label=TEXT, body=BYTES)
    _index("revisions", "deleted", ["project"], "action = 'deleted'")
    _table("shipped", 3, project=TEXT, digest=TEXT, position=INT, data=BYTES)
    _table("watch_items", 2, view_id=INT, digest=TEXT, name=TEXT, version=TEXT, owed=INT)
    _table("limit_starts", 3, name=TEXT, value=TEXT, at=INT, count=INT)
    _table("journal", 1, number=INT, body=BYTES)
    # The server fills these two in the background.
    _table("suspect_runs", 1, id=INT, task=TEXT)
    _index("suspect_runs", "by_task", ["task", "id"])
    _table("run_params", 2, run_id=INT, digest=INT)
    _index("run_params", "by_digest", ["digest", "run_id"])


def _index_runs() -> None:
    large = run(f"SELECT 1 FROM runs LIMIT 1 OFFSET {ROWS_AT_ONCE}").first()
    for number, (name, (columns, where)) in enumerate(RUN_INDEXES.items(), 1):
        _index("runs", name, [*columns, "id"], where)
        if large:
            log.info("upgrading the store: %d of %d indexes", number, len(RUN_INDEXES))


def _columns(table: str, /, **kinds: sa.types.TypeEngine[Any]) -> None:
    for name, kind in kinds.items():
        op.add_column(table, sa.Column(name, kind, nullable=False, server_default="" if kind is TEXT else "0"))


def _table(title: str, key_width: int, /, **kinds: sa.types.TypeEngine[Any]) -> None:
    columns = (
        sa.Column(name, kind, primary_key=place < key_width, nullable=False, autoincrement=False)
        for place, (name, kind) in enumerate(kinds.items())
    )
    op.create_table(title, *columns)


def _index(table: str, name: str, columns: list[str], where: str = "") -> None:
    condition = sa.text(where) if where else None
    op.create_index(f"{table}_{name}", table, columns, sqlite_where=condition, postgresql_where=condition)
