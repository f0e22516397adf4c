"""Recognises the services that send web hooks, by their headers."""

import json
from collections.abc import Mapping
from contextlib import suppress

# Each holds an id that stays the same when the sender repeats a delivery. GitLab sends Idempotency-Key.
DELIVERY_IDS = ("webhook-id", "svix-id", "x-github-delivery", "x-gitea-delivery", "x-shopify-webhook-id")
STRIPE_SIGNATURE = "stripe-signature"


def is_web_hook(headers: Mapping[str, str]) -> bool:
    return any(name in headers for name in (*DELIVERY_IDS, STRIPE_SIGNATURE, "x-gitlab-event"))


def delivery_id(headers: Mapping[str, str], body: bytes) -> str:
    if STRIPE_SIGNATURE in headers:
        return stripe_event_id(body)
    return next(filter(None, map(headers.get, DELIVERY_IDS)), "")


def stripe_event_id(body: bytes) -> str:
    with suppress(ValueError, RecursionError):
        event = json.loads(body)
        if isinstance(event, dict) and isinstance(event.get("id"), str):
            return ascii(event["id"])[1:-1]
    return ""
