"""Rates remember their recent starts, a pause may have an end, and a task knows its longest completed run."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

INT = sa.BigInteger().with_variant(sa.Integer, "sqlite")
COMPLETED = 3


def upgrade() -> None:
    op.add_column("queue_states", sa.Column("until", INT, nullable=False, server_default="0"))
    op.create_table(
        "limit_starts",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, primary_key=True),
        sa.Column("at", INT, primary_key=True, autoincrement=False),
        sa.Column("count", INT, nullable=False),
    )
    _note_longest_runs()


def _note_longest_runs() -> None:
    """The default lease goes by them, so a task whose next run happens to be short must not forget its long ones."""
    connection = op.get_bind()
    query = sa.text(
        "SELECT name, extra, longest FROM task_states JOIN (SELECT task, max(finished_at - started_at) AS longest "
        f"FROM runs WHERE status = {COMPLETED} GROUP BY task) AS history ON task = name"
    )
    rows = [
        {"name": name, "extra": json.dumps(json.loads(extra or "{}") | {"longest_run": max(1, longest)})}
        for name, extra, longest in connection.execute(query)
    ]
    if rows:
        connection.execute(sa.text("UPDATE task_states SET extra = :extra WHERE name = :name"), rows)
