"""Turns a list of words into a Windows command line, in a way that keeps each word as it is."""

import os
import re
import shutil
import subprocess
from typing import NamedTuple

from oncue.agent.errors import JobError
from oncue.agent.process.protocol import POWERSHELL_OPTIONS

_VARIABLE = re.compile(r"%(?=([^%:]+)[%:])")
_BUILT_IN = {"CD", "DATE", "TIME", "RANDOM", "ERRORLEVEL", "CMDCMDLINE", "CMDEXTVERSION"}


class CommandLine(NamedTuple):
    line: str
    env: dict[str, str]
    cwd: str


def command_line(argv: list[str], env: dict[str, str], cwd: str) -> CommandLine:
    """`env` has its names in upper case, and `cwd` is absolute."""
    program = _find(argv[0], env, cwd)
    match os.path.splitext(program)[1].lower():
        case ".bat" | ".cmd":
            return _batch(program, argv[1:], env, cwd)
        case ".ps1":
            powershell = shutil.which("powershell", path=env.get("PATH")) or _find("pwsh", env, cwd)
            return CommandLine(subprocess.list2cmdline([powershell, *POWERSHELL_OPTIONS, program, *argv[1:]]), env, cwd)
        case ".lnk":
            target, arguments, folder = _read_shortcut(program)
            return command_line([target, *arguments], env, folder or cwd)
    return CommandLine(subprocess.list2cmdline([program, *argv[1:]]), env, cwd)


def _find(program: str, env: dict[str, str], cwd: str) -> str:
    """Unlike Windows, it looks in the job's PATH, and in the working folder only for a path such as .\\name."""
    folders = [cwd] if os.path.dirname(program) else filter(None, env.get("PATH", "").split(os.pathsep))
    endings = env.get("PATHEXT", ".EXE;.BAT;.CMD").split(os.pathsep)
    for folder in folders:
        for ending in ["", *endings] if os.path.splitext(program)[1] else endings:
            if os.path.isfile(path := os.path.join(cwd, folder.strip('"'), program + ending)):
                return os.path.normpath(path)
    raise JobError(f"cannot start {program}: there is no such program")


def _batch(path: str, arguments: list[str], env: dict[str, str], cwd: str) -> CommandLine:
    """cmd parses its whole line, so each word is quoted, and reaches the line through a variable that is read once."""
    for word in arguments:
        if "\n" in word or "\r" in word:
            raise JobError(f"cannot start {path}: a batch file cannot be given an argument with a line break")
        # A batch file that passes its arguments on, as with `call`, would expand it.
        if name := next((name for name in _VARIABLE.findall(word) if name.upper() in env.keys() | _BUILT_IN), None):
            raise JobError(f"cannot start {path}: cmd would replace %{name}% in its arguments; pass it in `env`")
    words, env = [], dict(env)
    for place, word in enumerate([path, *arguments]):
        if re.fullmatch(r"[\w.:/\\+@-]+", word, re.ASCII):  # Batch files compare %1 with plain words.
            words.append(word)
        elif word:
            env[f"ONCUE_WORD_{place}"] = word.replace('"', '""')
            words.append(f'"%ONCUE_WORD_{place}%"')
        else:
            words.append('""')
    line = " ".join(words)
    if cwd.startswith("\\\\"):
        # cmd would work in the Windows folder instead of a UNC path. pushd gives the share a drive letter.
        env["ONCUE_FOLDER"] = cwd
        cwd = os.environ["SYSTEMROOT"]
        line = f'pushd "%ONCUE_FOLDER%" && {line}'
    cmd = os.path.join(os.environ["SYSTEMROOT"], "system32", "cmd.exe")
    return CommandLine(f'"{cmd}" /d /e:on /v:off /s /c "{line}"', env, cwd)


def _read_shortcut(path: str) -> tuple[str, list[str], str]:
    """Its target, arguments and working folder."""
    import pythoncom
    import win32api
    from win32com.shell import shell

    link = pythoncom.CoCreateInstance(shell.CLSID_ShellLink, None, pythoncom.CLSCTX_INPROC_SERVER, shell.IID_IShellLink)
    try:
        link.QueryInterface(pythoncom.IID_IPersistFile).Load(path)
        target = link.GetPath(shell.SLGP_RAWPATH)[0]
    except pythoncom.com_error:
        target = ""
    if not target or target.lower().endswith(".lnk"):
        raise JobError(f"cannot start {path}: it is not a shortcut to a program")
    expand = win32api.ExpandEnvironmentStrings
    return (
        expand(target),
        win32api.CommandLineToArgv(f"_ {expand(link.GetArguments())}")[1:],
        expand(link.GetWorkingDirectory()),
    )
