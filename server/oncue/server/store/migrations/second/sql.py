"""What the steps share."""

import json
import logging
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

log = logging.getLogger("oncue.server.store.schema")

ROWS_AT_ONCE = 10_000
REPORTS = 10  # for each large table
IN_BATCH = "id BETWEEN :first AND :last"


def run(sql: str, values: Any = None) -> Any:
    return op.get_bind().execute(sa.text(sql), values)


def as_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def batches(table: str) -> Iterator[dict[str, int]]:
    """Values for IN_BATCH that cover a table in the order of its ids. It logs the progress."""
    first, final, total = run(f"SELECT coalesce(min(id), 1), coalesce(max(id), 0), count(*) FROM {table}").one()
    done = 0
    while first <= final:
        # Ids have gaps of millions after a restore, so batches are counted in rows.
        query = f"SELECT id FROM {table} WHERE id >= :first ORDER BY id LIMIT 1 OFFSET {ROWS_AT_ONCE - 1}"
        last = run(query, {"first": first}).scalar() or final
        yield {"first": first, "last": last}
        first, before, done = last + 1, done, min(total, done + ROWS_AT_ONCE)
        if total > ROWS_AT_ONCE and done * REPORTS // total > before * REPORTS // total:
            log.info("upgrading the store: %s of %s %s", f"{done:,}", f"{total:,}", table)
