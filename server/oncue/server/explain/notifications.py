"""Where a task's notifications stand."""

from oncue.server.engine.alerts import notices
from oncue.server.engine.outboxes import Outbox
from oncue.server.engine.state import State, Task
from oncue.server.explain.sentences import capital
from oncue.server.schedules import show_time


def failure(outbox: Outbox) -> str:
    return f'a notification to the address in secret "{outbox.secret}" failed: {outbox.problem}'


def standing(state: State, task: Task) -> list[str]:
    """What `why` says about a task's notifications."""
    said = []
    for outbox in filter(None, dict.fromkeys(notices.outboxes_of(state, task))):
        if outbox.problem:
            left = f" It is tried again; {len(outbox.waiting):,} waiting." if outbox.waiting else ""
            said.append(f"{capital(failure(outbox))}.{left}")
        elif outbox.waiting and notices.is_held(state, last := outbox.waiting[-1]):
            until = show_time(last.due, task.definition.timezone)
            said.append(f"A notification is held until {until}, so as not to flood its receiver.")
        elif outbox.waiting:
            doing = "is being sent" if outbox.waiting[0].taken else "waits its turn, and may go with other tasks'"
            said.append(f'A notification to the address in secret "{outbox.secret}" {doing}.')
    return said
