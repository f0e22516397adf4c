"""Checks command lines, script names and their arguments."""

import re
from pathlib import PureWindowsPath

from oncue.server.definitions.model import Path
from oncue.server.definitions.validation.names import quote
from oncue.server.definitions.validation.scope import Scope
from oncue.taskfile.values.arguments import split_arguments
from oncue.v1 import values_pb2

SHELLS = ("sh", "bash", "zsh", "python", "pwsh", "powershell", "cmd")
# A file's name may hold a space too, so these only warn.
STARTS_A_COMMAND = re.compile(r"[\w.-]+\s|\S+\s+-")
HAS_ARGUMENTS = re.compile(r"\.\w+\s|\s--?\w")


def check_command(scope: Scope, path: Path, command: values_pb2.Words) -> None:
    line, items = command.line, command.items
    if line and items:
        scope.error(path, "a command is one text or a list of words, not both")
    elif not (items[0] if items else line).strip():
        scope.error(path, "the command is empty")
    elif items and STARTS_A_COMMAND.match(items[0]):
        hint = "a list is one program and its arguments; for a command line, or several, write text"
        scope.warn(path, f"{quote(items[0])} is taken as a program's name: {hint}")


def check_shell(scope: Scope, shell: values_pb2.Words, command: values_pb2.Words) -> None:
    path = ("shell",)
    if not command.line:
        scope.error(path, "`shell` goes only with `run` as text")
    elif shell.line and shell.items:
        scope.error(path, "`shell` is one name or a list of words, not both")
    elif not (shell.items and shell.items[0].strip()) and shell.line not in SHELLS:
        hint = "for any other, give the words that come before the text, such as [perl, -e]"
        scope.error(path, f"`shell` is one of {', '.join(SHELLS)}, not {quote(shell.line)}; {hint}")


def check_script(scope: Scope, path: Path, script: str) -> None:
    # The agent may be on any system, and Windows paths take both kinds of slash.
    name = PureWindowsPath(script)
    if not script.strip():
        scope.error(path, "the script's name is empty")
    elif name.anchor or ".." in name.parts:
        scope.error(path, f"the script {quote(script)} leads out of the task folder; use `run` for any other program")
    elif "\n" in script:
        scope.error(path, "`script` names a file in the queue's task folder; commands go in `run`")
    elif HAS_ARGUMENTS.search(script):
        scope.warn(path, f"all of {quote(script)} is taken as a file's name; its arguments go in `args`")


def check_args(scope: Scope, path: Path, args: values_pb2.Words, script: str) -> None:
    if not script:
        scope.error(path, "`args` goes only with `script`")
    elif script.lower().endswith(".lnk"):
        scope.warn(path, "`args` is ignored, because a .lnk shortcut has its own arguments")
    elif args.line and args.items:
        scope.error(path, "`args` is one text or a list of words, not both")
    else:
        try:
            split_arguments(args.line)
        except ValueError as error:
            scope.error(path, f"`args` {error}; close it, or give `args` as a list")
