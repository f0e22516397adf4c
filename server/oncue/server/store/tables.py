"""The schema. Times are microseconds since 1970 UTC, with 0 for none.

No column is nullable, because the SQLite driver binds None several times slower than 0 or "".
"""

from typing import Any

from sqlalchemy import BigInteger, Column, Index, Integer, LargeBinary, MetaData, Table, Text, text
from sqlalchemy.types import TypeEngine

from oncue.server.engine.changes import RUN_CHANGE_COLUMNS, RunRow

metadata = MetaData()

# SQLite keeps a table in the order of its key only if that is declared as INTEGER.
Id = BigInteger().with_variant(Integer, "sqlite")
KINDS: dict[type, TypeEngine[Any]] = {int: Id, str: Text(), bytes: LargeBinary()}

# Held, failed, aborted, lost and cancelled. A query must repeat this text to use the indexes that it limits.
# Without the sum, SQLite would search by this range and sort, not by the one status that is asked for.
TROUBLED = text("status + 0 > 3")
AT_REST = text("status + 0 > 2")  # those, and completed
UNFINISHED = text("finished_at = 0")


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


# Single values: the server's zone, the next ids, the key's check value, the certificate authority.
settings = _table("settings", 1, name=str, value=str)

definitions = _table(
    "definitions", 2, kind=str, name=str, project=str, version=int, applied_by=str, owner=str, suspended=int, body=bytes
)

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
)
trigger_states = _table(
    "trigger_states", 2, task=str, name=str, identity=str, enabled=int, runs=int, cursor=int, streak=int, extra=str
)
queue_states = _table("queue_states", 1, name=str, state=int)
agents = _table("agents", 1, id=str, name=str, life=str, extra=str)

runs = _table("runs", 1, **(RunRow.__annotations__ | {"status": int}))
RUN_CHANGE_WIDTH = len(RUN_CHANGE_COLUMNS)

# Each filter of a list has an index, so that its first page costs the same however rare the matches are.
for _name, _where, _columns in [
    ("by_task", None, ["task"]),
    ("by_queue", None, ["queue"]),
    ("by_task_and_queue", None, ["task", "queue"]),
    ("by_project", None, ["project"]),
    ("unfinished", UNFINISHED, []),
    ("troubled", TROUBLED, ["status"]),
    ("at_rest_by_task", AT_REST, ["task", "status"]),
    ("at_rest_by_queue", AT_REST, ["queue", "status"]),
]:
    Index(f"runs_{_name}", *(runs.c[name] for name in [*_columns, "id"]), sqlite_where=_where, postgresql_where=_where)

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

# One row each, with id 1. They are apart so that renewing the lease never waits for a commit.
leadership = _table("leadership", 1, id=int, term=int, expires_at=int)
commits = _table("commits", 1, id=int, term=int, sequence=int)
