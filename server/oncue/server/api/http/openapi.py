"""The OpenAPI description of the API over HTTP, derived from the protos and their comments."""

from importlib.metadata import version
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from oncue.server.api.http.connect import JSON, JSON_LINES, http_methods
from oncue.server.api.methods import Method
from oncue.taskfile.schema import proto_comments

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
WELL_KNOWN: dict[str, Schema] = {
    "google.protobuf.Timestamp": {"type": "string", "format": "date-time"},
    "google.protobuf.Duration": {"type": "string", "pattern": r"^-?[0-9]+(\.[0-9]{1,9})?s$", "examples": ["60s"]},
}
# JSON has a 64-bit integer as text, since JavaScript would round it. A request may have it either way.
INT64: Schema = {"type": ["string", "integer"], "format": "int64"}
SCALARS: dict[int, Schema] = {
    FieldDescriptor.CPPTYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.CPPTYPE_STRING: TEXT,
    FieldDescriptor.CPPTYPE_INT32: {"type": "integer", "format": "int32"},
    FieldDescriptor.CPPTYPE_UINT32: {"type": "integer", "minimum": 0},
    FieldDescriptor.CPPTYPE_INT64: INT64,
    FieldDescriptor.CPPTYPE_UINT64: INT64,
    FieldDescriptor.CPPTYPE_FLOAT: {"type": "number"},
    FieldDescriptor.CPPTYPE_DOUBLE: {"type": "number"},
}
ERROR: Schema = {
    "type": "object",
    "properties": {
        "code": TEXT | {"description": "The gRPC status code, in lower case."},
        "message": TEXT | {"description": "The cause, for people."},
        "reason": TEXT | {"description": "The cause, as a fixed word for programs."},
    },
}
PROJECT = {"name": "Oncue-Project", "in": "header", "schema": TEXT, "description": "The project of bare names."}


def document() -> Schema:
    schemas = {"Error": ERROR}
    return {
        "openapi": "3.1.0",
        "info": {"title": "oncue", "version": version("oncue")},
        "paths": {path: {"post": _operation(method, schemas)} for path, method in http_methods().items()},
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(method: Method, schemas: dict[str, Schema]) -> Schema:
    descriptor = method.descriptor
    answer = {JSON_LINES if method.gives_stream else JSON: {"schema": _message(descriptor.output_type, schemas)}}
    error = {JSON: {"schema": {"$ref": "#/components/schemas/Error"}}}
    return {
        "operationId": method.name,
        "tags": [descriptor.containing_service.name],
        "description": proto_comments(descriptor.containing_service).get(method.name, ""),
        "security": [{"token": []}, {}] if method.token_optional else [{"token": []}],
        "parameters": [PROJECT],
        "requestBody": {"required": True, "content": {JSON: {"schema": _message(descriptor.input_type, schemas)}}},
        "responses": {
            "200": {"description": "One message a line." if method.gives_stream else "The answer.", "content": answer},
            "default": {"description": "A refusal.", "content": error},
        },
    }


def _message(message: Descriptor, schemas: dict[str, Schema]) -> Schema:
    """A reference to the message's schema, which is added to `schemas`."""
    if message.full_name in WELL_KNOWN:
        return WELL_KNOWN[message.full_name]
    name = message.full_name.removeprefix("oncue.v1.")
    if name not in schemas:
        schema = schemas[name] = {"type": "object"}  # first, because a message may hold itself
        comments = proto_comments(message)
        schema["properties"] = {
            field.json_name: _field(field, schemas) | {"description": comments.get(field.name, "")}
            for field in message.fields
        }
    return {"$ref": f"#/components/schemas/{name}"}


def _field(field: FieldDescriptor, schemas: dict[str, Schema]) -> Schema:
    if field.message_type and field.message_type.GetOptions().map_entry:
        return {"type": "object", "additionalProperties": _field(field.message_type.fields_by_name["value"], schemas)}
    if field.message_type:
        one = _message(field.message_type, schemas)
    elif field.enum_type:
        one = TEXT | {"enum": [value.name for value in field.enum_type.values]}
    elif field.type == FieldDescriptor.TYPE_BYTES:
        one = TEXT | {"contentEncoding": "base64"}
    else:
        one = SCALARS[field.cpp_type]
    return {"type": "array", "items": one} if field.is_repeated else one
