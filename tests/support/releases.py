"""Earlier releases, installed from their commits, to run beside this one."""

import os
import subprocess
import sys
import zipfile

import pytest

from tests.support.manual import ROOT

COMMITS = {"0.1.0": "d4fe9ee"}


def export_source(release, folder, *paths):
    archive = subprocess.run(["git", "archive", COMMITS[release], *paths], cwd=ROOT, capture_output=True)
    if archive.returncode:
        problem = f"the commit of {release} is not in this clone: {archive.stderr.decode()}"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder


def install(release, folder):
    """Builds and unpacks its wheel, and gives the environment in which `python -m oncue.cli` is that release."""
    source, site = export_source(release, folder / "source"), folder / "site"
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=source, check=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    env = {"PYTHONPATH": str(site)}
    where = "import oncue.client, oncue.v1; print(oncue.client.__file__, oncue.v1.__file__)"
    found = subprocess.run([sys.executable, "-c", where], env=os.environ | env, capture_output=True, text=True)
    assert found.stdout.count(str(site)) == 2, found
    return env
