"""Between a trigger and the fields of its form. Fields are named after the keys of a task file, and read as those."""

from collections.abc import Sequence
from typing import Any

import yaml

from oncue import taskfile
from oncue.server.api.console.forms import keys
from oncue.server.api.console.forms.form import Form
from oncue.server.errors import OverLimit, Refusal
from oncue.taskfile import TaskFileError, reader, tree
from oncue.taskfile.forms import form_of
from oncue.v1.dataset_pb2 import Condition
from oncue.v1.schedule_pb2 import Schedule
from oncue.v1.source_pb2 import Watch
from oncue.v1.trigger_pb2 import Trigger

# Parsing runs on the server.
MAX_YAML_BYTES = 256 << 10

DAYS = ("weekdays", "days", "months", "workdays", "calendar")
LIMITS = ("start", "expire", "max_runs", "timezone")
TIMED = (*DAYS, *LIMITS, "if_closed", "spread", "missed", "in_gap", "in_fold")
# For each choice of "Repeats", the keys that the form offers. The first three add `every`, from a count.
REPEATS = {
    "d": ("at", "from", "restart", *TIMED),
    "w": ("at", *TIMED),
    "mo": ("at", "restart", *TIMED),
    "interval": ("every", "at", "from", "between", "restart", *TIMED),
    "cron": ("cron", "calendar", "if_closed", "spread", "missed", "in_gap", "in_fold", *LIMITS),
    "once": ("once", "timezone", "missed"),
    "continuously": ("between", *DAYS, *LIMITS),
}
RARE = ("name", "description", "more", "restart", *(set(TIMED) - {"weekdays", "days", "months", "timezone"}))
UNITS = {"days": "d", "weeks": "w", "months": "mo"}
REQUIRED = {"interval": "every", "cron": "cron", "once": "once"}
NAMED = ("after", "after_failure", "shared")
SOURCES = tuple(field.name for field in Watch.DESCRIPTOR.oneofs_by_name["source"].fields)
# A source that is not named here goes by its key.
SOURCE_WORDS = {
    "file": "A file",
    "folder": "A folder",
    "program": "What a command prints",
    "sql": "A database",
    "http": "An HTTP reply",
    "json": "A JSON document",
    "xml": "An XML document",
    "feed": "An Atom or RSS feed",
    "odata": "An OData service",
    "dynamics": "Dynamics",
    "sharepoint": "A SharePoint list",
    "mailbox": "A mailbox",
    "ftp": "Files on an FTP server",
    "sftp": "Files on an SFTP server",
    "bucket": "An S3 bucket",
}
MEMBERS = {
    "after": "A task completes",
    "after_failure": "A task fails",
    "event": "An event is fired",
    "file": "A file changes",
    "folder": "A folder changes",
    "shared": "A shared trigger fires",
    "other": "As written in YAML",
}
SPARE_MEMBERS = 2
BLANK = {
    "kind": "schedule",
    "repeat": "d",
    "count": "1",
}


def bounded(text: str) -> bytes:
    if len(data := text.encode()) > MAX_YAML_BYTES:
        raise OverLimit("the console takes up to 256 KiB of YAML; use `oncue apply` for more")
    return data


def offering(key: str) -> str:
    """The choices of "Repeats" that have this key."""
    return " ".join(repeat for repeat, names in REPEATS.items() if key in names)


def uses_rare_fields(form: Form) -> bool:
    rare = (*RARE, *(f"watch.{key.name}" for key in watch_keys() if key.name != "every"))
    return any(map(form.text, rare)) or any(form.under("only.").values())


