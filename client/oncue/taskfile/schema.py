"""A JSON Schema of the task file, for completion and checks in editors."""

import re
from importlib import resources

from google.protobuf.descriptor import Descriptor, FieldDescriptor, ServiceDescriptor

from oncue.taskfile import forms
from oncue.taskfile.forms import Schema
from oncue.v1.definitions_pb2 import Definitions
from oncue.v1.task_pb2 import Approval, ParamRules

_NULL: Schema = {"type": "null"}
_VAR: Schema = {"type": "object", "properties": {"var": forms.SCALAR}, "required": ["var"], "maxProperties": 1}
# The keys that are used up while the file is read, and so are in no message.
_FILE_KEYS: Schema = {
    "include": {
        "description": "Other task files, or patterns such as tasks/*.yaml.",
        "anyOf": [
            {"type": ["string", "null"]},
            {"type": "array", "items": {"anyOf": [{"type": "string"}, forms.VAR]}},
            forms.VAR,
        ],
    },
    "vars": {"description": "Values for {var: NAME}, which --var and --vars override.", "type": ["object", "null"]},
}


def json_schema() -> Schema:
    messages: dict[str, Schema] = {}
    _message(Definitions.DESCRIPTOR, messages)
    root = messages.pop("Definitions")
    root["properties"] |= _FILE_KEYS
    messages["Var"] = _VAR
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "oncue task file",
        **root,
        "definitions": messages,
    }


def _message(message: Descriptor, messages: dict[str, Schema]) -> Schema:
    """A reference to the message's schema, which is added to `messages`."""
    if items := forms.only_list(message):
        return _field(items, messages)
    if message.name not in messages:
        schema = messages[message.name] = {}
        comments = proto_comments(message)
        properties = {
            forms.key_of(field): {
                "description": comments.get(field.name, ""),
                "anyOf": [_field(field, messages), _NULL, forms.VAR],
            }
            for field in forms.written_fields(message)
        }
        if message is ParamRules.DESCRIPTOR:
            properties["default"] = {
                "description": "Its value unless one is given.",
                "anyOf": [forms.SCALAR, forms.VAR],
            }
        may_be_scalar = message.name in forms.BARE or message is Approval.DESCRIPTOR
        schema |= {
            "type": ["object", "null", *(["string", "number", "boolean"] if may_be_scalar else [])],
            "properties": properties,
            "patternProperties": {f"^(?:[xX]-.*|<<|{'|'.join(map(forms.any_case, properties))})$": {}},
            "additionalProperties": False,
        }
    return {"$ref": f"#/definitions/{message.name}"}


def _field(field: FieldDescriptor, messages: dict[str, Schema]) -> Schema:
    entry = forms.map_value(field)
    value = entry or field
    if form := forms.form_of(value):
        one = form.schema
    else:
        assert value.message_type
        one = _message(value.message_type, messages)
    if field.full_name == "oncue.v1.Task.params":
        one = {"anyOf": [one, _message(ParamRules.DESCRIPTOR, messages)]}
    if field.is_repeated:
        one = {"anyOf": [one, forms.VAR]}
    if entry or forms.is_named(field):
        return {"type": "object", "additionalProperties": one}
    return {"anyOf": [{"type": "array", "items": one}, one]} if field.is_repeated else one


def proto_comments(owner: Descriptor | ServiceDescriptor) -> dict[str, str]:
    """The comment of each field or method, from the .proto file, since generated code leaves them out."""
    source = resources.files("oncue.v1").joinpath(owner.file.name.rpartition("/")[2]).read_text("utf-8")
    body = source.partition(f" {owner.name} {{")[2].partition("\n}")[0]
    fields = re.findall(r"((?: *//.*\n)+).*? (\w+)(?: = \d+|\()", body)
    return {name: " ".join(comment.replace(" // ", " ").split()) for comment, name in fields}
