"""Refuses tasks that start, or need, each other in a circle."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from oncue.server.definitions.model import TaskDef
from oncue.server.definitions.planning.proposal import Proposal
from oncue.server.names import relative_name

MAX_SHOWN = 12


def refuse_loops(proposal: Proposal) -> Iterator[None]:
    """What was stored had no loop, so a new one passes through a task that has changed."""
    tasks = proposal.new.tasks
    for key, edges in (("triggers", _upstream), ("needs", _needed)):
        for loop in _search(tasks, proposal.touched, edges):
            proposal.effort += 2
            yield
            if not loop:
                continue
            draft = next(filter(None, map(proposal.drafts["task"].get, loop)), None)
            names = [
                relative_name(proposal.project, name) if proposal.author.views(tasks[name].project) else "(hidden)"
                for name in loop
            ]
            if key == "needs":
                said = f"these tasks need each other, so none could run: {_show(names, ' needs ')}"
            else:
                # The search goes upstream, and runs go the other way.
                said = f"these tasks would start each other in a loop: {_show([names[0], *names[:0:-1]], ' -> ')}"
            proposal.report(draft.locate((key,)) if draft else (), said)


def _upstream(task: TaskDef) -> Iterator[str]:
    """The tasks whose end can start this one with no help from outside, such as an event in the same `all`."""
    for trigger in task.triggers:
        if trigger.upstream:
            yield trigger.upstream
        elif all(member.upstream or not member.enabled for member in trigger.members):
            yield from (member.upstream for member in trigger.members if member.upstream)


def _needed(task: TaskDef) -> Iterator[str]:
    return iter(task.needs)


def _search(
    tasks: Mapping[str, TaskDef], starts: Iterable[str], edges: Callable[[TaskDef], Iterator[str]]
) -> Iterator[list[str] | None]:
    """Yields loops that share no task, and None at each step. It does not recurse, as a chain may be very long."""
    done: set[str] = set()
    trail: list[tuple[str, Iterator[str]]] = [("", iter(starts))]
    depths: dict[str, int] = {}
    reported = 0  # the trail up to here is in a loop already shown
    while trail:
        name = next(trail[-1][1], None)
        if name is None:
            left = trail.pop()[0]
            depths.pop(left, None)
            done.add(left)
            reported = min(reported, len(trail))
        elif name in depths:
            if depths[name] >= reported:
                reported = len(trail)
                yield [member for member, _ in trail[depths[name] :]]
        elif name not in done and name in tasks and not tasks[name].suspended:
            depths[name] = len(trail)
            trail.append((name, edges(tasks[name])))
            yield None


def _show(loop: list[str], link: str) -> str:
    if len(loop) > MAX_SHOWN:
        loop = [*loop[: MAX_SHOWN - 1], f"({len(loop) - MAX_SHOWN:,} more)", loop[-1]]
    return link.join([*loop, loop[0]])
