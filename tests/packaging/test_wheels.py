"""Wheels are built from their sdists, as an installer would build them, with no network."""

import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

ROOT = Path(__file__).parents[2]


def build(project, target, folder):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", target, "-d", folder], cwd=project, check=True)
    (made,) = folder.iterdir()
    return made


def unpacked_wheel(project, folder):
    shutil.unpack_archive(build(project, "sdist", folder / "sdist"), folder / "source")
    (source,) = (folder / "source").iterdir()
    with ZipFile(build(source, "wheel", folder / "wheel")) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def package_files(folder, part="oncue"):
    files = (path for path in (folder / part).rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in files}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return unpacked_wheel(ROOT, tmp_path_factory.mktemp("oncue"))


@pytest.mark.parametrize(
    ("top", "part"),
    [
        ("server", "oncue/server/api/console/static"),
        ("server", "oncue/server/api/console/templates"),
        ("server", "oncue/server/store/migrations"),
        ("protos", "oncue/v1"),
    ],
)
def test_the_wheel_holds_the_files_that_no_import_would_miss(site, top, part):
    assert package_files(site, part) == package_files(ROOT / top, part) != set()


def test_the_wheel_holds_the_parts_and_the_command_and_nothing_else(site):
    (info,) = site.glob("*.dist-info")
    assert {path.name for path in site.iterdir()} == {"oncue", info.name}
    assert {path.name for path in (site / "oncue").iterdir()} == {"agent", "cli", "client", "server", "taskfile", "v1"}
    assert "oncue = oncue.cli:main" in (info / "entry_points.txt").read_text()


def test_the_clients_wheel_holds_only_the_client_and_the_api(tmp_path):
    site = unpacked_wheel(ROOT / "client", tmp_path)
    assert package_files(site) == package_files(ROOT / "client", "oncue/client") | package_files(ROOT / "protos")
