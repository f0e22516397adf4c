"""Which files count, and when they have settled: shared by local and remote sources."""

import json
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from oncue.taskfile.patterns import Patterns
from oncue.v1.reading_pb2 import Level, Listing, Reading

_BREAKS_A_LINE = re.compile("[\x00-\x1f\x85\u2028\u2029\ud800-\udfff]")


class Entry(NamedTuple):
    """A file as one poll finds it."""

    path: str
    size: int
    modified_ns: int
    changed_ns: int = 0  # The ctime of a local file.
    content: str = ""  # A hash, if the poll has one.


class Hasher(Protocol):
    """Reads files that have settled, to tell each from another of the same size and mtime."""

    @property
    def busy(self) -> bool:
        """Whether a file that has been reported still lacks its whole hash."""

    def hashes(self, settled: Sequence[Entry], *, starting: bool) -> Mapping[Entry, str]:
        """Does one poll's share of the work, and gives the hashes that are new or have become longer.

        `starting` says that these files were there before the first reading.
        """


class _Seen(NamedTuple):
    entry: Entry
    since: float
    signature: str = ""  # Set once it has settled and been hashed.


class Files:
    """What one watch remembers of its files. Settling is timed here, since a share's clock may be anywhere."""

    def __init__(self, settle: float) -> None:
        self.was_folder = False
        self._settle = settle
        self._seen: dict[str, _Seen] = {}
        self._known_at = math.inf
        self._at_rest: tuple[list[Entry], Listing, Reading] | None = None

    def until_known(self) -> float:
        """The seconds to wait before a poll can tell which of the first files are at rest; 0 if the last one could."""
        return max(self._known_at - time.monotonic(), 0.001) if 0 < self._known_at < math.inf else 0.0

    def reading(self, entries: Iterable[Entry], where: Listing, hasher: Hasher | None = None) -> Reading:
        """`where` holds the fields of the listing that describe the folder."""
        began = time.monotonic()
        found = list(entries)
        if self._at_rest and self._at_rest[:2] == (found, where):  # Nearly every poll.
            return self._at_rest[2]
        now = time.monotonic()
        seen, settled = {}, []
        for entry in found:
            last = self._seen.get(entry.path)
            if last is None or last.entry != entry:
                last = _Seen(entry, now)
            if not last.signature and (began - last.since >= self._settle or not self._settle):
                settled.append(entry)
            seen[entry.path] = last
        hashes = hasher.hashes(settled, starting=self._known_at > 0) if hasher else {e: e.content for e in settled}
        for entry, words in hashes.items():
            if (last := seen.get(entry.path)) and last.entry == entry:
                seen[entry.path] = last._replace(signature=f"{entry.size}:{entry.modified_ns} {words}".rstrip())
        self._seen = seen
        reading = _describe(seen.values(), where)
        listing = reading.listing
        listing.hashing = bool(hasher and hasher.busy)
        if not listing.unsettled or began >= self._known_at:
            self._known_at = 0.0
        elif self._known_at == math.inf:
            self._known_at = now + self._settle + 0.01
        self._at_rest = None if listing.unsettled or listing.hashing else (found, where, reading)
        return reading


def _describe(files: Iterable[_Seen], where: Listing) -> Reading:
    by_path = {one_line(file.entry.path): file for file in files}
    settled = {path: by_path[path] for path in sorted(by_path) if by_path[path].signature}
    reading = Reading(listing=where)
    reading.listing.files.update({path: file.signature for path, file in settled.items()})
    reading.listing.unsettled.extend(sorted(by_path.keys() - settled.keys()))
    now = time.time_ns()
    # A remote file has only its mtime to show when it came, and one in the future shows nothing.
    arrivals = (each.changed_ns or each.modified_ns * (each.modified_ns <= now) for each, *_ in settled.values())
    reading.listing.changed_micros.extend(arrival // 1000 for arrival in arrivals)
    # The value only informs, and one file from the far future must not have the whole reading refused.
    horizon = now + 3600 * 10**9
    if times := [file.entry.modified_ns for file in settled.values() if 0 < file.entry.modified_ns < horizon]:
        reading.value.CopyFrom(Level(time_micros=max(times) // 1000))
    return reading


def one_line(path: str) -> str:
    """A path that one line of UTF-8 cannot hold becomes a JSON string."""
    return json.dumps(path) if _BREAKS_A_LINE.search(path) else path


def walk(
    scan: Callable[[str, Callable[[str], bool]], tuple[list[Entry], list[str]]],
    patterns: Sequence[str],
    recursive: bool,
) -> Iterator[Entry]:
    """`scan(folder, wanted)` gives a folder's wanted files and the names of the folders in it."""
    chosen = Patterns(patterns)
    folders = [""]
    while folders:
        folder = folders.pop()
        files, inner = scan(folder, lambda name: chosen.match(folder, name))  # noqa: B023
        yield from files
        if recursive:
            folders += [f"{folder}{name}/" for name in sorted(inner) if is_entered(name)]


def is_entered(folder_name: str) -> bool:
    return not folder_name.startswith(".") and folder_name != "lost+found"
