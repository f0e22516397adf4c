"""Between a task and the fields of its form. What the form does not show is left as it is."""

from google.protobuf.message import Message

from oncue import taskfile
from oncue.server.api.console.forms import keys
from oncue.server.api.console.forms.form import Form
from oncue.taskfile import TaskFileError
from oncue.v1.task_pb2 import Task

ACTIONS = {"run": ("run",), "script": ("script", "args"), "call": ("call",)}
ACTION_KEYS = {name for names in ACTIONS.values() for name in names}
COMMON = ("title", "queue", "timeout", "retries", "timezone", "needs")
GROUPS = {"each": "One part for each item", "approval": "Approval", "image": "Container", "expect": "When it is late"}
# Switching is done with a button, and the name is asked for only once.
NOT_OFFERED = ("name", "enabled", "renamed_from", "ship", "from_app")


def offered(present: Task) -> dict[str, keys.Key]:
    texts = keys.fill(present)
    return {
        name: key for name, key in keys.keys_of(Task.DESCRIPTOR).items() if name in texts and name not in NOT_OFFERED
    }


def actions(present: Task) -> list[str]:
    """Those to choose from: none if the task's own is one that the form cannot show."""
    own = present.WhichOneof("action") or ""
    fits = not present.name or (own in ACTIONS and set(ACTIONS[own]) <= offered(present).keys())
    return list(ACTIONS) if fits else []


def rare(present: Task) -> list[keys.Key]:
    return [key for name, key in offered(present).items() if name not in COMMON and name not in ACTION_KEYS]


def groups(present: Task) -> dict[str, list[keys.Key]]:
    """The keys under each of GROUPS, if the form can show all that is written there."""
    found = {}
    for name in GROUPS:
        message = getattr(present, name)
        known, texts = keys.keys_of(message.DESCRIPTOR), keys.fill(message)
        shown = {key.field for key in known.values() if key.name in texts}
        if all(field.name in shown for field, _ in message.ListFields()):
            found[name] = list(known.values())
    return found


def uses_rare_fields(form: Form, present: Task) -> bool:
    return any(form[key.name] for key in rare(present))


def fill(present: Task) -> dict[str, str]:
    texts = keys.fill(present)
    for name in groups(present):
        if present.HasField(name):  # type: ignore[arg-type]
            texts |= keys.fill(getattr(present, name), f"{name}.")
    return texts | {"action": present.WhichOneof("action") or "run"}


def read(form: Form, present: Task) -> Task:
    """Marks the fields at fault, and raises, if the form is no task."""
    task, before = Task.FromString(present.SerializeToString()), fill(present)
    chosen = ACTIONS.get(form["action"], ACTIONS["run"]) if actions(present) else ()
    unchosen = ACTION_KEYS.difference(chosen)
    if not present.name:
        task.name = form.required("name")
    if chosen:
        form.required(chosen[0])
    shown = [key for name, key in offered(present).items() if name not in unchosen]
    changed = [key for key in shown if form.values.get(key.name, before[key.name]) != before[key.name]]
    data = keys.read(form, changed)
    if not present.name and form.text("notify"):
        data["notify"] = [{"to": form.text("notify")}]
    for name, group in groups(present).items():
        if any(text != before.get(f"{name}.{key}", "") for key, text in form.under(f"{name}.").items()):
            _clear(task, [name])
            if written := keys.read(form, group, f"{name}."):
                data[name] = written
    _clear(task, [*(key.field for key in changed), *(unchosen if chosen else ())])
    try:
        task.MergeFrom(taskfile.from_data(Task, data))
    except TaskFileError as error:
        form.errors |= {".".join(fault.path[: 1 + (fault.path[0] in GROUPS)]): fault.message for fault in error.faults}
    form.check()
    return task


def _clear(message: Message, names: list[str]) -> None:
    for name in names:
        message.ClearField(name)
