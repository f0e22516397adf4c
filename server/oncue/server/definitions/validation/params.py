"""Checks the rules of a task's parameters, and its defaults against them."""

from dataclasses import replace

from oncue.server.definitions.model import TaskDef
from oncue.server.definitions.params import NORMAL_FORMS, Rules, matcher
from oncue.server.definitions.validation.scope import Scope
from oncue.v1 import task_pb2

MAX_PATTERN = 1000


def resolve_param_rules(scope: Scope, task: task_pb2.Task, resolved: TaskDef) -> None:
    """Call it once the triggers are resolved."""
    rules, defaults = {}, dict(resolved.params)
    unattended = next((each.kind for each in resolved.triggers if each.kind in ("schedule", "watch")), "")
    for name, message in sorted(task.param_rules.items()):
        rule = rules[name] = _resolve(scope, name, message)
        if default := defaults.setdefault(name, ""):
            try:
                defaults[name] = rule.read(default)
            except ValueError as error:
                scope.error(("params", name, "default"), f"the default of {name}: {error}")
        elif rule.required and unattended:
            scope.error(("params", name), f"{name} is required, but a {unattended} gives no value; add a `default`")
    resolved.params, resolved.param_rules = defaults, rules


def _resolve(scope: Scope, name: str, message: task_pb2.ParamRules) -> Rules:
    path = ("params", name)
    scope.choice(path, message, "type")
    rule = Rules(message.type if message.type in NORMAL_FORMS else 0, {}, "", message.required)
    try:
        if len(message.pattern) > MAX_PATTERN:
            raise ValueError(f"it is longer than the limit of {MAX_PATTERN:,} characters")
        if message.pattern:
            matcher(message.pattern)
            rule = replace(rule, pattern=message.pattern)
    except ValueError as error:
        scope.error((*path, "pattern"), f"`pattern` is not a regular expression that RE2 takes: {error}")
    choices: dict[str, None] = {}
    for index, choice in enumerate(message.choices):
        try:
            choices[rule.read(choice)] = None
        except ValueError as error:
            scope.error((*path, "choices", index), f"a choice of {name}: {error}")
    return replace(rule, choices=choices)
