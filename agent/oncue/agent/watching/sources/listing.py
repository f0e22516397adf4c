"""Which files count, and when they have settled: shared by local, FTP and SFTP sources."""

import json
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase, translate
from typing import NamedTuple, Protocol

from oncue.v1.reading_pb2 import Level, Reading

_TEMPORARY = (".*", "~$*", "*~", "*.tmp", "*.part", "*.partial", "*.filepart", "*.crdownload")
_BREAKS_A_LINE = re.compile("[\x00-\x1f\x85\u2028\u2029\ud800-\udfff]")


class Entry(NamedTuple):
    """A file as one look finds it."""

    path: str
    size: int
    modified_ns: int
    changed_ns: int = 0  # When anything about it last changed, where the system tells.
    content: str = ""  # A hash, if the look has read it.


class Contents(Protocol):
    """Reads files that have settled, for words that tell each from another of the same size and mtime."""

    @property
    def busy(self) -> bool:
        """Whether more words are to come."""

    def first_word(self, file: Entry) -> str | None:
        """Empty if the file cannot be read, and None if it turns out to be changing still."""

    def last_words(self, *, starting: bool) -> Iterable[tuple[Entry, str]]:
        """Does one look's share of the slower work. `starting` says that the files so far were there before."""


class _Seen(NamedTuple):
    entry: Entry
    since: float
    signature: str = ""  # Set once it has settled.


def _signature(entry: Entry, word: str | None) -> str:
    return "" if word is None else f"{entry.size}:{entry.modified_ns} {word}".rstrip()


class Files:
    """What one watch remembers of its files. Settling is timed here, since a share's clock may be anywhere."""

    def __init__(self, settle: float) -> None:
        self.was_folder = False
        self._settle = settle
        self._seen: dict[str, _Seen] = {}
        self._known_at = math.inf
        self._at_rest: tuple[list[Entry], Reading] | None = None

    def until_known(self) -> float:
        """The seconds to wait before a look can tell which of the first files are at rest; 0 if the last one could."""
        return max(self._known_at - time.monotonic(), 0.001) if 0 < self._known_at < math.inf else 0.0

    def reading(self, entries: Iterable[Entry], contents: Contents | None = None) -> Reading:
        began = time.monotonic()
        found = list(entries)
        if self._at_rest and self._at_rest[0] == found:  # Nearly every look.
            return self._at_rest[1]
        now = time.monotonic()
        seen = {}
        for entry in found:
            last = self._seen.get(entry.path)
            if last is None or last.entry != entry:
                last = _Seen(entry, now)
            if not last.signature and (began - last.since >= self._settle or not self._settle):
                word = contents.first_word(entry) if contents else entry.content
                last = last._replace(signature=_signature(entry, word))
            seen[entry.path] = last
        for entry, word in contents.last_words(starting=self._known_at > 0) if contents else ():
            if (last := seen.get(entry.path)) and last.signature and last.entry == entry:
                seen[entry.path] = last._replace(signature=f"{last.signature} {word}")
        self._seen = seen
        reading = Reading()
        listing = reading.listing
        listing.SetInParent()
        listing.files.update({_one_line(path): file.signature for path, file in seen.items() if file.signature})
        listing.unsettled.extend(sorted(_one_line(path) for path, file in seen.items() if not file.signature))
        if not listing.unsettled or began >= self._known_at:
            self._known_at = 0.0
        elif self._known_at == math.inf:
            self._known_at = now + self._settle + 0.01
        # The value only informs, and one file from the far future must not have the whole reading refused.
        horizon = time.time_ns() + 3600 * 10**9
        if times := [s.entry.modified_ns for s in seen.values() if s.signature and 0 < s.entry.modified_ns < horizon]:
            reading.value.CopyFrom(Level(time_micros=max(times) // 1000))
        self._at_rest = None if listing.unsettled or (contents and contents.busy) else (found, reading)
        return reading


def _one_line(path: str) -> str:
    """A path that one line of UTF-8 cannot hold becomes a JSON string."""
    return json.dumps(path) if _BREAKS_A_LINE.search(path) else path


class Names:
    """Shell patterns. Temporary files count only for a pattern that asks for them, such as *.tmp."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._rules = [(re.compile(translate(p)), "/" in p, _unwanted(p)) for p in patterns or ["*"]]

    def match(self, folder: str, name: str) -> bool:
        """`folder` is the way from the watched folder: empty, or ending in a slash."""
        return any(
            wanted.match(folder + name if whole_path else name) and not unwanted.match(name)
            for wanted, whole_path, unwanted in self._rules
        )


def _unwanted(pattern: str) -> re.Pattern[str]:
    kinds = [kind for kind in _TEMPORARY if not fnmatchcase(pattern.rpartition("/")[2].lower(), kind)]
    return re.compile("|".join(map(translate, kinds)), re.IGNORECASE)


def walk(
    scan: Callable[[str, Callable[[str], bool]], tuple[list[Entry], list[str]]],
    patterns: Sequence[str],
    recursive: bool,
) -> Iterator[Entry]:
    """`scan(folder, wanted)` gives a folder's wanted files and the names of the folders in it."""
    names = Names(patterns)
    folders = [""]
    while folders:
        folder = folders.pop()
        files, inner = scan(folder, lambda name: names.match(folder, name))  # noqa: B023
        yield from files
        if recursive:
            folders += [f"{folder}{name}/" for name in inner if not name.startswith(".") and name != "lost+found"]
