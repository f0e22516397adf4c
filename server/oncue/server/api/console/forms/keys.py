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
from oncue.server.api.console.forms import filters
from oncue.server.api.console.forms.form import Form
from oncue.taskfile import forms
from oncue.taskfile.schema import proto_comments
from oncue.v1.dataset_pb2 import Filter, Texts
from oncue.v1.task_pb2 import Approval
from oncue.v1.values_pb2 import Text

LABELS = {"url": "URL", "cwd": "Working folder", "env": "Environment", "timezone": "Time zone"}
LABELS |= {"run": "Command", "call": "Function", "args": "Arguments", "every": "Read every", "initial": "First reading"}
LABELS |= {"in": "Items", "from": "Items from a result", "of": "Items of", "as": "Variable", "by": "Approvers"}
LABELS |= {
    "to": "Tell",
    "on": "When",
    "required": "Needs approval",
    "name": "Image",
    "ok_exit_codes": "Good exit codes",
}
LABELS |= {"bearer": "Bearer token", "ntlm": "NTLM", "key": "SSH key", "ca_file": "CA file", "client_id": "Client id"}
LABELS |= {"token_url": "Token URL", "uses": "Limits", "where": "Filters", "set": "New values"}
LABELS |= {"Calendar.closed": "Closed days", "Calendar.open": "Open days", "Dataset.key": "Key columns"}
LABELS |= {"ParamRules.required": "Required"}
# Where a key's own comment says too little to someone who has no task file in front of them.
ADVICE = {
    "Task.run": "It goes through the shell, and may have several lines.",
    "Task.lease": "How long its agent may be out of contact before a run counts as lost. Default: the queue's.",
    "Approval.required": "`true` holds each run until a person approves it.",
    "Notify.on": "Any of failed, late, recovered, completed, output and approval. Default: failed.",
    "Notify.to": "An Apprise URL, such as `mailto://…` or `slack://…`.",
    "Connection.url": "Of a database, a site, a mail or file server, or the endpoint of buckets.",
    "Connection.user": "The user name, or the id of a bucket's access key.",
    "Connection.password": "The password, or a bucket's secret key.",
    "Calendar.country": "A code such as DE or US. Its public holidays are closed.",
    "Calendar.region": "A part of the country that has holidays of its own, such as BY or CA.",
    "Calendar.weekend": "Days closed every week, or `[]` for none. Default: sat, sun.",
    "Calendar.closed": "Further closed days, such as 2027-12-24.",
    "Condition.things": "Only rows that have one of these in the dataset's thing column.",
    "Condition.where": "Filters added to the dataset's own.",
    "FileSource.path": "On the machine of the agent that reads it.",
    "ClosedHours.between": "Such as 08:00-18:00, which ends just before 18:00. Default: the whole day.",
    "Dataset.key": "The columns that identify a row. Default: the table's primary key.",
    "Dataset.query": "In place of a table, a SELECT that gives the rows.",
    "Dataset.timezone": "The zone of times that name none. Default: the server's.",
    "Task.timezone": "The zone of its schedules, such as Europe/Berlin. Default: the server's.",
    "Watch.initial": "`store` makes no run for what is there already, and `fire` does. Default: store.",
}
HINTS = {
    "one": "",
    "secret": " It is stored as a secret.",
    "list": " Separate them with commas.",
    "map": " One NAME=VALUE on each line.",
    "filters": filters.HINT,
    "map of lists": " One NAME=VALUE on each line; separate several values with commas.",
}
SECRET = re.compile(r"\{\s*secret:\s*(\S+?)\s*\}")


@dataclass(frozen=True, slots=True)
class Key:
    name: str
    field: str  # of the message; it differs where the key is a reserved word, such as `in`
    label: str
    hint: str
    shape: str  # a key of HINTS
    options: tuple[str, ...]


