"""How each type of value is written: the one table behind reading, writing and the JSON Schema.

A message that is not in the table is written as a map of its fields.
"""

import keyword
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor

from oncue.taskfile import values
from oncue.taskfile.tree import List, Map, Node, Null
from oncue.taskfile.values.days import day_words, month_words, weekday_words
from oncue.taskfile.values.words import either, quote, split_list, tidy
from oncue.v1.definitions_pb2 import Definitions

Schema = dict[str, Any]

# Editors type a scalar before they check it, so 010 and no reach the schema as a number and a truth value.
SCALAR: Schema = {"type": ["string", "number", "boolean", "null"]}
VAR: Schema = {"$ref": "#/definitions/Var"}
# The rules of a parameter are written under `params`, with its default, and shipped content comes from other files.
_WITHOUT_KEY = {"oncue.v1.Task.param_rules", "oncue.v1.Definitions.shipped"}


@dataclass(frozen=True, slots=True)
class Form:
    # From a node to what a message's constructor takes. Raises ValueError.
    read: Callable[[Node], Any]
    # From a field's value to plain data.
    write: Callable[[Any], Any]
    schema: Schema
    # In a list, from one member's text to the values that it stands for.
    read_several: Callable[[Node], Any] | None = None


def key_of(field: FieldDescriptor) -> str:
    return field.json_name if keyword.iskeyword(field.json_name) else field.name


def fold(key: str) -> str:
    """What the spellings of one key have in common: retry_delay, Retry-Delay, retryDelay."""
    return key.lower().replace("_", "").replace("-", "").replace(" ", "")


def written_fields(message: Descriptor) -> list[FieldDescriptor]:
    """Those that have a key of their own in a task file."""
    return [field for field in message.fields if field.full_name not in _WITHOUT_KEY]


def is_named(field: FieldDescriptor) -> bool:
    """Whether a list is written as a map by name."""
    return field.is_repeated and field.containing_type is Definitions.DESCRIPTOR and field.full_name not in _WITHOUT_KEY


def map_value(field: FieldDescriptor) -> FieldDescriptor | None:
    entry = field.message_type
    return entry.fields_by_name["value"] if entry and entry.GetOptions().map_entry else None


def only_list(message: Descriptor) -> FieldDescriptor | None:
    """The list that a message is written as, if it holds nothing else."""
    return message.fields[0] if [field.name for field in message.fields] == ["items"] else None


def form_of(field: FieldDescriptor) -> Form | None:
    """The form of one value of the field; None for a message that is written by its fields."""
    if field.message_type:
        return FORMS.get(field.message_type.name)
    if field.enum_type:
        return _enum_form(field.enum_type)
    if field.containing_type and field.containing_type.name in _MEMBERS:
        return _MEMBERS[field.containing_type.name]
    if field.name in ("after", "after_failure"):
        return _UPSTREAM
    if field.full_name == "oncue.v1.Dataset.key":
        return _COLUMNS
    if field.full_name == "oncue.v1.Each.at_once":
        return _NUMBER_OR_SHARE
    return _NAME if field.name in _NAME_KEYS else _SCALARS[field.type]


def read_text(node: Node) -> str:
    if isinstance(node, str):
        return node
    if node is None:
        return ""
    if isinstance(node, Map) and list(node) in (["secret"], ["file"]):
        raise ValueError("a secret cannot stand here; give it to the task under `env`")
    found, opening = ("a list", "[") if isinstance(node, List) else ("a map", "{ or holds ': '")
    raise ValueError(f"expected one value, not {found}; put text that starts with {opening} in quotes")


def _read_upstream(node: Node) -> str:
    if isinstance(node, List):
        raise ValueError("takes one task; to follow any of several, write a trigger for each; for all, use `all`")
    return read_text(node).strip()


