"""A run's result: JSON of a limited size, with secrets masked."""

import json

from oncue.agent.attempts.masking import Secrets
from oncue.agent.errors import JobError

LIMIT = 64 << 10
_TOO_LARGE = "the result is larger than the limit of 64 KiB"


def from_value(value: object, secrets: Secrets) -> str:
    try:
        text = _dump(value)
        if secrets.needles and len(text) <= LIMIT:
            text = _dump(secrets.mask_data(json.loads(text)))
        size = len(text.encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise JobError(f"the result cannot be written as JSON: {error}") from None
    if size > LIMIT:
        raise JobError(_TOO_LARGE)
    return text


def from_json(text: str, secrets: Secrets) -> str:
    try:
        return from_value(json.loads(text), secrets)
    except (ValueError, RecursionError) as error:
        raise JobError(f"the result cannot be read back as JSON: {error}") from None


def from_file(data: bytes, secrets: Secrets) -> str:
    if len(data) > LIMIT:
        raise JobError(_TOO_LARGE)
    if not data.strip():
        return ""
    try:
        return from_value(json.loads(data), secrets)
    except (ValueError, RecursionError) as error:
        raise JobError(f"ONCUE_RESULT does not hold JSON: {error}") from None


def _dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
