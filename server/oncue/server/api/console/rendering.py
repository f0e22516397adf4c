"""The templates, and the words in which they show times and statuses."""

import hashlib
import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from google.protobuf.timestamp_pb2 import Timestamp
from markupsafe import Markup

from oncue.server.access import EDITOR
from oncue.server.access.callers import role_name
from oncue.server.api.console.forms import definition, groups, trigger, versions
from oncue.server.api.console.links import link, linked
from oncue.server.definitions.model import NO_FILE
from oncue.server.definitions.summaries import as_line
from oncue.server.engine.statuses import WORDS
from oncue.server.explain.sentences import capital
from oncue.server.names import DEFAULT_PROJECT, absolute_name, bare_name, full_name
from oncue.server.schedules import local_time, show_span, show_time, summarize
from oncue.server.times import SECOND
from oncue.v1.chain_service_pb2 import BackfillProgress, Chain, NotStarted
from oncue.v1.queue_pb2 import Queue
from oncue.v1.run_pb2 import Run
from oncue.v1.task_pb2 import ParamRules, Task
from oncue.v1.task_service_pb2 import TaskInfo

FOLDER = Path(__file__).parent
CHAIN_STATES = {
    Chain.Status.ValueType(status): name.removeprefix("STATUS_").lower()
    for name, status in Chain.Status.items()
    if status
}
NOUNS = {"trigger": "shared trigger", "triggers": "shared triggers"}  # where a kind's own name would mislead
QUEUE_STATES = {Queue.STATE_OPEN: "open", Queue.STATE_PAUSED: "paused", Queue.STATE_DISABLED: "disabled"}


def render(template: str, **values: Any) -> str:
    return _environment.get_template(template).render(values)


def compile_templates() -> None:
    """For a thread. Left to the first visit of each page, it would hold up firings for a fifth of a second."""
    for name in _environment.list_templates():
        _environment.get_template(name)


def full_name_of(subject: TaskInfo | Run | Chain | NotStarted | BackfillProgress) -> str:
    """Of a task, or of a run's task. Links and calls must use this, since projects can share a bare name."""
    name = subject.name if isinstance(subject, TaskInfo) else subject.task
    return name and full_name(subject.project or DEFAULT_PROJECT, name)


def task_state(task: TaskInfo) -> str:
    """The one word that matters most."""
    if not task.enabled:
        return "suspended" if task.suspended else "disabled"
    idle = "waiting" if task.waiting else "never run"
    if task.out_of_contact:
        return "out of contact"
    return "running" if task.running else "late" if task.late else task.last_status or idle


def run_state(run: Run) -> str:
    if run.approval.awaited:
        return "awaits approval"
    return "out of contact" if run.out_of_contact else WORDS[run.status]


def duration(run: Run, now: int) -> int:
    """Of its latest attempt, so far; 0 if there has been none."""
    ended = run.finished_at.ToMicroseconds() or (now if run.status == Run.STATUS_RUNNING else 0)
    return max(1000, ended - run.started_at.ToMicroseconds()) if ended and run.started_at.seconds else 0


def _relative(stamp: Timestamp, now: int) -> str:
    seconds = round((stamp.ToMicroseconds() - now) / SECOND)
    if abs(seconds) < 1:
        return "now"
    words = show_span(abs(seconds) * SECOND).split()
    # Hours and days keep their next unit, since "in 1 h" could be nearly two.
    span = " ".join(words[: 4 if words[1] in ("d", "h") and words[3:4] != ["s"] and int(words[0]) < 3 else 2])
    return f"in {span}" if seconds > 0 else f"{span} ago"


def _exact(stamp: Timestamp, zone_name: str, weekday: bool = False) -> str:
    micros = stamp.ToMicroseconds()
    return (f"{local_time(micros, zone_name):%a} " if weekday else "") + show_time(micros, zone_name)


def _clock(moment: Timestamp | int, zone_name: str, pattern: str = "%H:%M:%S") -> str:
    micros = moment if isinstance(moment, int) else moment.ToMicroseconds()
    return f"{local_time(micros, zone_name):{pattern}}"


def _lasted(chain: Chain, now: int) -> int:
    return max(1000, (chain.finished_at.ToMicroseconds() or now) - chain.created_at.ToMicroseconds())


def _prose(text: str) -> Markup:
    """The server's sentences put keys and commands between backticks."""
    parts = enumerate(re.split(r"`([^`]+)`", text))
    return Markup().join(Markup("<code>{}</code>").format(part) if place % 2 else part for place, part in parts)


def _param_type(rules: ParamRules) -> str:
    return ParamRules.Type.Name(rules.type).removeprefix("TYPE_").lower()


def _action(task: Task) -> str:
    """What a task does, in a line."""
    run, args = as_line(task.run), as_line(task.args)
    update = f"update {task.update.dataset}" if task.HasField("update") else ""
    return run or f"{task.script} {args}".strip() or task.call or update


@cache
def _static_version() -> str:
    files = sorted((FOLDER / "static").iterdir())
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:10]


def _asset(name: str) -> str:
    """Browsers keep these files for good, so the folder's address changes with its content."""
    return link("static", _static_version(), name)


_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(FOLDER / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals.update(
    link=link,
    COMPLETED=Run.STATUS_COMPLETED,
    CHAIN_STATES=CHAIN_STATES,
    EDITOR=EDITOR,
    NO_FILE=NO_FILE,
    absolute_name=absolute_name,
    bare_name=bare_name,
    asset=_asset,
    definition=definition,
    groups_of=groups.groups_of,
    NOUNS=NOUNS,
    SOURCE_WORDS=trigger.SOURCE_WORDS,
    versions=versions,
    QUEUE_STATES=QUEUE_STATES,
)
_environment.filters.update(
    status=WORDS.__getitem__,
    full_name=full_name_of,
    task_state=task_state,
    run_state=run_state,
    duration=duration,
    span=show_span,
    summarize=summarize,
    clock=_clock,
    lasted=_lasted,
    relative=_relative,
    exact=_exact,
    prose=_prose,
    linked=linked,
    action=_action,
    param_type=_param_type,
    role=role_name,
    commas="{:,}".format,
    opening=capital,
)
