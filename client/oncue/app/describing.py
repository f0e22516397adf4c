"""An app's tasks, laid out as in a task file. `python -m oncue.app.describing MODULE...` prints them as JSON."""

import importlib
import inspect
import json
import os
import sys
import traceback
import typing
from datetime import date, timedelta
from enum import Enum, Flag
from typing import Any

from oncue.app.application import App, apps_in
from oncue.app.conversion import Converter
from oncue.app.tasks import AnyTask, Task

_SET_BY_ONCUE = ("run", "script", "call", "update", "args", "from_app")
_PARAM_TYPES = {int: "integer", float: "number", bool: "boolean", date: "date"}


def describe_app(app: App, module: str) -> dict[str, Any]:
    """Raises TypeError for a function that cannot be a task."""
    tasks = {task.name: _describe_task(task, f"{module}:{call_name}") for call_name, task in app.tasks.items()}
    places = {task.name: _place(task) for task in app.tasks.values()}
    return {"module": module, "project": app.project, "file": {**app.sections, "tasks": tasks}, "places": places}


def _describe_task(task: AnyTask, call: str) -> dict[str, Any]:
    keys = dict(task.keys)
    for key in _SET_BY_ONCUE:
        if key in keys:
            raise TypeError(f"the task {task.name} is a function, so it takes no `{key}`")
    if (schedule := keys.pop("schedule", None)) is not None:
        triggers = keys.get("triggers", [])
        first = {"schedule": {"cron": schedule} if isinstance(schedule, str) else schedule}
        keys["triggers"] = [first, *(triggers if isinstance(triggers, list | tuple) else [triggers])]
    signature, own = task.signature, keys.pop("params", {})
    inputs = keys.get("inputs", ())
    for name in filter(None, (*own, *inputs, task.item)):
        if name not in signature.converters:
            raise TypeError(f'the task {task.name} is given "{name}", which its function has no argument for')
    params = {}
    for name, converter in signature.converters.items():
        if name != task.item:  # An input is a parameter too, so that `enqueue` can give it.
            default, given = signature.defaults[name], own.get(name, {})
            rules = _rules(converter, required=name in signature.required and name not in inputs) | (
                {"default": default} if default else {}
            )
            rules |= given if isinstance(given, dict) else {"default": given}
            params[name] = rules.get("default", "") if rules.keys() <= {"default"} else rules
    return {**keys, "call": call, "from_app": True, "params": params}


def _rules(converter: Converter, *, required: bool) -> dict[str, Any]:
    """What the server can check of an annotation, which also gives the console a fitting field."""
    annotation, rules = converter.annotation, dict[str, Any]()
    if isinstance(annotation, type) and annotation in _PARAM_TYPES:
        rules["type"] = _PARAM_TYPES[annotation]
    members = typing.get_args(annotation) if typing.get_origin(annotation) is typing.Literal else ()
    if isinstance(annotation, type) and issubclass(annotation, Enum) and not issubclass(annotation, Flag):
        members = tuple(annotation)
    if members and all(choices := [converter.to_text(member) for member in members]):
        rules["choices"] = choices
    # To the server an empty value is a missing one, but for text it is a value. The worker checks those.
    if required and not _takes_empty_text(converter):
        rules["required"] = True
    return rules


def _takes_empty_text(converter: Converter) -> bool:
    try:
        return converter.from_text("") in ("", b"")
    except ValueError:
        return False


def _place(task: AnyTask) -> tuple[str, int]:
    code = getattr(inspect.unwrap(task.function), "__code__", None)
    return (code.co_filename.removeprefix(os.getcwd() + os.sep), code.co_firstlineno) if code else (task.name, 0)


def _as_written(value: object) -> str:
    """How a task file would spell a Python value."""
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}".rstrip("0").rstrip(".") + "s"
    return value.name if isinstance(value, Task) else str(value)


def main(*names: str) -> None:
    answer = os.dup(1)
    os.dup2(2, 1)  # What the modules print is no part of the answer.
    sys.path.insert(0, os.getcwd())
    modules: dict[App, str] = {}
    for name in names:
        try:
            found = apps_in(importlib.import_module(name))
        except Exception as error:
            frames = error.__traceback__
            while frames and frames.tb_frame.f_globals["__name__"].partition(".")[0] in (__name__, "importlib"):
                frames = frames.tb_next
            sys.exit(f"cannot import {name}:\n{''.join(traceback.format_exception(type(error), error, frames))}")
        modules = dict.fromkeys(found, name) | modules  # An app that several of them import belongs to the first.
    try:
        text = json.dumps([describe_app(app, module) for app, module in modules.items()], default=_as_written)
    except TypeError as error:
        sys.exit(str(error))
    with open(answer, "w") as file:
        file.write(text)
    os._exit(0)  # A thread that a module started must not keep the command waiting.


if __name__ == "__main__":
    main(*sys.argv[1:])