def read(form: Form, present: Trigger | None = None) -> Trigger:
    """Marks the fields at fault, and raises, if the form is no trigger. `present` is the one being edited."""
    kind, data = form["kind"], _given(form, ("name", "description", "enabled"))
    if kind == "schedule":
        data["schedule"] = _schedule(form)
        if condition := keys.read(form, condition_keys(), "if."):
            data["if"] = [condition | {"dataset": form.required("if.dataset")}]
    elif kind == "event":
        data["event"] = {"name": form.text("event")} if form.text("event") else {}
        if form["password"] or form.text("secret"):
            data["event"]["password"] = form["password"] or {"secret": form.text("secret")}
        data["event"] |= _given(form, ("signature",))
        if headers := form.text("headers").replace(",", " ").split():
            data["event"]["headers"] = headers
    elif kind in NAMED:
        data[kind] = form.required(kind)
    elif kind == "all":
        data |= {"all": _members(form)} | _given(form, ("within", "by"))
    elif kind == "watch":
        data["watch"] = _watch(form)
    if kind not in ("schedule", "shared", "other") and (only := _given(form, DAYS, "only.")):
        data["only"] = only
    trigger = Trigger()
    try:
        trigger = taskfile.from_data(Trigger, data)
    except TaskFileError as error:
        for fault in error.faults:
            steps = [step for step in fault.path if step != "schedule" and not step.isdigit()]
            form.errors.setdefault(".".join(steps[:2] if steps[:1] == ["if"] else steps), fault.message)
    if form.text("more"):
        trigger.MergeFrom(_from_yaml(form, "more"))
    form.check()
    # The form always says how often, but a schedule that left `every: 1d` unsaid goes on doing so.
    if (
        present is not None
        and _explicit(present) != present
        and trigger.schedule.every.days == 1
        and trigger.schedule.at
    ):
        trigger.schedule.ClearField("every")
    return present if present is not None and _explicit(present) == _explicit(trigger) else trigger


def fill(trigger: Trigger | None) -> dict[str, str]:
    """A trigger that the fields cannot hold exactly is shown as YAML, so that saving loses nothing."""
    if trigger is None:
        return dict(BLANK)
    fields = BLANK | _fields(trigger)
    try:
        if _explicit(read(Form(fields.items()))) == _explicit(trigger):
            return fields
    except Refusal:
        pass
    return BLANK | {"kind": "other", "more": _as_yaml(taskfile.to_data(trigger))}


def _schedule(form: Form) -> dict[str, Any]:
    repeat = form["repeat"] if form["repeat"] in REPEATS else "d"
    schedule = _given(form, REPEATS[repeat])
    if repeat in REQUIRED:
        form.required(REQUIRED[repeat])
    elif repeat == "continuously":
        schedule["continuously"] = "true"
    elif count := form.read("count", lambda text: taskfile.values.parse_int(text, 1, 100_000)):
        schedule["every"] = f"{count}{repeat}"
    else:
        form.required("count")
    return schedule


def _given(form: Form, names: tuple[str, ...], prefix: str = "") -> dict[str, Any]:
    return {key: form.text(prefix + key) for key in names if form.text(prefix + key)}


def _from_yaml(form: Form, field: str) -> Trigger:
    trigger, faults = Trigger(), list[taskfile.Fault]()
    try:
        trigger = reader.from_tree(Trigger, tree.load(bounded(form[field]), faults))
    except TaskFileError as error:
        faults += error.faults
    if faults:
        form.errors[field] = "; ".join(TaskFileError(faults, "YAML").errors[:5])
    return trigger


def source_choices() -> list[tuple[str, str]]:
    return [(source, SOURCE_WORDS.get(source, source)) for source in SOURCES]


def source_keys(source: str) -> list[keys.Key]:
    """Empty for a source that is written as one value, such as a program."""
    field = Watch.DESCRIPTOR.fields_by_name[source]
    return [] if form_of(field) or not field.message_type else list(keys.keys_of(field.message_type).values())


def condition_keys() -> list[keys.Key]:
    return [keys.keys_of(Condition.DESCRIPTOR)[name] for name in ("dataset", "things", "where")]


def watch_keys() -> list[keys.Key]:
    return [key for name, key in keys.keys_of(Watch.DESCRIPTOR).items() if name not in SOURCES]


def _watch(form: Form) -> dict[str, Any]:
    source = form["source"] if form["source"] in SOURCES else "file"
    own = source_keys(source)
    value = keys.read(form, own, f"watch.{source}.") if own else form.required(f"watch.{source}")
    if own and not value:
        form.required(f"watch.{source}.{own[0].name}")
    return {source: value} | keys.read(form, watch_keys(), "watch.")


