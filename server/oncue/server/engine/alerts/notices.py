"""Notifications that are due. Each is stored by the commit of its cause, and stays until the notifier settles it.

A message that comes too soon after the last of its kind is held, and whatever happens meanwhile is folded into it.
"""

from collections.abc import Collection, Iterable
from dataclasses import asdict

from msgspec.structs import replace

from oncue.server.engine.changes import Row
from oncue.server.engine.details import from_json, to_json
from oncue.server.engine.outboxes import Notice, Outbox
from oncue.server.engine.runs import lineage
from oncue.server.engine.state import Run, State, Task
from oncue.server.engine.statuses import COMPLETED, FAILED, LOST, how_it_ended
from oncue.server.times import MINUTE, SECOND

MAX_HOLD = 30 * MINUTE
MAX_WAITING = 50
MAX_TEXT = 1000
ASKED_FOR = {"manual": "by hand", "retry": "by a retry", "backfill": "by a backfill"}

# The least time before each message of a series. The last repeats, and a silence as long ends the series.
# The kinds are paced apart, so that neither routine messages nor a long outage hold back news of a change.
PACES = {
    "change": (*[0] * 4, 10 * SECOND, MINUTE, 4 * MINUTE, 15 * MINUTE, MAX_HOLD),
    "repeat": (*[0] * 2, 10 * SECOND, MINUTE, 4 * MINUTE, 15 * MINUTE, MAX_HOLD),
    "routine": (*[0] * 10, 10 * SECOND, MINUTE, 4 * MINUTE),
}


def run_ended(state: State, run: Run) -> None:
    task, details = run.task, run.details
    if not run.attempt or "dry_run" in details:
        return
    trouble, past = task.memory.trouble, lineage.is_past(run)
    paces: dict[str, str] = {}  # a receiver is told the first of these words that it asked for
    if run.status in (FAILED, LOST):
        paces["failed"] = "repeat" if trouble == "failed" else "change"
        if not past:
            _remember(state, task, "failed")
    elif run.status == COMPLETED:
        if trouble and not past and not task.late:
            paces["recovered"] = "change"
            _remember(state, task, "")
        paces["completed"] = "routine"
    # A report tells whether its own attempt printed. Of the others a restart leaves no word, so the notifier looks.
    if run.printed or (run.id < state.first_run_id and (run.status == LOST or run.attempt > 1)):
        paces["output"] = "routine"
    for secret, wanted in _receivers(task).items():
        if word := next((word for word in paces if word in wanted), None):
            title = details.get("title", run.title)
            notice = Notice(word, title, _outcome(run), run.finished_at, run.id, run.attempt)
            _post(state, task, secret, notice, paces[word])


def approval_awaited(state: State, run: Run) -> None:
    for secret, wanted in _receivers(run.task).items() if run.awaits_approval and not run.finished_at else ():
        if "approval" in wanted:
            text = f"Run {run.id} awaits approval: `oncue approve {run.id}`, or `oncue reject {run.id}`"
            _post(state, run.task, secret, Notice("approval", run.title, text, state.now, run.id), "routine")


def lost_contact(state: State, run: Run, text: str) -> None:
    task = state.tasks.get(run.task.definition.name, run.task)
    for secret, wanted in _receivers(task).items():
        if "failed" in wanted:
            _post(state, task, secret, Notice("unreachable", run.title, text, state.now, run.id, run.attempt), "change")


def became_late(state: State, task: Task) -> None:
    if task.definition.notify and not task.memory.trouble:
        _remember(state, task, "late")
    for secret, wanted in _receivers(task).items():
        if "late" in wanted:
            notice = Notice("late", task.definition.title, f"It became late: {task.late}", state.now)
            _post(state, task, secret, notice, "change")


def settle(state: State, outbox: Outbox, ended: Collection[Notice]) -> None:
    """Forgets notices that were delivered or given up."""
    outbox.waiting = [notice for notice in outbox.waiting if notice not in ended]
    for notice in ended:
        state.changes.delete("notices", (notice.id,))


