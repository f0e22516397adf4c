"""Hides secrets in output, reasons and results."""

import json
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

from oncue.agent.process.output import MASK as MASK
from oncue.agent.process.output import Masker

# Masking a shorter secret would garble ordinary text, and give the secret away by where the holes are.
SHORTEST = 6
MIN_LINE_LENGTH = 16


class Secrets:
    def __init__(self, secrets: Iterable[str]) -> None:
        # A secret is often printed without the line end that it was stored with.
        texts = [secret for secret in map(str.strip, secrets) if len(secret.encode()) >= SHORTEST]
        forms = {form for secret in texts for form in _forms(secret)}
        forms |= {line for secret in texts for line in _long_lines(secret)}
        self.needles = [form.encode() for form in forms]

    def mask(self, text: str) -> str:
        return self.mask_bytes(text.encode(errors="backslashreplace")).decode(errors="replace")

    def mask_bytes(self, data: bytes) -> bytes:
        return Masker(self.needles).feed(data, last=True)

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
    return (line for line in map(str.strip, secret.splitlines()) if len(line) >= MIN_LINE_LENGTH)