@cache
def keys_of(descriptor: Descriptor) -> dict[str, Key]:
    """Those whose value is a word, a list of words, a map of words or a list of filters."""
    comments, found = proto_comments(descriptor), {}
    for field in descriptor.fields:
        if shape := _shape(field):
            name = forms.key_of(field)
            own = f"{descriptor.name}.{name}"
            label = LABELS.get(own) or LABELS.get(name) or name.replace("_", " ").capitalize()
            hint = ADVICE.get(own, comments.get(field.name, ""))
            found[name] = Key(name, field.name, label, hint + HINTS[shape], shape, _options(field))
    return found


def _shape(field: FieldDescriptor) -> str:
    entry = forms.map_value(field)
    if field.message_type is Text.DESCRIPTOR:
        return "secret"
    if field.message_type is Filter.DESCRIPTOR:
        return "filters"
    if entry and entry.message_type is Texts.DESCRIPTOR:
        return "map of lists"
    if field.full_name == "oncue.v1.Dataset.key" or (
        field.message_type and field.message_type.name in forms.LIST_WORDS
    ):
        return "list"
    return "" if not forms.form_of(entry or field) else "map" if entry else "list" if field.is_repeated else "one"


def _options(field: FieldDescriptor) -> tuple[str, ...]:
    form = forms.form_of(field)
    if form and field.enum_type and not field.is_repeated:
        return tuple(form.write(value.number) for value in field.enum_type.values if value.number)
    return ("true", "false") if field.type == FieldDescriptor.TYPE_BOOL else ()


def fill(message: Message, prefix: str = "") -> dict[str, str]:
    """The text of each key. One that text cannot hold exactly, such as a list with a comma in it, is left out."""
    data = taskfile.to_data(message)
    if not isinstance(data, dict):
        data = {"required" if message.DESCRIPTOR is Approval.DESCRIPTOR else forms.BARE[message.DESCRIPTOR.name]: data}
    texts = {}
    for key in keys_of(message.DESCRIPTOR).values():
        text = _as_text(key, data[key.name]) if key.name in data else ""
        with suppress(ValueError):
            if key.name not in data or _as_data(key, text) == _in_words(data[key.name], key.shape):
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


def _in_words(value: object, shape: str = "") -> object:
    if shape == "list" and isinstance(value, str):
        return [value]
    if shape == "map of lists" and isinstance(value, dict):
        return {name: _in_words(each if isinstance(each, list) else [each]) for name, each in value.items()}
    if isinstance(value, dict):
        return {name: _in_words(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_in_words, value))
    if value is None:  # no text stands for a null
        return None
    return str(value).lower() if isinstance(value, bool) else str(value)


def _as_text(key: Key, value: Any) -> str:
    value = _in_words(value)
    if key.shape == "filters":
        return filters.as_text(value)
    if key.shape.startswith("map"):
        return "\n".join(f"{name}={_one_as_text(each)}" for name, each in value.items())
    return _one_as_text(value)


def _one_as_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "[]"
    return f"{{secret: {value['secret']}}}" if isinstance(value, dict) and "secret" in value else str(value)


def _as_data(key: Key, text: str) -> Any:
    if key.shape == "list":
        return _split(text)
    if key.shape == "filters":
        return filters.as_data(text)
    if key.shape == "secret":
        return _secret_or_text(text)
    if key.shape == "one":
        return text if "\n" in text else text.strip()
    data: dict[str, Any] = {}
    for line in filter(str.strip, text.split("\n")):
        name, equals, value = (part.strip() for part in line.partition("="))
        if not equals or name in data:
            raise ValueError(f"{name} is given twice" if equals else f'"{line[:40]}" is not NAME=VALUE')
        data[name] = _split(value) if key.shape == "map of lists" else _secret_or_text(value)
    return data


def _secret_or_text(text: str) -> object:
    return {"secret": secret[1]} if (secret := SECRET.fullmatch(text.strip())) else text


def _split(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()] if text.strip() != "[]" else []
