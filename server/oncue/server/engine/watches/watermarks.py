"""The stored value of a watch or an event: a time or an integer that counts only when it rises."""

from datetime import UTC, datetime, timedelta

from oncue.server.engine.memory import Level
from oncue.server.engine.state import State, Trigger
from oncue.server.times import DAY
from oncue.v1 import reading_pb2

# One wrong date in the far future would otherwise silence a trigger for good.
MAX_AHEAD = DAY
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EARLIEST = (datetime.min.replace(tzinfo=UTC) - EPOCH) // timedelta(microseconds=1)


def of(message: reading_pb2.Level) -> Level | None:
    kind = message.WhichOneof("kind")
    return (kind, getattr(message, kind)) if kind else None


def stored(trigger: Trigger) -> Level | None:
    return trigger.seen.level


def as_text(level: Level | None) -> str:
    if level is None:
        return ""
    kind, number = level
    if kind == "number":
        return str(number)
    return (EPOCH + timedelta(microseconds=number)).isoformat().replace("+00:00", "Z")


def implausible(state: State, level: Level | None) -> str:
    if level is None or level[0] == "number" or EARLIEST <= level[1] <= state.now + MAX_AHEAD:
        return ""
    return "the value is a time more than a day ahead" if level[1] > 0 else "the value is a time before the year 1"


def mismatch(trigger: Trigger, level: Level | None) -> str:
    before = stored(trigger)
    if level is None or before is None or before[0] == level[0]:
        return ""
    return (
        f"the value {as_text(level)} cannot be compared with the stored {as_text(before)}; "
        "`oncue trigger reset` forgets that"
    )


def rises(trigger: Trigger, level: Level) -> bool:
    before = stored(trigger)
    return before is None or level[1] > before[1]
