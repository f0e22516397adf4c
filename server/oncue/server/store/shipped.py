"""Queries over shipped files, which each project stores once by their content."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice

from sqlalchemy import Connection, delete, func, select

from oncue.server.store.history import IDS_AT_ONCE
from oncue.server.store.tables import revisions, shipped
from oncue.taskfile.repository.manifests import DIGEST, FILES_A_FETCH, MAX_TASK_BYTES
from oncue.v1.task_pb2 import Manifest, Task


def content(connection: Connection, project: str, digest: str) -> bytes | None:
    query = select(shipped.c.data).where(shipped.c.project == project, shipped.c.digest == digest)
    pieces = connection.scalars(query.order_by(shipped.c.position)).all()
    return b"".join(pieces) if pieces else None


def joined(connection: Connection, project: str, digests: Sequence[str]) -> bytes | None:
    """Their contents, one after another. None if one is missing, or they are more than any task could ship."""
    if len(digests) > FILES_A_FETCH or not all(map(DIGEST.fullmatch, digests)):
        return None
    known = sizes(connection, project, digests)
    if len(known) < len(digests) or sum(known.values()) > MAX_TASK_BYTES:
        return None
    pieces: dict[str, list[bytes]] = {digest: [] for digest in digests}
    query = select(shipped.c.digest, shipped.c.data).where(shipped.c.project == project, shipped.c.digest.in_(digests))
    for digest, data in connection.execute(query.order_by(shipped.c.digest, shipped.c.position)):
        pieces[digest].append(data)
    return b"".join(chain.from_iterable(pieces.values()))


def sizes(connection: Connection, project: str, digests: Iterable[str]) -> dict[str, int]:
    """Of those that the project has."""
    found: dict[str, int] = {}
    query = select(shipped.c.digest, func.sum(func.length(shipped.c.data))).group_by(shipped.c.digest)
    rest = iter(digests)
    while some := list(islice(rest, IDS_AT_ONCE)):
        rows = connection.execute(query.where(shipped.c.project == project, shipped.c.digest.in_(some)))
        found |= {digest: int(size) for digest, size in rows}
    return found


def projects(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(shipped.c.project).distinct()).all()


def unused(connection: Connection, project: str) -> dict[str, int]:
    """The size of each content that no revision ships."""
    bodies = connection.scalars(select(revisions.c.body).where(revisions.c.project == project))
    manifests = {Task.FromString(body).ship.digest for body in bodies}
    stored = set(connection.scalars(select(shipped.c.digest).where(shipped.c.project == project))) - manifests
    for digest in manifests:
        stored -= {file.digest for file in Manifest.FromString(content(connection, project, digest) or b"").files}
    return sizes(connection, project, stored)


def remove(connection: Connection, project: str, digests: Sequence[str]) -> None:
    connection.execute(delete(shipped).where(shipped.c.project == project, shipped.c.digest.in_(digests)))
