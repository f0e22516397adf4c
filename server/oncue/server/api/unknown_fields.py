"""Refuses a request from a newer client that says something this server would otherwise silently drop."""

from collections.abc import Iterator
from importlib.metadata import version

from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet

from oncue.server.errors import Invalid


def refuse_unknown_fields(request: Message, data: bytes) -> None:
    """`request` was parsed from `data`. Comparing sizes spares an ordinary request any walk in Python."""
    request.DiscardUnknownFields()
    if request.ByteSize() == len(data):
        return
    # Another library may just have encoded the same fields differently.
    whole = type(request).FromString(data)
    if whole.ByteSize() != request.ByteSize():
        place = next(_places(whole, ""), "the request has a field")
        raise Invalid(
            f"{place} that this server ({version('oncue')}) does not know; upgrade the server, or leave it out",
            reason="unknown_field",
        )


def _places(message: Message, path: str) -> Iterator[str]:
    for unknown in UnknownFieldSet(message):  # type: ignore[attr-defined]  # the stubs omit iteration
        yield f"{path or 'the request'} has a field (number {unknown.field_number} of {message.DESCRIPTOR.name})"
    for field, value in message.ListFields():
        if field.message_type is None:
            continue
        inner = f"{path}.{field.name}".lstrip(".")
        if not field.is_repeated:
            yield from _places(value, inner)
            continue
        for key, item in value.items() if field.message_type.GetOptions().map_entry else enumerate(value):
            if isinstance(item, Message):
                yield from _places(item, f"{inner}.{getattr(item, 'name', '') or key}")
