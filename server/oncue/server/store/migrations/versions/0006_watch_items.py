"""A watch's files and items get a row each, in place of lists inside its trigger's state."""

import hashlib
import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    number = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    items = op.create_table(
        "watch_items",
        sa.Column("view_id", number, primary_key=True, autoincrement=False),
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("owed", number, nullable=False),
    )
    connection, view_id = op.get_bind(), 0
    query = "SELECT task, name, extra FROM trigger_states WHERE identity LIKE 'watch:%' AND extra <> ''"
    for task, name, text in connection.execute(sa.text(query)).all():
        if "change" not in (extra := json.loads(text)):  # It has not been read yet.
            continue
        view_id += 1
        if rows := _take_rows(extra, view_id):
            connection.execute(items.insert(), rows)
        extra |= {"views": [{"id": view_id, "agent": extra.pop("agent", "")}], "last_view": view_id}
        connection.execute(
            sa.text("UPDATE trigger_states SET extra = :extra WHERE task = :task AND name = :name"),
            {"task": task, "name": name, "extra": json.dumps(extra, separators=(",", ":"))},
        )
    if view_id:
        statement = sa.text("INSERT INTO settings (name, value) VALUES (:name, :value)")
        connection.execute(statement, {"name": "next_id:watch_views", "value": str(view_id + 1)})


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
