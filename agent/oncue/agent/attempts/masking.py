"""Hides secrets in output, reasons and results."""

import json
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

MASK = b"***"
# Masking a shorter secret would garble ordinary text, and give the secret away by where the holes are.
SHORTEST = 6
SHORTEST_LINE = 16


class Secrets:
    def __init__(self, secrets: Iterable[str]) -> None:
        # A secret is often printed without the line end that it was stored with.
        texts = [secret for secret in map(str.strip, secrets) if len(secret.encode()) >= SHORTEST]
        forms = {form for secret in texts for form in _forms(secret)}
        forms |= {line for secret in texts for line in _long_lines(secret)}
        self.needles = [form.encode() for form in forms]

    def mask(self, text: str) -> str:
        data = text.encode(errors="backslashreplace")
        return Masker(self).feed(data, last=True).decode(errors="replace")

    def mask_data(self, value: object) -> object:
        """Masks parsed JSON, so that it is still JSON afterwards."""
        if isinstance(value, dict):
            return {self.mask(key): self.mask_data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.mask_data(item) for item in value]
        text = str(value)
        masked = self.mask(text)
        return value if masked == text else masked


def _forms(secret: str) -> Iterable[str]:
    """As it is, and as a terminal, JSON, a traceback, a URL and a shell's trace show it."""
    yield from (secret, secret.replace("\n", "\r\n"))
    yield from (json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1])
    yield from (repr(secret)[1:-1], repr(secret.encode())[2:-1])
    yield from (quote(secret), quote(secret, safe=""), quote_plus(secret))
    yield secret.replace("'", "'\\''")


def _long_lines(secret: str) -> Iterable[str]:
    """A key of many lines may be indented, logged line by line, or joined by an unquoted `echo`."""
    return (line for line in map(str.strip, secret.splitlines()) if len(line) >= SHORTEST_LINE)


class Masker:
    """Masks a stream, however it is cut into writes. Secrets that overlap become one mask."""

    def __init__(self, secrets: Secrets) -> None:
        self._needles = secrets.needles
        self._held = b""
        self._covered = 0  # How much of what is held lies under a mask that has been given out.

    def feed(self, data: bytes, *, last: bool = False) -> bytes:
        """Returns what can be shown now, holding back an end that could be the beginning of a secret."""
        data = self._held + data
        cut = len(data) if last else min((_unfinished(data, needle) for needle in self._needles), default=len(data))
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


def _unfinished(data: bytes, needle: bytes) -> int:
    """Where the longest end of `data` starts that more bytes could turn into `needle`."""
    start = data.find(needle[0], max(len(data) - len(needle) + 1, 0))
    while start >= 0 and not needle.startswith(data[start:]):
        start = data.find(needle[0], start + 1)
    return len(data) if start < 0 else start
