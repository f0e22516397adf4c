"""From messages to plain data and to YAML that reads back the same."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import yaml
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from oncue.taskfile import forms
from oncue.taskfile.tree import ESCAPED_PATH
from oncue.v1.definitions_pb2 import Definitions
from oncue.v1.task_pb2 import Approval

# Inside a task, a map or list up to about this long goes on one line.
_FLOW_WIDTH = 90
_FLOW_DEPTH = 3
# Only double quotes keep these as they are.
_ODD_BREAKS = re.compile("[\r\x85\u2028\u2029]")
_TEXT_TAG = "tag:yaml.org,2002:str"
_resolve = yaml.resolver.Resolver().resolve


def to_data(message: Message) -> Any:
    """The message as dicts, lists and scalars, laid out as in a task file. The inverse of `from_data`."""
    descriptor = message.DESCRIPTOR
    if form := forms.FORMS.get(descriptor.name):
        return form.write(message)
    if words := forms.LIST_WORDS.get(descriptor.name):
        return words(message)
    data = {}
    for field, value in message.ListFields():
        if field.name == "shipped":
            continue
        key, write = _field_writer(field)
        data[key] = write(value)
    for name, rules in data.pop("param_rules", {}).items():
        params = data.setdefault("params", {})
        params[name] = rules | ({"default": params[name]} if name in params else {})
    if "items" in descriptor.fields_by_name:
        return data.get("items", [])
    if descriptor is Approval.DESCRIPTOR and data in ({}, {"required": False}):
        return not data
    bare = forms.BARE.get(descriptor.name)
    return data[bare] if len(data) == 1 and bare in data and bare != "name" else data


def dump(definitions: Definitions) -> str:
    """A task file, with a blank line between its sections."""
    sections = to_data(definitions) or {"tasks": {}}
    head = {key: sections.pop(key) for key in ("project", "timezone") if key in sections}
    parts = [head] if head else []
    parts += [{key: section} for key, section in sections.items()]
    return "\n".join(_emit(part) for part in parts)


@cache
def _field_writer(field: FieldDescriptor) -> tuple[str, Callable[[Any], Any]]:
    key, value = forms.key_of(field), forms.map_value(field)
    form = forms.form_of(value or field)
    write = form.write if form else to_data
    if value:
        return key, lambda entries: {name: write(entries[name]) for name in sorted(entries)}
    if forms.is_named(field):
        return key, lambda things: {thing.name: _without_name(write(thing)) for thing in things}
    return key, (lambda items: [write(item) for item in items]) if field.is_repeated else write


def _without_name(data: Any) -> Any:
    if isinstance(data, dict):
        data.pop("name", None)
    return data


def _emit(data: dict[str, Any]) -> str:
    def stream() -> Iterator[yaml.Event]:
        yield from (yaml.StreamStartEvent(), yaml.DocumentStartEvent())
        yield from _events(data, 0, False)
        yield from (yaml.DocumentEndEvent(), yaml.StreamEndEvent())

    text: str = yaml.emit(stream(), Dumper=yaml.CDumper, allow_unicode=True, width=-1)
    return text


def _events(data: Any, depth: int, flow: bool) -> Iterator[yaml.Event]:
    if isinstance(data, dict):
        yield yaml.MappingStartEvent(None, None, True, flow_style=flow)
        for key, value in data.items():
            yield _text(key, plain=key != "<<")
            if isinstance(value, dict | list):
                yield from _events(value, depth + 1, depth + 1 >= _FLOW_DEPTH and _fits_a_line(value))
            else:
                yield _scalar(value)
        yield yaml.MappingEndEvent()
    elif isinstance(data, list):
        yield yaml.SequenceStartEvent(None, None, True, flow_style=flow)
        for item in data:
            yield from _events(item, depth + 1, False)
        yield yaml.SequenceEndEvent()
    else:
        yield _scalar(data)


def _fits_a_line(data: dict[str, Any] | list[Any]) -> bool:
    if isinstance(data, list) and any(isinstance(item, dict) for item in data):
        return False
    return len(repr(data)) <= _FLOW_WIDTH


def _scalar(value: object) -> yaml.ScalarEvent:
    if isinstance(value, str):
        # Quotes keep 010 and no as text for other YAML readers too.
        return _text(value, plain=_resolve(yaml.ScalarNode, value, (True, False)) == _TEXT_TAG)
    return yaml.ScalarEvent(None, None, (True, True), "null" if value is None else str(value).lower())


def _text(text: str, plain: bool) -> yaml.ScalarEvent:
    if text.isprintable():
        return yaml.ScalarEvent(None, None, (plain, True), text)
    if ESCAPED_PATH.match(text):
        return yaml.ScalarEvent(None, _TEXT_TAG, (False, False), text, style='"')
    # A block that keeps blank lines at its end would also keep the one between sections.
    block = "\n" in text.strip() and not text.endswith("\n\n") and not _ODD_BREAKS.search(text)
    return yaml.ScalarEvent(None, None, (False, True), text, style="|" if block else '"')
