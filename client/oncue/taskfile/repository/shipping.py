"""Gathers the files that `ship` names."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oncue.taskfile.repository import manifests
from oncue.taskfile.repository.manifests import MAX_APPLY_BYTES, MAX_FILES, MAX_TASK_BYTES, PIECE_BYTES
from oncue.taskfile.repository.paths import is_pattern, matches
from oncue.taskfile.values.words import quote
from oncue.v1.definitions_pb2 import ShippedPiece
from oncue.v1.task_pb2 import Manifest

_SCRIPT_SAVED_ON_WINDOWS = re.compile(rb"\xef\xbb\xbf#!|#![^\n]*\r")


@dataclass(slots=True)
class Shipper:
    _content: dict[str, bytes] = field(default_factory=dict)  # by digest
    _size: int = 0
    _packed: dict[tuple[Sequence[str], Sequence[str]], str] = field(default_factory=dict)
    _ignore_rules: dict[Path, Any] = field(default_factory=dict)

    def pack(self, folders: tuple[str, str], paths: tuple[str, ...], inputs: dict[str, None]) -> str:
        """The digest of their manifest. Raises ValueError.

        `folders` are those of the file that names the paths and of the first file, which are tried in that order.
        """
        if (folders, paths) not in self._packed:
            try:
                self._packed[folders, paths] = self._pack(folders, paths, inputs)
            except OSError as error:
                raise ValueError(f"{os.path.relpath(error.filename or '.')} cannot be read: {error.strerror}") from None
        return self._packed[folders, paths]

    def pieces(self) -> Iterator[ShippedPiece]:
        for digest, data in sorted(self._content.items()):
            for start in range(0, len(data) or 1, PIECE_BYTES):
                yield ShippedPiece(digest=digest, data=data[start : start + PIECE_BYTES])

    def _pack(self, folders: Sequence[str], paths: Sequence[str], inputs: dict[str, None]) -> str:
        bases = [Path(os.path.abspath(folder)) for folder in folders]
        found: dict[str, Path] = {}
        for path in paths:
            any_file = False
            for file in self._find(path, bases, inputs):
                name = file.relative_to(next(base for base in bases if file.is_relative_to(base))).as_posix()
                manifests.check_path(name)
                if found.setdefault(name, file) != file:
                    raise ValueError(f"two files would both be {name} in the copy")
                if len(found) > MAX_FILES:
                    raise ValueError(f"with {quote(path)} there are more files than the limit of {MAX_FILES:,}")
                any_file = True
            if not any_file:
                raise ValueError(f"{quote(path)} has no file that is not hidden or ignored by git; name each file")
        manifest, room = Manifest(), MAX_TASK_BYTES
        for name, file in sorted(found.items()):
            with file.open("rb") as opened:
                data = opened.read(room + 1)
            if (room := room - len(data)) < 0:
                largest = max(found, key=lambda each: found[each].stat().st_size)
                raise ValueError(f"the files are over the limit of 16 MiB for a task; the largest is {largest}")
            data = _runnable(name, data)
            # Windows has no such bit, so there a script is known by its first line.
            executable = data.startswith(b"#!") if os.name == "nt" else bool(file.stat().st_mode & stat.S_IXUSR)
            manifest.files.add(path=name, digest=self._keep(data), size=len(data), executable=executable)
        return self._keep(manifest.SerializeToString(deterministic=True))

    def _keep(self, data: bytes) -> str:
        digest = manifests.digest_of(data)
        if digest not in self._content:
            if self._size + len(data) > MAX_APPLY_BYTES:
                raise ValueError(f"all shipped files together are over the limit of {MAX_APPLY_BYTES >> 20} MiB")
            self._content[digest] = data
            self._size += len(data)
        return digest

    def _find(self, path: str, bases: Sequence[Path], inputs: dict[str, None]) -> Iterator[Path]:
        if "\0" in path or os.path.isabs(path):
            raise ValueError(f"{quote(path)} is not a path inside the task file's folder")
        # What is written out, up to the first *, is shipped even if it is hidden or ignored.
        parts = Path(path).parts
        literal = parts[: next((place for place, part in enumerate(parts) if is_pattern(part)), len(parts))]
        for base in bases:
            named = Path(os.path.normpath(base.joinpath(*literal)))
            if found := sorted(map(Path, matches(str(base), path.rstrip("/") or ".", inputs))):
                folders = self._folders_with_rules(named, bases[-1])
                for each in found:
                    if each == named or not self._is_ignored(each, [*folders, *_between(named, each.parent)]):
                        yield from self._walk(each, bases, [*folders, *_between(named, each.parent)], inputs, ())
                return
        raise ValueError(f"no file matches {quote(path)}")

    def _walk(
        self, path: Path, bases: Sequence[Path], folders: list[Path], inputs: dict[str, None], above: tuple[str, ...]
    ) -> Iterator[Path]:
        """`folders` are those whose ignore rules hold here, and `above` the real paths of the folders entered."""
        real, shown = os.path.realpath(path), os.path.relpath(path, bases[-1])
        if not any(path.is_relative_to(base) for base in bases):
            raise ValueError(f"{shown} is outside the task file's folder")
        if not any(Path(real).is_relative_to(os.path.realpath(base)) for base in bases):
            raise ValueError(f"{shown} is a link that leads outside the task file's folder")
        inputs[str(path)] = None
        mode = path.stat().st_mode
        if stat.S_ISREG(mode):
            yield path
        elif not stat.S_ISDIR(mode) or real in above:
            raise ValueError(
                f"{shown} is {'a link to a folder that holds it' if real in above else 'not a plain file'}"
            )
        else:
            for entry in sorted(path.iterdir()):
                if not entry.name.startswith(".") and not self._is_ignored(entry, [*folders, path]):
                    yield from self._walk(entry, bases, [*folders, path], inputs, (*above, real))

    def _folders_with_rules(self, named: Path, top: Path) -> list[Path]:
        """The folders above a named path whose ignore rules hold inside it: none, if it is ignored as a whole."""
        root = next((folder for folder in (top, *top.parents) if (folder / ".git").exists()), top)
        folders = _between(root, named.parent)
        return [] if self._is_ignored(named, folders) else folders

    def _is_ignored(self, path: Path, folders: Sequence[Path]) -> bool:
        """As in git, the innermost folder that has a rule for it decides."""
        for folder in reversed(folders):
            name = path.relative_to(folder).as_posix() + "/" * path.is_dir()
            if (verdict := self._rules(folder).check_file(name).include) is not None:
                return bool(verdict)
        return False

    def _rules(self, folder: Path) -> Any:
        from pathspec import GitIgnoreSpec

        if folder not in self._ignore_rules:
            files = (file for file in (folder / ".git/info/exclude", folder / ".gitignore") if file.is_file())
            lines = [line for file in files for line in file.read_text("utf-8-sig", "replace").splitlines()]
            self._ignore_rules[folder] = GitIgnoreSpec.from_lines(lines)
        return self._ignore_rules[folder]


def _runnable(name: str, data: bytes) -> bytes:
    """No system can start a script by a #! line that has a byte-order mark or a carriage return."""
    # PowerShell on Windows passes over that line, and needs the mark.
    if _SCRIPT_SAVED_ON_WINDOWS.match(data) and not name.lower().endswith(".ps1"):
        return data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data


def _between(outer: Path, inner: Path) -> list[Path]:
    """The folders from `outer` down to `inner`, both included; none if that is not inside it."""
    return [folder for folder in (*reversed(inner.parents), inner) if folder.is_relative_to(outer)]
