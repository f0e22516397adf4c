"""Reads a task file with all that it includes, as one set of definitions."""

import os
import re
from dataclasses import dataclass, field

from oncue.taskfile import tree
from oncue.taskfile.errors import MAX_FAULTS, Fault, TaskFileError
from oncue.taskfile.forms import fold, is_named
from oncue.taskfile.lines import follow
from oncue.taskfile.reader import Declined, hand_out_declined, read_definitions
from oncue.taskfile.repository.folding import fold_defaults, fold_zone
from oncue.taskfile.repository.paths import is_pattern, matches
from oncue.taskfile.repository.shipping import Shipper
from oncue.taskfile.repository.variables import Overrides, Variables
from oncue.taskfile.values.words import quote
from oncue.v1.definitions_pb2 import Definitions

_SECTIONS = [each.name for each in Definitions.DESCRIPTOR.fields if is_named(each)]
_MAY_USE_VARIABLES = re.compile(rb"""var["']?\s*:|v\0a\0r\0""")  # also in UTF-16


@dataclass(slots=True, eq=False)
class Source:
    """One file. `folder` is where its relative paths start; it is None where no other file may be read."""

    name: str
    data: bytes
    folder: str | None
    parent: "Source | None" = None

    def lineage(self) -> list["Source"]:
        """Itself, the file that includes it, and so on."""
        return [self, *(self.parent.lineage() if self.parent else ())]


