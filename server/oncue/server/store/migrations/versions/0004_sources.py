"""A definition records the file that it came from, and whether it has been edited by hand since."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    number = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.add_column("definitions", sa.Column("source", sa.Text, nullable=False, server_default=""))
    op.add_column("definitions", sa.Column("edited", number, nullable=False, server_default="0"))
