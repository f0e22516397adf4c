"""A run's result: JSON of a limited size, with secrets masked."""

import json
import re

from oncue.agent.attempts.masking import Secrets
from oncue.agent.errors import JobError

LIMIT = 1 << 20
_TOO_LARGE = "the result is larger than the limit of 1 MiB"
_PAIR = re.compile(r"([^\W\d][\w-]*)[ \t]*=(.*)")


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
    try:
        text = data.decode(json.detect_encoding(data))  # Windows PowerShell writes UTF-16.
        if not text.strip():
            return ""
        return from_value(_read_pairs(text) if _PAIR.match(text.lstrip()) else json.loads(text), secrets)
    except (ValueError, RecursionError) as error:
        raise JobError(f"ONCUE_RESULT does not hold JSON or NAME=VALUE lines: {error}") from None


def _read_pairs(text: str) -> dict[str, str]:
    """Values stay text, so that 007 and 1.10 pass unchanged. Of a name's lines the last counts."""
    pairs = {}
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if pair := _PAIR.match(line):
            pairs[pair[1]] = pair[2].lstrip()
        elif line:
            raise JobError(f"line {number} of ONCUE_RESULT is not NAME=VALUE; for a value of several lines, write JSON")
    return pairs


def _dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
