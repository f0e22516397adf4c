"""Checks and stores the files that come with definitions, and says which of them a change touches."""

from collections.abc import Iterator, Mapping, MutableSequence
from functools import partial
from itertools import groupby

from sqlalchemy import Connection

from oncue.server.definitions import Plan
from oncue.server.definitions.differences import limited
from oncue.server.errors import Invalid
from oncue.server.names import bare_name
from oncue.server.runtime.core import Core
from oncue.server.store import shipped
from oncue.taskfile.repository.manifests import PIECE_BYTES, digest_of, read_manifest
from oncue.v1.definition_service_pb2 import Difference
from oncue.v1.definitions_pb2 import Definitions
from oncue.v1.task_pb2 import Manifest
from oncue.v1.values_pb2 import Problem

BYTES_IN_A_COMMIT = 2 << 20  # or one file, if that is larger


async def check(core: Core, plan: Plan, definitions: Definitions) -> dict[str, bytes]:
    """Adds any problem to the plan. Returns, by digest, the content that its tasks need and the store lacks."""
    before, tasks = core.state.catalog.tasks, {}
    for task in plan.revision.tasks:
        if task.ship and not (task.name in before and before[task.name].ship == task.ship):
            tasks[task.ship] = bare_name(task.name)
    if not tasks and not any(each.key == "ship.digest" for change in plan.changes for each in change.differences):
        return {}
    await core.sync()
    return await core.read(partial(_check, plan=plan, definitions=definitions, tasks=tasks))


def _check(connection: Connection, plan: Plan, definitions: Definitions, tasks: Mapping[str, str]) -> dict[str, bytes]:
    sent: dict[str, bytes] = {}
    lacking: dict[str, bytes] = {}
    for digest, pieces in groupby(definitions.shipped, lambda piece: piece.digest):
        sent[digest] = b"".join(piece.data for piece in pieces)
        if digest_of(sent[digest]) != digest:
            raise Invalid("a shipped file does not match its digest")
    for digest, task in tasks.items():
        try:
            files = _manifest(connection, plan.project, sent, digest).files
            stored = shipped.sizes(connection, plan.project, {digest, *(file.digest for file in files)})
            for file in files:
                if file.size != (len(sent[file.digest]) if file.digest in sent else stored.get(file.digest)):
                    raise ValueError(f"the shipped file {file.path} was not sent")
            # The manifest comes last, so that one which is stored has all its files.
            lacking |= {each: sent[each] for each in (*(file.digest for file in files), digest) if each not in stored}
        except ValueError as error:
            plan.problems.append(Problem(path=["tasks", task, "ship"], message=str(error)))
    for change in [] if plan.failed else plan.changes:
        name_files(connection, plan.project, change.differences, sent)
    return lacking


async def store(core: Core, project: str, content: Mapping[str, bytes]) -> None:
    """In commits of their own, so that runs are not held up. Until a definition names them, they do no harm."""
    size = 0
    for digest, data in content.items():
        with core.command():
            for position, start in enumerate(range(0, len(data) or 1, PIECE_BYTES)):
                core.changes.put("shipped", (project, digest, position), data[start : start + PIECE_BYTES])
        if (size := size + len(data) + 1000) >= BYTES_IN_A_COMMIT:
            await core.commit()
            size = 0


def name_files(
    connection: Connection, project: str, differences: MutableSequence[Difference], sent: Mapping[str, bytes]
) -> None:
    """Replaces a difference of `ship` with one for each file. Their content stays hidden, as it is from an export."""
    for place, each in enumerate(differences):
        if each.key == "ship.digest":
            old, new = (
                _manifest(connection, project, sent, one) if one else Manifest() for one in (each.old, each.new)
            )
            del differences[place]
            differences.extend(limited(_file_differences(old, new)))
            return


def _file_differences(old: Manifest, new: Manifest) -> Iterator[Difference]:
    before, after = ({file.path: _describe(file) for file in each.files} for each in (old, new))
    for path in sorted(before | after):
        if before.get(path) != after.get(path):
            yield Difference(key=f"ship.{path}", old=before.get(path), new=after.get(path))


def _describe(file: Manifest.File) -> str:
    return f"{file.digest[:8]} ({file.size:,} bytes{', executable' * file.executable})"


def _manifest(connection: Connection, project: str, sent: Mapping[str, bytes], digest: str) -> Manifest:
    data = sent.get(digest) or shipped.content(connection, project, digest)
    if data is None:
        raise ValueError("this project has no shipped files with that digest; apply the file that names them by path")
    return read_manifest(data)