@dataclass(slots=True)
class Loader:
    overrides: Overrides
    faults: list[Fault] = field(default_factory=list)
    inputs: dict[str, None] = field(default_factory=dict)  # the files and folders on which the result depends
    # By section and name: the included file that defines it, with its line.
    origins: dict[tuple[str, str], tuple[Source, int]] = field(default_factory=dict)
    shipper: Shipper = field(default_factory=Shipper)
    _declined: Declined = field(default_factory=dict)
    _seen: set[str] = field(default_factory=set)
    _size: int = 0
    _project: str = ""

    def load(self, source: Source, inherited: Variables | None = None) -> Definitions:
        """Adds to `faults`, and then the result is incomplete."""
        faults: list[Fault] = []
        definitions = Definitions()
        self._seen.add(os.path.realpath(source.name))
        try:
            definitions = self._load(source, inherited, faults)
        except TaskFileError as error:
            faults += error.faults
        for fault in faults:
            fault.file = source.name if source.parent else ""
        self.faults += faults
        return definitions

    def _load(self, source: Source, inherited: Variables | None, faults: list[Fault]) -> Definitions:
        root = tree.load(source.data, faults)
        if root is None or isinstance(root, tree.Null):
            # Taken for "no tasks", a half-saved file would suspend or prune them all.
            raise TaskFileError([Fault("the file is empty; write 'tasks: {}' if there are to be no tasks")])
        self._size += len(source.data)
        if self._size > tree.MAX_BYTES:
            self._size = -(2**62)  # said once
            raise TaskFileError([Fault(f"with this file, all of them together are {tree.TOO_LARGE}")])
        declared, line = _take(root, "vars")
        if not isinstance(declared, tree.Map | tree.Null | None):
            raise TaskFileError([Fault("expected a map by name, as in 'NAME: value'", ("vars",), line)])
        variables = Variables(self.overrides, inherited, declared if isinstance(declared, tree.Map) else {})
        before = len(faults)
        if _MAY_USE_VARIABLES.search(source.data):
            root = variables.substitute(root, faults)
        patterns, line = _take(root, "include")
        definitions = Definitions()
        try:
            if len(faults) == before:  # or each missing variable would be reported again as a missing value
                definitions = self._read_own(source, root, faults)
        except TaskFileError as error:
            faults += error.faults
        del root
        for name, at in self._included_files(source, patterns, line, faults):
            if os.path.realpath(name) not in self._seen and self._size >= 0 and len(self.faults) <= MAX_FAULTS:
                self._include(definitions, source, name, variables, faults, at)
        hand_out_declined(definitions, self._declined)
        return definitions

    def _read_own(self, source: Source, root: tree.Node, faults: list[Fault]) -> Definitions:
        definitions, declined = read_definitions(root)
        self._declined |= declined
        assert isinstance(root, tree.Map)
        keys = {fold(key): key for key in root}
        if source.parent is None:
            self._project = definitions.project or "default"
        elif self._project and definitions.project not in ("", self._project):
            message = f"this file is included in the project {quote(self._project)}, and cannot name another"
            faults.append(Fault(message, ("project",), root.lines[keys["project"]]))
        for section in _SECTIONS:
            named = root.get(keys.get(fold(section), ""))
            for name, line in named.lines.items() if isinstance(named, tree.Map) else ():
                first, first_line = self.origins.setdefault((section, name), (source, line))
                if first is not source:
                    faults.append(
                        Fault(f"it is defined twice; the first is at {first.name}:{first_line}", (section, name), line)
                    )
        self._ship(source, root, definitions, faults)
        return definitions

    def _ship(self, source: Source, root: tree.Node, definitions: Definitions, faults: list[Fault]) -> None:
        """Puts a manifest's digest in place of the paths of each `ship`."""
        for task in (definitions.defaults, *definitions.tasks):
            if not task.HasField("ship") or not task.ship.paths:
                continue
            path = ("tasks", task.name, "ship") if task.name else ("defaults", "ship")
            try:
                if source.folder is None:
                    raise ValueError("files can be shipped only from a file on disk, as with `oncue apply FILE`")
                folders = (source.folder, source.lineage()[-1].folder or "")
                task.ship.digest = self.shipper.pack(folders, tuple(task.ship.paths), self.inputs)
                del task.ship.paths[:]
            except ValueError as error:
                faults.append(Fault(str(error), path, follow(root, path)[0]))
                if len(faults) > MAX_FAULTS:
                    return

    def _included_files(
        self, source: Source, patterns: tree.Node, line: int, faults: list[Fault]
    ) -> list[tuple[str, int]]:
        if patterns is None or isinstance(patterns, tree.Null):
            return []
        listed = zip(patterns, patterns.lines, strict=True) if isinstance(patterns, tree.List) else [(patterns, line)]
        found = []
        for pattern, at in listed:
            try:
                found += [(name, at) for name in self._expand(source, pattern)]
            except ValueError as error:
                faults.append(Fault(str(error), ("include",), at))
        return found

    def _expand(self, source: Source, pattern: tree.Node) -> list[str]:
        if not isinstance(pattern, str) or not pattern or "\0" in pattern:
            raise ValueError("expected the name of a file, or a pattern such as tasks/*.yaml")
        if source.folder is None:
            raise ValueError("other files can be included only from a file on disk, as with `oncue apply FILE`")
        lineage = source.lineage()
        if len(lineage) > tree.MAX_DEPTH:
            raise ValueError(f"the files are {tree.TOO_DEEP}")
        path = os.path.normpath(os.path.join(source.folder, pattern))
        if not is_pattern(pattern):
            if os.path.realpath(path) in (os.path.realpath(each.name) for each in lineage):
                raise ValueError(
                    f"the files include each other: {' -> '.join([*(s.name for s in reversed(lineage)), path])}"
                )
            return [path]
        names = sorted(filter(os.path.isfile, matches(source.folder, pattern, self.inputs)))
        if not names:
            # Taken for "no tasks", a mistyped pattern would prune them all.
            raise ValueError(f"no file matches {quote(pattern)}")
        return names

    def _include(
        self, into: Definitions, parent: Source, name: str, variables: Variables, faults: list[Fault], line: int
    ) -> None:
        self.inputs[name] = None
        try:
            data = read_bytes(name)
        except OSError as error:
            faults.append(Fault(f"{name} cannot be read: {error.strerror}", ("include",), line))
            return
        part = self.load(Source(name, data, os.path.dirname(name), parent), variables)
        # The server knows only the first file's `defaults` and `timezone`, so this file's are folded in here.
        size = 0
        for task in part.tasks if part.defaults.ListFields() else ():
            fold_defaults(task, part.defaults)
            if (size := size + task.ByteSize()) > tree.MAX_BYTES:
                faults.append(
                    Fault(f"with `defaults` given to each task {name} is {tree.TOO_LARGE}", ("include",), line)
                )
                return
        for section in _SECTIONS:
            for message in getattr(part, section):
                fold_zone(section.removesuffix("s"), message, part.timezone)
            getattr(into, section).extend(getattr(part, section))


def read_bytes(name: str) -> bytes:
    """One byte past the limit, so that the parser can tell."""
    with open(name, "rb") as file:
        return file.read(tree.MAX_BYTES + 1)


def _take(root: tree.Node, key: str) -> tuple[tree.Node, int]:
    """Removes a top-level key that is no part of the definitions, and gives its value and line."""
    if isinstance(root, tree.Map):
        for written in root:
            if fold(written) == key:
                return root.pop(written), root.lines[written]
    return None, 0
