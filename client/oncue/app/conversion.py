"""Between Python values and the text in which they travel, led by annotations.

An argument is a parameter of its run, which is text. A value that JSON would write as a string travels bare, and any
other as JSON. So `7`, `2027-01-04` and `[1, 2]` are the same whether `enqueue` sent them or a person typed them.
"""

import json
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

try:
    import msgspec
except ModuleNotFoundError:
    raise ModuleNotFoundError("oncue.app needs msgspec: pip install 'oncue-client[app]'", name="msgspec") from None

# JSON writes these as text, but text is not one of them, nor one of them text.
_OWN_TYPES = (datetime, date, time, timedelta, UUID, Decimal, bytes)
_TRUTHS = dict.fromkeys(("true", "yes", "on", "1"), "true") | dict.fromkeys(("false", "no", "off", "0"), "false")


def _encode_other(value: object) -> str:
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(f"a {type(value).__name__} cannot travel as JSON")


def _decode_other(annotation: type, value: object) -> object:
    if issubclass(annotation, PurePath) and isinstance(value, str):
        return annotation(value)
    raise TypeError(f"a {annotation.__name__} cannot be made from JSON")


_to_json = msgspec.json.Encoder(enc_hook=_encode_other).encode


def plain_json(value: object) -> str:
    """For a value with no annotation, which could not be brought back as anything but JSON's own types."""
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except (TypeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def split_list(text: str) -> list[bytes]:
    """The JSON of each member of a JSON list."""
    return [bytes(member) for member in msgspec.json.decode(text, type=list[msgspec.Raw])]


class Converter:
    """For one annotation. Its methods raise ValueError for a value that does not fit."""

    def __init__(self, annotation: Any) -> None:
        """Raises TypeError for an annotation that JSON could not serve, such as `str | date`."""
        self.annotation = Any if annotation is object else annotation
        self.from_json = msgspec.json.Decoder(self.annotation, dec_hook=_decode_other).decode

    def to_json(self, value: object) -> str:
        if self.annotation is Any:
            return plain_json(value)
        if type(value) is self.annotation and type(value) in (str, int, bool):
            return _to_json(value).decode()
        try:
            parts = msgspec.to_builtins(value, builtin_types=_OWN_TYPES, enc_hook=_encode_other)
            fitted = msgspec.convert(parts, self.annotation, builtin_types=_OWN_TYPES, dec_hook=_decode_other)
            text = _to_json(fitted).decode()
            if "null" in text:  # NaN and infinity would become null.
                json.dumps(parts, allow_nan=False, skipkeys=True, default=str)
        except (TypeError, RecursionError) as error:
            raise ValueError(str(error)) from None
        return text

    def to_text(self, value: object) -> str:
        if type(value) is self.annotation and type(value) in (str, int):
            return str(value)
        text = self.to_json(value)
        if text.startswith('"'):
            bare: str = json.loads(text)
            # The text "null" or "7" needs its quotes where None or a number is allowed too.
            if self.from_text(bare) == self.from_json(text) or self.annotation is str:
                return bare
        return text

    def from_text(self, text: str) -> Any:
        if self.annotation is str:
            return text
        try:
            return self.from_json(text)
        except (ValueError, RecursionError) as error:
            misfit = error if isinstance(error, msgspec.ValidationError) else None
        try:
            return self.from_json(_to_json(text))
        except ValueError as error:
            problem = error
        for typed in _as_typed(text.strip()):
            with suppress(ValueError):
                return self.from_json(typed)
        # The decoder takes 5m or 2027-13-01 for a number, since it stops at the first thing that does not fit.
        raise misfit if misfit and _is_json(text) else problem


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True


def _as_typed(text: str) -> list[str]:
    """JSON for the other ways in which people write a truth value, a number or nothing."""
    spellings = [_TRUTHS[text.lower()]] if text.lower() in _TRUTHS else [] if text else ["null"]
    for read in (int, float):
        with suppress(ValueError):
            spellings.append(json.dumps(read(text), allow_nan=False))
    return spellings
