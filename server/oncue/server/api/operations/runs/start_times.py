"""Reads the time before which a run must not start, of which a person often types only a part."""

from datetime import UTC, datetime, timedelta, timezone

from oncue.server.api.operations import inputs
from oncue.server.schedules import local_time, show_time
from oncue.server.schedules.timetable import JUST_PASSED
from oncue.server.times import SECOND
from oncue.v1.run_pb2 import Run
from oncue.v1.values_pb2 import Date, DateTime, TimeOfDay


def complete(written: DateTime, zone: str, now: int, present: int = 0) -> DateTime:
    """Takes what was not typed from the run's `present` start time if that is still ahead, else from now.

    A time alone that has passed means its next occurrence. With neither date nor time, it is now.
    """
    is_partial = written.HasField("date") or written.HasField("time")
    base = local_time(max(now, present) if is_partial else now, zone)
    whole = DateTime()
    whole.CopyFrom(written)
    if written.HasField("utc_offset"):
        inputs.moment(DateTime(date=_date(base), utc_offset=written.utc_offset), zone)  # checks the offset
        base = base.astimezone(UTC).astimezone(timezone(timedelta(seconds=written.utc_offset)))
    if not written.HasField("time"):
        whole.time.CopyFrom(TimeOfDay(hour=base.hour, minute=base.minute, second=base.second))
    if not written.HasField("date"):
        # Yesterday too, for 23:58 typed at 00:01.
        for days in (0, 1) if present > now or not is_partial else (-1, 0, 1):
            whole.date.CopyFrom(_date(base + timedelta(days)))
            if not is_partial or inputs.moment(whole, zone) >= now - JUST_PASSED:
                break
    return whole


def moment(written: DateTime, zone: str, now: int, present: int = 0) -> int:
    """It may lie in the past."""
    if not written.HasField("date") and not written.HasField("time"):
        return now
    return inputs.moment(complete(written, zone, now, present), zone)


def say_if_passed(answer: Run, at: int, zone: str, now: int) -> Run:
    """A past date means now, which may not be what was meant, so the answer's `reason` says so."""
    if at < now - JUST_PASSED - SECOND:
        passed = f"{show_time(at, zone)} has passed, so it is due now"
        answer.reason = f"{passed}; {answer.reason}" if answer.reason else passed
    return answer


def _date(day: datetime) -> Date:
    return Date(year=day.year, month=day.month, day=day.day)
