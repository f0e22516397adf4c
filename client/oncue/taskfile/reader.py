"""From the untyped tree to messages, led by their descriptors.

A reader turns a node into what a message's constructor takes. On the way out of a failure each enclosing reader adds
its key and goes on with its other members, so that a sound file pays nothing for paths and lines.
"""

import copy
import difflib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple, TypeVar, cast

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message

from oncue.taskfile import forms
from oncue.taskfile.errors import MAX_FAULTS, Fault, TaskFileError
from oncue.taskfile.tree import MAX_BYTES, TOO_LARGE, List, Map, Node, Null, from_plain
from oncue.taskfile.values.words import either, parse_bool, quote
from oncue.v1.definitions_pb2 import Definitions
from oncue.v1.schedule_pb2 import Schedule
from oncue.v1.task_pb2 import Approval, ParamRules, Task

M = TypeVar("M", bound=Message)
Reader = Callable[[Node], Any]
Declined = dict[tuple[str, str], None]  # the tasks that turn down a default with [], each with the key

_DEFAULT_LISTS = ("needs", "triggers", "notify")
# Keys in which ~ is the home folder, not YAML's null.
_PATH_KEYS = {"cwd", "folder", "path"}
# Text that may be left blank. Any other, such as `user` or `cron`, would fall back to a default that nobody chose.
_MAY_BE_BLANK = {"title", "description"}
# What other schedulers call things, where no likeness of spelling would find it.
_OTHER_NAMES = {
    "command": "run",
    "cmd": "run",
    "jobs": "tasks",
    "variables": "vars",
    "enum": "choices",
    "options": "choices",
    "regex": "pattern",
    "import": "include",
    "environment": "env",
    "workdir": "cwd",
    "workingdirectory": "cwd",
    "interval": "every",
    "tz": "timezone",
    "retry": "retries",
    "time": "at",
    "until": "expire",
    "end": "expire",
    "foreach": "each",
    "matrix": "each",
    "items": "in",
    "maxparallel": "atonce",
}
# Keys that people put a level or two too far out.
_OF_A_TRIGGER = ("schedule", "after", "afterfailure", "event", "watch", "all")
_OF_A_SCHEDULE = ("cron", "every", "at", "once", "continuously", "weekdays", "between")
# Elsewhere these start a task when another ends, which `needs` does not.
_DEPENDS_ON = ("dependson", "depends", "dependencies", "upstream", "requires")
_SAYS_WHEN = ("once", "cron", "every", "continuously", "at")


def from_data(message_type: type[M], data: object) -> M:
    """Builds a message from dicts, lists and scalars laid out as in a task file. Raises TaskFileError."""
    return from_tree(message_type, from_plain(data))


def from_tree(message_type: type[M], node: Node) -> M:
    if message_type.DESCRIPTOR is Definitions.DESCRIPTOR:
        definitions, declined = read_definitions(node)
        hand_out_declined(definitions, declined)
        return cast(M, definitions)
    with _as_fault():
        value = _message_reader(message_type.DESCRIPTOR)(node)
        return message_type(**value) if isinstance(value, dict) else copy.copy(value)


def read_definitions(node: Node) -> tuple[Definitions, Declined]:
    with _as_fault():
        fields = _message_reader(Definitions.DESCRIPTOR)(node)
        tasks = fields.get("tasks", [])
        declined = {(task["name"], key): None for key in _DEFAULT_LISTS for task in tasks if task.get(key) == []}
        return Definitions(**fields), declined


def hand_out_declined(definitions: Definitions, declined: Declined) -> None:
    """A message cannot tell [] from absent, so a default that some task turns down is handed to the others here."""
    for key in _DEFAULT_LISTS if declined else ():
        default = getattr(definitions.defaults, key)
        if not default or all((task.name, key) not in declined for task in definitions.tasks):
            continue
        heirs = [task for task in definitions.tasks if not getattr(task, key) and (task.name, key) not in declined]
        if Task(**{key: default}).ByteSize() * len(heirs) > MAX_BYTES:
            raise TaskFileError([Fault(f"with the default '{key}' given to each task the file is {TOO_LARGE}")])
        for task in heirs:
            # As when the server applies a default, a task does not come to need itself.
            getattr(task, key).extend(item for item in default if key != "needs" or item != task.name)
        del default[:]


@contextmanager
def _as_fault() -> Iterator[None]:
    try:
        yield
    except TaskFileError:
        raise
    except ValueError as error:
        raise TaskFileError([Fault(str(error))]) from None


class _Key(NamedTuple):
    field: str
    read: Reader
    # The group of which only one may be given.
    oneof: str | None
    # What a null does: the spellings that go to `read`, where the others leave the field out.
    read_nulls: tuple[str | None, ...]


