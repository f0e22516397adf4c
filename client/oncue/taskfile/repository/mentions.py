"""Points out a variable that is written as $NAME or {{ NAME }}, which nothing fills in."""

import re
from collections.abc import Collection, Iterator

from oncue.v1.definitions_pb2 import Definitions
from oncue.v1.task_pb2 import Task
from oncue.v1.values_pb2 import Problem

_MENTION = re.compile(r"\$\{?(\w+)|\{\{ *(\w+) *\}\}")


def unfilled(definitions: Definitions, variables: Collection[str]) -> Iterator[Problem]:
    """A shell takes such a name for empty text, so `rm -r "$DIR"/*` would not even fail."""
    for task in (definitions.defaults, *definitions.tasks) if variables else ():
        for path, text in _texts(task):
            for name in dict.fromkeys(found[1] or found[2] for found in _MENTION.finditer(text)):
                if name in variables and not _is_given(name, task, definitions.defaults) and not _sets(text, name):
                    remedy = f"write `{{var: {name}}}` as the whole value"
                    if path == ("run",) and task.run.line:
                        remedy = f"to use ${name}, give the task `env: {{{name}: {{var: {name}}}}}`"
                    yield Problem(
                        path=[*(("tasks", task.name) if task.name else ("defaults",)), *path],
                        message=f"the variable {name} is not filled in here; {remedy}",
                        warning=True,
                    )


def _texts(task: Task) -> Iterator[tuple[tuple[str, ...], str]]:
    if task.name:  # Each task may give a default command its own `env`.
        yield ("run",), " ".join([task.run.line, *task.run.items])
    yield ("args",), " ".join([task.args.line, *task.args.items])
    yield ("cwd",), task.cwd
    yield ("trigger_path",), task.trigger_path
    yield from ((("env", name), task.env[name].text) for name in sorted(task.env))
    yield from ((("params", name), task.params[name]) for name in sorted(task.params))


def _is_given(name: str, *tasks: Task) -> bool:
    """Then a shell has it, and anywhere else the server warns of it."""
    return any(
        any(name in names for names in (task.env, task.params, task.param_rules, task.inputs))
        or (task.HasField("each") and name == (task.each.variable or "ITEM"))
        for task in tasks
    )


def _sets(script: str, name: str) -> bool:
    """Whether it has a variable of its own by that name. `HOST=$HOST ./sync.sh` has none."""
    return bool(re.search(rf"(?<![\w-]){name}=(?!\"?\$\{{?{name}\b)|\b(?:for|read(?: -\w+)*) {name}\b", script))
