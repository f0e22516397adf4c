"""Which file names a watch's `pattern` chooses. The agent lists by this, and the server judges an edit by it."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase, translate

_TEMPORARY = (".*", "~$*", "*~", "*.tmp", "*.part", "*.partial", "*.filepart", "*.crdownload")


class Patterns:
    """Shell patterns. Temporary files count only for a pattern that asks for them, such as *.tmp."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._rules = [(_wanted(pattern), "/" in pattern, _unwanted(pattern)) for pattern in patterns or ["*"]]

    def match(self, folder: str, name: str) -> bool:
        """`folder` is the way from the watched folder: empty, or ending in a slash."""
        return any(
            wanted.match(folder + name if whole_path else name) and not unwanted.match(name)
            for wanted, whole_path, unwanted in self._rules
        )


def _wanted(pattern: str) -> re.Pattern[str]:
    """As in shells and git, **/ also stands for no folder at all."""
    return re.compile("|".join(map(translate, {pattern, pattern.replace("**/", "")})))


def _unwanted(pattern: str) -> re.Pattern[str]:
    kinds = [kind for kind in _TEMPORARY if not fnmatchcase(pattern.rpartition("/")[2].lower(), kind)]
    return re.compile("|".join(map(translate, kinds)), re.IGNORECASE)
