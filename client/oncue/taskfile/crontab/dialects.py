"""How the common cron daemons differ."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Dialect:
    path: str  # a job's PATH unless the crontab sets one; empty if the job inherits it
    reads_cron_tz: bool = False
    range_may_end_on_sunday: bool = False  # mon-sun is 1-7, and not the empty 1-0
    ranges_wrap: bool = False  # 22-2 goes round midnight
    days_count_from_zero: bool = False  # */2 is the even days
    cuts_at_percent: bool = True
    overlaps: bool = True  # it starts a job whose last run is still going


DIALECTS = {
    "debian": Dialect("/usr/bin:/bin"),
    "cronie": Dialect("/usr/bin:/bin:/usr/sbin:/sbin", reads_cron_tz=True, range_may_end_on_sunday=True),
    "busybox": Dialect("", ranges_wrap=True, days_count_from_zero=True, cuts_at_percent=False, overlaps=False),
}
# When nobody says which cron it was: Debian's, except that whoever wrote CRON_TZ presumably had a cron that reads it.
UNKNOWN = Dialect("/usr/bin:/bin", reads_cron_tz=True)
