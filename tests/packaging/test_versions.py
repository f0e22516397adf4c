"""The files that name a release, or the releases of libraries, agree."""

import re
import tomllib
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.manual import ROOT

PROJECTS = [tomllib.loads((ROOT / top / "pyproject.toml").read_text())["project"] for top in (".", "agent", "client")]
LOCK = [Requirement(line) for line in (ROOT / "requirements.lock").read_text().splitlines()]


def test_the_distributions_the_deployment_files_and_the_changelog_name_one_release():
    deployment = "".join(path.read_text() for path in (ROOT / "deploy").rglob("*") if path.is_file())
    tags = re.findall(r"(?:oncue:|newTag: )(\d+\.\d+\.\d+)", deployment)
    newest = re.search(r"^## (\d.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1]
    assert tags and {*tags, *(project["version"] for project in PROJECTS)} == {newest}


def test_the_lock_holds_only_exact_releases():
    assert [str(each) for each in LOCK if each.url or not re.fullmatch(r"==[\w.]+", str(each.specifier))] == []


def test_the_lock_has_a_fitting_release_of_every_library_that_is_needed_here():
    locked = {
        canonicalize_name(each.name): str(each.specifier).removeprefix("==")
        for each in LOCK
        if not each.marker or each.marker.evaluate()
    }
    groups = [[each["dependencies"], *each["optional-dependencies"].values()] for each in PROJECTS]
    pending, seen, unfit = {(text, "") for project in groups for group in project for text in group}, set(), []
    while pending:
        seen.add(pair := pending.pop())
        needed, extra = Requirement(pair[0]), pair[1]
        if needed.name.startswith("oncue") or (needed.marker and not needed.marker.evaluate({"extra": extra})):
            continue
        version = locked.get(canonicalize_name(needed.name))
        if not version or version not in needed.specifier:
            unfit.append(str(needed))
        for found in metadata.distributions(name=needed.name):
            pending |= {(text, extra) for text in found.requires or () for extra in ("", *needed.extras)} - seen
    assert unfit == []
