"""Form fields for the keys of a task file, derived from the descriptors, so that a new key needs no new form."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message

from oncue import taskfile
from oncue.server.api.console.forms.form import Form
from oncue.taskfile import forms
from oncue.taskfile.schema import proto_comments

LABELS = {"url": "URL", "cwd": "Working folder", "env": "Environment", "params": "Parameters", "timezone": "Time zone"}
LABELS |= {"run": "Command", "call": "Function", "args": "Arguments", "every": "Read every", "initial": "First reading"}
SECRET = re.compile(r"\{\s*secret:\s*(\S+?)\s*\}")


@dataclass(frozen=True, slots=True)
class Key:
    name: str
    label: str
    hint: str
    shape: str  # one, list or map
    options: tuple[str, ...]


@cache
def keys_of(descriptor: Descriptor) -> dict[str, Key]:
    """Those whose value is a word, a list of words or a map of words."""
    comments, found = proto_comments(descriptor), {}
    for field in descriptor.fields:
        entry = forms.map_value(field)
        if forms.form_of(entry or field):
            shape, hint = "map" if entry else "list" if field.is_repeated else "one", comments.get(field.name, "")
            hint += {"map": " One NAME=VALUE on each line.", "list": " Separate them with commas.", "one": ""}[shape]
            label = LABELS.get(field.name) or field.name.replace("_", " ").capitalize()
            found[field.name] = Key(field.name, label, hint, shape, _options(field))
    return found


def _options(field: FieldDescriptor) -> tuple[str, ...]:
    form = forms.form_of(field)
    if form and field.enum_type and not field.is_repeated:
        return tuple(form.write(value.number) for value in field.enum_type.values if value.number)
    return ("true", "false") if field.type == FieldDescriptor.TYPE_BOOL else ()


def fill(message: Message, prefix: str = "") -> dict[str, str]:
    """The text of each key. One that text cannot hold exactly, such as a list with a comma in it, is left out."""
    data = taskfile.to_data(message)
    data = data if isinstance(data, dict) else {forms.BARE[message.DESCRIPTOR.name]: data}
    texts = {}
    for key in keys_of(message.DESCRIPTOR).values():
        text = _as_text(key, data[key.name]) if key.name in data else ""
        with suppress(ValueError):
            if key.name not in data or _as_data(key, text) == _in_words(data[key.name]):
                texts[prefix + key.name] = text
    return texts


def read(form: Form, keys: Iterable[Key], prefix: str = "") -> dict[str, Any]:
    """The filled fields, as a task file would hold them."""
    data = {}
    for key in keys:
        try:
            if form.text(prefix + key.name):
                data[key.name] = _as_data(key, form[prefix + key.name])
        except ValueError as error:
            form.errors[prefix + key.name] = str(error)
    return data


def _in_words(value: object) -> object:
    if isinstance(value, dict):
        return {name: _in_words(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_in_words, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _as_text(key: Key, value: Any) -> str:
    value = _in_words(value)
    if key.shape == "map":
        return "\n".join(f"{name}={_one_as_text(each)}" for name, each in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list) else _one_as_text(value)


def _one_as_text(value: Any) -> str:
    return f"{{secret: {value['secret']}}}" if isinstance(value, dict) and "secret" in value else str(value)


def _as_data(key: Key, text: str) -> Any:
    if key.shape == "list":
        return [item.strip() for item in text.split(",") if item.strip()]
    if key.shape == "one":
        return text if "\n" in text else text.strip()
    data: dict[str, Any] = {}
    for line in filter(str.strip, text.split("\n")):
        name, equals, value = (part.strip() for part in line.partition("="))
        if not equals or name in data:
            raise ValueError(f"{name} is given twice" if equals else f'"{line[:40]}" is not NAME=VALUE')
        data[name] = {"secret": secret[1]} if (secret := SECRET.fullmatch(value)) else value
    return data
