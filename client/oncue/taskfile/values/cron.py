"""The terms of a cron field, such as 5, mon-fri or */10, as the numbers that they stand for."""

import re
from collections.abc import Collection
from dataclasses import dataclass

_TERM = re.compile(r"(?:\*|(?P<first>\w{1,9})(?:-(?P<last>\w{1,9}))?)(?:/(?P<step>0*[1-9][0-9]{0,8}))?", re.ASCII)


@dataclass(frozen=True, slots=True)
class CronField:
    name: str
    lowest: int
    highest: int
    names: tuple[str, ...] = ()  # of the numbers from `lowest` on
    cycle: int = 0  # how many values differ, where two numbers mean one: Sunday is both 0 and 7

    @property
    def size(self) -> int:
        return self.cycle or self.highest - self.lowest + 1

    def number(self, word: str) -> int:
        if word[:3].lower() in self.names:
            return self.lowest + self.names.index(word[:3].lower())
        if not word.isdecimal() or not self.lowest <= int(word) <= self.highest:
            raise ValueError(f"the {self.name} takes {self.lowest} to {self.highest}, not {word!r}")
        return int(word)

    def runs_backward(self, term: str) -> bool:
        """Whether it is a range like 22-2 or fri-mon, which matches nothing in Debian's cron."""
        match = _TERM.fullmatch(term)
        return bool(match and match["last"] and self.number(match["first"]) > self.number(match["last"]))

    def expand(self, text: str) -> list[int]:
        """The numbers of a list of terms. A backward range goes round the end, and 5/10 means from 5 on."""
        numbers: set[int] = set()
        for term in text.split(","):
            if not (match := _TERM.fullmatch(term)):
                raise ValueError(f"{term!r} is not a valid {self.name}")
            first = self.number(match["first"]) if match["first"] else self.lowest
            is_single = match["first"] and not match["step"]
            last = self.number(match["last"]) if match["last"] else first if is_single else self.highest
            span = range(first, last + 1 + (self.size if first > last else 0), int(match["step"] or 1))
            numbers.update(self.lowest + (number - self.lowest) % self.size for number in span)
        return sorted(numbers)

    def write(self, numbers: Collection[int], *, star: bool = True) -> str:
        """The shortest usual text for the numbers. A leading * changes how cron combines day and weekday."""
        ordered = sorted(numbers)
        step = ordered[1] - ordered[0] if len(ordered) > 2 else 0
        if star and step and ordered == list(range(self.lowest, self.lowest + self.size, step)):
            if step == 1:
                return "*"
            if not self.names:
                return f"*/{step}"
        runs: list[list[int]] = []
        for number in ordered:
            if runs and runs[-1][-1] == number - 1:
                runs[-1].append(number)
            else:
                runs.append([number])
        words = [[self.names[number - self.lowest] if self.names else str(number) for number in run] for run in runs]
        return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(run) for run in words)


SECOND = CronField("second", 0, 59)
MINUTE = CronField("minute", 0, 59)
HOUR = CronField("hour", 0, 23)
DAY = CronField("day", 1, 31)
MONTH = CronField("month", 1, 12, ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"))
WEEKDAY = CronField("weekday", 0, 7, ("sun", "mon", "tue", "wed", "thu", "fri", "sat"), cycle=7)
FIELDS = (MINUTE, HOUR, DAY, MONTH, WEEKDAY)
