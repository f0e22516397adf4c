"""Between a task and the fields of its form. What the form does not show is left as it is."""

from oncue.server.api.console.forms import definition, keys
from oncue.server.api.console.forms.form import Form
from oncue.server.api.console.forms.groups import groups_of
from oncue.v1.task_pb2 import Task

ACTIONS = {"run": ("run",), "script": ("script", "args"), "call": ("call",), "update": ("update",), "notify": ()}
ACTION_KEYS = {name for names in ACTIONS.values() for name in names}
COMMON = ("title", "queue", "timeout", "retries", "timezone", "needs")
# Switching is done with a button, and the others come only from a file or an app.
NOT_OFFERED = ("enabled", "renamed_from", "ship", "from_app")


def offered(present: Task) -> dict[str, keys.Key]:
    return {name: key for name, key in definition.shown(present).items() if name not in NOT_OFFERED}


def actions(present: Task) -> list[str]:
    """Those to choose from: none if the task's own is one that the form cannot show."""
    return list(ACTIONS) if set(ACTIONS[_action(present)]) <= {*offered(present), *groups_of(present)} else []


def _action(present: Task) -> str:
    return present.WhichOneof("action") or ("notify" if present.name else "run")


def rare(present: Task) -> list[keys.Key]:
    return [key for name, key in offered(present).items() if name not in COMMON and name not in ACTION_KEYS]


def fill(present: Task) -> dict[str, str]:
    return definition.fill(present) | {"action": _action(present)}


def read(form: Form, present: Task) -> Task:
    """Marks the fields at fault, and raises, if the form is no task."""
    name = present.name or form.required("name")
    choosing = bool(actions(present))
    chosen = ACTIONS.get(form["action"], ACTIONS["run"]) if choosing else ()
    unchosen = ACTION_KEYS.difference(chosen)
    if chosen:
        form.required("update.dataset" if chosen == ("update",) else chosen[0])
    shown = [key for key in offered(present).values() if key.name not in unchosen]
    task = definition.read(form, present, shown, unchosen if choosing else ())
    task.name = name
    return task
