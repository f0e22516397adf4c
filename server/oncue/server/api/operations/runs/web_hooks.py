"""What an event's HTTP headers add to it: a sender's delivery id, and a signature."""

import hashlib
import json
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from oncue.server.access import Access, signatures
from oncue.server.engine.state import Trigger
from oncue.server.errors import Denied, Invalid
from oncue.v1.event_service_pb2 import FireRequest

# Each holds an id that stays the same when the sender repeats a delivery. GitLab sends Idempotency-Key.
DELIVERY_IDS = ("webhook-id", "svix-id", "x-github-delivery", "x-gitea-delivery", "x-shopify-webhook-id")
STRIPE_SIGNATURE = "stripe-signature"


def is_web_hook(headers: Mapping[str, str]) -> bool:
    return any(name in headers for name in (*DELIVERY_IDS, *signatures.SIGNATURE_HEADERS, "x-gitlab-event"))


def delivery_id(headers: Mapping[str, str], body: bytes) -> str:
    if STRIPE_SIGNATURE in headers:
        return _stripe_event_id(body)
    return next(filter(None, map(headers.get, DELIVERY_IDS)), "")


def as_text(headers: Mapping[str, str]) -> dict[str, str]:
    """For a job. HTTP servers decode headers as Latin-1, but senders write UTF-8. A repeated header is a list."""
    texts: dict[str, str] = {}
    for name, value in headers.items():
        with suppress(UnicodeError):
            value = value.encode("latin-1").decode()
        texts[name] = f"{texts[name]}, {value}" if name in texts else value
    return texts


def is_signed(headers: Mapping[str, str]) -> bool:
    return any(name in headers for name in signatures.SIGNATURE_HEADERS)


def open_signed(
    access: Access, listeners: Iterable[Trigger], request: FireRequest, headers: Mapping[str, str]
) -> list[Trigger]:
    """The triggers whose secret signed the body. If there are any, the request's key is replaced by a signed one."""
    opened: list[Trigger] = []
    verdicts: dict[tuple[str, str], signatures.Signed | None] = {}
    for trigger in listeners:
        if scheme := trigger.definition.signature:
            secret = access.secret(trigger.task.definition.project, trigger.definition.password) or ""
            if (scheme, secret) not in verdicts:
                verdicts[scheme, secret] = signatures.verify(scheme, secret, headers, request.payload)
            if verdicts[scheme, secret]:
                opened.append(trigger)
    valid = {scheme_and_secret: signed for scheme_and_secret, signed in verdicts.items() if signed}
    if not valid:
        return []
    # Adding a signature of one's own to a captured delivery would otherwise give it a new key, and so run it again.
    schemes, projects = {scheme for scheme, _ in valid}, {trigger.task.definition.project for trigger in opened}
    if len(schemes) > 1 or (len(valid) > 1 and len(projects) > 1):
        raise Denied("the body carries the signatures of several senders")
    signed = next(iter(valid.values()))
    if not signed.is_fresh(time.time()):
        raise Denied("the signed time is more than 5 min from the server's clock", reason="stale_signature")
    if request.params or request.HasField("value") or request.HasField("wait"):
        raise Invalid("a signed event takes no parameter, value or wait, since the signature covers only the body")
    signed_id = _stripe_event_id(request.payload) if "stripe" in schemes else signed.id
    request.key = "signed " + hashlib.sha256(signed_id.encode() or request.payload).hexdigest()
    return opened


def _stripe_event_id(body: bytes) -> str:
    with suppress(ValueError, RecursionError):
        event = json.loads(body)
        if isinstance(event, dict) and isinstance(event.get("id"), str):
            return ascii(event["id"])[1:-1]
    return ""
