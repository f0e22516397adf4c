"""Between a task and the fields of its form. What the form does not show is left as it is."""

from oncue.server.api.console.forms import definition, keys
from oncue.server.api.console.forms.form import Form
from oncue.v1.task_pb2 import Task

ACTIONS = {"run": ("run",), "script": ("script", "args"), "call": ("call",)}
ACTION_KEYS = {name for names in ACTIONS.values() for name in names}
COMMON = ("title", "queue", "timeout", "retries", "timezone", "needs")
# Switching is done with a button, and the others come only from a file or an app.
NOT_OFFERED = ("enabled", "renamed_from", "ship", "from_app")


def offered(present: Task) -> dict[str, keys.Key]:
    return {name: key for name, key in definition.shown(present).items() if name not in NOT_OFFERED}


def actions(present: Task) -> list[str]:
    """Those to choose from: none if the task's own is one that the form cannot show."""
    own = present.WhichOneof("action") or ""
    fits = not present.name or (own in ACTIONS and set(ACTIONS[own]) <= offered(present).keys())
    return list(ACTIONS) if fits else []


def rare(present: Task) -> list[keys.Key]:
    return [key for name, key in offered(present).items() if name not in COMMON and name not in ACTION_KEYS]


def fill(present: Task) -> dict[str, str]:
    return definition.fill(present) | {"action": present.WhichOneof("action") or "run"}


def read(form: Form, present: Task) -> Task:
    """Marks the fields at fault, and raises, if the form is no task."""
    name = present.name or form.required("name")
    chosen = ACTIONS.get(form["action"], ACTIONS["run"]) if actions(present) else ()
    unchosen = ACTION_KEYS.difference(chosen)
    if chosen:
        form.required(chosen[0])
    shown = [key for key in offered(present).values() if key.name not in unchosen]
    task = definition.read(form, present, shown, list(unchosen) if chosen else ())
    task.name = name
    return task
