"""Checks the signatures that senders of web hooks put on a body. Each is an HMAC with SHA-256."""

import base64
import hashlib
import hmac
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

Headers = Mapping[str, str]  # by names in lower case

TOLERANCE_SECONDS = 300
SIGNATURE_HEADERS = ("x-hub-signature-256", "stripe-signature", "webhook-signature", "svix-signature")


class Signed(NamedTuple):
    """What a valid signature vouches for, besides the body."""

    id: str = ""
    timestamp: str | None = None

    def is_fresh(self, now_seconds: float) -> bool:
        """A sender that signs no time is always fresh."""
        if self.timestamp is None:
            return True
        with suppress(ValueError):
            return abs(float(self.timestamp) - now_seconds) <= TOLERANCE_SECONDS
        return False


def verify(scheme: str, secret: str, headers: Headers, body: bytes) -> Signed | None:
    """None unless the body is signed with that secret. An empty secret signs nothing."""
    return _SCHEMES[scheme](secret, headers, body) if secret else None


def _github(secret: str, headers: Headers, body: bytes) -> Signed | None:
    expected = "sha256=" + _mac(secret.encode(), "", body).hex()
    return Signed() if _is_among(expected, [headers.get("x-hub-signature-256", "")]) else None


def _stripe(secret: str, headers: Headers, body: bytes) -> Signed | None:
    """The header is like t=1700000000,v1=HEX,v1=HEX, with a signature for each of the endpoint's secrets."""
    items = [item.strip() for item in headers.get("stripe-signature", "").split(",")]
    timestamp = next((item[2:] for item in items if item.startswith("t=")), "")
    expected = "v1=" + _mac(secret.encode(), f"{timestamp}.", body).hex()
    return Signed(timestamp=timestamp) if _is_among(expected, items) else None


def _standard(secret: str, headers: Headers, body: bytes) -> Signed | None:
    """https://www.standardwebhooks.com. Svix, from which it came, sends the same headers under its own name."""
    prefix = "webhook" if "webhook-signature" in headers else "svix"
    message_id, timestamp, given = (headers.get(f"{prefix}-{name}", "") for name in ("id", "timestamp", "signature"))
    try:
        encoded = secret.removeprefix("whsec_").rstrip("=")
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        return None
    expected = "v1," + base64.b64encode(_mac(key, f"{message_id}.{timestamp}.", body)).decode()
    return Signed(message_id, timestamp) if key and _is_among(expected, given.split()) else None


def _mac(key: bytes, prefix: str, body: bytes) -> bytes:
    return hmac.digest(key, prefix.encode("latin-1") + body, hashlib.sha256)  # headers were decoded as Latin-1


def _is_among(expected: str, given: Iterable[str]) -> bool:
    return any(hmac.compare_digest(expected.encode(), one.encode()) for one in given)


_SCHEMES: dict[str, Callable[[str, Headers, bytes], Signed | None]] = {
    "github": _github,
    "stripe": _stripe,
    "standard": _standard,
}
