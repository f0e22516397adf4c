"""The schema. Times are microseconds since 1970 UTC, with 0 for none.

No column is nullable, because the SQLite driver binds None several times slower than 0 or "".
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    ClauseElement,
    Column,
    Connection,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    and_,
    event,
    text,
)
from sqlalchemy.types import TypeEngine

from oncue.server.engine.changes import RUN_CHANGE_COLUMNS, RunRow
from oncue.v1.run_pb2 import Run

metadata = MetaData()

# SQLite keeps a table in the order of its key only if that is declared as INTEGER.
Id = BigInteger().with_variant(Integer, "sqlite")
KINDS: dict[type, TypeEngine[Any]] = {int: Id, str: Text(), bytes: LargeBinary()}


def _status_is(words: str) -> str:
    # Without the sum, SQLite would search by this list and sort, not by the one status that is asked for.
    # With IN, it would build a table of the list for each row that it writes, which triples the cost of a write.
    numbers = sorted(Run.Status.Value(f"STATUS_{word.upper()}") for word in words.split())
    return f"({' OR '.join(f'status + 0 = {number}' for number in numbers)})"


# A query must repeat one of these texts to use the indexes that it limits.
TROUBLED = text(_status_is("held failed aborted lost cancelled"))
AT_REST = text(_status_is("held failed aborted lost cancelled completed"))
# Runs that fail their chain, and those of them that somebody should still look at.
UNMENDED = text(f"{_status_is('failed aborted lost cancelled')} AND retried_by = 0 AND part_of = 0")
OPEN_FAILURE = text(f"{_status_is('failed lost')} AND retried_by = 0 AND part_of = 0 AND dismissed_by = ''")
# Some of the open failures, spelled so that the index of them all does not fit a query for these.
FAILED_IN_BACKFILL = text(
    f"{_status_is('failed lost')} AND retried_by = 0 AND part_of = 0 AND length(dismissed_by) = 0"
    """ AND replace(details, '"backfill"', '') <> details"""
)
FOLLOWER = text("chain_id <> 0 AND part_of = 0")
PART = text("part_of <> 0")
# A task's runs and its parts have an index each, so that a list of runs need not read past 100,000 parts a night.
# The sums keep queries that use the texts above off these two.
TASK_RUN, TASK_PART = text("part_of + 0 = 0"), text("part_of + 0 <> 0")
UNFINISHED = text("finished_at = 0")
FINISHED = text("finished_at <> 0")


def _table(title: str, key_width: int, /, **columns: type) -> Table:
    """Declares a table whose first `key_width` columns are its key. Rows are written as tuples in this order."""
    return Table(
        title,
        metadata,
        *(
            Column(name, KINDS[kind], primary_key=place < key_width, nullable=False, autoincrement=False)
            for place, (name, kind) in enumerate(columns.items())
        ),
    )


def _index(name: str, table: Table, columns: list[str], where: ClauseElement | None) -> None:
    """`postgresql_where=` would load that dialect, which takes 2 MB, into servers that never use it."""
    index = Index(name, *(table.c[column] for column in columns))

    @event.listens_for(index, "before_create")
    def limit(_index: Index, connection: Connection, **_: Any) -> None:
        index.dialect_options[connection.dialect.name]["where"] = where


# Single values: the server's zone, the next ids, the key's check value, the certificate authority.
settings = _table("settings", 1, name=str, value=str)

definitions = _table(
    "definitions",
    2,
    kind=str,
    name=str,
    project=str,
    version=int,
    applied_by=str,
    owner=str,
    suspended=int,
    body=bytes,
    source=str,
    edited=int,
)

# Each version of each task, also of deleted ones. `body` is as in `definitions`, and empty for a deletion.
revisions = _table(
    "revisions", 2, task=str, number=int, at=int, project=str, action=str, user=str, label=str, body=bytes
)
DELETION = text("action = 'deleted'")
_index("revisions_deleted", revisions, ["project"], DELETION)
# The files that tasks ship, and the lists of them, in pieces, by the SHA-256 of the whole.
shipped = _table("shipped", 3, project=str, digest=str, position=int, data=bytes)

# In these four, `extra` is a JSON object with what few rows need, or "".
task_states = _table(
    "task_states",
    1,
    name=str,
    enabled=int,
    since=int,
    last_status=int,
    last_run_id=int,
    last_finished_at=int,
    last_success_at=int,
    extra=str,
    latest_due=int,
)
trigger_states = _table(
    "trigger_states", 2, task=str, name=str, identity=str, enabled=int, runs=int, cursor=int, streak=int, extra=str
)
# The files or items that a watch knows. `owed` is the number of a change that no run has completed, or 0.
watch_items = _table("watch_items", 2, view_id=int, digest=str, name=str, version=str, owed=int)
queue_states = _table("queue_states", 1, name=str, state=int, until=int)
# How many attempts started at each moment that still counts against a limit's rate.
limit_starts = _table("limit_starts", 3, name=str, value=str, at=int, count=int)
agents = _table("agents", 1, id=str, name=str, life=str, extra=str)

runs = _table("runs", 1, **(RunRow.__annotations__ | {"status": int}))
RUN_CHANGE_WIDTH = len(RUN_CHANGE_COLUMNS)

# Each filter of a list has an index, so that its first page costs the same however rare the matches are.
for _name, _where, _columns in [
    ("by_task", TASK_RUN, ["task"]),
    ("parts_by_task", TASK_PART, ["task"]),
    ("by_queue", None, ["queue"]),
    ("by_task_and_queue", TASK_RUN, ["task", "queue"]),
    ("by_project", None, ["project"]),
    ("by_agent", FINISHED, ["agent"]),
    ("unfinished", UNFINISHED, []),
    ("troubled", TROUBLED, ["status"]),
    ("at_rest_by_task", and_(AT_REST, TASK_RUN), ["task", "status"]),
    ("at_rest_by_queue", AT_REST, ["queue", "status"]),
    ("by_chain", FOLLOWER, ["chain_id"]),
    ("by_whole", PART, ["part_of"]),
    ("unmended", UNMENDED, ["chain_id"]),
    ("open_failures", OPEN_FAILURE, []),
    ("open_failures_by_project", OPEN_FAILURE, ["project", "retried_by"]),  # so it fits better than by_project
    ("open_failures_by_task", OPEN_FAILURE, ["task"]),
    ("failed_in_backfills", FAILED_IN_BACKFILL, []),
]:
    _index(f"runs_{_name}", runs, [*_columns, "id"], _where)

# A run that an `all` made belongs to every chain that it joined. These are the ones besides its `chain_id`.
joined_runs = _table("joined_runs", 2, run_id=int, chain_id=int)
Index("joined_runs_by_chain", joined_runs.c.chain_id, joined_runs.c.run_id)

# Followers that a chain did not start. `run_id` is the run that each follows; `refused` fails the chain.
chain_notes = _table("chain_notes", 3, chain_id=int, task=str, trigger=str, run_id=int, refused=int, reason=str)
REFUSED = text("refused = 1")
_index("chain_notes_refused", chain_notes, ["chain_id"], REFUSED)

# The runs of chains that have followers and may have failed. Like `run_params`, it lags behind the runs.
suspect_runs = _table("suspect_runs", 1, id=int, task=str)
Index("suspect_runs_by_task", suspect_runs.c.task, suspect_runs.c.id)

# Outcomes that an `all` has not used up; `body` is a JSON object. Those that are not `live` are read only by a retry.
arrivals = _table("arrivals", 4, round=int, task=str, trigger=str, member=str, live=int, newest_run=int, body=str)
Index("arrivals_by_life", arrivals.c.live, arrivals.c.newest_run)

# A hash of each NAME=VALUE that a run was given, and unless it had completed, one of that with its status.
# It lags behind the runs, and may keep values from before an edit.
run_params = _table("run_params", 2, run_id=int, digest=int)
Index("run_params_by_digest", run_params.c.digest, run_params.c.run_id)

# Only attempts that were retried or lost; the last one of a run is in its own row.
attempts = _table(
    "attempts",
    2,
    run_id=int,
    number=int,
    token=int,
    status=int,
    reason=str,
    agent=str,
    started_at=int,
    finished_at=int,
    late_report=str,
)
output = _table("output", 3, run_id=int, attempt=int, position=int, data=bytes)
attachments = _table("attachments", 2, run_id=int, name=str, data=bytes)

decisions = _table(
    "decisions",
    1,
    id=int,
    task=str,
    trigger=str,
    kind=str,
    reason=str,
    count=int,
    first_at=int,
    last_at=int,
    project=str,
)
Index("decisions_by_task", decisions.c.task, decisions.c.id)

# What a call with a key came to, as JSON.
call_keys = _table("call_keys", 1, key=str, created_at=int, answer=str)
Index("call_keys_by_age", call_keys.c.created_at)

# Notifications that are due and not yet sent. `body` is a JSON object.
notices = _table("notices", 1, id=int, created_at=int, body=str)

# `body` is a User message.
users = _table("users", 1, name=str, body=bytes)
# `body` is a Token message.
tokens = _table("tokens", 1, id=str, digest=str, body=bytes)
# Browsers that are signed in to the console. An id is no credential: a cookie holds it sealed.
sign_ins = _table("sign_ins", 1, id=str, token_id=str, expires_at=int)
secrets = _table("secrets", 2, project=str, name=str, set_at=int, sealed=bytes)
audit = _table("audit", 1, id=int, at=int, user=str, project=str, action=str, subject=str)

# Commits that are not yet in the tables above: see `journal`. A migration of those must first empty it.
journal = _table("journal", 1, number=int, body=bytes)

# One row each, with id 1. They are apart so that renewing the lease never waits for a commit.
leadership = _table("leadership", 1, id=int, term=int, lease_ends_at=int)
commits = _table("commits", 1, id=int, term=int, sequence=int)
