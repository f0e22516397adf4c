"""A run's result: JSON of a limited size, with secrets masked."""

import json
import math
import re
from decimal import Decimal, InvalidOperation

import msgspec

from oncue.agent.attempts.masking import Secrets
from oncue.agent.errors import RESULT_LIMIT, RESULT_TOO_LARGE, JobError

_PAIR = re.compile(r"([^\W\d][\w-]*)[ \t]*=(.*)")


def from_value(value: object, secrets: Secrets) -> str:
    try:
        return _rewrite(json.dumps(value, allow_nan=False), secrets)
    except (TypeError, ValueError, RecursionError) as error:
        raise JobError(f"the result cannot be written as JSON: {error}") from None


def from_json(text: str, secrets: Secrets) -> str:
    try:
        return _rewrite(text, secrets)
    except (ValueError, RecursionError) as error:
        raise JobError(f"the result cannot be read back as JSON: {error}") from None


def from_file(data: bytes, secrets: Secrets) -> str:
    if len(data) > RESULT_LIMIT:
        raise JobError(RESULT_TOO_LARGE)
    try:
        text = data.decode(json.detect_encoding(data))  # Windows PowerShell writes UTF-16.
        if not text.strip():
            return ""
        return from_value(_read_pairs(text), secrets) if _PAIR.match(text.lstrip()) else _rewrite(text, secrets)
    except (ValueError, RecursionError) as error:
        raise JobError(f"ONCUE_RESULT does not hold JSON or NAME=VALUE lines: {error}") from None


def _read_pairs(text: str) -> dict[str, str]:
    """Values stay text, so that 007 and 1.10 pass unchanged. Of a name's lines the last counts."""
    pairs = {}
    for number, line in enumerate(map(str.strip, re.split("\r\n?|\n", text)), 1):
        if pair := _PAIR.match(line):
            pairs[pair[1]] = pair[2].lstrip()
        elif line:
            raise JobError(f"line {number} of ONCUE_RESULT is not NAME=VALUE; for a value of several lines, write JSON")
    return pairs


def _rewrite(text: str, secrets: Secrets) -> str:
    """Compact, masked and within the limit."""
    value = _decoder.decode(text)
    data = _encoder.encode(value)
    if secrets.needles and len(data) <= RESULT_LIMIT:
        data = _encoder.encode(secrets.mask_data(value))
    if len(data) > RESULT_LIMIT:
        raise JobError(RESULT_TOO_LARGE)
    return data.decode()


def _read_decimal(text: str) -> Decimal:
    """A float would drop digits of a sum of money on its way to the next task."""
    if not math.isfinite(float(text)):
        raise ValueError(f"{text[:40]} is not a finite number")
    try:
        return Decimal(text)
    except InvalidOperation:
        raise ValueError(f"the exponent of {text[:40]} is out of range") from None


_decoder = json.JSONDecoder(parse_float=_read_decimal, parse_constant=_read_decimal)
_encoder = msgspec.json.Encoder(decimal_format="number")
