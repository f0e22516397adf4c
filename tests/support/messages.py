"""Hypothesis strategies for well-formed definitions, made from the descriptors so that new fields are covered."""

from functools import cache

from google.protobuf.duration_pb2 import Duration
from google.protobuf.message_factory import GetMessageClass
from hypothesis import strategies as st

from oncue.taskfile.forms import written_fields
from oncue.v1.limit_pb2 import Rate
from oncue.v1.queue_pb2 import Concurrency
from oncue.v1.reading_pb2 import Level
from oncue.v1.schedule_pb2 import DayNumbers, Interval, Months, Weekday, Weekdays, Window
from oncue.v1.task_pb2 import Ship
from oncue.v1.values_pb2 import Date, DateTime, LeaseLength, TimeOfDay, Words

AWKWARD = ["", "null", "~", "no", "010", "1.10", "8:00", ":15", "<<", "x-a", "- a", "a: b", "#", "*", "!", "---", "..."]
AWKWARD += [
    "a\n",
    "a\nb",
    "a\nb\n\n",
    " a\n b",
    "\ta\nb",
    "C:\n",
    "C:\\new",
    "\x85",
    "\u2028",
    "\ufeff",
    "\U0001f600",
    "'",
    '"',
]
TEXTS = st.sampled_from(AWKWARD) | st.lists(st.sampled_from(AWKWARD), max_size=3).map("".join) | st.text(max_size=8)

_hours = st.integers(0, 23)
_times = st.builds(TimeOfDay, hour=_hours, minute=st.integers(0, 59), second=st.integers(0, 59))
_dates = st.dates().map(lambda day: Date(year=day.year, month=day.month, day=day.day))
_durations = st.builds(Duration, seconds=st.integers(0, 10**9), nanos=st.just(0) | st.integers(0, 10**9 - 1))
_weekdays = st.builds(Weekday, day=st.integers(1, 7), nth=st.just(0) | st.sampled_from([1, 2, 3, 4, -1]))
VALUES = {
    "Duration": _durations,
    "Interval": st.one_of(
        [st.builds(Interval, **{unit: st.integers(1, 1200)}) for unit in ("days", "weeks", "months")]
        + [st.builds(Interval, seconds=st.integers(1, 10**9))]
    ),
    "LeaseLength": st.just(LeaseLength(forever=True)) | st.builds(LeaseLength, duration=_durations),
    "Concurrency": st.just(Concurrency(unlimited=True)) | st.builds(Concurrency, limit=st.integers(1, 10**6)),
    "Rate": st.builds(Rate, starts=st.integers(1, 10**5), span=_durations),
    "Date": _dates,
    "DateTime": st.builds(
        DateTime, date=_dates, time=st.none() | _times, utc_offset=st.none() | st.integers(-86399, 86399)
    ),
    "TimeOfDay": _times | st.builds(TimeOfDay, minute=st.integers(0, 59)),
    "Window": st.builds(Window, opens=_times, closes=_times),
    "Weekdays": st.builds(Weekdays, items=st.lists(_weekdays, max_size=9)),
    "DayNumbers": st.builds(DayNumbers, items=st.lists(st.integers(1, 31) | st.just(-1), max_size=4)),
    "Months": st.builds(Months, items=st.lists(st.integers(1, 12), max_size=4)),
    "Level": st.builds(Level, number=st.integers(-(2**63), 2**63 - 1))
    | st.builds(Level, time_micros=st.integers(0, 2**57)),
    "Ship": st.builds(Ship, digest=st.sampled_from(["", "0" * 64, "ab" * 32])),
    "Words": st.builds(Words, line=TEXTS) | st.builds(Words, items=st.lists(TEXTS, max_size=3)),
}


@cache
def messages(descriptor):
    if descriptor.name in VALUES:
        return VALUES[descriptor.name]

    @st.composite
    def build(draw):
        least = 1 if descriptor.name == "Text" else 0
        chosen = draw(
            st.lists(
                st.sampled_from(written_fields(descriptor) + [f for f in descriptor.fields if f.name == "param_rules"]),
                min_size=least,
                max_size=3,
            )
        )
        return GetMessageClass(descriptor)(**{field.name: draw(_field(field)) for field in chosen})

    return build()


@cache
def _field(field):
    entry = field.message_type
    if entry and entry.GetOptions().map_entry:
        return st.dictionaries(TEXTS, _one(entry.fields_by_name["value"]), max_size=2)
    if field.is_repeated and field.containing_type.name == "Definitions":
        return st.lists(_one(field), max_size=2, unique_by=lambda thing: thing.name)
    return st.lists(_one(field), max_size=2) if field.is_repeated else _one(field)


def _one(field):
    if field.message_type:
        return messages(field.message_type)
    if field.enum_type:
        return st.sampled_from([value.number for value in field.enum_type.values[1:]])
    if field.type == field.TYPE_STRING:
        if field.name in ("run", "description", "title", "value", "text", "query", "name", "path", "cwd", "equals"):
            return TEXTS
        # Spaces round a reference are dropped.
        return TEXTS.map(str.strip).filter(bool)
    return st.booleans() if field.type == field.TYPE_BOOL else st.integers(0, 2**31 - 1)
