"""The five time fields of a crontab line, rewritten where they would not mean to oncue what they meant to cron."""

import re
from dataclasses import dataclass, field

from oncue.taskfile.crontab.dialects import Dialect
from oncue.taskfile.values.cron import DAY, FIELDS, WEEKDAY, CronField
from oncue.taskfile.values.words import quote


@dataclass(slots=True)
class Times:
    cron: str
    never: bool = False  # cron never ran the job; `cron` is then what its author probably meant
    notes: list[str] = field(default_factory=list)


def check_field(word: str, kind: CronField) -> None:
    """Catches what is no field at all, on its line. Applying the tasks checks the finer points."""
    value = "|".join([r"\d{1,4}", *(f"{name}[a-z]{{0,6}}" for name in kind.names)])
    part = rf"(?:\*|l|(?:{value})?~(?:{value})?|(?:{value})(?:-(?:{value})|l|#\d)?)(?:/0*[1-9]\d{{0,8}})?"
    well_formed = all(re.fullmatch(part, member, re.I | re.A) for member in word.split(","))
    numbers = map(int, re.findall(r"(?<![/#\d])\d+", word))
    if not well_formed or not all(kind.lowest <= number <= kind.highest for number in numbers):
        raise ValueError(f"{quote(word)} is not a valid {kind.name} field, which takes {kind.lowest} to {kind.highest}")


def carry_over(when: str, dialect: Dialect) -> Times:
    if when.startswith("@"):
        return Times(when)
    notes: list[str] = []
    written = dict(zip(FIELDS, re.sub(r"(?i)([a-z]{3})[a-z]+", r"\1", when).split(), strict=True))
    if dialect.days_count_from_zero:
        _spell_out_day_steps(written)
    kept = {kind: _field(kind, text, dialect, notes) for kind, text in written.items()}
    if not written[DAY].startswith("*") and not written[WEEKDAY].startswith("*") and (kept[DAY] or kept[WEEKDAY]):
        # Either of the two was enough, so the job still ran on the days of the other.
        kept[DAY], kept[WEEKDAY] = kept[DAY] or "*", kept[WEEKDAY] or "*"
    if all(kept.values()):
        return Times(" ".join(kept.values()), notes=notes)
    meant = " ".join(text or kind.write(kind.expand(written[kind]), star=False) for kind, text in kept.items())
    return Times(
        meant, True, [*notes, f"cron never ran this job, so its task is disabled; enabled, it runs at {meant}"]
    )


def _field(kind: CronField, text: str, dialect: Dialect, notes: list[str]) -> str:
    terms = []
    for term in text.split(","):
        if kind.runs_backward(term):
            around = kind.write(kind.expand(term), star=False)
            ends_on_sunday = kind is WEEKDAY and kind.number(re.split("[-/]", term)[1]) == 0
            if dialect.ranges_wrap or (dialect.range_may_end_on_sunday and ends_on_sunday):
                terms.append(around)
            else:
                notes.append(f"the backward range {term} matched nothing in cron, and is left out; {around} would work")
        elif term.startswith("*/") and int(term[2:]) > kind.size:
            # Still a step, since a leading * decides how day and weekday combine, and what clock changes do.
            terms.append(f"*/{kind.size}")
            notes.append(f"in cron the {kind.name} {term} matched only {kind.lowest}; for an interval, use `every`")
        else:
            terms.append(term)
    return ",".join(terms)


def _spell_out_day_steps(written: dict[CronField, str]) -> None:
    """To busybox, */2 is days 2, 4 and so on, and any restricted day goes with any restricted weekday as either."""
    written[DAY] = re.sub(r"\*/0*([2-9]|[12][0-9]|3[01])\b", r"\1-31/\1", written[DAY])
    written[WEEKDAY] = re.sub(r"\*/(?!0*1\b)", "0-6/", written[WEEKDAY])
