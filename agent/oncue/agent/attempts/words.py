"""Turns a command or its arguments into a list of words."""

import re
import sys

from oncue.agent.errors import JobError
from oncue.agent.process.protocol import POWERSHELL_OPTIONS, Command
from oncue.taskfile.values.arguments import split_arguments
from oncue.v1.values_pb2 import Words

_SHEBANG = re.compile(r"\s*#![ \t]*(\S.*)")


def command(words: Words, shell: Words | None = None, *, windows: bool = sys.platform == "win32") -> Command:
    """A list is started as it is. Text goes to `shell`, to the interpreter of its #! line, or to the system's shell."""
    text = words.line
    if words.items:
        return Command(list(words.items))
    if shell and shell.items:
        return Command([*shell.items, text])
    if shell and shell.line:
        return _in_shell(shell.line, text, windows)
    if shebang := _SHEBANG.match(text):
        return Command(_interpreter(shebang[1], windows), script=("script", text.lstrip().encode()))
    return _in_shell("cmd", text, windows) if windows else Command(["/bin/sh", "-c", text])


def _in_shell(name: str, text: str, windows: bool) -> Command:
    match name:
        case "sh" | "bash" | "zsh":
            return Command([name, "-c", text])
        case "python":
            # Unbuffered, so that prints arrive while it runs and in order with errors.
            return Command(["python" if windows else "python3", "-u", "-c", text])
        case "pwsh" | "powershell":
            # PowerShell would otherwise exit with 0 after an error, and after a program that failed.
            ending = "if (Test-Path variable:LASTEXITCODE) { exit $LASTEXITCODE }"
            script = f"$ErrorActionPreference = 'Stop'\n{text}\n{ending}\n"
            return Command([name, *POWERSHELL_OPTIONS], script=("script.ps1", script.encode("utf-8-sig")))
        case "cmd":
            lines = ["@echo off", "chcp 65001 > nul", *text.splitlines(), "exit /b %errorlevel%", ""]
            return Command(["cmd"], script=("script.cmd", "\r\n".join(lines).encode()))
    raise JobError(f"this agent does not know the shell {name}; it may need an upgrade")


def _interpreter(line: str, windows: bool) -> list[str]:
    # As the kernel reads that line: the interpreter, and the rest as one argument.
    argv = line.strip().split(maxsplit=1)
    # But `env` may be given several words, as in "#!/usr/bin/env python3 -u".
    if argv[0].endswith("/env") and argv[1:] and not argv[1].startswith("-"):
        return argv[1].split() if windows else [argv[0], *argv[1].split()]
    return argv


def arguments(words: Words) -> list[str]:
    """Text is split at spaces outside quotes."""
    if words.items:
        return list(words.items)
    try:
        return split_arguments(words.line)
    except ValueError as error:
        raise JobError(f"the text of the arguments {error}") from None
