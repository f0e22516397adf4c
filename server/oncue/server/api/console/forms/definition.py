"""Between a definition, such as a task or a connection, and the fields of its form."""

from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

from google.protobuf.message import Message

from oncue import taskfile
from oncue.server.api.console.forms import keys
from oncue.server.api.console.forms.form import Form
from oncue.server.api.console.forms.groups import HEADINGS, groups_of
from oncue.taskfile import TaskFileError

M = TypeVar("M", bound=Message)


def shown(present: Message) -> dict[str, keys.Key]:
    """Its own keys, but for the name, its groups and those whose value a field cannot hold exactly."""
    held = keys.fill(present).keys() - {"name", *HEADINGS.get(present.DESCRIPTOR.name, ())}
    return {name: key for name, key in keys.keys_of(present.DESCRIPTOR).items() if name in held}


def left_out(present: Message) -> list[str]:
    """The keys that it has and that its form cannot show."""
    held = {"name", *shown(present), *groups_of(present)}
    return [name for name in taskfile.to_data(present) if name not in held]


def fill(present: Message) -> dict[str, str]:
    texts = keys.fill(present)
    for group in groups_of(present).values():
        texts |= group.texts
    return texts


def read(form: Form, present: M, offered: Iterable[keys.Key], dropped: Collection[str] = ()) -> M:
    """A copy with what was changed in the form. Marks the fields at fault, and raises, if there are any."""
    written, before = type(present).FromString(present.SerializeToString()), keys.fill(present)
    changed = [key for key in offered if form.values.get(key.name, before[key.name]) != before[key.name]]
    data, cleared = keys.read(form, changed), [*dropped, *(key.field for key in changed)]
    places: dict[str, str] = {}  # from a row's place in the data, which has no empty rows, to its place in the form
    for name, group in groups_of(present).items():
        if name not in dropped and group.is_changed(form):
            value, rows = group.read(form)
            data |= {name: value} if value else {}
            places |= rows
            cleared += group.fields
    for name in cleared:
        written.ClearField(name)
    try:
        written.MergeFrom(taskfile.from_data(type(present), data))
    except TaskFileError as error:
        for fault in error.faults:
            form.errors[_field_at(form, ".".join(fault.path), places)] = fault.message
    form.check()
    return written


def _field_at(form: Form, path: str, places: Mapping[str, str]) -> str:
    """The field that holds the value at a path such as `env.HOME`."""
    path = next((path.replace(old, new, 1) for old, new in places.items() if path.startswith(old)), path)
    return next((name for name in form.values if f"{path}.".startswith(f"{name}.")), path)
