import re

import pytest

from tests.support.manual import ROOT, inlines

ARCHITECTURE = ROOT / "docs" / "architecture.md"
TREE = [
    f"/{path.relative_to(ROOT).as_posix()}{'/' * path.is_dir()}"
    for top in (".ci", "agent", "client", "docs", "protos", "server", "tests")
    for path in (ROOT / top).rglob("*")
    if "__pycache__" not in path.parts
]


def paths_named(page):
    """A page may leave out the beginning of a path, as in `engine/loop.py`."""
    spans = [token.content for token in inlines(page, "code_inline")]
    return [span for span in spans if re.fullmatch(r"[\w./]+(/|\.py|\.proto|\.md)", span)]


def test_oncue_is_a_namespace_package_in_every_top_level_folder():
    """One such file would hide the parts in the other folders."""
    assert {path.parent.name for path in ROOT.glob("*/oncue")} >= {"agent", "client", "protos", "server"}
    assert list(ROOT.glob("*/oncue/__init__.py")) == []


@pytest.mark.parametrize("page", [ARCHITECTURE, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_every_path_that_the_page_names_exists(page):
    named = paths_named(page)
    assert named
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in TREE)] == []


@pytest.mark.parametrize(
    "parent", ["*/oncue", "server/oncue/server", "server/oncue/server/engine", "agent/oncue/agent"]
)
def test_the_architecture_names_every_package(parent):
    packages = [f"/{path.parent.relative_to(ROOT).as_posix()}/" for path in ROOT.glob(f"{parent}/*/__init__.py")]
    named = tuple(f"/{name}" for name in paths_named(ARCHITECTURE))
    assert packages
    assert [package for package in packages if not package.endswith(named)] == []
