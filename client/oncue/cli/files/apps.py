"""The tasks of Python apps, for the commands that take --app."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from oncue import taskfile
from oncue.cli.command import BadFile
from oncue.taskfile import Fault, TaskFile
from oncue.taskfile.repository.folding import fold_defaults, fold_zone
from oncue.v1.definitions_pb2 import Definitions


class AppTasks(NamedTuple):
    module: str
    definitions: Definitions
    places: dict[str, tuple[str, int]]  # the file and line of each task's function


def read_apps(modules: Sequence[str], folder: Path | None = None) -> list[AppTasks]:
    """Imports them in a process of their own, since `up` also runs the server. Raises BadFile."""
    if not modules:
        return []
    command = [sys.executable, "-P", "-m", "oncue.app.describing", *modules]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode or not done.stdout:
        raise BadFile(done.stderr.decode(errors="replace").strip() or f"importing {modules[0]} ended the process")
    apps = []
    for described in json.loads(done.stdout):
        app = AppTasks(
            described["module"], Definitions(), {n: (f, line) for n, (f, line) in described["places"].items()}
        )
        try:
            app.definitions.CopyFrom(taskfile.from_data(Definitions, described["file"]))
        except taskfile.TaskFileError as error:
            raise BadFile("\n".join(_show(app, fault) for fault in error.faults)) from None
        app.definitions.project = described["project"]
        _fold(app.definitions)
        apps.append(app)
    return apps


def _place(app: AppTasks, path: Sequence[str]) -> tuple[str, int]:
    return app.places.get(path[1] if len(path) > 1 and path[0] == "tasks" else "", (f"--app {app.module}", 0))


def _show(app: AppTasks, fault: Fault) -> str:
    name, fault.line = _place(app, fault.path)
    return fault.show(name)


def _fold(definitions: Definitions) -> None:
    """An app's `defaults` and `timezone` are for its own definitions only."""
    for task in definitions.tasks:
        fold_defaults(task, definitions.defaults)
    for field, things in definitions.ListFields():
        for thing in things if field.is_repeated and field.message_type else ():
            fold_zone(field.name.removesuffix("s"), thing, definitions.timezone)
    definitions.ClearField("defaults")
    definitions.ClearField("timezone")


class WithApps(TaskFile):
    """A task file with the definitions of apps added, as if it had included them."""

    def __init__(self, file: TaskFile, apps: Sequence[AppTasks]) -> None:
        """Raises BadFile."""
        vars(self).update(vars(file))
        self._origins: dict[tuple[str, str], AppTasks] = {}
        for app in apps:
            own, wanted = self.definitions.project, app.definitions.project
            if own and wanted and own != wanted:
                raise BadFile(f'--app {app.module}: its project is "{wanted}", so it cannot be applied to "{own}"')
            for field, things in app.definitions.ListFields():
                if field.is_repeated and field.message_type:
                    self._note_origins(app, field.name, [thing.name for thing in things])
            self.definitions.MergeFrom(app.definitions)

    def _note_origins(self, app: AppTasks, section: str, names: list[str]) -> None:
        for name in {thing.name for thing in getattr(self.definitions, section)}.intersection(names):
            places = _place(app, [section, name]), self.place([section, name])
            twice = f'"{name}" is defined twice'
            raise BadFile("\n".join(Fault(twice, line=line).show(file) for file, line in places))
        self._origins |= {(section, name): app for name in names}

    def place(self, path: Sequence[str]) -> tuple[str, int]:
        app = self._origins.get((path[0], path[1])) if len(path) > 1 else None
        return _place(app, path) if app else super().place(path)