@cache
def _message_reader(message: Descriptor) -> Reader:
    if form := forms.FORMS.get(message.name):
        return form.read
    if field := forms.only_list(message):
        read_items = _field_reader(field)

        def read_list(node: Node) -> dict[str, Any]:
            if type(node) is Null and not node:
                raise ValueError("has no value; write [] for an empty list")
            return {"items": read_items(node)}

        return read_list
    read = _fields_reader(message)
    if message is Task.DESCRIPTOR:
        return partial(_read_task, read)
    if message is Approval.DESCRIPTOR:
        return partial(_read_approval, read)
    return partial(_read_schedule, read) if message is Schedule.DESCRIPTOR else read


def _read_task(read: Reader, node: Node) -> Any:
    """A file has a parameter's rules beside its default, but a message holds them apart."""
    fields = read(node)
    for name, value in list(fields.get("params", {}).items()):
        if isinstance(value, dict):
            fields.setdefault("param_rules", {})[name] = value
            if "default" in value:
                fields["params"][name] = value.pop("default")
            else:
                del fields["params"][name]
    return fields


def _read_param(node: Node) -> Any:
    if type(node) is not Map or list(node) in (["secret"], ["file"]):
        return forms.read_text(node)
    rules = Map((key, value) for key, value in node.items() if forms.fold(key) != "default")
    rules.lines = node.lines
    fields = _message_reader(ParamRules.DESCRIPTOR)(rules)
    for key in node.keys() - rules.keys():
        if node[key] is not None and type(node[key]) is not Null:
            fields["default"] = forms.read_text(node[key])
    return fields


def _read_approval(read: Reader, node: Node) -> Any:
    """`true` is a message with nothing set, and `false` takes back what `defaults` asks for."""
    if isinstance(node, Map):
        fields = read(node)
        # An empty list would mean any operator, which is the opposite of what it says.
        if not fields.get("by") and "by" in map(forms.fold, node):
            raise ValueError("`by` names nobody; leave it out to let any operator approve")
        return fields
    if isinstance(node, str):
        with suppress(ValueError):
            return {} if parse_bool(node) else {"required": False}
    raise ValueError("expected true, false or a map such as {by: [ana, bo]}")


def _read_schedule(read: Reader, node: Node) -> Any:
    """A schedule that says nothing fires at midnight, which is not what a blank or an emptied one was meant to do."""
    if type(node) is Null and not node:
        raise ValueError("has no value; indent its keys, such as `cron` or `at`, below it")
    if type(node) is str:
        raise ValueError('expected a map such as {at: "02:30"}, {every: 5m} or {cron: "0 2 * * *"}, not text')
    fields = read(node)
    if fields.get("at") == []:
        raise ValueError("`at` names no time; to switch the trigger off, set `enabled: false` beside `schedule`")
    if isinstance(node, Map) and all(fields.get(key) in (None, "", False) for key in _SAYS_WHEN):
        for key in node:
            if forms.fold(key) in _SAYS_WHEN:
                raise ValueError(
                    f"with `{key}` off or empty nothing says when to fire; "
                    "to switch the trigger off, set `enabled: false` beside `schedule`"
                )
    return fields


def _fields_reader(message: Descriptor) -> Reader:
    bare = forms.BARE.get(message.name)
    fields = {forms.fold(forms.key_of(field)): field for field in forms.written_fields(message)}
    # Filled on first use, since a message may hold its own type.
    keys: dict[str, _Key] = {}

    def look_up(key: str) -> _Key:
        field = fields.get(forms.fold(key))
        if field is None:
            raise ValueError(_unknown(message, key[:100]))
        return keys.setdefault(forms.key_of(field), _key(field))

    def read(node: Node) -> dict[str, Any]:
        if type(node) is not Map:
            if node is None or (type(node) is Null and not (bare == "path" and node == "~")):
                return {}
            if bare and isinstance(node, str):
                return {bare: node}
            examples = [forms.key_of(field) for field in message.fields if field.name != "name"][:4]
            raise ValueError(f"expected a map with keys such as {either(examples)}, not {_describe(node)}")
        result: dict[str, Any] = {}
        given: dict[str, str] = {}
        faults: list[Fault] = []
        for key, value in node.items():
            if key not in keys and key[:2] in ("x-", "X-"):
                continue
            try:
                field, read_value, oneof, read_nulls = keys.get(key) or look_up(key)
                if (value is None or type(value) is Null) and value not in read_nulls:
                    continue
                other = given.setdefault(oneof or field, key)
                if other is not key:
                    clash = "is given twice" if forms.fold(other) == forms.fold(key) else f"cannot go with {other}"
                    clash += f"; see line {node.lines[other]}" if node.lines[other] else ""
                    raise ValueError(clash + ("; start each trigger with '- '" if message.name == "Trigger" else ""))
                result[field] = read_value(value)
            except ValueError as error:
                _note(faults, error, key if forms.fold(key) in fields else None, node.lines[key])
        if faults:
            raise TaskFileError(faults)
        return result

    return read


