"""Turns what a source gives into a time or a 64-bit integer, and never guesses."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from itertools import takewhile
from typing import NamedTuple

from oncue.agent.connections.errors import SourceError
from oncue.agent.watching.sources.times import EPOCH, parse_formatted, parse_time
from oncue.taskfile.zones import load_zone
from oncue.v1.reading_pb2 import Level, Reading, Recent

NAMED_ITEMS = 100_000  # The most that a reading names, unless it names all.
RECENT_MICROS = 600_000_000

_YEAR_9999 = 253_370_764_800_000_000
_LOWEST, _HIGHEST = -(2**63), 2**63 - 1
_INTEGER = re.compile(r"[+-]?[0-9]{1,40}")


def zone(name: str) -> tzinfo:
    try:
        return load_zone(name)
    except KeyError:
        raise SourceError(f"the agent does not know the time zone {name}") from None


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=8).hexdigest()


class Item(NamedTuple):
    """One of the many things in a source, with what it is and its version as far as the source tells."""

    level: Level | None
    name: str = ""
    version: str = ""


class Values:
    """Reads values by one watch's `timezone` and `format`."""

    def __init__(self, timezone: str = "", pattern: str = "") -> None:
        self._zone = zone(timezone or "UTC")
        self._pattern = pattern

    def level(self, raw: object, *, offset_in_minutes: bool = False) -> Level | None:
        """None for a null or blank. `offset_in_minutes` reads /Date(ms+offset)/ as OData writes it."""
        match raw:
            case None:
                return None
            case str():
                return self._from_text(raw.strip(), offset_in_minutes) if raw.strip() else None
            case datetime():
                return self._from_time(raw)
            case date():
                return self._from_time(datetime.combine(raw, time()))
            case bool():
                pass
            case int() if self._pattern:
                return self._from_text(str(raw), offset_in_minutes)
            case int() | Decimal() if Decimal(raw).is_finite() and raw == Decimal(raw).to_integral_value():
                return _integer(raw)
            case float() if raw.is_integer() and abs(raw) <= 2**53:  # Larger ones have lost digits.
                return _integer(int(raw))
            case bytes() if len(raw) == 8:  # SQL Server's rowversion.
                return _integer(int.from_bytes(raw))
        raise SourceError(f"expected a time or an integer, but got {_show(raw)}")

    def reading(self, raw: object, fingerprint: str = "") -> Reading:
        if (level := self.level(raw)) is None:
            return Reading()
        reading = self.newest([Item(level)]) if self._repeated(level) else Reading(value=level)
        reading.fingerprint = fingerprint
        return reading

    def newest(self, items: Iterable[Item], *, more: bool = False, total: int = 0) -> Reading:
        """The highest of some items. `more` says that lower ones were left out.

        With the `total` of all items, one that arrives counts however low it is.
        """
        known = [(level, name, version) for level, name, version in items if level is not None]
        known.sort(key=lambda item: rank(item[0]), reverse=True)
        if not known:
            return Reading()
        if len({level.WhichOneof("kind") for level, *_ in known}) > 1:
            raise SourceError("some of the values are times and some are integers")
        highest = known[0][0]
        floor = _LOWEST if total else self.lowest_tracked(highest)
        if len(known) > NAMED_ITEMS and not total:
            known, more = known[:NAMED_ITEMS], True
        if more:  # Those left out may tie with the last.
            floor = max(floor, rank(known[-1][0]) + 1)
        recent, alike = Recent(floor=min(floor, _HIGHEST), total=total), Counter[str]()
        for level, name, version in takewhile(lambda item: rank(item[0]) >= floor, known):
            # While the clocks repeat an hour a lower time can be news, so there each time is a thing of its own.
            what = digest(name or (str(rank(level)) if self._repeated(level) else ""))
            alike[same := f"{what} {rank(level)} {version}"] += 1
            recent.items[f"{what} {digest(f'{alike[same]} {same}')}"] = rank(level)
        doubt = f"at least {len(known):,} items have the highest value, so a further one would go unseen"
        return Reading(value=highest, recent=recent, doubt=doubt if floor > rank(highest) else "")

    def lowest_tracked(self, highest: Level) -> int:
        """How far below the highest value a late arrival is still noticed."""
        return rank(highest) - (RECENT_MICROS + self._repeated(highest) if highest.HasField("time_micros") else 0)

    def as_written(self) -> "Values":
        """Reads times without a zone in the order of their digits, which a change of the clocks would upset."""
        return Values("UTC", self._pattern)

    def _repeated(self, level: Level) -> int:
        """If the zone's clocks show this time twice, the microseconds between the two."""
        if not 0 < level.time_micros < _YEAR_9999:
            return 0
        local = (EPOCH + timedelta(microseconds=level.time_micros)).astimezone(self._zone)
        return round(local.replace(fold=1).timestamp() - local.replace(fold=0).timestamp()) * 1_000_000

    def _from_time(self, moment: datetime) -> Level:
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=self._zone)
        return Level(time_micros=(moment - EPOCH) // timedelta(microseconds=1))

    def _from_text(self, text: str, offset_in_minutes: bool) -> Level:
        if self._pattern:
            return self._from_time(parse_formatted(text, self._pattern, self._zone))
        if _INTEGER.fullmatch(text):
            return _integer(int(text))
        return self._from_time(parse_time(text, self._zone, offset_in_minutes=offset_in_minutes))


def rank(level: Level) -> int:
    return level.time_micros or level.number


def _integer(number: int | Decimal) -> Level:
    if not _LOWEST <= number <= _HIGHEST:
        raise SourceError(f"an integer must fit in 64 bits, but got {number}")
    return Level(number=int(number))


def _show(raw: object) -> str:
    # Not shortened here: the reader masks secrets first.
    if isinstance(raw, dict | list):
        return "an object" if isinstance(raw, dict) else "a list"
    return f'"{raw}"' if isinstance(raw, str) else str(raw)
