"""Which files `ship` gathers."""

import os

import pytest

from oncue import taskfile
from oncue.taskfile import TaskFileError
from oncue.v1.task_pb2 import Manifest

FILES = """
scripts/run.sh scripts/.env scripts/debug.log scripts/keep.log scripts/lib/a.py scripts/lib/a.pyc scripts/tmp/x
sql/a.sql sql/b.txt sql/secret.sql dist/app.whl tasks/own.sh tasks/sql/own.sql
"""


@pytest.fixture
def repo(tmp_path):
    repo = tmp_path / "repo"
    for name in FILES.split():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(name)
    (tmp_path / ".git").mkdir()
    (tmp_path / ".gitignore").write_text("*.log\ndist/\ntmp/\n/repo/sql/secret.sql\n")
    (repo / "scripts/.gitignore").write_text("!keep.log\n*.pyc\n")
    return repo


def shipped(repo, paths, file="main.yaml"):
    (repo / "main.yaml").write_text(f"include: {file}")
    (repo / file).write_text(f"tasks:\n  t:\n    run: x\n    ship: {paths}")
    definitions = taskfile.read(repo / "main.yaml").definitions
    content = {piece.digest: piece.data for piece in definitions.shipped}
    manifest = Manifest.FromString(content[definitions.tasks[0].ship.digest])
    return {file.path: content[file.digest].decode() for file in manifest.files}


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("[scripts/, sql/*.sql]", "scripts/keep.log scripts/lib/a.py scripts/run.sh sql/a.sql"),
        ("[scripts/.env, ./scripts/debug.log]", "scripts/.env scripts/debug.log"),
        ("dist", "dist/app.whl"),
        ("dist/*.whl", "dist/app.whl"),
        ("scripts/**/*.py*", "scripts/lib/a.py"),
    ],
)
def test_hidden_and_ignored_files_are_skipped_unless_named(repo, paths, names):
    assert shipped(repo, paths) == {name: name for name in names.split()}


def test_an_included_file_looks_in_its_own_folder_and_then_in_the_first_file_s(repo):
    assert shipped(repo, "[own.sh, sql/, scripts/run.sh, ../dist/]", "tasks/a.yaml") == {
        "own.sh": "tasks/own.sh",
        "sql/own.sql": "tasks/sql/own.sql",
        "scripts/run.sh": "scripts/run.sh",
        "dist/app.whl": "dist/app.whl",
    }


def test_a_link_inside_is_shipped_as_its_target(repo):
    (repo / "link").symlink_to("sql/a.sql")
    assert shipped(repo, "link") == {"link": "sql/a.sql"}


@pytest.mark.parametrize(
    ("make", "paths", "cause"),
    [
        (lambda repo: None, "gone.sh", "no file matches 'gone.sh'"),
        (lambda repo: None, "../.gitignore", "outside the task file's folder"),
        (lambda repo: None, "/etc", "not a path inside"),
        (lambda repo: None, "scripts/d*.log", "hidden or ignored"),
        (
            lambda repo: (repo / "sql/out").symlink_to(repo.parent / ".gitignore"),
            "sql/",
            "sql/out is a link that leads outside",
        ),
        (lambda repo: (repo / "sql/loop").symlink_to("."), "sql/", "a link to a folder that holds it"),
        (lambda repo: (repo / "sql/dead").symlink_to("none"), "sql/", "dead cannot be read"),
        (lambda repo: os.mkfifo(repo / "sql/pipe"), "sql/", "not a plain file"),
        (lambda repo: os.truncate(repo / "sql/b.txt", 1 << 33), "sql/", "limit of 16 MiB.*the largest is sql/b.txt"),
    ],
)
def test_what_cannot_be_shipped_is_an_error_on_its_line(repo, make, paths, cause):
    make(repo)
    with pytest.raises(TaskFileError, match=f"main.yaml:4: tasks.t.ship: .*{cause}"):
        shipped(repo, paths)


def test_text_that_is_not_from_a_file_cannot_ship_files():
    with pytest.raises(TaskFileError, match="only from a file on disk"):
        taskfile.parse(b"tasks: {t: {run: x, ship: README.md}}")


@pytest.mark.parametrize(
    ("name", "saved", "sent"),
    [
        ("a.sh", "#!/bin/sh\r\necho ü\r\n", "#!/bin/sh\necho ü\n"),
        ("a.sh", "\ufeff#!/bin/sh\necho ü\r\n", "#!/bin/sh\necho ü\n"),
        ("a.sh", "#!/bin/sh\recho ü\r", "#!/bin/sh\necho ü\n"),
        ("a.sh", "#!/bin/sh\necho '\r\n'", None),
        ("a.ps1", "\ufeff#!/usr/bin/env pwsh\r\n'ü'\r\n", None),
        ("a.csv", "\ufeffa,b\r\n", None),
    ],
)
def test_a_script_that_was_saved_on_windows_can_start_and_other_files_are_unchanged(repo, name, saved, sent):
    (repo / name).write_bytes(saved.encode())
    assert shipped(repo, name) == {name: sent or saved}
