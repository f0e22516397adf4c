"""Checks the keys that pass results down a chain, split a run into parts, or hold it for approval."""

import re

from oncue.server.definitions.model import MAX_PARTS, ApprovalDef, EachDef, Path, ResultPath, TaskDef
from oncue.server.definitions.validation.names import quote
from oncue.server.definitions.validation.scope import Scope
from oncue.server.definitions.validation.variables import check_parameter_name
from oncue.v1.task_pb2 import Each, Task

KEYS = frozenset(["inputs", "ok_exit_codes", "approval", "each"])
MAX_ITEM_BYTES = 64 << 10
AT_ONCE = re.compile(r"\s*([0-9]{1,9})\s*(%?)\s*")
POSITION = re.compile(r"\[([0-9]+)\]")


def resolve_chain_keys(scope: Scope, task: Task, given: set[str], resolved: TaskDef) -> None:
    inputs = {}
    for name, text in sorted(task.inputs.items()):
        check_parameter_name(scope, ("inputs", name), name)
        if name in task.env:
            scope.warn(("env", name), f"{name} is in `inputs` too, which takes its place")
        inputs[name] = _result_path(scope, ("inputs", name), text)
    resolved.inputs = inputs
    if "ok_exit_codes" in given:
        _check_exit_codes(scope, task, resolved)
    if "approval" in given and (task.approval.required or not task.approval.HasField("required")):
        resolved.approval = _approval(scope, task)
    if "each" in given:
        resolved.each = _each(scope, task.each, resolved)
        if resolved.each.of == "agents":
            resolved.overlap_by_agent = not task.each.at_once
            _check_queue_is_wide_enough(scope, resolved, resolved.each.at_once)


def _result_path(scope: Scope, path: Path, written: str) -> ResultPath:
    """A task's name may hold dots too, so it is the longest beginning that names one."""
    text = POSITION.sub(r".\1", written.strip())
    words, tasks = text.split("."), scope.catalog.stored["task"]
    size = next(
        (size for size in range(min(len(words), 20), 1, -1) if scope.key("task", ".".join(words[:size])) in tasks), 1
    )
    name = ".".join(words[:size])
    if "" in words:
        scope.error(path, f"{quote(written)} is not a task's name followed by keys, such as extract.rows")
    else:
        scope.find(path, "task", name)
    return ResultPath(text, name, scope.key("task", name), tuple(words[size:]))


def _check_exit_codes(scope: Scope, task: Task, resolved: TaskDef) -> None:
    if resolved.action not in ("run", "script"):
        scope.error(("ok_exit_codes",), "`ok_exit_codes` goes only with `run` or `script`")
    elif min(task.ok_exit_codes) < 0:
        scope.error(("ok_exit_codes",), "an exit code is not negative; a signal counts as 128 plus its number")
    elif 0 not in task.ok_exit_codes:
        scope.warn(("ok_exit_codes",), "0 is not listed, so a job that exits with 0 fails")


def _approval(scope: Scope, task: Task) -> ApprovalDef:
    users = scope.options.users
    for index, user in enumerate(task.approval.by):
        # Only an admin may learn who has an account.
        if scope.is_new and scope.author.is_admin and users is not None and user not in users:
            scope.warn(("approval", "by", index), f"there is no user {quote(user)} yet")
    return ApprovalDef(tuple(task.approval.by), task.approval.not_by_starter)


def _each(scope: Scope, each: Each, resolved: TaskDef) -> EachDef:
    path = ("each",)
    if resolved.action == "notify":
        scope.error(path, "`each` needs something to run for each item")
    # An empty `in` cannot be told from none, and has no parts.
    if sum(map(bool, (each.listed, each.upstream, each.of))) != 1:
        scope.error(path, "`each` needs exactly one of `in` with at least one item, `from` and `of`")
    if len(each.listed) > MAX_PARTS:
        scope.error((*path, "in"), f"a run has at most {MAX_PARTS:,} parts")
    if any(len(item.encode()) > MAX_ITEM_BYTES for item in each.listed):
        scope.error((*path, "in"), "an item is over the limit of 64 KiB")
    variable = each.variable or "ITEM"
    check_parameter_name(scope, (*path, "as"), variable)
    if variable in resolved.inputs:
        scope.error((*path, "as"), f"{variable} is in `inputs` too")
    if each.HasField("stop_after_failures") and not each.stop_after_failures:
        scope.error((*path, "stop_after_failures"), "`stop_after_failures` is at least 1; leave it out for no limit")
    scope.choice(path, each, "of")
    of = Each.Of.Name(each.of).removeprefix("OF_").lower() if each.of in Each.Of.values()[1:] else ""
    _check_source(scope, of, resolved)
    source = _result_path(scope, (*path, "from"), each.upstream) if each.upstream else None
    return EachDef(variable, tuple(each.listed), source, of, *_at_once(scope, each.at_once), each.stop_after_failures)


def _check_source(scope: Scope, of: str, resolved: TaskDef) -> None:
    path = ("each", "of")
    if of == "rows" and not any(trigger.conditions for trigger in resolved.triggers):
        scope.error(path, "`of: rows` needs a schedule with `if`")
    elif of == "files" and not any(
        each.watch and each.watch.lists_files for t in resolved.triggers for each in (t, *t.members)
    ):
        scope.error(path, "`of: files` needs a watch on a folder, a bucket or the like")


def _check_queue_is_wide_enough(scope: Scope, resolved: TaskDef, at_once: int) -> None:
    queue = scope.catalog.queues.get(resolved.queue)
    if queue and queue.counts_hosts and 0 < queue.concurrency < (at_once or 2):
        scope.warn(
            ("each",),
            f"the queue {quote(queue.name)} runs {queue.concurrency} at a time in all, so hosts will wait "
            "for each other; give it `concurrency: unlimited`",
        )


def _at_once(scope: Scope, text: str) -> tuple[int, int]:
    """As a number, or as a share in percent."""
    found = AT_ONCE.fullmatch(text)
    if found and 0 < int(found[1]) <= (100 if found[2] else MAX_PARTS):
        return (0, int(found[1])) if found[2] else (int(found[1]), 0)
    if text:
        scope.error(("each", "at_once"), f"`at_once` is a number from 1, or a share such as 25%, not {quote(text)}")
    return 0, 0
