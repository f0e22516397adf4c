"""The command of a crontab line: its flags, its input after %, and the program that it runs."""

import re
import shlex
import shutil
from pathlib import PurePath

from oncue.taskfile.values.words import quote

SH = "/bin/sh"
USER = re.compile(r"[A-Za-z_][\w.@-]*\$?")
_SYSTEM_USERS = {"root", "www-data", "nobody", "apache", "postgres", "ubuntu", "debian", "ec2-user", "pi", "admin"}
# Words that come before the program for which a task is best named.
_TESTS = {"test", "[", "[[", "cd", "command", "which", "sleep", ".", "source", "export", "true", "fi"}
_WRAPPERS = {"if", "then", "else", "!", "exec", "env", "nice", "ionice", "nohup", "sudo", "timeout", "chronic"}
_INTERPRETER = re.compile(r"(?:ba|da|z)?sh|python[\d.]*|php[\d.]*|perl|ruby|node")


def split_flags(command: str) -> tuple[set[str], str]:
    """cronie and the BSDs take -n (mail only on failure); the BSDs also -q (no log) and -s (one run at a time)."""
    flags: set[str] = set()
    while command.startswith("-"):
        flag, command = [*command.split(None, 1), ""][:2]
        if not re.fullmatch("-[nqs]+", flag) or not command:
            raise ValueError(f"expected a command, or cron's flag -n, -q or -s before one, not {quote(flag)}")
        flags.update(flag[1:])
    return flags, command


def starts_a_command(word: str) -> bool:
    return word in _TESTS or word in _WRAPPERS or bool(_INTERPRETER.fullmatch(word))


def leading_user(command: str) -> str:
    """The first word, if it is more likely a user's name than a program."""
    first, second = [*command.split(None, 2), ""][:2]
    if first in _SYSTEM_USERS and second:
        return first
    if not USER.fullmatch(first) or "." in first or starts_a_command(first) or shutil.which(first):
        return ""
    is_command = second.startswith(("/", "./", "~/", "$", "(")) or starts_a_command(second)
    return first if is_command or (USER.fullmatch(second) and shutil.which(second)) else ""


def end_of_command(field: str) -> int:
    """Where the first bare % is, or else the length."""
    return next((match.start() for match in re.finditer(r"\\.|%", field) if match[0] == "%"), len(field))


def run_key(field: str, shell: str, *, cuts_at_percent: bool) -> str | list[str]:
    r"""The first bare % ends the command and starts its input, in which each further one ends a line.

    As in Debian's cron, \\ stands for \ in the command but not in the input.
    """
    command = field
    if cuts_at_percent:
        end = end_of_command(field)
        command = re.sub(r"\\([%\\])", r"\1", field[:end])
        if text := re.sub(r"\\?%", lambda match: "\n" if match[0] == "%" else "%", field[end + 1 :]):
            lines = text.removesuffix("\n").split("\n")
            return f"printf '%s\\n' {shlex.join(lines)} | {shlex.join([shell, '-c', command])}"
    return command if shell == SH else [shell, "-c", command]


def program(command: str) -> str:
    for step in re.split(r"[;&|]+", re.sub(r"\$\([^()]*\)", "", command)):
        for word in step.split():
            name = PurePath(word.strip("{}()'\"")).name or word
            if name in _TESTS:
                break
            if re.search("[=<>]", word) or name in _WRAPPERS or _INTERPRETER.fullmatch(name):
                continue
            if re.fullmatch(r"[A-Za-z][\w.-]*", name):
                return name.partition(".")[0]
    return ""
