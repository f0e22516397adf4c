"""Rates: so many starts in a span of time."""

import re

from oncue.taskfile.values.lengths import format_duration, parse_duration
from oncue.taskfile.values.words import quote
from oncue.v1.limit_pb2 import Rate

_RATE = re.compile(r"([0-9]{1,9})\s*(?:/|(?:per|an?|every|in)\s)\s*(\S.*)", re.IGNORECASE)


def parse_rate(text: str) -> Rate:
    """Reads 10/s, 100/15m or 5 per minute."""
    match = _RATE.fullmatch(text.strip())
    if not match:
        raise ValueError(f"{quote(text)} is not a rate; write a whole number and a span, such as 10/s or 1/90s")
    span = match[2]
    return Rate(starts=int(match[1]), span=parse_duration(span if re.search("[0-9]", span) else f"1{span}"))


def format_rate(rate: Rate) -> str:
    return f"{rate.starts}/{re.sub('^1(?=[a-z]+$)', '', format_duration(rate.span))}"
