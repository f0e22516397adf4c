"""Queries over shipped files, which each project stores once by their content."""

from collections.abc import Iterable
from itertools import islice

from sqlalchemy import Connection, func, select

from oncue.server.store.history import IDS_AT_ONCE
from oncue.server.store.tables import shipped


def content(connection: Connection, project: str, digest: str) -> bytes | None:
    query = select(shipped.c.data).where(shipped.c.project == project, shipped.c.digest == digest)
    pieces = connection.scalars(query.order_by(shipped.c.position)).all()
    return b"".join(pieces) if pieces else None


def sizes(connection: Connection, project: str, digests: Iterable[str]) -> dict[str, int]:
    """Of those that the project has."""
    found: dict[str, int] = {}
    query = select(shipped.c.digest, func.sum(func.length(shipped.c.data))).group_by(shipped.c.digest)
    rest = iter(digests)
    while some := list(islice(rest, IDS_AT_ONCE)):
        rows = connection.execute(query.where(shipped.c.project == project, shipped.c.digest.in_(some)))
        found |= {digest: int(size) for digest, size in rows}
    return found