def _parsed(parse: Callable[[str], Any]) -> Callable[[Node], Any]:
    # A large file repeats few values, and a constructor copies the messages that it is given.
    cached = lru_cache(1024)(parse)

    def read(node: Node) -> Any:
        if not isinstance(node, str):
            raise ValueError("has no value" if node is None else "expected one value, not a list or a map")
        if not node:
            raise ValueError("has no value")
        return cached(node)

    return read


def _read_words(node: Node) -> dict[str, Any]:
    if isinstance(node, List):
        return {"items": [read_text(item) for item in node]}
    if type(node) is Null and not node:
        raise ValueError("has no value")
    return {"line": read_text(node)}


def _read_text_or_secret(node: Node) -> dict[str, str]:
    if not isinstance(node, Map):
        return {"text": read_text(node)}
    if (keys := [fold(key) for key in node]) not in (["secret"], ["file"]):
        raise ValueError("expected text or {secret: NAME} or {file: PATH}; put text that starts with { in quotes")
    (name,) = node.values()
    if not name:
        raise ValueError(f"the {keys[0]} has no name")
    return {keys[0]: read_text(name)}


def _read_ship(node: Node) -> dict[str, Any]:
    if isinstance(node, Map) and list(node) == ["digest"]:
        return {"digest": read_text(node["digest"])}
    paths = node if isinstance(node, List) else [node]
    if not all(isinstance(path, str) and path for path in paths):
        raise ValueError("expected a list of files, folders or patterns, such as [scripts/, sql/*.sql]")
    return {"paths": paths}


@cache
def _enum_form(enum: EnumDescriptor) -> Form:
    prefix = enum.values_by_number[0].name.removesuffix("UNSPECIFIED")
    words = {value.number: value.name.removeprefix(prefix).lower() for value in enum.values if value.number}
    numbers = {word: number for number, word in words.items()}

    def parse(text: str) -> int:
        if tidy(text) not in numbers:
            raise ValueError(f"{quote(text)} is not one of {either(numbers)}")
        return numbers[tidy(text)]

    word = f"(?:{'|'.join(map(any_case, numbers))})"
    schema = {"anyOf": [{"enum": list(numbers)}, {"type": "string", "pattern": rf"^\s*{word}(?:[\s,;]+\w+)*\s*$"}]}
    several = _parsed(lambda text: [parse(part) for part in split_list(text)])
    return Form(_parsed(parse), lambda number: words.get(number, number), schema, several)


def any_case(word: str) -> str:
    """A pattern for the spellings of a word, since JSON Schema has no flag for letter case."""
    return "".join(f"[{char}{char.upper()}]" if char.isalpha() else char for char in word).replace("_", "[-_ ]?")


def _value(parse: Callable[[str], Any], write: Callable[[Any], Any], *examples: object) -> Form:
    return Form(_parsed(parse), write, {"type": ["string", "number"], "examples": list(examples)})


def _member(parse: Callable[[str], Any], *examples: object) -> Form:
    several = _parsed(lambda text: list(parse(text).items))
    return Form(several, str, {"type": ["string", "number"], "examples": list(examples)}, several)


_INTEGER: Schema = {"anyOf": [{"type": "integer"}, {"type": "string", "pattern": r"^\s*[-+]?[0-9]+(\.0+)?\s*$"}]}
_SCALARS = {
    FieldDescriptor.TYPE_STRING: Form(read_text, str, SCALAR),
    FieldDescriptor.TYPE_BOOL: Form(_parsed(values.parse_bool), bool, {"type": ["boolean", "string", "integer"]}),
    FieldDescriptor.TYPE_INT32: Form(_parsed(values.parse_int), int, _INTEGER),
    FieldDescriptor.TYPE_UINT32: Form(_parsed(partial(values.parse_int, lowest=0, highest=2**32 - 1)), int, _INTEGER),
}

