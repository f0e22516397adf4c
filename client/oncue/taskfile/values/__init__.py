"""The written forms of values, for task files, the command line and the console.

Each `parse_*` raises ValueError with a message for the user. Each `format_*` gives text that parses back.
"""

from oncue.taskfile.values.days import (
    format_days,
    format_months,
    format_weekdays,
    parse_days,
    parse_months,
    parse_weekdays,
)
from oncue.taskfile.values.lengths import (
    format_duration,
    format_interval,
    format_lease,
    parse_duration,
    parse_interval,
    parse_lease,
)
from oncue.taskfile.values.rates import format_rate, parse_rate
from oncue.taskfile.values.times import (
    format_date,
    format_datetime,
    format_level,
    format_time,
    format_window,
    parse_date,
    parse_datetime,
    parse_level,
    parse_moment,
    parse_time,
    parse_times,
    parse_when,
    parse_window,
)
from oncue.taskfile.values.words import format_concurrency, parse_bool, parse_concurrency, parse_int

__all__ = [
    "format_concurrency",
    "format_date",
    "format_datetime",
    "format_days",
    "format_duration",
    "format_interval",
    "format_lease",
    "format_level",
    "format_months",
    "format_rate",
    "format_time",
    "format_weekdays",
    "format_window",
    "parse_bool",
    "parse_concurrency",
    "parse_date",
    "parse_datetime",
    "parse_days",
    "parse_duration",
    "parse_int",
    "parse_interval",
    "parse_lease",
    "parse_level",
    "parse_moment",
    "parse_months",
    "parse_rate",
    "parse_time",
    "parse_times",
    "parse_weekdays",
    "parse_when",
    "parse_window",
]
