"""Turns a command or its arguments into a list of words."""

import re

from oncue.agent.errors import JobError
from oncue.v1.values_pb2 import Words

# Unlike in a shell, a backslash is part of a path, and a ' inside a word is an apostrophe unless after = or a quote.
_QUOTED = re.compile(r""""([^"]*)"|(?<![^\s="'])'([^']*)'""")
_WORD = re.compile(rf"(?:{_QUOTED.pattern}|\S)+")


def command(words: Words) -> list[str]:
    """Text goes through the shell; a list does not."""
    return list(words.items) or ["/bin/sh", "-c", words.line]


def arguments(words: Words) -> list[str]:
    """Text is split at spaces outside quotes."""
    if words.items:
        return list(words.items)
    if '"' in _QUOTED.sub("", words.line):
        raise JobError("the arguments open a quote that they do not close")
    return [_QUOTED.sub(r"\1\2", word[0]) for word in _WORD.finditer(words.line)]
