"""Replaces each `{var: NAME}` in a file's tree with the variable's value."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field

from oncue.taskfile.errors import MAX_FAULTS, Fault, TaskFileError
from oncue.taskfile.forms import fold
from oncue.taskfile.tree import MAX_BYTES, MAX_DEPTH, TOO_DEEP, TOO_LARGE, List, Map, Node, Null
from oncue.taskfile.values.words import quote

# Maps whose keys are the user's own, so that in a file without variables `env: {var: x}` sets a variable named var.
_FREE_KEYS = {"env", "params", "headers", "query", "set", "inputs", "agents"}


@dataclass(slots=True)
class Overrides:
    """The values from outside the files, which win over theirs. It also counts what all files come to."""

    values: Mapping[str, Node]
    known: set[str] = field(default_factory=set)  # the names that some file declares or uses
    room: int = MAX_BYTES


class Variables:
    """The variables in reach of one file."""

    def __init__(self, overrides: Overrides, parent: "Variables | None", declared: Mapping[str, Node]) -> None:
        self._overrides, self._parent, self._declared = overrides, parent, declared
        self._resolving: list[str] = []
        # Each value as it was last filled in, with where and its size, so that variables of variables cost no more than
        # aliases of aliases do.
        self._filled: dict[str, tuple[tuple[int, int], Node, int]] = {}
        overrides.known.update(declared)

    def names(self) -> set[str]:
        return {*self._declared, *(self._parent.names() if self._parent else self._overrides.values)}

    def substitute(self, node: Node, faults: list[Fault], key: str = "", line: int = 0, depth: int = 1) -> Node:
        """A copy of the tree with values in place of references."""
        return self._copy(node, faults, key, line, depth, keep_lines=True)

    def _copy(self, node: Node, faults: list[Fault], key: str, line: int, depth: int, *, keep_lines: bool) -> Node:
        """A variable's value may come from another file, so all of it takes the line of the reference."""
        self._count(len(node) + 1 if isinstance(node, str) else 1, line, depth)
        if isinstance(node, List):
            items = List()
            items.lines = node.lines if keep_lines else [line] * len(node)
            items += (
                self._copy(item, faults, "", at, depth + 1, keep_lines=keep_lines)
                for item, at in zip(node, items.lines, strict=True)
            )
            return items
        if not isinstance(node, Map):
            return node
        if len(node) == 1 and "var" in node and (fold(key) not in _FREE_KEYS or self.names()):
            return self._value(node["var"], faults, node.lines["var"] if keep_lines else line, depth)
        entries = Map()
        entries.lines = node.lines if keep_lines else dict.fromkeys(node, line)
        for name, value in node.items():
            self._overrides.room -= len(name)
            is_ignored = depth == 1 and name[:2] in ("x-", "X-")
            at = entries.lines[name]
            entries[name] = (
                value if is_ignored else self._copy(value, faults, name, at, depth + 1, keep_lines=keep_lines)
            )
        return entries

    def _count(self, size: int, line: int, depth: int) -> None:
        self._overrides.room -= size
        if self._overrides.room < 0 or depth > MAX_DEPTH + 1:
            excess = TOO_LARGE if self._overrides.room < 0 else TOO_DEEP
            raise TaskFileError([Fault(f"with its variables filled in the file is {excess}", line=line)])

    def _value(self, name: Node, faults: list[Fault], line: int, depth: int) -> Node:
        try:
            if not isinstance(name, str) or not name:
                raise ValueError("`var` takes the name of one variable")
            owner, value = self._find(name)
        except ValueError as error:
            faults.append(Fault(str(error), line=line))
            if len(faults) > MAX_FAULTS:
                raise TaskFileError([]) from None
            return None
        place, filled, size = owner._filled.get(name, (None, None, 0))
        if place == (line, depth):
            self._count(size, line, depth)
            return filled
        room = self._overrides.room
        owner._resolving.append(name)
        try:
            filled = owner._copy(value, faults, "", line, depth, keep_lines=False)
        finally:
            owner._resolving.pop()
        owner._filled[name] = (line, depth), filled, room - self._overrides.room
        return filled

    def _find(self, name: str) -> tuple["Variables", Node]:
        """Its value as written, and the file in whose reach that is read."""
        owner: Variables | None = self
        while owner and name not in owner._declared:
            owner = owner._parent
        if name in (resolving := (owner or self)._resolving) or len(resolving) > MAX_DEPTH:
            raise ValueError(f"the variables refer to each other without end: {' -> '.join([*resolving, name])}")
        if name in self._overrides.values:
            self._overrides.known.add(name)
            return owner or self, self._overrides.values[name]
        if owner is None:
            raise ValueError(
                f"there is no variable {quote(name)}{nearest(name, self.names()) or '; declare it under `vars`'}"
            )
        value = owner._declared[name]
        if type(value) is Null and not value:
            raise ValueError(f"the variable {quote(name)} has no value; give it with --var {name}=VALUE or --vars FILE")
        return owner, value


def nearest(name: str, known: set[str]) -> str:
    by_lower_case = {each.lower(): each for each in sorted(known)[:1000]}
    found = difflib.get_close_matches(name.lower()[:100], by_lower_case, 1)
    return f"; did you mean {by_lower_case[found[0]]!r}?" if found else ""