@cache
def _key(field: FieldDescriptor) -> _Key:
    read, group = _field_reader(field), field.containing_oneof
    nulls: tuple[str | None, ...] = ("",)
    if field.name in _MAY_BE_BLANK or (field.is_repeated and field.name != "at"):
        nulls = ()
    elif field.is_repeated or field.type == field.TYPE_STRING:
        read = partial(_read_unless_blank, read)
    if field.name in _PATH_KEYS:
        nulls += ("~",)
    if field.type == field.TYPE_STRING and group and len(group.fields) == 1:
        # To leave out a filter's test would silently match more rows.
        read, nulls = _read_comparand, (None, "", "~", "null", "Null", "NULL")
    return _Key(field.name, read, group.name if group else None, nulls)


def _read_unless_blank(read: Reader, node: Node) -> Any:
    if type(node) is Null and not node:
        raise ValueError("has no value")
    return read(node)


def _read_comparand(node: Node) -> str:
    if node is None or type(node) is Null:
        raise ValueError("cannot compare with null; use 'empty: true' or 'empty: false', or put the text in quotes")
    return forms.read_text(node)


def _field_reader(field: FieldDescriptor) -> Reader:
    if field.full_name == "oncue.v1.Task.params":
        return _map_reader(_read_param)
    if value := forms.map_value(field):
        return _map_reader(_value_reader(value))
    read = _value_reader(field)
    if forms.is_named(field):
        return _named_reader(read)
    if not field.is_repeated:
        return read
    form = forms.form_of(field)
    return _list_reader(form.read_several if form and form.read_several else lambda node: (read(node),))


def _value_reader(field: FieldDescriptor) -> Reader:
    if form := forms.form_of(field):
        return form.read
    assert field.message_type
    return _message_reader(field.message_type)


def _list_reader(read_several: Reader) -> Reader:
    def read(node: Node) -> list[Any]:
        if type(node) is not List:
            return list(read_several(node))
        result: list[Any] = []
        faults: list[Fault] = []
        for index, item in enumerate(node):
            try:
                if item is None or (type(item) is Null and not item):
                    raise ValueError("this member of the list is empty")
                result += read_several(item)
            except ValueError as error:
                _note(faults, error, str(index), node.lines[index])
        if faults:
            raise TaskFileError(faults)
        return result

    return read


def _map_reader(read_value: Reader) -> Reader:
    def read(node: Node) -> dict[str, Any]:
        if type(node) is not Map:
            raise ValueError(f"expected a map by name, as in 'NAME: ...', not {_describe(node)}")
        result = {}
        faults: list[Fault] = []
        for key, value in node.items():
            try:
                result[key] = read_value(value)
            except ValueError as error:
                _note(faults, error, key, node.lines[key])
        if faults:
            raise TaskFileError(faults)
        return result

    return read


def _named_reader(read_thing: Reader) -> Reader:
    def read_unnamed(node: Node) -> Any:
        fields = read_thing(node)
        if "name" in fields:
            raise ValueError("its key is its name, so it takes no 'name'; for people, use 'title' or 'description'")
        return fields

    read_map = _map_reader(read_unnamed)

    def read(node: Node) -> list[dict[str, Any]]:
        things = read_map(node)
        for name, fields in things.items():
            fields["name"] = name
        return list(things.values())

    return read


def _note(faults: list[Fault], error: ValueError, key: str | None, line: int) -> None:
    """Adds a member's faults to those of what holds it."""
    for fault in error.faults if isinstance(error, TaskFileError) else [Fault(str(error))]:
        fault.path = fault.path if key is None else (key, *fault.path)
        fault.line = fault.line or line
        faults.append(fault)
    if len(faults) > MAX_FAULTS:
        raise TaskFileError(faults)


@lru_cache(256)
def _unknown(message: Descriptor, key: str) -> str:
    keys = {forms.fold(forms.key_of(field)): forms.key_of(field) for field in forms.written_fields(message)}
    if message is ParamRules.DESCRIPTOR:
        keys["default"] = "default"
    if message is Definitions.DESCRIPTOR:
        keys |= {"include": "include", "vars": "vars"}  # taken out before the rest is read
    folded = forms.fold(key)
    if "\xa0" in key:
        return f"unknown key {quote(key)}; it holds a no-break space, so type its line again with plain spaces"
    if ":" in key and forms.fold(key.partition(":")[0]) in keys:
        return f"unknown key {quote(key)}; put a space after the colon"
    if message.name in ("Task", "Trigger") and folded in _OF_A_TRIGGER + _OF_A_SCHEDULE:
        place = f"schedule: {{{key}: ...}}" if folded in _OF_A_SCHEDULE else f"{key}: ..."
        return f"unknown key {quote(key)}; write `{f'triggers: [{{{place}}}]' if message.name == 'Task' else place}`"
    if message.name == "Task" and folded in _DEPENDS_ON:
        return f"unknown key {quote(key)}; to start when another task completes, write `triggers: [{{after: TASK}}]`"
    nearest = [_OTHER_NAMES[folded]] if _OTHER_NAMES.get(folded) in keys else difflib.get_close_matches(folded, keys, 1)
    if nearest:
        return f"unknown key {quote(key)}; did you mean {keys[nearest[0]]!r}?"
    return f"unknown key {quote(key)}; the keys here are {', '.join(keys.values())}"


def _describe(node: Node) -> str:
    return "a list" if isinstance(node, List) else "text"
