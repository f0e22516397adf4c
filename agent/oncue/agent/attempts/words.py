"""Turns a command or its arguments into a list of words."""

import re

from oncue.agent.errors import JobError
from oncue.agent.process.protocol import Command
from oncue.taskfile.values.arguments import split_arguments
from oncue.v1.values_pb2 import Words

_SHEBANG = re.compile(r"\s*#![ \t]*(\S.*)")


def command(words: Words) -> Command:
    """A list is started as it is. Text goes to the interpreter that its #! line names, or else to the shell."""
    if words.items:
        return Command(list(words.items))
    if shebang := _SHEBANG.match(words.line):
        # As the kernel reads that line: the interpreter, and the rest as one argument.
        argv = shebang[1].strip().split(maxsplit=1)
        # `env` may be given several words, as in "#!/usr/bin/env python3 -u".
        if argv[0].endswith("/env") and argv[1:] and not argv[1].startswith("-"):
            argv = [argv[0], *argv[1].split()]
        return Command(argv, script=("script", words.line.lstrip().encode()))
    return Command(["/bin/sh", "-c", words.line])


def arguments(words: Words) -> list[str]:
    """Text is split at spaces outside quotes."""
    if words.items:
        return list(words.items)
    try:
        return split_arguments(words.line)
    except ValueError as error:
        raise JobError(f"the text of the arguments {error}") from None
