"""What the groups of calls share: the connection, paging, and turning arguments into messages."""

import os
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from oncue.client.batching import Sender
from oncue.client.errors import InvalidError
from oncue.client.transport import Transport
from oncue.client.views import word
from oncue.v1 import values_pb2

Params = Mapping[str, str | int | float | Decimal]
Seconds = float | timedelta
# A datetime without a zone is read by the server, in the zone that the call names.
When = datetime | date | values_pb2.DateTime

_PAGE_SIZE = 1000


class Base:
    def __init__(self, transport: Transport, sender: Sender) -> None:
        self._transport = transport
        self._call = transport.call
        self._sender = sender
        self._passwords: dict[int, str] = {}  # of the events that made runs, by run id

    async def _pages(
        self, name: str, request: Any, response: type[Message], field: str, limit: int | None
    ) -> list[Any]:
        items: list[Any] = []
        while limit is None or len(items) < limit:
            if hasattr(request, "page_size"):
                request.page_size = _PAGE_SIZE if limit is None else min(_PAGE_SIZE, limit - len(items))
            page: Any = await self._call(name, request, response)
            items += getattr(page, field)
            request.page_token = page.next_page_token
            if not page.next_page_token:
                break
        return items


def seconds(span: Seconds) -> float:
    if not isinstance(span, timedelta | int | float):
        raise InvalidError(f"{span!r} is not a length of time; give seconds or a timedelta")
    return span.total_seconds() if isinstance(span, timedelta) else span


def duration(span: Seconds | None) -> Duration | None:
    if span is None:
        return None
    message = Duration()
    message.FromMicroseconds(round(seconds(span) * 1e6))
    return message


def timestamp(moment: datetime | None) -> Timestamp | None:
    if moment is None:
        return None
    if not isinstance(moment, datetime):
        raise InvalidError(f"{moment!r} is not a datetime")
    if moment.utcoffset() is None:
        raise InvalidError(f"{moment} has no time zone; give the datetime a tzinfo")
    message = Timestamp()
    message.FromDatetime(moment)
    return message


def date_time(when: When | None) -> values_pb2.DateTime | None:
    if when is None or isinstance(when, values_pb2.DateTime):
        return when
    if not isinstance(when, date):
        raise InvalidError(f"{when!r} is not a date or a datetime")
    message = values_pb2.DateTime(date=values_pb2.Date(year=when.year, month=when.month, day=when.day))
    if isinstance(when, datetime):
        message.time.CopyFrom(values_pb2.TimeOfDay(hour=when.hour, minute=when.minute, second=when.second))
        if (offset := when.utcoffset()) is not None:
            message.utc_offset = int(offset.total_seconds())
    return message


def words(given: str | list[str] | tuple[str, ...] | None) -> values_pb2.Words | None:
    if given is None:
        return None
    if isinstance(given, str):
        return values_pb2.Words(line=given)
    items = (os.fspath(item) if isinstance(item, os.PathLike) else item for item in given)
    return values_pb2.Words(items=[_text(item, f"word {place}") for place, item in enumerate(items, 1)])


def param_texts(params: Params | None) -> dict[str, str] | None:
    """Parameters travel as text."""
    if not params:
        return None
    return {name: value if type(value) is str else _text(value, f"parameter {name}") for name, value in params.items()}


def _text(value: object, what: str) -> str:
    if isinstance(value, str):
        return value
    # A job might expect True, true or 1, so a bool is not guessed at.
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return format(value)
    raise InvalidError(f"{what} must be text or a number, not {type(value).__name__}")


def enum_value(enum: Any, text: str) -> Any:
    numbers = {word(name): number for name, number in enum.items() if number}
    if text.lower() not in numbers:
        raise InvalidError(f"{text!r} is not one of {', '.join(numbers)}")
    return numbers[text.lower()]


def id_list(ids: int | Sequence[int]) -> Sequence[int]:
    if isinstance(ids, str):
        raise InvalidError(f"a run's id is an int, not the text {ids!r}")
    return [ids] if isinstance(ids, int) else ids


def text_list(texts: str | Sequence[str]) -> Sequence[str]:
    """One text is a list of one, and not of its letters."""
    return [texts] if isinstance(texts, str) else texts
