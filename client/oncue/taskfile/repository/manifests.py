"""The list of a task's shipped files, and the rules for it, which client, server and agent each enforce."""

import hashlib
import re

from google.protobuf.message import DecodeError

from oncue.v1.task_pb2 import Manifest

MAX_TASK_BYTES = 16 << 20
MAX_APPLY_BYTES = 128 << 20
MAX_FILES = 10_000
FILES_A_FETCH = 200
PIECE_BYTES = 512 << 10
DIGEST = re.compile("[0-9a-f]{64}")
_MAX_PATH = 1000


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def check_path(path: str) -> None:
    """Raises ValueError unless it stays inside the copy on any system."""
    parts = path.split("/")
    if (
        len(path) > _MAX_PATH
        or re.search(r"[\0-\x1f\\:\ud800-\udfff]", path)
        or not all(part.strip(". ") for part in parts)
    ):
        raise ValueError(f"{path[:100]!r} cannot be the name of a shipped file, since not every system could make it")


def read_manifest(data: bytes) -> Manifest:
    """Raises ValueError."""
    try:
        manifest = Manifest.FromString(data)
    except DecodeError:
        raise ValueError("the list of shipped files cannot be read") from None
    if not 0 < len(manifest.files) <= MAX_FILES or sum(max(file.size, 0) for file in manifest.files) > MAX_TASK_BYTES:
        raise ValueError(f"a task ships 1 to {MAX_FILES:,} files, of up to {MAX_TASK_BYTES >> 20} MiB in all")
    for file in manifest.files:
        check_path(file.path)
        if not DIGEST.fullmatch(file.digest):
            raise ValueError(f"the shipped file {file.path} has no digest")
    return manifest
