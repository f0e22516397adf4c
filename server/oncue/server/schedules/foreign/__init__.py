"""Recognises the schedule syntax of other schedulers, so that an error can say how to write the same instants."""

from oncue.server.schedules.foreign import quartz, rrule, systemd

__all__ = ["advise"]


def advise(text: str) -> str:
    """Whose syntax the text is, and the schedule to write or why there is none. Empty if it is not recognised."""
    text = " ".join(text.split())
    return rrule.advise(text) or systemd.advise(text) or quartz.advise(text)
