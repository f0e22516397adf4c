"""YAML or JSON to an untyped tree with line numbers. Every scalar stays text, so 010 and 17:30 are as typed."""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeAlias

import yaml

from oncue.taskfile.errors import MAX_FAULTS, Fault, TaskFileError
from oncue.taskfile.values.words import quote

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 32
TOO_LARGE = f"larger than the limit of {MAX_BYTES >> 20} MiB"
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"


class Null(str):
    """A YAML scalar that is blank, ~ or null without quotes. Where text is wanted, it is that text."""


class Map(dict[str, "Node"]):
    __slots__ = ("lines",)
    lines: dict[str, int]


class List(list["Node"]):
    __slots__ = ("lines",)
    lines: list[int]


# None is the null of JSON or Python, which is never meant as text.
Node: TypeAlias = Map | List | str | None

_YAML_NULLS: dict[str, Node] = {word: Null(word) for word in ("", "~", "null", "Null", "NULL")}
_JSON_NULLS = _YAML_NULLS | {"null": None}
_TEXT_TAG = "tag:yaml.org,2002:str"
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')
# What JSON allows in a string and libyaml does not: surrogate pairs, and some raw controls and line separators.
_JSON_ONLY = re.compile(
    rb"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]"
)
# What "C:\reports\new" becomes in double quotes.
ESCAPED_PATH = re.compile(r"[A-Za-z]:[\x00-\x1f]")
_COMMAND_KEYS = {"run", "args", "program"}
_QUOTED = re.compile(r"""\\.|'[^']*'|"[^"]*\"""")
_NO_VALUE_HINT = "put a space after the colon, and text that holds a comma in quotes"
_LINE_HINTS = {
    rb"(?:^ *|[:-])\xc2\xa0": "a no-break space here or just above must be a plain space",
    rb"^```": "remove the Markdown fence (```)",
    rb"^\s*//": "a comment starts with #, not //",
    rb"^(?:<{7}|={7}|>{7})": "resolve the merge conflict",
}
_HINTS = {
    "alphabetic or numeric character": "put text that starts with * or & in quotes",
    "cannot start any token": "indent with spaces, not tabs, and put text that starts with @, % or ` in quotes",
    "tab character": "indent with spaces, not tabs",
    "mapping values are not allowed": "check the indentation, and put text that holds ': ' in quotes",
    "escape": "put text with backslashes in single quotes",
    "hexdecimal number": "put text with backslashes in single quotes",
    "expected key": "check the indentation, and that quotes go round a whole value",
    "expected node content": "check the brackets and commas, and put text that starts with : in quotes",
    "expected ','": "check the brackets, and put text that holds any of , [ ] { } in quotes",
}


def load(data: bytes, faults: list[Fault]) -> Node:
    """Adds to `faults` what it can read past, and raises TaskFileError for the rest."""
    if len(data) > MAX_BYTES:
        raise _refusal(f"the file is {TOO_LARGE}", 0)
    room, nulls = MAX_BYTES - len(data), _YAML_NULLS
    if _JSON_START.match(data):
        data, nulls = _JSON_ONLY.sub(_yaml_escape, data).rstrip(), _JSON_NULLS
    try:
        return _Builder(data, room, nulls, faults).document()
    except yaml.reader.ReaderError as error:
        message = f"the file is not UTF-8 text ({error.reason}); save it as UTF-8"
        raise _refusal(message, data.count(b"\n", 0, error.position) + 1) from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, data) from None


def from_plain(value: object, depth: int = 1) -> Node:
    """The tree of Python dicts, lists and scalars."""
    if value is None or isinstance(value, str):
        return value
    if not isinstance(value, Mapping | list | tuple):
        return str(value).lower() if isinstance(value, bool) else str(value)
    if depth > MAX_DEPTH:
        raise _refusal(TOO_DEEP, 0)
    if isinstance(value, Mapping):
        node = Map((str(key), from_plain(item, depth + 1)) for key, item in value.items())
        node.lines = dict.fromkeys(node, 0)
        return node
    items = List(from_plain(item, depth + 1) for item in value)
    items.lines = [0] * len(items)
    return items


