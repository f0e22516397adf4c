"""Messages to and from Protobuf's JSON, with plain words for the mistakes that people make in it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message

from oncue.server.errors import Invalid

MAX_ERROR_LENGTH = 2000
WRITTEN_AS_TEXT = {"google.protobuf.Duration": '"60s"', "google.protobuf.Timestamp": '"2027-01-04T08:00:00Z"'}


def parse(data: bytes, message: Message) -> Message:
    try:
        text = data.decode("utf-8-sig").strip() or "{}"
        if not text.startswith("{"):
            raise Invalid("the request must be a JSON object")
        return json_format.Parse(text, message)
    except (json_format.ParseError, UnicodeError, RecursionError) as error:
        with suppress(ValueError, RecursionError):
            for mistake in _mistakes(cast(Descriptor, message.DESCRIPTOR), json.loads(data), ""):
                raise Invalid(mistake[:MAX_ERROR_LENGTH]) from None
        reason = "unknown_field" if "has no field named" in str(error) else ""
        raise Invalid(" ".join(str(error).split())[:MAX_ERROR_LENGTH], reason=reason) from None


def dump(message: Message) -> bytes:
    return json_format.MessageToJson(message, indent=None, ensure_ascii=False).encode()


def _mistakes(kind: Descriptor, given: object, path: str) -> Iterator[str]:
    """Values of the wrong shape. The library reads a text in place of an object letter by letter, and says so."""
    if example := WRITTEN_AS_TEXT.get(kind.full_name):
        if not isinstance(given, str):
            yield f"{path} must be text, such as {example}"
    elif not isinstance(given, dict):
        yield f"{path} must be an object, with some of the keys {', '.join(each.json_name for each in kind.fields)}"
    else:
        for field in kind.fields:
            value, place = given.get(field.json_name, given.get(field.name)), f"{path}.{field.json_name}".lstrip(".")
            entry = field.message_type
            if entry and entry.GetOptions().map_entry:
                for key, item in value.items() if isinstance(value, dict) else ():
                    yield from _mistakes_in_value(entry.fields_by_name["value"], item, f"{place}.{key}")
            elif field.is_repeated:
                for position, item in enumerate(value if isinstance(value, list) else ()):
                    yield from _mistakes_in_value(field, item, f"{place}[{position}]")
            elif value is not None:
                yield from _mistakes_in_value(field, value, place)


def _mistakes_in_value(field: FieldDescriptor, value: object, path: str) -> Iterator[str]:
    if field.message_type:
        yield from _mistakes(field.message_type, value, path)
    elif field.enum_type and isinstance(value, str) and value not in field.enum_type.values_by_name:
        yield f"{path} must be one of {', '.join(each.name for each in field.enum_type.values if each.number)}"
    elif field.type == field.TYPE_STRING and not isinstance(value, str):
        yield f"{path} must be text, in quotes"
