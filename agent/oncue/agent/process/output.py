"""Masks and caps an attempt's output. The supervisor does this, so no secret is ever kept on disk."""

from collections.abc import Iterable

MASK = b"***"
HEAD = 15 << 20
TAIL = 1 << 20
CHUNK = 256 << 10
MAX_IN_REPORT = 16 << 10
FLUSH_SECONDS = 0.05  # A run that ends within this of its first write needs no message but its report.


class OutputBuffer:
    """Keeps the first HEAD and the last TAIL bytes of a stream, and hands them out as chunks."""

    def __init__(self, needles: list[bytes], offset: int = 0) -> None:
        self._masker = Masker(needles) if needles else None
        self.pending = bytearray()
        self._tail = bytearray()
        self._seen = self._taken = offset

    @property
    def whole_offset(self) -> int | None:
        """The length of the stream, if all of it has been taken."""
        return self._taken if self._taken == self._seen and not (self._masker and self._masker.holds_back) else None

    def write(self, data: bytes) -> None:
        self._keep(self._masker.feed(data) if self._masker else data)

    def close(self) -> None:
        """Makes all that is left pending."""
        if self._masker:
            self._keep(self._masker.feed(b"", last=True))
        if (cut := self._seen - HEAD - TAIL) > 0:
            self.pending += f"\n[oncue: {cut:,} bytes of output were cut here]\n".encode()
        self.pending += self._tail
        self._tail.clear()

    def take(self) -> tuple[int, bytes]:
        """Returns the offset and bytes of the next chunk."""
        offset, data = self._taken, bytes(self.pending[:CHUNK])
        del self.pending[:CHUNK]
        self._taken += len(data)
        return offset, data

    def _keep(self, data: bytes) -> None:
        room = max(HEAD - self._seen, 0)
        self._seen += len(data)
        self.pending += data[:room]
        if len(data) > room:
            self._tail += data[room:]
            del self._tail[:-TAIL]


class Masker:
    """Masks a stream, however it is cut into writes. Secrets that overlap become one mask."""

    def __init__(self, needles: list[bytes]) -> None:
        self._needles = needles
        self._held = b""
        self._covered = 0  # How much of what is held lies under a mask that has been given out.

    @property
    def holds_back(self) -> bool:
        return bool(self._held)

    def feed(self, data: bytes, *, last: bool = False) -> bytes:
        """Returns what can be shown now, holding back an end that could be the beginning of a secret."""
        data = self._held + data
        cut = len(data) if last else min((unfinished(data, needle) for needle in self._needles), default=len(data))
        shown = []
        position = self._covered
        for start, end in sorted(self._matches(data, cut)):
            if start >= position:
                shown += [data[position:start], MASK]
            position = max(position, end)
        shown.append(data[position:cut])
        self._held, self._covered = data[cut:], max(position - cut, 0)
        return b"".join(shown)

    def _matches(self, data: bytes, before: int) -> Iterable[tuple[int, int]]:
        for needle in self._needles:
            start = data.find(needle)
            while 0 <= start < before:
                yield start, start + len(needle)
                start = data.find(needle, start + 1)


def unfinished(data: bytes, needle: bytes) -> int:
    """Where the longest end of `data` starts that more bytes could turn into `needle`."""
    start = data.find(needle[0], max(len(data) - len(needle) + 1, 0))
    while start >= 0 and not needle.startswith(data[start:]):
        start = data.find(needle[0], start + 1)
    return len(data) if start < 0 else start
