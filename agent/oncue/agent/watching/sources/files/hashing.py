"""Tells a local file from its earlier self by its content.

Inode and device numbers differ between the machines that mount a share, and the ctime moves on chmod and chown. So the
ctime only has a file read again, and its content decides.
"""

import hashlib
import os
from collections.abc import Sequence
from functools import partial

from oncue.agent.watching.sources.files.listing import Entry

SMALL_SIZE = 1 << 20  # A larger file is hashed over several polls, so that it delays no other.
SAMPLES = 16
SAMPLE_SIZE = 4096
NEW_BYTES_PER_POLL = 256 << 20
OLD_BYTES_PER_POLL = 64 << 20

new_hash = partial(hashlib.blake2b, digest_size=8)


def entry(path: str, status: os.stat_result) -> Entry:
    return Entry(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class Hashes:
    """A large file has two words: a hash of samples, and one of all its bytes.

    One that arrives is reported when it has both. Those that were there at the start may be a whole archive, so they
    are reported on their samples, and get the second word later unless the server has it.
    """

    def __init__(self, hashed_until_ns: int = 0) -> None:
        self._hashed_until_ns = hashed_until_ns
        self._new: dict[Entry, _LargeFile] = {}
        self._old: dict[Entry, _LargeFile] = {}

    @property
    def busy(self) -> bool:
        return bool(self._old)

    @property
    def holds_back(self) -> bool:
        """Whether a file has settled, and waits only for its hash."""
        return bool(self._new)

    def hashes(self, settled: Sequence[Entry], *, starting: bool) -> dict[Entry, str]:
        found: dict[Entry, str] = {}
        self._new = {file: self._new[file] for file in settled if file in self._new}
        for file in settled:
            if file in self._new or (word := _first_word(file)) is None:
                continue
            if not word or file.size <= SMALL_SIZE:
                found[file] = word
            elif not starting:
                self._new[file] = _LargeFile(file, word)
            else:
                found[file] = word
                if file.changed_ns >= self._hashed_until_ns:
                    self._old[file] = _LargeFile(file, word)
        return found | _advance(self._new, NEW_BYTES_PER_POLL) | _advance(self._old, OLD_BYTES_PER_POLL)


class _LargeFile:
    """It is not kept open between polls, since on a share that would lock it."""

    def __init__(self, file: Entry, samples: str) -> None:
        self.file, self.samples, self.left, self.hash = file, samples, file.size, new_hash()

    def read(self, most: int) -> int:
        count = min(most, self.left)
        with open(self.file.path, "rb") as stream:
            stream.seek(self.file.size - self.left)
            for done in range(0, count, SMALL_SIZE):
                self.hash.update(stream.read(min(SMALL_SIZE, count - done)))
        self.left -= count
        return count


def _advance(waiting: dict[Entry, _LargeFile], room: int) -> dict[Entry, str]:
    """Reads up to `room` bytes, of the files that are nearest to their end. Gives the words of those that reach it."""
    done = {}
    for large in sorted(waiting.values(), key=lambda large: large.left):
        if room <= 0:
            break
        file = large.file
        del waiting[file]
        try:
            room -= large.read(room)
            if not _is_still(file):
                continue
        except (FileNotFoundError, PermissionError):  # It has changed, so the next poll starts on it afresh.
            continue
        if large.left:
            waiting[file] = large
        else:
            done[file] = f"{large.samples} {large.hash.hexdigest()}"
    return done


def _is_still(file: Entry) -> bool:
    return entry(file.path, os.stat(file.path)) == file


def _first_word(file: Entry) -> str | None:
    """None if the file is changing after all. Empty if reading is refused: the job's user may have that right."""
    try:
        with open(file.path, "rb") as stream:
            if file.size <= SMALL_SIZE:
                digest = hashlib.file_digest(stream, new_hash)
            else:
                digest = new_hash()
                for number in range(SAMPLES):
                    stream.seek((file.size - SAMPLE_SIZE) * number // (SAMPLES - 1))
                    digest.update(stream.read(SAMPLE_SIZE))
        return digest.hexdigest() if _is_still(file) else None
    except FileNotFoundError:
        return None
    except PermissionError:
        return ""
