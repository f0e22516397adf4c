"""Calls that store and return definitions."""

from collections.abc import Mapping, Sequence

from oncue.client.calls.base import Base, text_list
from oncue.client.errors import DefinitionsError
from oncue.client.results import Applied, Revision
from oncue.v1 import definition_service_pb2 as pb
from oncue.v1.definitions_pb2 import Definitions

_PART_BYTES = 1 << 20


class DefinitionCalls(Base):
    async def apply(
        self,
        definitions: Definitions,
        *,
        dry_run: bool = False,
        prune: bool = False,
        task_versions: Mapping[str, int] | None = None,
        owner: str = "",
        keep_edits: bool = False,
        source: str = "",
        label: str = "",
        apps: Sequence[str] = (),
        apps_only: bool = False,
    ) -> Applied:
        """Store definitions, all or nothing. Raises DefinitionsError with every problem that was found."""
        parts = [pb.ApplyRequest(definitions=part) for part in _split(definitions)]
        parts[0].MergeFrom(pb.ApplyRequest(dry_run=dry_run, prune=prune, task_versions=task_versions, owner=owner))
        parts[0].keep_edits, parts[0].source, parts[0].label = keep_edits, source, label
        parts[0].MergeFrom(pb.ApplyRequest(apps=text_list(apps), apps_only=apps_only))
        whole = pb.ApplyResponse()
        async for part in self._transport.stream("DefinitionService/Apply", parts, pb.ApplyResponse):
            whole.problems.extend(part.problems)
            whole.changes.extend(part.changes)
            whole.unchanged += part.unchanged
            whole.unlisted += part.unlisted
        if not all(problem.warning for problem in whole.problems):
            raise DefinitionsError(whole.problems)
        return Applied(whole)

    async def export(self, *, project: str = "", tasks: Sequence[str] = (), revision: int = 0) -> Definitions:
        """A project's definitions, or only the named tasks; or with `revision`, one task as it was."""
        whole = Definitions()
        request = pb.ExportRequest(project=project, tasks=text_list(tasks), revision=revision)
        async for part in self._transport.stream("DefinitionService/Export", request, Definitions):
            whole.MergeFrom(part)
        return whole

    async def revisions(self, task: str, *, limit: int | None = 20) -> list[Revision]:
        """A task's revisions, newest first, each with its differences from the one before."""
        request, name = pb.ListRevisionsRequest(task=task), "DefinitionService/ListRevisions"
        return list(map(Revision, await self._pages(name, request, pb.ListRevisionsResponse, "revisions", limit)))

    async def delete(self, kind: str, names: str | Sequence[str]) -> None:
        """Delete a task, queue, trigger, connection, dataset or calendar that nothing refers to."""
        request = pb.DeleteRequest(kind=kind, names=text_list(names))
        await self._call("DefinitionService/Delete", request, pb.DeleteResponse)


def _split(definitions: Definitions) -> list[Definitions]:
    if definitions.ByteSize() <= _PART_BYTES:
        return [definitions]
    fields = definitions.ListFields()
    parts = [Definitions(**{field.name: value for field, value in fields if not field.is_repeated})]
    size = 0
    for field, items in fields:
        for item in items if field.is_repeated else ():
            if size > _PART_BYTES:
                parts.append(Definitions())
                size = 0
            getattr(parts[-1], field.name).append(item)
            size += item.ByteSize()
    return parts
