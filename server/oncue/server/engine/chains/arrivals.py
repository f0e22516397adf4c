"""The marks that the members of an `all` leave when they happen.

A member has one mark for its latest happening. A backfill's marks are kept apart, and count by their due time, so that
they neither stand in for tonight's nor push it out.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from oncue.server.engine.details import Details
from oncue.server.engine.memory import Mark
from oncue.server.engine.state import Trigger

MAX_PAST = 1000


def is_past(details: Details) -> bool:
    return "backfill" in details


def has_happened(member: Trigger, at: int) -> bool:
    """Inside the window that ends at `at`."""
    mark = member.marks.mark
    return bool(mark and member.parent and mark.at >= at - member.parent.definition.within)


def is_outdated(member: Trigger, due_at: int, details: Details) -> bool:
    """Whether this comes of a retry, and the member has happened for a later due time since."""
    mark = member.marks.mark
    return bool(mark and "as_of" in details and not is_past(details) and mark.due_at > due_at)


def displaced(member: Trigger, due_at: int, details: Details) -> Mark | None:
    """The mark that a new outcome takes the place of."""
    if is_past(details):
        return next((mark for mark in member.marks.past if mark.due_at == due_at), None)
    return None if is_outdated(member, due_at, details) else member.marks.mark


def put(member: Trigger, mark: Mark) -> None:
    if is_past(mark.details):
        others = [other for other in member.marks.past if other.due_at != mark.due_at]
        member.marks = replace(member.marks, past=(*others, mark)[-MAX_PAST:])
    else:
        member.marks = replace(member.marks, mark=mark)


def remove(member: Trigger, mark: Mark) -> None:
    if member.marks.mark is mark:
        member.marks = replace(member.marks, mark=None)
    else:
        member.marks = replace(member.marks, past=tuple(other for other in member.marks.past if other is not mark))


def partners(join: Trigger, new: Mark) -> dict[Trigger, Mark | None]:
    """For each member that is waited for, the mark that counts together with one that has just been put."""
    members = [member for member in join.members if member.enabled]
    if is_past(new.details):
        return {member: _nearest(join, _every_mark(member), new) for member in members}
    end = max(mark.at for member in members if (mark := member.marks.mark))
    return {
        member: member.marks.mark if has_happened(member, end) else _nearest(join, member.marks.past, new)
        for member in members
    }


def _every_mark(member: Trigger) -> list[Mark]:
    return [*member.marks.past, *filter(None, [member.marks.mark])]


def _nearest(join: Trigger, marks: Sequence[Mark], new: Mark) -> Mark | None:
    """As if all had happened when due: the last one before it, or else the first after."""
    if not marks:
        return None
    due_at = new.due_at
    near = [mark for mark in marks if abs(mark.due_at - due_at) <= join.definition.within]
    return min(near, key=lambda mark: (mark.due_at > due_at, abs(mark.due_at - due_at)), default=None)
