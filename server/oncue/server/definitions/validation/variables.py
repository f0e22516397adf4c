"""Checks `env` and `params`, and points out a $NAME where no shell will expand it."""

import re
from collections.abc import Iterator

from oncue.server.definitions.model import Path
from oncue.server.definitions.validation.names import quote
from oncue.server.definitions.validation.scope import Scope
from oncue.v1 import task_pb2

MAX_PARAMS_BYTES = 64 * 1024
# Of one job. A definition stays small even if it names a large secret thousands of times.
MAX_TEXT_BYTES = 1 << 20
VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
SET_FOR_EACH_RUN = re.compile(
    r"ONCUE_(RUN_ID|TASK|ATTEMPT|TRIGGER|DUE_AT|RESULT|PAYLOAD|HEADERS|VALUE|PREVIOUS_VALUE|FILES|ROWS|UPSTREAM|CHANGES|INPUT_.*)"
)
REFERENCE = re.compile(rf"\$\{{?({VARIABLE.pattern})|\$\(date\b")
WELL_KNOWN = re.compile("HOME|PATH|USER|PWD|ONCUE_.*")
# As in sh -c and bash -lc, whose next word is for a shell.
SHELL_OPTION = re.compile("-[a-z]*c")


def check_variables(scope: Scope, task: task_pb2.Task) -> None:
    for name, value in sorted(task.env.items()):
        scope.text(("env", name), value)
        if not name or "=" in name:
            scope.error(("env", name), f"{quote(name)} cannot be the name of an environment variable")
        elif SET_FOR_EACH_RUN.fullmatch(name):
            scope.error(("env", name), f"{name} is set by oncue for each run")
        elif name in task.params or name in task.param_rules:
            scope.warn(("env", name), f"{name} is in `params` too, which takes its place")
        elif " " in name:
            scope.warn(("env", name), f"{quote(name)} holds a space, so a shell cannot read it")
    # A stored task is left alone, and so is a viewer's dry run, which must not learn the size of a secret.
    if scope.is_new and scope.options.compares_secrets:
        sizes = (
            scope.secret_size(text.secret) if text.secret else len(text.text.encode()) for text in task.env.values()
        )
        if sum(filter(None, sizes)) > MAX_TEXT_BYTES:
            scope.error(("env",), "the variables, with the secrets filled in, are over the limit of 1 MiB")
    for name in sorted({*task.params, *task.param_rules}):
        check_parameter_name(scope, ("params", name), name)
    if sum(len(name) + len(value.encode()) for name, value in task.params.items()) > MAX_PARAMS_BYTES:
        scope.error(("params",), "the parameters are over the limit of 64 KiB")


def check_parameter_name(scope: Scope, path: Path, name: str) -> None:
    if not VARIABLE.fullmatch(name):
        scope.error(path, f"{quote(name)} is not a valid parameter name: use letters, digits and _")
    elif name.startswith("ONCUE_"):
        scope.error(path, "a parameter's name cannot begin with ONCUE_")


def warn_of_unexpanded(scope: Scope, task: task_pb2.Task) -> None:
    for path, text in _taken_literally(task):
        for found in REFERENCE.finditer(text):
            name = found[1]
            if (
                not name
                or any(name in each for each in (task.params, task.param_rules, task.env, task.inputs))
                or (task.HasField("each") and name == (task.each.variable or "ITEM"))
                or WELL_KNOWN.fullmatch(name)
            ):
                what = f"${name}" if name else "$(date)"
                scope.warn(path, f"{what} stays as written here; only `run` as text goes through a shell")
                break


def _taken_literally(task: task_pb2.Task) -> Iterator[tuple[Path, str]]:
    if not any(map(SHELL_OPTION.fullmatch, task.run.items)):
        yield ("run",), " ".join(task.run.items)
    yield ("args",), " ".join([task.args.line, *task.args.items])
    yield ("cwd",), task.cwd
    yield ("trigger_path",), task.trigger_path
    yield from ((("env", name), task.env[name].text) for name in sorted(task.env))
    yield from ((("params", name), task.params[name]) for name in sorted(task.params))
