"""A script's arguments, given as one text."""

import re

# Unlike in a shell, a backslash is part of a path, and a ' inside a word is an apostrophe unless after = or a quote.
_QUOTED = re.compile(r""""([^"]*)"|(?<![^\s="'])'([^']*)'""")
_WORD = re.compile(rf"(?:{_QUOTED.pattern}|\S)+")
_OPENS = re.compile(r"(?<![^\s=])'")


def split_arguments(text: str) -> list[str]:
    """Splits at spaces outside quotes. Raises ValueError if a quote is never closed."""
    words = [word[0] for word in _WORD.finditer(text)]
    unquoted = [_QUOTED.sub("", word) for word in words]
    if any('"' in rest for rest in unquoted):
        raise ValueError('has a " that is never closed')
    # A lone ' is an apostrophe in O'Brien, but not in 'month end or 'O'Brien'.
    if text.count("'") % 2 and any(_OPENS.search(w) and "'" in rest for w, rest in zip(words, unquoted, strict=True)):
        raise ValueError("has a ' that is never closed")
    return [_QUOTED.sub(r"\1\2", word) for word in words]
