"""A function's arguments and result, to and from the text of a run."""

import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from types import NoneType, SimpleNamespace, UnionType
from typing import Any

from oncue.app.conversion import Converter, plain_json, split_list
from oncue.app.errors import ArgumentError, ResultError

MAX_ARGUMENT_BYTES = 64 << 10
"""The server's limit. It is checked here too, so that `inline` refuses what a server would."""

_EMPTY = inspect.Parameter.empty
_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
_SCALARS = {int, float, Decimal, bool}


def _resolve(function: Callable[..., Any], annotation: Any) -> Any:
    """Evaluates one annotation, which may be text, so that a name that is missing spoils only that one."""
    if annotation is _EMPTY:
        return Any
    holder = SimpleNamespace(__annotations__={"it": annotation})
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    return typing.get_type_hints(holder, namespace, include_extras=True)["it"]


class PlainSignature:
    """Of a function with no decorator. It gets text, but for an argument annotated as a number or `bool`."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self._name = name
        self.converters: dict[str, Converter] = {}
        with suppress(ValueError):  # Some built-in functions have no signature.
            for parameter in inspect.signature(function).parameters.values():
                with suppress(NameError, AttributeError, SyntaxError, TypeError):
                    annotation = _resolve(function, parameter.annotation)
                    is_union = typing.get_origin(annotation) in (typing.Union, UnionType)
                    if set(typing.get_args(annotation) if is_union else [annotation]) - {NoneType} <= _SCALARS:
                        self.converters[parameter.name] = Converter(annotation)

    def read_arguments(self, defaults: Mapping[str, str], given: Mapping[str, str]) -> dict[str, Any]:
        """`defaults` are the task's parameters, and `given` the run's own. Raises ArgumentError."""
        arguments: dict[str, Any] = {**defaults, **given}
        for name, converter in self.converters.items():
            if name in arguments:
                try:
                    arguments[name] = converter.from_text(arguments[name])
                except ValueError as error:
                    raise self._misfit(name, error) from None
        return arguments

    def write_result(self, value: object) -> str:
        try:
            return "" if value is None else plain_json(value)
        except ValueError as error:
            raise ResultError(f"the result cannot be written as JSON: {error}") from None

    def _misfit(self, name: str, error: Exception | str) -> ArgumentError:
        return ArgumentError(f'the argument "{name}" of {self._name} is wrong: {error}')


class Signature(PlainSignature):
    """Of a task's function, all of whose annotations count."""

    def __init__(self, name: str, function: Callable[..., Any], item: str = "") -> None:
        """Raises TypeError for a function that cannot be a task. `item` is the argument that `each` fills, if any."""
        self._name, self._item = name, item
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{name} is a generator, so calling it would do nothing; return a list instead")
        signature = inspect.signature(function)
        parameters = signature.parameters.values()
        for parameter in parameters:
            if parameter.kind not in _BY_NAME:
                raise TypeError(f"{name} cannot take `{parameter}`, since a task's arguments travel by name")
        self.converters = {
            each.name: self._converter(function, f'"{each.name}"', each.annotation) for each in parameters
        }
        self._result = self._converter(function, "the result", signature.return_annotation)
        self._positional = [
            each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD and each.name != item
        ]
        self.required = [each.name for each in parameters if each.default is _EMPTY and each.name != item]
        self.defaults = dict.fromkeys(self.converters, "")
        """As the task declares them. One that cannot travel, or is missing, is empty."""
        for parameter in parameters:
            with suppress(ValueError):
                self.defaults[parameter.name] = self.converters[parameter.name].to_text(parameter.default)

    def _converter(self, function: Callable[..., Any], what: str, annotation: Any) -> Converter:
        try:
            return Converter(_resolve(function, annotation))
        except (NameError, TypeError) as error:
            raise TypeError(f"the annotation of {what} in {self._name} cannot be used: {error}") from None

    def write_arguments(self, args: Sequence[object], kwargs: Mapping[str, object]) -> dict[str, str]:
        """Raises ArgumentError."""
        if len(args) > len(self._positional):
            raise ArgumentError(f"{self._name} takes {len(self._positional)} arguments by position, not {len(args)}")
        values = dict(zip(self._positional, args, strict=False), **kwargs)
        if len(values) < len(args) + len(kwargs):
            twice = next(name for name in self._positional if name in kwargs)
            raise ArgumentError(f'the argument "{twice}" of {self._name} is given twice')
        self._check_names(values)
        if self._item in values:
            raise ArgumentError(f'the argument "{self._item}" of {self._name} comes from its `each`')
        texts, size = {}, 0
        for name, value in values.items():
            try:
                text = texts[name] = self.converters[name].to_text(value)
                size += len(name) + len(text.encode())
            except ValueError as error:
                raise self._misfit(name, error) from None
            if "\0" in text:
                raise self._misfit(name, "text cannot hold a NUL character; annotate it as `bytes`")
        if size > MAX_ARGUMENT_BYTES:
            largest = max(texts, key=lambda name: len(texts[name]))
            raise self._misfit(largest, "arguments may be 64 KiB in all, so pass an id in place of a document")
        return texts

    def read_arguments(self, defaults: Mapping[str, str], given: Mapping[str, str]) -> dict[str, Any]:
        # Where the task only repeats the function's default, or its lack of one, that is left to the function.
        texts = {name: text for name, text in defaults.items() if text != self.defaults.get(name, text)}
        texts.update(given)
        self._check_names(texts)
        return super().read_arguments({}, texts)

    def _check_names(self, given: Mapping[str, object]) -> None:
        if not given.keys() <= self.converters.keys():
            unknown = min(given.keys() - self.converters.keys())
            raise ArgumentError(
                f'{self._name} has no argument "{unknown}"; it has: {", ".join(self.converters) or "none"}'
            )
        for name in self.required:
            if name not in given:
                raise ArgumentError(f'the argument "{name}" of {self._name} is missing')

    def write_result(self, value: object) -> str:
        if value is None and self._result.annotation in (Any, NoneType):
            return ""
        try:
            return self._result.to_json(value)
        except ValueError as error:
            raise ResultError(f"the result of {self._name} is wrong: {error}") from None

    def read_result(self, text: str) -> Any:
        try:
            if self._item:  # The result of a run with parts is the list of theirs.
                return [self._result.from_json(part) for part in split_list(text or "[]")]
            return self._result.from_json(text or "null")
        except ValueError as error:
            raise ResultError(f"the result of {self._name} does not fit its annotation here: {error}") from None
