"""The simulations in the manual show what the command prints today."""

import shlex
import subprocess

import pytest

from tests.support.cluster import ONCUE
from tests.support.manual import ROOT, blocks

TUTORIAL, SIMULATE = ROOT / "docs" / "tutorial.md", ROOT / "docs" / "simulate.md"
TASK_FILES = {
    TUTORIAL: blocks(TUTORIAL, "yaml")[-1][1],
    SIMULATE: (ROOT / "examples" / "warehouse" / "tasks.yaml").read_text("utf-8"),
}


@pytest.mark.parametrize("page", TASK_FILES, ids=lambda page: page.name)
def test_a_simulation_prints_what_the_page_shows(page, tmp_path):
    (tmp_path / "tasks.yaml").write_text(TASK_FILES[page])
    shown = [text.split("\n", 1) for _, text in blocks(page, "console") if text.startswith("$ oncue simulate")]
    assert shown
    for line, output in shown:
        assert subprocess.check_output([*ONCUE, *shlex.split(line)[2:]], cwd=tmp_path, text=True) == output
