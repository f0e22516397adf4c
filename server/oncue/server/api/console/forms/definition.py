"""Between a definition, such as a task or a connection, and the fields of its form."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from google.protobuf.message import Message

from oncue import taskfile
from oncue.server.api.console.forms import keys
from oncue.server.api.console.forms.form import Form
from oncue.taskfile import TaskFileError

M = TypeVar("M", bound=Message)

# The keys that hold further keys, each with its heading in the form.
GROUPS = {
    "Task": {
        "each": "One part for each item",
        "approval": "Approval",
        "image": "Container",
        "expect": "When it is late",
    },
    "Connection": {"oauth2": "OAuth2"},
}
# The keys that hold a list of such groups.
LISTS = {"Task": {"notify": "Notifications"}, "Limit": {"closed": "Closed hours"}}


def shown(present: Message) -> dict[str, keys.Key]:
    """Its own keys, but for the name and those whose value a field cannot hold exactly."""
    texts = keys.fill(present)
    return {name: key for name, key in keys.keys_of(present.DESCRIPTOR).items() if name in texts and name != "name"}


def headings(present: Message) -> dict[str, str]:
    return GROUPS.get(present.DESCRIPTOR.name, {}) | LISTS.get(present.DESCRIPTOR.name, {})


def groups(present: Message) -> dict[str, dict[str, Message]]:
    """For each group that the form can show whole, its messages by the prefix of their fields' names."""
    found = {}
    for name in headings(present):
        value, field = getattr(present, name), present.DESCRIPTOR.fields_by_name[name]
        if field.is_repeated:
            spare = getattr(type(present)(), name).add()
            found[name] = {f"{name}.{row}.": each for row, each in enumerate([*value, spare])}
        else:
            found[name] = {f"{name}.": value}
    return {name: rows for name, rows in found.items() if all(map(_fits, rows.values()))}


def _fits(message: Message) -> bool:
    known, texts = keys.keys_of(message.DESCRIPTOR), keys.fill(message)
    held = {key.field for key in known.values() if key.name in texts}
    return all(field.name in held for field, _ in message.ListFields())


def fill(present: Message) -> dict[str, str]:
    texts, written = keys.fill(present), {field.name for field, _ in present.ListFields()}
    for name, rows in groups(present).items():
        for prefix, message in rows.items() if name in written else ():
            texts |= keys.fill(message, prefix)
    return texts


def read(form: Form, present: M, offered: Iterable[keys.Key], dropped: Sequence[str] = ()) -> M:
    """A copy with what was changed in the form. Marks the fields at fault, and raises, if there are any."""
    written, before = type(present).FromString(present.SerializeToString()), fill(present)
    changed = [key for key in offered if form.values.get(key.name, before[key.name]) != before[key.name]]
    data, cleared = keys.read(form, changed), [*dropped, *(key.field for key in changed)]
    places: dict[str, str] = {}  # from a row's place in the data, which has no empty rows, to its place in the form
    for name, rows in groups(present).items():
        if any(text != before.get(f"{name}.{key}", "") for key, text in form.under(f"{name}.").items()):
            cleared.append(name)
            if filled := _read_rows(form, rows):
                is_list = f"{name}." not in rows
                data[name] = list(filled.values()) if is_list else filled[f"{name}."]
                places |= {f"{name}.{row}.": prefix for row, prefix in enumerate(filled) if is_list}
    for name in cleared:
        written.ClearField(name)
    try:
        written.MergeFrom(taskfile.from_data(type(present), data))
    except TaskFileError as error:
        for fault in error.faults:
            form.errors[_field_at(form, ".".join(fault.path), places)] = fault.message
    form.check()
    return written


def _read_rows(form: Form, rows: Mapping[str, Message]) -> dict[str, dict[str, Any]]:
    each = {prefix: keys.read(form, keys.keys_of(row.DESCRIPTOR).values(), prefix) for prefix, row in rows.items()}
    return {prefix: data for prefix, data in each.items() if data}


def _field_at(form: Form, path: str, places: Mapping[str, str]) -> str:
    """The field that holds the value at a path such as `env.HOME`."""
    path = next((path.replace(old, new, 1) for old, new in places.items() if path.startswith(old)), path)
    return next((name for name in form.values if f"{path}.".startswith(f"{name}.")), path)
