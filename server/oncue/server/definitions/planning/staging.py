"""Enters a file's definitions among the stored ones, where they can find each other by name."""

from collections.abc import Iterator
from dataclasses import replace

from oncue.server.definitions.model import NO_FILE, Stored, key_of
from oncue.server.definitions.planning.changes import differing_keys
from oncue.server.definitions.planning.drafts import Draft, TooLarge, drafts
from oncue.server.definitions.planning.proposal import Proposal
from oncue.server.definitions.planning.references import ForeignNames
from oncue.server.definitions.validation.names import quote
from oncue.v1.definition_service_pb2 import Change
from oncue.v1.definitions_pb2 import Definitions

MAX_FOLDED_BYTES = 64 * 1024 * 1024


def stage(proposal: Proposal, definitions: Definitions) -> Iterator[None]:
    timezone, scope = definitions.timezone, proposal.scope
    if timezone and not scope.zone(("timezone",), timezone):
        proposal.report(*scope.findings[-1])
        timezone = ""
    size = 0
    for draft in drafts(definitions, timezone, ForeignNames(proposal.stored_now, definitions, proposal.options)):
        size += len(draft.body) + sum(map(len, (draft.secrets or {}).values()))
        if size > MAX_FOLDED_BYTES:
            raise TooLarge(
                ("defaults",), "with `defaults` written out in each task, the file is over the limit of 64 MiB"
            )
        _enter(proposal, draft)
        proposal.effort += 25 + len(draft.body) // 4
        yield


def _enter(proposal: Proposal, draft: Draft) -> None:
    kind, project, owner = draft.kind, proposal.project, proposal.options.owner
    name = key_of(kind, project, draft.name)
    for path, message in draft.errors or ():
        proposal.report(draft.locate(path), message)
    if name in proposal.drafts[kind]:
        proposal.report(draft.locate(()), f"the {kind} {quote(draft.name)} is defined twice")
        return
    proposal.drafts[kind][name] = draft
    old = proposal.old.stored[kind].get(name)
    by_hand = proposal.options.partial
    source = (old.source if old else NO_FILE) if by_hand else proposal.options.source
    new_secrets = _stage_secrets(proposal, draft)
    if old and old.project != project:
        _move_queue(proposal, old, draft)
    elif kind == "queue" and name not in proposal.old.queues:
        _check_new_queue(proposal, draft)
    elif old and not (old.suspended or new_secrets or differing_keys(old, draft.body)):
        marked = replace(old, owner=owner or old.owner, source=source or old.source, edited=old.edited and by_hand)
        if marked != old:
            proposal.write(marked)
        return
    if old and not old.suspended:
        owner = owner or old.owner
    version = 1 + (old.version if old else proposal.options.deleted_revisions.get(name, 0) if kind == "task" else 0)
    proposal.write(
        Stored(kind, name, project, version, proposal.author.user, owner, False, draft.body, source, by_hand)
    )
    draft.edited = True
    if old and kind not in ("task", "queue"):
        proposal.moved.add((kind, name))


def _check_new_queue(proposal: Proposal, draft: Draft) -> None:
    """Whoever defines a queue can run commands on the machines that serve it."""
    if not proposal.author.is_admin and proposal.options.is_served(draft.name):
        message = f"an agent or its token is waiting for the queue {quote(draft.name)}, so only an admin may define it"
        proposal.report(draft.locate(()), message)


def _move_queue(proposal: Proposal, old: Stored, draft: Draft) -> None:
    """A queue follows the file that owns it to another project. Nothing else may take over its name."""
    author, owner = proposal.author, proposal.options.owner
    if owner and old.owner == owner and author.edits(old.project):
        proposal.moved.add((old.kind, old.name))
    else:
        whose = f"the project {quote(old.project)}" if author.views(old.project) else "another project"
        proposal.report(
            draft.locate(()), f"the {old.kind} {quote(old.name)} belongs to {whose}; queues are server-wide"
        )


def _stage_secrets(proposal: Proposal, draft: Draft) -> bool:
    """Says whether any of its literals differs from the stored secret."""
    look_up, changed = proposal.options.secret, False
    for name, value in (draft.secrets or {}).items():
        proposal.scope.made_secrets.add(name)
        proposal.effort += 20
        stored = look_up(proposal.project, name) if look_up else None
        if stored is not None and not proposal.options.compares_secrets:
            proposal.report(
                (), "credentials that are written in the file were not compared; that needs an editor", True
            )
        elif stored != value:
            changed = True
            proposal.plan.secrets[name] = value
            action = "added" if stored is None else "changed"
            proposal.plan.changes.append(Change(kind="secret", name=name, action=action))
    return changed
