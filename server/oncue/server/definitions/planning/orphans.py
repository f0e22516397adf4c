"""Deletes the secrets and connections that an apply made from literals, once no definition uses them."""

from collections.abc import Generator, Iterator

from oncue.server.definitions.model import KINDS
from oncue.server.definitions.planning.missing import delete
from oncue.server.definitions.planning.proposal import Proposal
from oncue.server.names import bare_name
from oncue.v1.definition_service_pb2 import Change

PLACES = ("task/", "trigger/", "connection/")


def delete_orphans(proposal: Proposal) -> Iterator[None]:
    stored = proposal.new.stored["connection"]
    for project, name in (yield from _unused(proposal, "connection")):
        if (row := stored.get(name)) and row.project == project and name not in proposal.drafts["connection"]:
            delete(proposal, row)
    look_up, plan = proposal.options.secret, proposal.plan
    for project, name in (yield from _unused(proposal, "secret")):
        if look_up and look_up(project, name) is not None and (project, name) not in proposal.options.held_secrets:
            plan.spent_secrets.append((project, name))
            plan.changes.append(Change(kind="secret", name=name, action="deleted"))
        proposal.effort += 20
        yield
    if gone := {proposal.shown(row) for row in plan.deletes if row.kind == "connection"}:
        kept = [c for c in plan.changes if not (c.action == "missing" and c.kind == "connection" and c.name in gone)]
        plan.changes[:] = kept


def _is_generated(kind: str, name: str) -> bool:
    return (name if kind == "secret" else bare_name(name)).startswith(PLACES)


def _unused(proposal: Proposal, kind: str) -> Generator[None, None, list[tuple[str, str]]]:
    """The projects and names of what a changed or deleted definition used, and none uses now."""
    found: dict[tuple[str, str], None] = {}
    for batch in proposal.batches([*proposal.plan.writes, *proposal.plan.deletes]):
        for row in batch:
            if old := proposal.old.stored[row.kind].get(row.name):
                found |= {
                    (old.project, name): None for used, name in old.uses if used == kind and _is_generated(kind, name)
                }
        yield
    for user_kind in KINDS:
        for batch in proposal.batches(proposal.new.stored[user_kind].values() if found else ()):
            for row in batch:
                for used, name in row.uses:
                    if used == kind:
                        found.pop((row.project, name), None)
            proposal.effort += len(batch)
            yield
    return list(found)
