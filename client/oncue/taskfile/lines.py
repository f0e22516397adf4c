"""Finds the line of a key in a file's tree."""

from collections.abc import Sequence

from oncue.taskfile import tree
from oncue.taskfile.forms import fold


def follow(node: tree.Node, path: Sequence[str]) -> tuple[int, int]:
    """The line of the last step of the path that is written, and how many steps that is."""
    line = 0
    for found, step in enumerate(path):
        if isinstance(node, tree.List) and step.isdecimal() and int(step) < len(node):
            line, node = node.lines[int(step)], node[int(step)]
        elif isinstance(node, tree.Map) and (key := _key_in(node, step, is_name=found == 1 and path[0] != "defaults")):
            line, node = node.lines[key], node[key]
        elif step != "0":  # One value may stand for a list of one.
            return line, found
    return line, len(path)


def _key_in(node: tree.Map, step: str, is_name: bool) -> str | None:
    if step in node:
        return step
    return None if is_name else next((key for key in node if fold(key) == fold(step)), None)
