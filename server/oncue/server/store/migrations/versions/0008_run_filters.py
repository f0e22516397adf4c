"""Indexes for listing runs by agent and by parameter. The server fills `run_params` in the background."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

INT = sa.BigInteger().with_variant(sa.Integer, "sqlite")
FINISHED = sa.text("finished_at <> 0")


def upgrade() -> None:
    op.create_index("runs_by_agent", "runs", ["agent", "id"], sqlite_where=FINISHED, postgresql_where=FINISHED)
    columns = (sa.Column(name, INT, primary_key=True, autoincrement=False) for name in ("run_id", "digest"))
    op.create_table("run_params", *columns)
    op.create_index("run_params_by_digest", "run_params", ["digest", "run_id"])
