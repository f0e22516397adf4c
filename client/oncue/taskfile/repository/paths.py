"""Patterns of paths, as `include` and `ship` take them."""

import glob
import os


def is_pattern(path: str) -> bool:
    return any(sign in path for sign in "*?[")


def matches(folder: str, pattern: str, inputs: dict[str, None]) -> list[str]:
    """The paths that a pattern matches. The folders in which a new match could appear are added to `inputs`."""
    for parent in glob.glob(os.path.join(os.path.dirname(pattern) or ".", ""), root_dir=folder or ".", recursive=True):
        inputs[os.path.normpath(os.path.join(folder, parent))] = None
    found = glob.glob(pattern, root_dir=folder or ".", recursive=True)
    return [os.path.normpath(os.path.join(folder, name)) for name in found]
