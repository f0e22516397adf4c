"""The wording of notifications."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import chain, islice
from typing import NamedTuple

from sqlalchemy import Connection

from oncue.server.engine.outboxes import Notice, Outbox
from oncue.server.engine.state import State
from oncue.server.engine.statuses import COMPLETED
from oncue.server.explain.sentences import printable
from oncue.server.names import bare_name
from oncue.server.notify.digests import Message
from oncue.server.schedules import show_time
from oncue.server.store import history

OUTPUT_BYTES = 2 * 1024
OUTPUT_BYTES_IF_ASKED = 16 * 1024
MAX_TITLE_LENGTH = 150
MAX_TASKS_IN_FULL = 10
MAX_TASKS_NAMED = 100
# The gravest first.
VERBS = {
    "failed": "failed",
    "unreachable": "lost contact with an agent",
    "late": "became late",
    "recovered": "recovered",
    "completed": "completed",
    "output": "printed output",
    "approval": "awaits approval",
}
# Colours, and the control characters other than tab and line feed.
CONTROLS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Wording(NamedTuple):
    word: str
    title: str
    text: str
    tail: str  # a service that takes only short messages gets less of it


def compose(state: State, message: Message, outputs: Mapping[Notice, str], console_url: str) -> Wording:
    if _is_digest(message):
        return _digest(state, message, outputs, console_url)
    ((outbox, (notice,)),) = message.items()
    return Wording(notice.word, *_single(state, outbox, notice, console_url), outputs[notice])


def with_outputs(message: Message, first_run_id: int, connection: Connection) -> tuple[Message, dict[Notice, str]]:
    """What is left to tell, and the output of each notice that will be told in full."""
    left = {
        outbox: [notice for notice in its if notice.run_id >= first_run_id or not _was_silent(notice, connection)]
        for outbox, its in message.items()
    }
    told = {outbox: its for outbox, its in left.items() if its}
    outputs = {}
    for _, notice in _in_full(told):
        size = OUTPUT_BYTES_IF_ASKED if notice.word == "output" and not _is_digest(told) else OUTPUT_BYTES
        outputs[notice] = _output(notice, size, connection)
    return told, outputs


def _is_digest(message: Message) -> bool:
    return sum(map(len, message.values())) > 1


def _by_word(message: Message) -> dict[str, list[Outbox]]:
    """Each task under what happened to it last."""
    groups = {word: [outbox for outbox, its in message.items() if its[-1].word == word] for word in VERBS}
    return {word: outboxes for word, outboxes in groups.items() if outboxes}


def _in_full(message: Message) -> list[tuple[Outbox, Notice]]:
    gravest_first = chain.from_iterable(_by_word(message).values())
    return [(outbox, message[outbox][-1]) for outbox in islice(gravest_first, MAX_TASKS_IN_FULL)]


def _digest(state: State, message: Message, outputs: Mapping[Notice, str], console_url: str) -> Wording:
    groups, everything = _by_word(message), list(chain.from_iterable(message.values()))
    headings = {word: f"{_tasks(len(outboxes))} {VERBS[word]}" for word, outboxes in groups.items()}
    counts = Counter[str]()
    for notice in everything:
        counts.update(notice.counts)
    since = show_time(min(notice.first_at for notice in everything), state.catalog.timezone)
    lines = [f"This message gathers several. Since {since}, tasks {_counted(counts)}."]
    for word, outboxes in groups.items():
        names = [_mention(outbox, message[outbox]) for outbox in outboxes[:MAX_TASKS_NAMED]]
        rest = f", and {len(outboxes) - MAX_TASKS_NAMED:,} more" if len(outboxes) > MAX_TASKS_NAMED else ""
        lines.append(f"{headings[word]}: {', '.join(names)}{rest}.")
    lines.append("More: oncue tasks --state failing, oncue why TASK, oncue logs RUN")
    details = [(*_single(state, outbox, notice, console_url), outputs[notice]) for outbox, notice in _in_full(message)]
    tail = "\n\n".join(f"--- {title}\n{text}\n{output}".rstrip() for title, text, output in details)
    return Wording(next(iter(groups)), ", ".join(headings.values()), "\n\n".join(lines), tail)


def _mention(outbox: Outbox, its: list[Notice]) -> str:
    last, earlier = its[-1], sum(sum(notice.counts.values()) for notice in its) - 1
    facts = ", and ".join([f"run {last.run_id}"] * bool(last.run_id) + [f"{earlier:,} earlier"] * bool(earlier))
    name = outbox.task or printable(last.title)[:MAX_TITLE_LENGTH]
    return f"{name} ({facts})" if facts else name


def _single(state: State, outbox: Outbox, notice: Notice, console_url: str) -> tuple[str, str]:
    """The title, and the text that goes before the output."""
    task = state.tasks.get(outbox.task)
    timezone = task.definition.timezone if task else state.catalog.timezone
    only_notifies = task and task.definition.action == "notify" and notice.word == "completed"
    title = printable(notice.title)[:MAX_TITLE_LENGTH] + ("" if only_notifies else f" {VERBS[notice.word]}")
    lines = [f"{notice.text}.", f"Time: {show_time(notice.at, timezone)}"]
    if outbox.task:
        lines.append(f"Task: {bare_name(outbox.task)}, of project {outbox.project}")
    if task and (description := task.definition.message().description):
        lines.insert(0, description)
    if (total := sum(notice.counts.values())) > 1:
        title += f" (and {total - 1:,} earlier)"
        lines.append(f"Since {show_time(notice.first_at, timezone)} it {_counted(notice.counts)}. This is the latest.")
    if notice.word in ("failed", "unreachable", "late"):
        if task and task.last.status == COMPLETED and task.last.success_at > notice.at:
            lines.append(f"Run {task.last.id} has completed since, at {show_time(task.last.success_at, timezone)}.")
        lines.append(f"More: oncue why {notice.run_id or outbox.task}")
    elif notice.word == "approval":
        lines.append(f"In the console: {console_url}/runs/{notice.run_id}")
    elif notice.last_trouble:
        lines.append(f"The last trouble: {notice.last_trouble}.")
    return title, CONTROLS.sub("", "\n".join(lines))


def _end_of_output(notice: Notice, size: int, connection: Connection) -> bytes:
    """That of the last attempt that printed."""
    for attempt in range(notice.attempt, 0, -1):
        if (end := history.output_end(connection, notice.run_id, attempt, size)) or notice.word != "output":
            return end
    return b""


def _was_silent(notice: Notice, connection: Connection) -> bool:
    """After a restart, a run may only have been presumed to have printed."""
    if notice.counts != {"output": 1} or _end_of_output(notice, 1, connection):
        return False
    return bool(history.runs_by_id(connection, [notice.run_id]))


def _output(notice: Notice, size: int, connection: Connection) -> str:
    end = _end_of_output(notice, size + 1, connection)
    heading = f"The end of the output (all of it: oncue logs {notice.run_id}):" if len(end) > size else "Output:"
    return f"{heading}\n{CONTROLS.sub('', end[-size:].decode(errors='replace'))}" if end else ""


def subject(outboxes: list[Outbox]) -> str:
    """For the log."""
    first = f"task {outboxes[0].task}" if outboxes[0].task else "a one-off run"
    return f"{first} and {len(outboxes) - 1:,} more" if len(outboxes) > 1 else first


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{VERBS[word]} {_times(count)}" for word, count in counts.items())


def _tasks(count: int) -> str:
    return "1 task" if count == 1 else f"{count:,} tasks"


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"