class _Builder:
    """Pulls events, since libyaml's own composer recurses in C without a limit."""

    def __init__(self, data: bytes, room: int, nulls: dict[str, Node], faults: list[Fault]) -> None:
        self.next_event: Any = yaml.CBaseLoader(data).get_event
        self.data = data
        self.nulls = nulls
        self.faults = faults
        # The characters that aliases may still add.
        self.room = room
        # The deepest level reached inside the innermost anchor.
        self.deepest = 0
        # Each anchor's node, with its size and height when expanded.
        self.anchors: dict[str, tuple[Node, int, int]] = {}

    def document(self) -> Node:
        root: Node = None
        while not isinstance(event := self.next_event(), yaml.StreamEndEvent):
            if not isinstance(event, yaml.StreamStartEvent | yaml.DocumentEndEvent):
                node = self.node(self.next_event(), 1)
                if node and root:
                    raise _refusal("a second document starts here; a task file holds one", event.start_mark.line + 1)
                root = root or node
        return root

    def node(self, event: Any, depth: int) -> Node:
        if type(event) is yaml.AliasEvent:
            return self.alias(event, depth)
        if event.anchor is None:
            return self.content(event, depth)[0]
        room, deepest, self.deepest = self.room, self.deepest, depth - 1
        node, last = self.content(event, depth)
        size = last.end_mark.index - event.start_mark.index + room - self.room
        self.anchors[event.anchor] = node, size, self.deepest - depth + 1
        self.deepest = max(deepest, self.deepest)
        return node

    def alias(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if event.anchor not in self.anchors:
            message = f"no anchor {quote('&' + event.anchor)} ends before this; put text that starts with * in quotes"
            raise _refusal(message, line)
        node, size, height = self.anchors[event.anchor]
        self.room -= size
        self.deepest = max(self.deepest, depth + height - 1)
        if self.room < 0 or self.deepest > MAX_DEPTH:
            raise _refusal(f"with its aliases expanded the file is {TOO_LARGE if self.room < 0 else TOO_DEEP}", line)
        return node

    def content(self, event: Any, depth: int) -> tuple[Node, Any]:
        """The node that starts with this event, and its last event."""
        if event.tag is not None and event.tag != _TEXT_TAG:
            self.fault(f"{quote(event.tag)} is read as a YAML tag; put text that starts with ! in quotes", event)
        if type(event) is yaml.ScalarEvent:
            if event.implicit[0]:
                return self.nulls.get(event.value, event.value), event
            if event.style == '"' and not event.tag and self.nulls is _YAML_NULLS and ESCAPED_PATH.match(event.value):
                self.fault("in double quotes a backslash starts an escape; put a Windows path in single quotes", event)
            return event.value, event
        if depth > self.deepest:
            self.deepest = depth
            if depth > MAX_DEPTH:
                raise _refusal(f"the file is {TOO_DEEP}", event.start_mark.line + 1)
        return self.mapping(depth + 1) if type(event) is yaml.MappingStartEvent else self.sequence(depth + 1)

    def sequence(self, depth: int) -> tuple[List, Any]:
        items = List()
        items.lines = []
        while type(event := self.next_event()) is not yaml.SequenceEndEvent:
            items.lines.append(event.start_mark.line + 1)
            items.append(self.node(event, depth))
        return items, event

    def mapping(self, depth: int) -> tuple[Map, Any]:
        node, next_event, merged = Map(), self.next_event, []
        lines: dict[str, int] = {}
        node.lines = lines
        while type(event := next_event()) is not yaml.MappingEndEvent:
            key = event.value if type(event) is yaml.ScalarEvent and not event.anchor else self.node(event, depth)
            value = self.node(value_event := next_event(), depth)
            if not isinstance(key, str):
                self.fault("a key must be text; put text that starts with { or [ in quotes", event)
            elif type(value) is Null and not value and value_event.start_mark.index == event.end_mark.index:
                self.fault(f"{quote(key)} has no value; {_NO_VALUE_HINT}", event)
            elif key in lines:
                self.fault(f"{quote(key)} is given twice; the first is on line {lines[key]}", event)
            elif key == "<<" and type(event) is yaml.ScalarEvent and not event.style:
                merged += [(other, event) for other in (value if isinstance(value, List) else [value])]
            elif key in _COMMAND_KEYS and self.is_cut_in_quotes(value_event):
                self.fault("YAML ends this command at ' #'; put it on a line of its own, below '|'", value_event)
            else:
                node[key] = value
                lines[key] = event.start_mark.line + 1
        for other, at in merged:
            if not isinstance(other, Map):
                self.fault("<< takes an alias of a map, or a list of them", at)
                continue
            for key in other:
                if key not in lines:
                    node[key], lines[key] = other[key], other.lines[key]
        return node, event

    def is_cut_in_quotes(self, event: Any) -> bool:
        """Whether, as in `echo "build #5"`, a quote opens in plain text and closes in what YAML takes for a comment."""
        if type(event) is not yaml.ScalarEvent or event.style or not event.end_mark:
            return False
        if not (opened := re.search("['\"]", _QUOTED.sub("", event.value))):
            return False
        # A slice, since YAML knows more kinds of line break than `lines` does.
        line = b"".join(self.lines[event.end_mark.line : event.end_mark.line + 1]).decode(errors="replace")
        rest = line[event.end_mark.column :].lstrip()
        return rest.startswith("#") and opened[0] in rest

    @cached_property
    def lines(self) -> list[bytes]:
        return self.data.splitlines()

    def fault(self, message: str, event: Any) -> None:
        self.faults.append(Fault(message, line=event.start_mark.line + 1))
        if len(self.faults) > MAX_FAULTS:
            raise TaskFileError([])


def _yaml_escape(match: re.Match[bytes]) -> bytes:
    return match[0] if match[0] == b"\\\\" else b"\\U%08x" % ord(json.loads(b'"%s"' % match[0]))


def _syntax_error(error: yaml.MarkedYAMLError, data: bytes) -> TaskFileError:
    problem, line = error.problem or "", error.problem_mark.line + 1 if error.problem_mark else 0
    if "nesting depth" in problem:  # libyaml's own, higher limit, met while it looks ahead.
        return _refusal(f"the file is {TOO_DEEP}", line)
    message = f"not valid YAML: {problem}"
    if error.context_mark and error.context_mark.line + 1 != line:
        message += f" {error.context} from line {error.context_mark.line + 1}"
    # The parser often stumbles only on the line after the cause.
    near = b"\n".join(data.split(b"\n", line)[max(line - 3, 0) : line])
    hints = [hint for sign, hint in _LINE_HINTS.items() if re.search(sign, near, re.MULTILINE)]
    hint = next(iter(hints + [hint for sign, hint in _HINTS.items() if sign in problem]), "")
    return _refusal(f"{message}; {hint}" if hint else message, line)


def _refusal(message: str, line: int) -> TaskFileError:
    return TaskFileError([Fault(message, line=line)])
