"""A task file as it was read, with all that it includes: its definitions, and the file and line of each key."""

import gc
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice

from oncue.taskfile import tree
from oncue.taskfile.errors import MAX_FAULTS, Fault, TaskFileError
from oncue.taskfile.lines import follow
from oncue.taskfile.repository.includes import Loader, Source, read_bytes
from oncue.taskfile.repository.mentions import unfilled
from oncue.taskfile.repository.variables import Overrides, nearest
from oncue.taskfile.values.words import quote
from oncue.v1.definitions_pb2 import Definitions
from oncue.v1.values_pb2 import Problem

Path = str | os.PathLike[str]


class TaskFile:
    def __init__(self, definitions: Definitions, source: Source, loader: Loader) -> None:
        self.name = source.name
        self.definitions = definitions
        self.inputs = list(loader.inputs)  # the other files and folders that went into it
        # What the server cannot warn of, since it never sees the variables.
        self.warnings = list(islice(unfilled(definitions, loader.overrides.known), MAX_FAULTS))
        self._source = source
        self._included = {key: origin for key, (origin, _) in loader.origins.items() if origin.parent}
        self._trees: dict[Source, tree.Node] = {}

    def place(self, path: Sequence[str]) -> tuple[str, int]:
        """The file and line of a key; if it is not written, of its default, else of the nearest enclosing key."""
        source = self._included.get((path[0], path[1]), self._source) if len(path) > 1 else self._source
        line, found = follow(self._tree(source), path)
        for each in source.lineage() if 2 <= found < len(path) and path[0] == "tasks" else ():
            # `defaults` gives a task whole keys, and single entries of its maps.
            inherited_line, inherited = follow(self._tree(each), ["defaults", *path[2:]])
            if inherited >= found and (found == 2 or path[2] in ("env", "params")):
                return each.name, inherited_line
            if found == 2 and path[2] == "timezone" and (zone := follow(self._tree(each), ["timezone"]))[1]:
                return each.name, zone[0]
        return source.name, line

    def locate(self, problem: Problem) -> str:
        """FILE:LINE: message, for a problem that the validator found."""
        name, line = self.place(list(problem.path))
        return Fault(problem.message, line=line).show(name)

    def _tree(self, source: Source) -> tree.Node:
        # Built again when a line is asked for, since it is twenty times the size of the file.
        if source not in self._trees:
            with _no_collection():
                self._trees[source] = tree.load(source.data, [])
        return self._trees[source]


def read(
    path: Path, *, vars: Mapping[str, object] | None = None, vars_files: Iterable[Path] = (), project: str = ""
) -> TaskFile:
    """Reads a task file and those that it includes. Raises TaskFileError, also if one cannot be opened.

    `vars` wins over `vars_files`, the later of those over the earlier, and all of them over the files' own `vars`.
    `project` takes the place of the file's.
    """
    name = os.fspath(path)
    return parse(_read(name), name, folder=os.path.dirname(name), vars=vars, vars_files=vars_files, project=project)


def parse(
    data: bytes,
    name: str = "<input>",
    *,
    folder: str | None = None,
    vars: Mapping[str, object] | None = None,
    vars_files: Iterable[Path] = (),
    project: str = "",
) -> TaskFile:
    """Reads YAML or JSON, checking its form but not its meaning. Raises TaskFileError with every fault.

    Its relative paths start at `folder`. Without one, it may not name other files.
    """
    files = [os.fspath(each) for each in vars_files]
    values: dict[str, tree.Node] = {}
    places: dict[str, tuple[str, int]] = {}
    for file in files:
        given = _read_vars(file)
        values |= given
        places |= {key: (file, line) for key, line in given.lines.items()}
    for key, value in (vars or {}).items():
        values[key], places[key] = tree.from_plain(value), ("", 0)
    source, loader = Source(name, data, folder), Loader(Overrides(values), inputs=dict.fromkeys(files))
    with _no_collection():
        definitions = loader.load(source)
    # A mistyped name would otherwise send staging's value to production.
    for key in [] if loader.faults else sorted(values.keys() - loader.overrides.known):
        message = f"no file declares or uses the variable {quote(key)}{nearest(key, loader.overrides.known)}"
        loader.faults.append(Fault(message, line=places[key][1], file=places[key][0]))
    if loader.faults:
        raise TaskFileError(loader.faults, name, inputs=loader.inputs)
    definitions.shipped.extend(loader.shipper.pieces())
    definitions.project = project or definitions.project
    return TaskFile(definitions, source, loader)


def _read(name: str) -> bytes:
    try:
        return read_bytes(name)
    except OSError as error:
        raise TaskFileError([Fault(f"cannot be read: {error.strerror}")], name) from None


def _read_vars(name: str) -> tree.Map:
    data, faults = _read(name), list[Fault]()
    try:
        root = tree.load(data, faults)
    except TaskFileError as error:
        raise TaskFileError(faults + error.faults, name) from None
    if isinstance(root, tree.Map) and list(root) == ["vars"] and isinstance(root["vars"], tree.Map):
        root = root["vars"]
    if faults or not isinstance(root, tree.Map):
        raise TaskFileError(faults or [Fault("expected a line 'NAME: value' for each variable")], name)
    return root


@contextmanager
def _no_collection() -> Iterator[None]:
    """The tree has no cycles, and looking for them again and again as it grows doubles the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
