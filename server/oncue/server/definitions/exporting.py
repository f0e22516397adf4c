"""Gives stored definitions back as a task file, in parts."""

from collections.abc import Callable, Iterable, Iterator

from oncue.server.definitions.model import KINDS, Catalog, Stored
from oncue.server.definitions.switches import Switches, write_into
from oncue.v1 import definitions_pb2

PART_BYTES = 256 * 1024


def export(
    catalog: Catalog, project: str, tasks: Iterable[str] = (), switches: Callable[[str], Switches] = lambda _: {}
) -> Iterator[definitions_pb2.Definitions]:
    """The named tasks, or else the whole project but for suspended tasks, which applying the export would resume."""
    rows: Iterable[Stored] = [catalog.stored["task"][name] for name in dict.fromkeys(tasks)] or (
        row
        for kind in KINDS
        for name in sorted(catalog.stored[kind])
        if (row := catalog.stored[kind][name]).project == project and not row.suspended
    )
    part, size = definitions_pb2.Definitions(project=project), 0
    for row in rows:
        if size >= PART_BYTES:
            yield part
            part, size = definitions_pb2.Definitions(project=project), 0
        message = getattr(part, f"{row.kind}s").add()
        message.MergeFromString(row.body)
        if row.kind == "task" and (switched := switches(row.name)):
            write_into(message, switched, catalog.tasks[row.name])
        size += len(row.body)
    yield part
