"""Task files: YAML or JSON to and from `Definitions`, with line numbers."""

from importlib import import_module
from typing import TYPE_CHECKING

from oncue.taskfile import values
from oncue.taskfile.errors import Fault, TaskFileError

if TYPE_CHECKING:
    from oncue.taskfile.document import TaskFile, parse, read
    from oncue.taskfile.reader import from_data
    from oncue.taskfile.schema import json_schema
    from oncue.taskfile.writer import dump, to_data
else:
    # Imported on first use, so that an agent, which needs only some of the values, does not load YAML.
    _MODULES = {
        "TaskFile": "document",
        "parse": "document",
        "read": "document",
        "from_data": "reader",
        "json_schema": "schema",
        "dump": "writer",
        "to_data": "writer",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


__all__ = [
    "Fault",
    "TaskFile",
    "TaskFileError",
    "dump",
    "from_data",
    "json_schema",
    "parse",
    "read",
    "to_data",
    "values",
]
