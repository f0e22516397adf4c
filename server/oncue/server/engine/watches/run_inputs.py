"""What a run is told about the changes that made it. It reaches back to the last completed run, leaving no gap."""

from collections.abc import Iterator

from msgspec.structs import replace

from oncue.server.engine.state import Run, State, Trigger


def attach(state: State, run: Run) -> None:
    """Done as the run starts, because an earlier run may have completed while it waited."""
    if "previous" in run.details and (run.attempt > 1 or run.trigger == "retry"):
        return
    previous, lists_files, files = "", False, set[str]()
    for trigger, change, _ in _causes(run):
        previous = trigger.seen.done
        lists_files |= trigger.seen.files is not None
        files.update(path for path, owed_since in trigger.seen.owed.items() if owed_since <= change)
    state.amend(run, {"previous": previous})
    if lists_files:
        state.amend(run, {"attachments": sorted({*run.details.get("attachments", ()), "files"})})
        state.changes.put("attachments", (run.id, "files"), "".join(f"{path}\n" for path in sorted(files)).encode())


def settle(state: State, run: Run) -> None:
    """Marks the changes of a completed run as dealt with."""
    for trigger, change, value in _causes(run):
        if change > trigger.seen.done_change:
            owed = {path: since for path, since in trigger.seen.owed.items() if since > change}
            trigger.seen = replace(trigger.seen, done=value, done_change=change, owed=owed)


def _causes(run: Run) -> Iterator[tuple[Trigger, int, str]]:
    triggers = {trigger.definition.name: trigger for trigger in run.task.every_trigger()}
    for name, change, value in run.details["watches"]:
        if name in triggers:
            yield triggers[name], change, value
