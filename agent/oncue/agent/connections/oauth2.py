"""Access tokens by the OAuth2 client credentials grant, shared by all the watches of a connection."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

from oncue.agent.connections.deadline import Deadline
from oncue.agent.connections.errors import SourceError, extra
from oncue.v1.connection_pb2 import OAuth2

ENTRA = "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token"
SPENT = 0.9  # The part of a token's life after which it is renewed.


# Sends a form to a URL, with a user and password by HTTP Basic if given, and returns the JSON of the answer.
Post = Callable[[str, dict[str, str], tuple[str, str] | None], Any]


class Refused(Exception):
    """What `Post` raises if the service does not accept the client."""


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    token: str = ""
    renew_at: float = 0.0
    wants_basic: bool = False


_slots_lock = threading.Lock()


@lru_cache(maxsize=1024)
def _slot(_settings: bytes, _scope: str) -> _Slot:
    return _Slot()


def token(settings: OAuth2, host: str, post: Post, deadline: Deadline, refused: str) -> str:
    """A token for `host` other than `refused`."""
    scope = settings.scope or (f"https://{host}/.default" if settings.tenant else "")
    with _slots_lock:
        slot = _slot(settings.SerializeToString(deterministic=True), scope)
    if not slot.lock.acquire(timeout=deadline.left()):
        raise deadline.error()
    try:
        if slot.token == refused or time.monotonic() >= slot.renew_at:
            answer = _ask(settings, scope, post, slot)
            if not isinstance(answer, dict) or not answer.get("access_token"):
                raise SourceError("the token service answered without an access token")
            slot.token = str(answer["access_token"])
            slot.renew_at = time.monotonic() + float(answer.get("expires_in", 300)) * SPENT
        return slot.token
    finally:
        slot.lock.release()


def _ask(settings: OAuth2, scope: str, post: Post, slot: _Slot) -> Any:
    """RFC 6749 has two places for a secret: HTTP Basic, and the form. Many services take only one of them."""
    url = settings.token_url or ENTRA.format(tenant=quote(settings.tenant, safe=""))
    grant = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})

    def send(basic: bool) -> Any:
        if basic:
            return post(url, grant, (quote_plus(settings.client_id), quote_plus(settings.client_secret.text)))
        return post(url, grant | {"client_id": settings.client_id, **_proof(settings, url)}, None)

    try:
        return send(slot.wants_basic)
    except Refused as first:
        if settings.tenant or settings.certificate.text:
            raise
        try:
            answer = send(not slot.wants_basic)
        except Refused:
            raise first from None
        slot.wants_basic = not slot.wants_basic
        return answer


def _proof(settings: OAuth2, url: str) -> dict[str, str]:
    if not settings.certificate.text:
        return {"client_secret": settings.client_secret.text}
    with extra("microsoft", "OAuth2 with a certificate"):
        from msal.oauth2cli import JwtAssertionCreator  # type: ignore[import-untyped]
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization

    pem = settings.certificate.text.encode()
    try:
        key = serialization.load_pem_private_key(pem, None)
        thumbprint = x509.load_pem_x509_certificate(pem).fingerprint(hashes.SHA1()).hex()
    except (ValueError, TypeError) as error:
        raise SourceError(
            "oauth2's certificate must hold an unencrypted RSA key and its certificate, in PEM"
        ) from error
    signer = JwtAssertionCreator(key, "RS256", sha1_thumbprint=thumbprint)
    assertion = signer.create_normal_assertion(url, settings.client_id, not_before=int(time.time()) - 60)
    return {
        "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        "client_assertion": assertion.decode(),
    }
