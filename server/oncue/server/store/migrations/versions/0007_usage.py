"""Runs record their CPU time and peak memory."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

INT = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    for name in ("cpu_micros", "peak_memory"):
        op.add_column("runs", sa.Column(name, INT, nullable=False, server_default="0"))
