"""The recipes in the manual show what the command prints today."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

MANUAL = (Path(__file__).parents[3] / "docs" / "schedules.md").read_text("utf-8")
RECIPE = re.compile(r"```yaml\n(.*?)```\s+```console\n\$ oncue (.*?)\n(.*?)```", re.DOTALL)
RECIPES = dict(section.split("\n", 1) for section in MANUAL.split("\n## Recipes\n")[1].split("\n### ")[1:])


@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe_prints_what_the_manual_shows(title, tmp_path):
    task_file, arguments, shown = RECIPE.search(RECIPES[title]).groups()
    (tmp_path / "tasks.yaml").write_text(task_file)
    command = [sys.executable, "-X", "utf8", "-m", "oncue.cli", *shlex.split(arguments)]
    printed = subprocess.check_output(command, cwd=tmp_path, encoding="utf-8")
    assert printed.split() == shown.split()
