"""The keys of a definition that hold further keys: once, as `approval` does, or in rows, as `notify` does."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import Message

from oncue.server.api.console.forms import keys
from oncue.server.api.console.forms.form import Form
from oncue.v1.task_pb2 import ParamRules, Task

HEADINGS = {
    "Task": {
        "update": "",  # it is shown as the task's action
        "params": "Parameters",
        "each": "One part for each item",
        "approval": "Approval",
        "image": "Container",
        "expect": "When it is late",
        "notify": "Notifications",
    },
    "Connection": {"oauth2": "OAuth2"},
    "Limit": {"closed": "Closed hours"},
}
# A file has these beside a parameter's rules, but the message has them elsewhere.
PARAM_KEYS = [
    keys.Key("name", "", "Parameter", "The job gets it as a variable of this name.", "one", ()),
    keys.Key("default", "", "Default", "", "one", ()),
]
MAX_ROW_DIGITS = 3


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    heading: str
    keys: list[keys.Key]
    has_rows: bool
    texts: dict[str, str]  # by field, as it is stored

    @property
    def fields(self) -> tuple[str, ...]:
        """Those of the message that it stands for."""
        return ("params", "param_rules") if self.name == "params" else (self.name,)

    def prefixes(self, form: Form) -> list[str]:
        """Of the names of each row's fields. The last row is a spare one."""
        if not self.has_rows:
            return [f"{self.name}."]
        filled = (name.partition(".")[0] for name, text in form.under(f"{self.name}.").items() if text)
        last = max((int(row) for row in filled if row.isdecimal() and len(row) <= MAX_ROW_DIGITS), default=-1)
        return [f"{self.name}.{row}." for row in range(last + 2)]

    def is_changed(self, form: Form) -> bool:
        typed = form.under(f"{self.name}.")
        return any(text != self.texts.get(f"{self.name}.{key}", "") for key, text in typed.items())

    def read(self, form: Form) -> tuple[Any, dict[str, str]]:
        """Its value as a task file would hold it, and the prefix of each row by its path in that value."""
        rows = {prefix: data for prefix in self.prefixes(form) if (data := keys.read(form, self.keys, prefix))}
        if self.name == "params":
            return _read_params(form, rows)
        if not self.has_rows:
            return rows.get(f"{self.name}."), {}
        return list(rows.values()), {f"{self.name}.{row}.": prefix for row, prefix in enumerate(rows)}


def groups_of(present: Message) -> dict[str, Group]:
    """Those that the form can show whole."""
    found, written = {}, {field.name for field, _ in present.ListFields()}
    for name, heading in HEADINGS.get(present.DESCRIPTOR.name, {}).items():
        field, value = present.DESCRIPTOR.fields_by_name[name], getattr(present, name)
        if isinstance(present, Task) and name == "params":
            offered, rows = [*PARAM_KEYS, *_keys(ParamRules.DESCRIPTOR)], list(_param_rows(present))
        else:
            assert field.message_type
            stored = value if field.is_repeated else [value] if name in written else []
            offered, rows = _keys(field.message_type), list(map(_whole, stored))
        whole = [row for row in rows if row is not None]
        if len(whole) == len(rows) < 10**MAX_ROW_DIGITS:
            prefixes = [f"{name}.{place}." if field.is_repeated else f"{name}." for place in range(len(rows))]
            texts = {
                prefix + key: text for prefix, row in zip(prefixes, whole, strict=True) for key, text in row.items()
            }
            found[name] = Group(name, heading, offered, field.is_repeated, texts)
    return found


def _keys(descriptor: Any) -> list[keys.Key]:
    return list(keys.keys_of(descriptor).values())


def _whole(message: Message) -> dict[str, str] | None:
    """The text of each key, or None if the fields cannot hold all of the message."""
    texts = keys.fill(message)
    held = {key.field for key in _keys(message.DESCRIPTOR) if key.name in texts}
    return texts if all(field.name in held for field, _ in message.ListFields()) else None


def _param_rows(task: Task) -> Iterator[dict[str, str] | None]:
    for name in sorted({*task.params, *task.param_rules}):
        rules, default = _whole(task.param_rules.get(name) or ParamRules()), task.params.get(name, "")
        exact = rules is not None and ("\n" in default or default == default.strip())
        yield (rules or {}) | {"name": name, "default": default} if exact else None


def _read_params(form: Form, rows: Mapping[str, dict[str, Any]]) -> tuple[dict[str, Any], dict[str, str]]:
    params, places = {}, {}
    for prefix, rules in rows.items():
        rules.pop("name", None)
        if (name := form.required(f"{prefix}name")) and name in params:
            form.errors[f"{prefix}name"] = f"{name} is given twice"
        params[name] = rules if rules.keys() - {"default"} else rules.get("default", "")
        places[f"params.{name}."] = prefix
    return params, places
