"""The rules of typed parameters, and the check of a run's values against them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from oncue.taskfile import values
from oncue.taskfile.values.words import either, quote
from oncue.v1.task_pb2 import ParamRules

MAX_CHOICES_SHOWN = 20
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")


def _number(text: str) -> str:
    if len(text) > 100 or not _NUMBER.fullmatch(text.strip()):
        raise ValueError(f"{quote(text)} is not a number; write it like 1234.5")
    return text.strip()


# Each gives the one spelling that the job gets, so that a script need not know that yes is true.
NORMAL_FORMS: dict[int, Callable[[str], str]] = {
    ParamRules.TYPE_UNSPECIFIED: str,
    ParamRules.TYPE_TEXT: str,
    ParamRules.TYPE_INTEGER: lambda text: str(values.parse_int(text, -(2**63), 2**63 - 1)),
    ParamRules.TYPE_NUMBER: _number,
    ParamRules.TYPE_BOOLEAN: lambda text: str(values.parse_bool(text)).lower(),
    ParamRules.TYPE_DATE: lambda text: values.format_date(values.parse_date(text)),
}


@dataclass(frozen=True, slots=True)
class Rules:
    type: int
    choices: Mapping[str, None]
    pattern: str
    required: bool

    def read(self, text: str) -> str:
        """The value as the job gets it. Raises ValueError."""
        value = NORMAL_FORMS[self.type](text)
        if self.choices and value not in self.choices:
            listed = either(self.choices) if len(self.choices) <= MAX_CHOICES_SHOWN else "its choices"
            raise ValueError(f"{quote(text)} is not one of {listed}")
        if self.pattern and not matcher(self.pattern)(value):
            raise ValueError(f"{quote(text)} does not match the pattern {self.pattern}")
        return value


@lru_cache(64)
def matcher(pattern: str) -> Callable[[str], object]:
    """Raises ValueError. RE2 takes linear time, so no pattern and value can hold up the server."""
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, 256 << 10
    try:
        return re2.compile(pattern, options).fullmatch
    except re2.error as error:
        cause = error.args[0]
        raise ValueError(cause.decode(errors="replace") if isinstance(cause, bytes) else cause) from None


def read_given(rules: Mapping[str, Rules], defaults: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """The given values as the job gets them. Raises ValueError, naming the parameter.

    An empty value of a parameter with a type, choices or a pattern, as a form sends for a blank field, is left out.
    """
    result = dict(given)
    for name, text in given.items():
        if not (rule := rules.get(name)):
            continue
        try:
            if text:
                result[name] = rule.read(text)
            elif rule.required and not defaults[name]:
                raise ValueError("it is required, and cannot be empty")
            elif rule.required or rule.choices or rule.pattern or rule.type > ParamRules.TYPE_TEXT:
                del result[name]
        except ValueError as error:
            raise ValueError(f"parameter {name}: {error}") from None
    return result


def read_all(rules: Mapping[str, Rules], defaults: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """As `read_given`, for all that a run will get, so a required parameter must be among them."""
    result = read_given(rules, defaults, given)
    for name, rule in rules.items():
        if rule.required and not (result.get(name) or defaults[name]):
            raise ValueError(f"parameter {name} is required, and was not given")
    return result