def is_held(state: State, notice: Notice) -> bool:
    """A longer wait than any pace asks for means that the clock has gone back."""
    return 0 < notice.due - state.now <= MAX_HOLD


def outboxes_of(state: State, task: Task) -> list[Outbox | None]:
    """In the order of its `notify`."""
    definition = task.definition
    return [state.outboxes.get((definition.project, definition.name, secret)) for _, secret in definition.notify]


def restore(state: State, rows: Iterable[Row]) -> None:
    for _, _, text in sorted(rows):
        body = from_json(text)
        outbox = _outbox(state, *body.pop("outbox"))
        outbox.paces = body.pop("paces")
        outbox.waiting.append(Notice(**body))


def _receivers(task: Task) -> dict[str, Collection[str]]:
    wanted: dict[str, Collection[str]] = {}
    for words, secret in task.definition.notify:
        wanted[secret] = words.union(wanted.get(secret, ()))
    return wanted


def _remember(state: State, task: Task, trouble: str) -> None:
    if state.has_task(task):
        task.memory = replace(task.memory, trouble=trouble)


def _outcome(run: Run) -> str:
    if run.task.definition.action == "notify":
        return _occasion(run)
    place = f" on agent {run.agent}" if run.agent else ""
    attempts = f" after {run.attempt} attempts" if run.attempt > 1 else ""
    reason = f": {run.reason[:MAX_TEXT].rstrip('.')}" if run.reason else ""
    return f"Run {run.id} {how_it_ended(run.status)}{place}{attempts}{reason}"


def _occasion(run: Run) -> str:
    """A task that only notifies has no outcome to tell, but why it ran."""
    cause = ASKED_FOR.get(run.trigger, f'by the trigger "{run.trigger}"')
    parent = f" when run {run.details['parent']} ended" if "parent" in run.details and run.trigger != "retry" else ""
    params = ", ".join(f"{name}={text}" for name, text in run.params.items())
    given = f", with {params}" if params else ""
    return f"Run {run.id} was made {cause}{parent}{given[:MAX_TEXT]}"


def _outbox(state: State, project: str, task: str, secret: str) -> Outbox:
    key = project, task, secret
    return state.outboxes.get(key) or state.outboxes.setdefault(key, Outbox(*key))


def _post(state: State, task: Task, secret: str, notice: Notice, pace: str) -> None:
    outbox = _outbox(state, task.definition.project, task.definition.name, secret)
    waiting = outbox.waiting
    notice.due, notice.first_at, notice.counts = _next_turn(state, outbox, pace), notice.at, {notice.word: 1}
    if waiting and not waiting[-1].taken and (is_held(state, waiting[-1]) or len(waiting) >= MAX_WAITING):
        _fold(notice, waiting.pop())
    else:
        notice.id = state.next_id("notices")
    waiting.append(notice)
    state.posted[outbox] = None
    body = asdict(notice) | {"taken": False, "outbox": [outbox.project, outbox.task, secret], "paces": outbox.paces}
    state.changes.put("notices", (notice.id,), notice.first_at, to_json(body))


def _next_turn(state: State, outbox: Outbox, pace: str) -> int:
    gaps, now = PACES[pace], state.now
    sent, last = outbox.paces.get(pace, (0, 0))
    if 0 < last - now <= gaps[-1]:
        return last
    if abs(now - last) >= gaps[-1]:
        sent = 0
    due = max(now, last + gaps[min(sent, len(gaps) - 1)]) if sent else now
    outbox.paces[pace] = sent + 1, due
    return due


def _fold(notice: Notice, earlier: Notice) -> None:
    notice.id, notice.first_at, notice.due = earlier.id, earlier.first_at, min(notice.due, earlier.due)
    notice.counts = earlier.counts | {notice.word: earlier.counts.get(notice.word, 0) + 1}
    notice.last_trouble = earlier.text if earlier.word in ("failed", "late") else earlier.last_trouble
