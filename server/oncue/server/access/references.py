"""Finds the places in a message that may refer to a secret."""

from collections.abc import Iterator

from google.protobuf.message import Message

from oncue.v1 import values_pb2


def texts_in(message: Message) -> Iterator[values_pb2.Text]:
    """Yields the messages themselves, so that a caller can fill in their secrets."""
    if isinstance(message, values_pb2.Text):
        yield message
    for field, value in message.ListFields():
        if field.message_type is None:
            continue
        if field.message_type.GetOptions().map_entry:
            children = value.values()
        else:
            children = value if field.is_repeated else [value]
        for child in children:
            if isinstance(child, Message):
                yield from texts_in(child)
