"""Tasks keep their revisions and shipped files, and a run names the revision that it executed."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

INT = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.add_column("runs", sa.Column("revision", INT, nullable=False, server_default="0"))
    texts = dict.fromkeys(("project", "action", "user", "label"), sa.Text)
    _table("revisions", 2, task=sa.Text, number=INT, at=INT, **texts, body=sa.LargeBinary)
    deleted = sa.text("action = 'deleted'")
    op.create_index("revisions_deleted", "revisions", ["project"], sqlite_where=deleted, postgresql_where=deleted)
    _table("shipped", 3, project=sa.Text, digest=sa.Text, position=INT, data=sa.LargeBinary)
    # History begins with each task as it is now. When that was applied is not known.
    op.execute(
        """INSERT INTO revisions (task, number, at, project, action, "user", label, body) """
        "SELECT name, version, 0, project, 'recorded', applied_by, '', body FROM definitions WHERE kind = 'task'"
    )


def _table(title: str, key_width: int, /, **kinds: Any) -> None:
    columns = (
        sa.Column(name, kind, primary_key=place < key_width, nullable=False, autoincrement=False)
        for place, (name, kind) in enumerate(kinds.items())
    )
    op.create_table(title, *columns)