def member_rows(form: Form) -> range:
    """Those that are filled, and some to spare."""
    filled = [name for name, text in form.under("member.").items() if name.isdecimal() and len(name) < 4 and text]
    return range(max(map(int, filled), default=0) + 1 + SPARE_MEMBERS)


def _members(form: Form) -> list[Any]:
    members: list[Any] = []
    for row in member_rows(form):
        kind = form[f"member.{row}.kind"] if form[f"member.{row}.kind"] in MEMBERS else "after"
        if form.text(f"member.{row}") and kind == "other":
            members.append(taskfile.to_data(_from_yaml(form, f"member.{row}")))
        elif text := form.text(f"member.{row}"):
            members.append(_member(kind, text))
    if not members:
        form.required("member.0")
    return members


def _member(kind: str, text: str) -> dict[str, Any]:
    return {"watch": {kind: text}} if kind in SOURCES else {kind: text}


def _member_fields(members: Sequence[Trigger]) -> dict[str, str]:
    fields: dict[str, str] = {}
    for row, member in enumerate(members):
        values = {name: getattr(member, name) for name in NAMED}
        values |= {"event": member.event.name, "file": member.watch.file.path, "folder": member.watch.folder.path}
        kind, text = next((pair for pair in values.items() if pair[1]), ("", ""))
        if not kind or taskfile.from_data(Trigger, _member(kind, text)) != member:
            kind, text = "other", _as_yaml(taskfile.to_data(member))
        fields |= {f"member.{row}.kind": kind, f"member.{row}": text}
    return fields


def _watch_fields(watch: Watch) -> dict[str, str]:
    source = watch.WhichOneof("source") or "file"
    own = keys.fill(getattr(watch, source), f"watch.{source}.") if source_keys(source) else {}
    return {"source": source} | keys.fill(watch, "watch.") | own


def _fields(trigger: Trigger) -> dict[str, str]:
    kind, data = trigger.WhichOneof("kind") or "other", taskfile.to_data(trigger)
    data = data if isinstance(data, dict) else {"shared": data}
    fields = {"kind": kind} | {f"only.{key}": value for key, value in data.pop("only", {}).items()}
    fields |= {key: data.pop(key) for key in ("name", "description", "enabled", "within", "by", *NAMED) if key in data}
    own = data.pop(kind, None)
    if kind == "schedule":
        fields |= own | _repeat_of(_explicit(trigger).schedule)
    elif kind == "event":
        fields |= {"event": trigger.event.name, "secret": trigger.event.password.secret}
        fields |= {"signature": trigger.event.signature.lower(), "headers": ", ".join(trigger.event.headers)}
    elif kind == "all":
        fields |= _member_fields(trigger.all.items)
    elif kind == "watch":
        fields |= _watch_fields(trigger.watch)
    if len(trigger.conditions) == 1:
        texts = keys.fill(trigger.conditions[0])
        if data["if"][0].keys() <= texts.keys() & {key.name for key in condition_keys()}:
            fields |= {f"if.{key}": texts[key] for key in data.pop("if")[0]}
    if data:
        fields["more"] = _as_yaml(data)
    return {key: ", ".join(map(str, it)) if isinstance(it, list) else str(it) for key, it in fields.items()}


def _repeat_of(schedule: Schedule) -> dict[str, str]:
    unit = schedule.every.WhichOneof("length")
    if unit in UNITS:
        return {"repeat": UNITS[unit], "count": str(getattr(schedule.every, unit)), "every": ""}
    if unit:
        return {"repeat": "interval"}
    return {"repeat": "cron" if schedule.cron else "once" if schedule.HasField("once") else "continuously"}


def _explicit(trigger: Trigger) -> Trigger:
    """With the `every: 1d` that a schedule may leave out."""
    copy, schedule = Trigger.FromString(trigger.SerializeToString()), trigger.schedule
    says_when = schedule.cron or schedule.continuously or schedule.HasField("once") or schedule.HasField("every")
    if trigger.HasField("schedule") and not says_when:
        copy.schedule.every.days = 1
    return copy


def _as_yaml(data: object) -> str:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=1000)