# These name something, so a space round them is never meant.
_NAME_KEYS = {
    "project",
    "projects",
    "timezone",
    "queue",
    "run_as",
    "needs",
    "uses",
    "per",
    "overlap_by",
    "renamed_from",
}
_NAME_KEYS |= {"calendar", "country", "region", "market", "connection", "by", "variable"}
_NAME = Form(lambda node: read_text(node).strip(), str, SCALAR)
_UPSTREAM = Form(_read_upstream, str, SCALAR)
_NUMBER_OR_SHARE = Form(
    read_text,
    lambda text: int(text) if re.fullmatch("[1-9][0-9]{0,8}", text) else text,
    {"type": ["string", "integer"], "examples": [3, "25%"]},
)
_COLUMNS = Form(
    lambda node: ", ".join(map(read_text, node)) if isinstance(node, List) else read_text(node),
    lambda text: text.split(", ") if ", " in text else text,
    {"anyOf": [SCALAR, {"type": "array", "items": {"anyOf": [SCALAR, VAR]}}]},
)

# The numbers inside these messages are written as words.
_MEMBERS = {
    "DayNumbers": _member(values.parse_days, 1, "1-7", "last"),
    "Months": _member(values.parse_months, "jan", "nov-feb"),
}
LIST_WORDS: dict[str, Callable[[Any], list[Any]]] = {
    "Weekdays": weekday_words,
    "DayNumbers": day_words,
    "Months": month_words,
}

FORMS = {
    "Duration": _value(values.parse_duration, values.format_duration, "90s", "1h10m"),
    "Interval": _value(values.parse_interval, values.format_interval, "70m", "1d", "2w", "6mo"),
    "LeaseLength": _value(values.parse_lease, values.format_lease, "10m", "forever"),
    "Rate": _value(values.parse_rate, values.format_rate, "10/s", "100/15m"),
    "Date": _value(values.parse_date, values.format_date, "2027-01-04"),
    "DateTime": _value(values.parse_datetime, values.format_datetime, "2027-01-04 08:00:00"),
    "Window": _value(values.parse_window, values.format_window, "08:00-18:00"),
    "Weekday": _member(values.parse_weekdays, "mon", "mon-fri", "last fri"),
    "TimeOfDay": Form(
        _parsed(values.parse_time),
        values.format_time,
        {"type": ["string", "number"], "examples": ["08:00"]},
        _parsed(values.parse_times),
    ),
    "Concurrency": _value(
        values.parse_concurrency, lambda it: "unlimited" if it.unlimited else it.limit, 1, "unlimited"
    ),
    "Words": Form(
        _read_words,
        lambda words: list(words.items) or words.line,
        {"anyOf": [SCALAR, {"type": "array", "items": {"anyOf": [SCALAR, VAR]}}]},
    ),
    "Text": Form(
        _read_text_or_secret,
        lambda text: text.text if (form := text.WhichOneof("form")) in (None, "text") else {form: getattr(text, form)},
        {
            "anyOf": [
                SCALAR,
                {
                    "type": "object",
                    "properties": {key: {"anyOf": [SCALAR, VAR]} for key in ("secret", "file")},
                    "propertyNames": {"pattern": f"^(?:{any_case('secret')}|{any_case('file')})$"},
                },
            ]
        },
    ),
    "Ship": Form(
        _read_ship,
        lambda ship: {"digest": ship.digest} if ship.digest else list(ship.paths),
        {
            "anyOf": [
                {"type": "string"},
                {"type": "array", "items": {"anyOf": [{"type": "string"}, VAR]}},
                {"type": "object", "properties": {"digest": SCALAR}, "additionalProperties": False},
            ]
        },
    ),
    "Cell": Form(
        lambda node: {} if node is None or type(node) is Null else {"text": read_text(node)},
        lambda cell: cell.text if cell.HasField("text") else None,
        SCALAR,
    ),
}

# The field that bare text sets, in place of a map.
BARE = {
    "Trigger": "shared",
    "Event": "name",
    "FileSource": "path",
    "FolderSource": "path",
    "HttpSource": "url",
    "FeedSource": "url",
    "BucketSource": "url",
    "Image": "name",
    "ScriptInput": "dataset",
}
