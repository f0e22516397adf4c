"""What the manual of 0.1.0 shows still works: its task files, its commands and its client."""

import shlex
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner

from oncue import taskfile
from oncue.cli.root import root
from oncue.server import definitions
from oncue.v1.definitions_pb2 import Definitions
from tests.support import releases
from tests.support.manual import blocks

NOW = int(datetime(2027, 1, 1, tzinfo=UTC).timestamp()) * 1_000_000  # its examples' dates lie after this
READ = "import sys; from oncue import taskfile\nfor name in sys.argv[1:]:\n"
READ += "    print(taskfile.read(name).definitions.SerializeToString().hex())"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return releases.export_source("0.1.0", tmp_path_factory.mktemp("manual"), "README.md", "docs", "examples")


def python(*arguments, env=None):
    return subprocess.check_output([sys.executable, *arguments], env=env, text=True).splitlines()


def test_its_task_files_are_valid_and_mean_the_same(source, old):
    for page in [source / "README.md", *source.glob("docs/*.md")]:
        for line, text in blocks(page, "yaml"):
            page.with_name(f"{page.stem}-{line}.yaml").write_text(text)
    files = sorted(source.rglob("*.yaml"))
    assert len(files) > 45
    for file, meant in zip(files, python("-c", READ, *files, env=old), strict=True):
        read = taskfile.read(str(file))
        assert read.definitions == Definitions.FromString(bytes.fromhex(meant)), file
        problems = definitions.check(read.definitions, timezone="UTC", now=NOW).problems
        assert [read.locate(each) for each in problems if not (each.warning and "initial: fire" in each.message)] == []


def test_its_schedules_give_the_times_that_it_shows(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = source / "docs/schedules.md"
    shown = [(line, *text.split("\n", 1)) for line, text in blocks(page, "console")]
    assert len(shown) > 10
    for line, command, output in shown:
        Path("tasks.yaml").write_text(max(block for block in blocks(page, "yaml") if block[0] < line)[1])
        printed = CliRunner().invoke(root, shlex.split(command)[2:], catch_exceptions=False).stdout
        assert [word for word in printed.split() if word[0].isdigit()] == [w for w in output.split() if w[0].isdigit()]


def test_every_command_option_and_call_of_the_client_is_still_there(old):
    script = Path(__file__).with_name("interface.py")
    promised = set(python(script, env=old))
    assert {"oncue submit --hold alone", "oncue.client.Client.run(key)", "oncue.client.Run.exit_code"} < promised
    assert promised - set(python(script)) == set()
